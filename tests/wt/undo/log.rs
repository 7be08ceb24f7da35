//! What `wt log` says of each snapshot, and `wt diff` of two.

use serde_json::json;

use crate::lab::*;

/// Returns the ids, oldest first.
fn three_saves(lab: &Lab) -> (Folder, Vec<String>) {
    let tree = lab.new_tree("login");
    let steps = [
        "echo 'plan: zebra' > notes.md",
        "echo more >> a.txt; echo KEY=okapi > .env",
        "rm notes.md; git commit -qam more",
    ];
    let save = |step| {
        tree.sh(&format!("{step}; wt save --mode snapshot"));
        lab.last_snapshot("login")
    };
    let ids = steps.map(save).to_vec();
    (tree, ids)
}

#[test]
fn a_row_names_what_changed_since_the_snapshot_before() {
    let lab = Lab::new();
    let (tree, _) = three_saves(&lab);

    let files: Vec<_> = tree
        .snapshots("")
        .iter()
        .map(|row| row["files"].clone())
        .collect();

    assert_eq!(
        files,
        [
            json!(["notes.md"]),
            json!([".env", "a.txt"]),
            json!(["notes.md"])
        ]
    );
    tree.wt("log")
        .stdout(contains(".env and a.txt").and(contains("notes.md; at commit")));
}

fn keeps_only(filter: &str, expected: &[usize]) {
    let lab = Lab::new();
    let (tree, ids) = three_saves(&lab);

    let rows = tree.wt(&format!("log --json {filter}")).success().rows();

    let found: Vec<usize> = rows
        .iter()
        .map(|row| ids.iter().position(|id| row["id"] == **id).unwrap())
        .collect();
    assert_eq!(found, expected);
}
cases!(keeps_only {
    a_path: ("-- a.txt", &[1]),
    text_that_came_and_went: ("-S zebra", &[2, 0]),
    text_in_an_ignored_file: ("-S okapi", &[1]),
    text_in_other_files: ("-S zebra -- a.txt", &[]),
    a_time: ("--since 1h", &[2, 1, 0]),
    a_later_time: ("--since 2999-01-01", &[]),
    a_tree_after_the_dashes: ("-- login", &[2, 1, 0]),
});

#[test]
fn an_ignored_file_is_shown_only_if_it_is_named_and_never_becomes_an_object() {
    let lab = Lab::new();
    let (tree, ids) = three_saves(&lab);

    tree.wt("log -p").stdout(
        contains("+more")
            .and(contains("Outside git: .env"))
            .and(contains("okapi").not()),
    );
    tree.wt(&format!("diff {} {}", ids[0], ids[1]))
        .stdout(contains("okapi").not())
        .stderr(contains(".env"));
    tree.wt("log -p -- .env")
        .stdout(contains("+KEY=okapi").and(contains("+more").not()));
    tree.wt(&format!("diff {} now -- .env", ids[0]))
        .stdout(contains("+KEY=okapi"));

    assert!(!lab.git_holds("KEY=okapi\n"));
}

#[test]
fn a_diff_up_to_now_applies_and_saves_nothing() {
    let lab = Lab::new();
    let (tree, ids) = three_saves(&lab);
    tree.sh("rm .env; echo unsaved > new.txt; chmod +x b.txt");

    lab.wt(&format!("diff {} now --stat", ids[2]))
        .stdout(contains("2 files changed"));
    lab.sh(&format!(
        "wt restore {0} --to ~/copy; wt diff {0} now > ~/patch; cd ~/copy; git apply ../patch",
        ids[0]
    ));

    assert_eq!(lab.home.at("copy").files(), tree.files());
    assert!(!lab.git_holds("unsaved\n"));
    tree.wt(&format!("diff {} now -- nowhere", ids[0])).code(2);
}

#[test]
fn no_name_label_or_content_reaches_the_terminal_raw() {
    let lab = Lab::new();
    lab.sh(r"printf 'x\e]0;a\a\n' > $'f\e]0;b\a'; wt save -m $'\e]0;c\a'");
    let terminal = lab.terminal(Shell::Bash);

    terminal.run("wt log; wt log -p");

    assert!(terminal.screen().contains("]0;c") && !terminal.screen().contains("\x1b]0;"));
}

/// Git rules most snapshots out, and must take the path and the text as they are.
fn finds_the_one_change(file: &str, filter: &str) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    let save = |file: &str, content: &str| {
        tree.write(file, content);
        tree.wt("save --mode snapshot").success();
        lab.last_snapshot("login")
    };
    save("other", "one\n");
    let wanted = save(file, "--force\0 a.*b\n");
    save("other", "a to b\n");

    let rows = tree
        .at("src")
        .wt(&format!("log --json {filter}"))
        .success()
        .rows();

    assert_eq!(
        rows.iter()
            .map(|row| row["id"].as_str().unwrap())
            .collect::<Vec<_>>(),
        [wanted]
    );
}
cases!(finds_the_one_change {
    in_a_tracked_file: ("a.txt", "-- ../a.txt"),
    in_this_folder: ("src/new", "-- ."),
    with_magic_in_the_name: (":new", "-- ../:new"),
    with_a_line_break_in_the_name: ("src/a\nb", "-- ./"),
    by_text_like_an_option: ("new", "-S=--force"),
    by_text_like_a_pattern: ("new", "-S 'a.*b' -- .."),
});

#[test]
fn a_search_finds_one_change_among_hundreds_of_changed_files() {
    let lab = Lab::new();
    lab.sh("mkdir many; seq 700 | split -l 1 -a 3 -d - many/; wt save
        for file in 000 350 699; do echo edit $file >> many/$file; wt save; done; rm many/100; wt save");
    let found = |what: &str| lab.wt(&format!("log --json {what}")).success().rows().len();

    for file in ["000", "100", "350", "699"] {
        assert_eq!(found(&format!("-- many/{file}")), 2, "{file}");
    }
    assert_eq!(found("-- many/001"), 1);
    assert_eq!(found("-S 'edit 350'"), 1);
}

#[test]
fn the_end_of_a_long_history_reads_as_it_does_in_the_whole() {
    let lab = super::steps::lab_after("");
    let save = |text: u32| lab.sh(&format!("echo {text} > a.txt; wt save --mode snapshot"));
    let ids = |arguments: &str| {
        let script = format!("wt log {arguments} | cut -d' ' -f1");
        Vec::from_iter(lab.try_sh(&script).out().lines().map(String::from))
    };
    (0..2).for_each(|text| drop(save(text)));
    lab.agent("1").turn("Plan", "echo plan > plan.md");
    (2..70).for_each(|text| drop(save(text)));
    let turn = super::steps::turn(&lab, "Note", "echo note > notes.md");
    save(70);

    assert_eq!(ids("-n 2"), ids("")[..3]);
    assert_eq!(ids("--snapshots -n 2"), ids("--snapshots")[..3]);
    lab.wt("show").success().stdout(contains("+70"));
    lab.wt(&format!("undo --only {turn}")).success();
    lab.sh("test ! -e notes.md && test -e plan.md");
    // That turn lies before what an undo reads first.
    lab.wt("undo --turn").success();
    lab.sh("test ! -e plan.md && grep -qx 70 a.txt");
}
