//! `wt list` and `wt doctor`: where things stand.

use crate::lab::*;

fn row(table: &str, name: &str) -> String {
    let found = table
        .lines()
        .find(|line| line.split_whitespace().any(|word| word == name));
    found
        .unwrap_or_else(|| panic!("no row for {name} in:\n{table}"))
        .into()
}

#[test]
fn the_table_says_in_plain_words_where_each_tree_stands() {
    let lab = Lab::new();
    lab.new_tree("landed")
        .sh("echo work > a.txt; git commit -qam mine; git push -q origin HEAD:main");
    lab.new_tree("long")
        .sh("for n in 1 2 3 4 5 6 7; do echo $n > b.txt; git commit -qam $n; done");
    lab.tree_with_work("parked").0.wt("save").success();
    lab.git("config wt.autosave false");
    let _terminal = lab
        .terminal(Shell::Fish)
        .enter(&lab.tree_with_work("busy").0);

    let table = lab.wt("list").success().out();

    for (name, word) in [
        ("landed", "merged"),
        ("long", "7"),
        ("parked", "saved"),
        ("busy", "unsaved"),
        ("busy", "fish"),
    ] {
        assert!(
            row(&table, name).contains(word),
            "no `{word}` for {name} in:\n{table}"
        );
    }
    assert!(
        !row(&table, "parked").contains("unsaved") && !row(&table, "long").contains("merged"),
        "{table}"
    );
    assert!(!table.contains('\x1b'));
}

#[test]
fn the_json_has_a_row_for_every_worktree_whoever_made_it() {
    let lab = Lab::new();
    lab.new_tree("fix/login").write(".env", "KEY=1\n");
    lab.sh("git worktree add -q --detach ../theirs");

    let rows = lab.at("src").wt("list --json").success().rows();

    let find = |path: &str| {
        let row = rows
            .iter()
            .find(|row| row["path"] == lab.root.at(path).to_string())
            .unwrap();
        format!("{} {} {}", row["name"], row["branch"], row["clean"])
    };
    assert_eq!(rows.len(), 3);
    assert_eq!(
        find("repo/.worktrees/fix/login"),
        r#""fix/login" "fix/login" false"#
    );
    assert_eq!(find("theirs"), r#""theirs" null true"#);
    assert!(find("repo").ends_with(r#""main" true"#));
}

#[test]
fn all_covers_every_repository_that_is_still_there() {
    let lab = Lab::new();
    lab.new_tree("login");
    lab.root.sh("for r in second gone; do git clone -q origin.git $r; (cd $r; wt new in-$r); done; rm -rf gone");

    lab.home
        .wt("list --all")
        .success()
        .stdout(contains("login").and(contains("in-second")));
    assert_eq!(lab.home.wt("list --all --json").success().rows().len(), 4);
}

#[test]
fn the_table_fits_a_narrow_terminal_and_colour_can_be_refused() {
    let lab = Lab::new();
    lab.tree_with_work("a-very-long-name/for-a-tree-that-an-agent-made-up-by-itself");
    let terminal = lab.terminal(Shell::Bash);
    terminal.run("stty cols 50");

    terminal.press("printf '<%s>\\n' start; TERM=xterm NO_COLOR=1 wt list; printf '<%s>\\n' end\n");
    terminal.wait_for("<end>");

    let screen = terminal.screen();
    let table = &screen[screen.find("<start>").unwrap()..screen.find("<end>").unwrap()];
    assert!(table.contains("a-very") && !table.contains('\x1b'));
    assert!(table.lines().all(|line| line.chars().count() <= 50));
}

#[test]
fn the_doctor_reports_unsaved_work_until_it_is_saved() {
    let lab = Lab::new();
    lab.git("config wt.autosave false");
    let (tree, _) = lab.tree_with_work("login");

    lab.wt("doctor")
        .code(1)
        .stdout(contains("login").and(contains("wt save")));
    assert!(
        lab.wt("doctor --json")
            .code(1)
            .json()
            .to_string()
            .contains("login")
    );

    tree.wt("save --mode snapshot").success();
    lab.terminal(Shell::Zsh).run("wt doctor");

    tree.write(".env", "KEY=1\n");
    lab.wt("doctor").code(1);
}

fn the_doctor_notices(shell: Shell, trouble: &str, word: &str) {
    let lab = Lab::new();
    lab.new_tree("login");
    lab.root.write_script("other/wt", "echo worktrunk");
    lab.sh("mkdir ../wrapper; ln -s $(command -v git) ../wrapper/git");
    let terminal = lab.terminal(shell);
    let healthy = terminal.output("wt doctor");

    let report = terminal.output(&format!("{trouble}; wt doctor"));

    let news: String = report
        .lines()
        .filter(|line| !healthy.contains(line))
        .collect();
    assert!(
        news.to_lowercase().contains(word),
        "before:\n{healthy}\nafter:\n{report}"
    );
}
cases!(the_doctor_notices {
    a_replaced_trap: (Shell::Bash, "trap true EXIT", "trap"),
    a_removed_exit_hook: (Shell::Zsh, "zshexit_functions=()", "trap"),
    a_git_before_the_guard: (Shell::Zsh, "PATH=$LAB/wrapper:$PATH", "guard"),
    another_wt: (Shell::Zsh, "PATH=$LAB/other:$PATH", "other/wt"),
    missing_hooks: (Shell::Fish, "wt hooks uninstall", "hook"),
    a_tree_without_its_folder: (Shell::Fish, "rm -rf .worktrees/login", "login"),
    a_growing_trash: (
        Shell::Bash,
        "seq 500000 > .worktrees/login/dev.db; wt rm login",
        "trash"
    ),
});

#[test]
fn the_doctor_says_how_to_load_the_integration() {
    let lab = Lab::new();

    lab.wt("doctor").stdout(contains("wt init"));
    lab.home.wt("doctor").stdout(contains("wt init"));
}

#[test]
fn recent_work_comes_first_with_its_age_and_its_last_subject_or_prompt() {
    let lab = Lab::new();
    lab.git("config wt.autosave false");
    lab.new_tree("a-old")
        .sh("GIT_COMMITTER_DATE='2020-01-01 12:00' git commit -q --allow-empty -m 'Long ago'");
    let newest = lab.new_tree("z-new");
    newest
        .pipe(
            r#"{"prompt": "Tidy \u001b[2J up"}"#,
            "wt __hook turn-start claude; echo work > a.txt",
        )
        .success();

    let table = lab.wt("list").success().out();

    let (first, last) = (table.lines().nth(1).unwrap(), table.lines().last().unwrap());
    assert!(
        first.starts_with("z-new") && first.contains("\"Tidy") && !table.contains('\x1b'),
        "{table}"
    );
    assert!(
        last.starts_with("a-old") && last.contains("d  ") && last.contains("Long ago"),
        "{table}"
    );
    let names: Vec<_> = lab
        .wt("list --json")
        .rows()
        .iter()
        .map(|row| row["name"].clone())
        .collect();
    assert_eq!(names, ["main", "a-old", "z-new"]);
}
