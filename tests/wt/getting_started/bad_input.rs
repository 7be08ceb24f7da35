//! Mistakes and damage get exit status 2, the cause and the next step, and change nothing.

use crate::lab::*;

const NEED_A_REPOSITORY: [&str; 12] = [
    "new login",
    "switch login",
    "run -- true",
    "list",
    "check",
    "save",
    "rm login",
    "prune",
    "forget login --yes",
    "log",
    "diff",
    "restore login",
];

#[test]
fn outside_a_repository() {
    let lab = Lab::empty();

    for command in NEED_A_REPOSITORY {
        lab.wt(command)
            .code(2)
            .stdout("")
            .stderr(contains("repository").and(contains("hint")));
    }

    assert_eq!(lab.sh("ls -A"), "");
}

#[test]
fn before_the_first_commit() {
    let lab = Lab::empty();
    lab.git("init -q");

    for command in ["new login", "run -- true"] {
        lab.wt(command)
            .code(2)
            .stderr(contains("commit").and(contains("hint")));
    }

    assert_eq!(lab.sh("ls -A"), ".git");
}

#[test]
fn without_git() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");

    for command in ["new other", "save login", "rm login"] {
        lab.try_sh(&format!("PATH=$LAB/bin wt {command}"))
            .code(2)
            .stderr(contains("git").and(contains("PATH")));
    }

    tree.assert_is(&before);
}

#[test]
fn a_mistyped_name_suggests_the_nearest() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");

    for command in [
        "switch",
        "check",
        "save",
        "rm",
        "log",
        "diff",
        "restore",
        "forget --yes",
    ] {
        lab.wt(&format!("{command} logni"))
            .code(2)
            .stderr(contains("logni").and(contains("login")));
    }

    tree.assert_is(&before);
}

#[test]
fn an_ambiguous_name_is_refused_with_the_candidates() {
    let lab = Lab::new();
    lab.sh("git worktree add -qb one ../left/api; git worktree add -qb two ../right/api");

    lab.wt("rm api")
        .code(2)
        .stderr(contains("left/api").and(contains("right/api")));

    lab.sh("wt check one; wt check ../right/api; test -d ../left/api");
}

#[test]
fn an_empty_name_does_not_mean_the_current_tree() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");

    tree.wt("rm ''").code(2);

    assert!(tree.exists());
}

fn a_bad_setting_is_named(key: &str, value: &str, command: &str) {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    lab.git(&format!("config {key} {}", shell_words::quote(value)));

    let refusal = lab.wt(command).code(2).err();

    assert!(
        refusal.to_lowercase().contains(&key.to_lowercase()),
        "{refusal}"
    );
    tree.assert_is(&before);
    assert_eq!(lab.sh("ls .worktrees"), "login");
}
cases!(a_bad_setting_is_named {
    mode: ("wt.mode", "comit", "rm login"),
    sync: ("wt.sync", "perhaps", "new other"),
    cleanup: ("wt.cleanup", "sometimes", "run -- true"),
    size: ("wt.maxFileSize", "huge", "save login"),
    negative_size: ("wt.maxFileSize", "-1", "save login"),
    overflowing_size: ("wt.maxFileSize", "99999999999999999g", "save login"),
    setup: ("wt.setup", "echo 'unclosed", "new other"),
    teardown: ("wt.teardown", "echo 'unclosed", "rm login"),
});

#[test]
fn bad_usage() {
    let lab = Lab::new();
    lab.new_tree("login");

    for command in [
        "frobnicate",
        "init tcsh",
        "init zsh --cmd 'a; b'",
        "completions tcsh",
        "rm",
        "run",
        "guard",
        "save login --mode zip",
        "save login --all",
        "prune --older-than soon",
        "prune --expire -1d",
    ] {
        lab.wt(command).code(2).stdout("").stderr(is_empty().not());
    }
}

fn damage_means_keep(damage: &str, cause: &str) {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    tree.sh(&format!(
        "GIT=$(git rev-parse --absolute-git-dir); echo work > secret.txt; {damage}"
    ));

    lab.wt("check login").failure();
    lab.wt("rm --force login").failure().stderr(contains(cause));
    lab.guarded("git worktree remove --force .worktrees/login")
        .failure();
    lab.wt("prune --older-than 0s");

    tree.sh("chmod -R u+rwX .");
    assert_eq!(
        (tree.read("docs/notes.md"), tree.read("secret.txt")),
        (NOTES.into(), "work\n".into())
    );
}
cases!(damage_means_keep {
    garbage_index: ("echo garbage > $GIT/index", "index"),
    empty_index: (": > $GIT/index", "index"),
    truncated_index: (
        "head -c 150 $GIT/index > ~/half; mv ~/half $GIT/index",
        "index"
    ),
    garbage_head: ("echo garbage > $GIT/HEAD", "login"),
    missing_staged_object: (
        "rm -f ../../.git/objects/$(git rev-parse :a.txt | sed 's,..,&/,')",
        "error"
    ),
    unreadable_file: ("chmod 0 secret.txt", "secret.txt"),
    unreadable_ignored_file: ("echo KEY=1 > .env; chmod 0 .env", ".env"),
    unreadable_folder: ("chmod 0 docs", "docs"),
});

#[test]
fn vaults_that_cannot_be_written_mean_keep() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");

    lab.sh("mkdir -p .git/wt-state/vault; chmod -R a-w .git/wt-state/vault ~/.local/share/wt");
    lab.wt("rm login").code(2);
    lab.guarded("git worktree remove --force .worktrees/login")
        .failure();
    lab.sh("chmod -R u+w .git/wt-state/vault ~/.local/share/wt");

    tree.assert_is(&before);
    lab.assert_survives_removal(&tree);
}

fn a_record_that_cannot_be_read_is_named_and_left_alone(damage: &str, cause: &str) {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    tree.sh("echo KEY=1 > .env; wt save --mode snapshot; rm .env");
    let record = lab.sh("grep -rl .worktrees/login .git/wt-state/trees");
    lab.sh(&format!(
        "{damage} < {record} > ~/damaged; cp ~/damaged {record}"
    ));

    lab.wt("rm login").code(2).stderr(contains(cause));
    lab.wt("prune --older-than 0s --expire 0s");
    lab.wait_until_idle();

    tree.assert_is(&before);
    assert_eq!(lab.read(&record), lab.home.read("damaged"));
    assert!(lab.holds(NOTES) && lab.has_on_disk("KEY=1"));
}
cases!(a_record_that_cannot_be_read_is_named_and_left_alone {
    cut_short: ("head -c 20", "wt-state"),
    emptied: (":", "wt-state"),
    from_a_newer_wt: (
        r#"sed -E 's/("(version|format)": ?)[0-9]+/\1999/'"#,
        "newer"
    ),
});

#[test]
fn one_broken_tree_does_not_hide_or_stop_the_others() {
    let lab = Lab::new();
    lab.new_tree("broken")
        .sh("echo garbage > $(git rev-parse --git-dir)/index");
    lab.tree_with_work("login");

    let rows = lab.wt("list --json").rows();
    lab.wt("save --all").code(2).stderr(contains("broken"));

    assert_eq!(rows.len(), 3);
    assert!(
        rows.iter()
            .any(|row| row["name"] == "broken" && row["clean"] == false)
    );
    assert!(lab.has_wip("login"));
}

#[test]
fn names_and_subjects_cannot_put_control_characters_on_the_terminal() {
    let lab = Lab::new();
    let tree = lab.root.at("odd\x1b[31m\u{9b}tree");
    lab.sh(&format!(
        "git worktree add -qb $'odd\\xc2\\x9b' '{tree}'; git worktree lock --reason $'\\e]0;x\\a' '{tree}'"
    ));
    tree.sh(r"git commit -q --allow-empty -m $'title\e]0;x\a\rover'; echo work > $'file\e[2J\r'");

    for command in [
        "list",
        "list --all",
        "check $t",
        "rm $t",
        "prune --dry-run",
        "doctor",
        "save $t",
        "log",
        "forget $t",
        "rm --force $t",
        "restore $t",
        r"check $'no\e[2J'",
        r"new $'no\e[2J'",
    ] {
        let said = lab
            .try_sh(&format!("set -f; t='{tree}'; wt {command} 2>&1"))
            .out();
        assert!(
            !said.contains(|c: char| c.is_control() && c != '\n' && c != '\t'),
            "wt {command}: {said:?}"
        );
    }
    assert!(tree.has("file\x1b[2J\r"));
}

fn a_name_is_never_run_as_a_command(shell: Shell) {
    let lab = Lab::new();
    let terminal = lab.terminal(shell);

    for name in ["$(>ran)", "`>ran`", "x;>ran", "\";>ran;\"", "(>ran)"] {
        terminal.run(&format!("wt new '{name}'"));
        assert_eq!(
            terminal.output("pwd"),
            format!("{}/.worktrees/{name}", *lab)
        );
    }
    terminal.run(r#"wt new "x';>ran;'""#);
    terminal.exit();
    lab.wait_until_idle();

    assert_eq!(lab.root.sh("find . -name ran"), "");
}
in_every_shell!(a_name_is_never_run_as_a_command);

#[test]
fn a_reader_that_has_gone_is_no_error_and_stops_no_save() {
    let lab = Lab::new();
    lab.tree_with_work("login");

    for (arguments, both) in [
        ("init zsh", false),
        ("list", false),
        ("save login", true),
        ("log", false),
        ("diff login", false),
        ("rm login", true),
    ] {
        let mut wt = lab.command("wt");
        let (_, closed) = std::io::pipe()
            .map(|(reader, writer)| (drop(reader), writer))
            .unwrap();
        if both {
            wt.stderr(closed.try_clone().unwrap());
        }
        let output = wt
            .args(arguments.split(' '))
            .stdout(closed)
            .output()
            .unwrap();
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "wt {arguments}: {output:?}"
        );
    }

    assert!(lab.has_wip("login") && !lab.has(".worktrees/login"));
}

#[test]
fn a_tip_names_no_hidden_command() {
    let lab = Lab::new();
    for typed in [
        "find",
        "keeper",
        "exit",
        "hook",
        "complete",
        "--interactive",
        "--has-a-terminal __finish",
    ] {
        lab.wt(typed).code(2).stderr(contains("'__").not());
    }
    lab.wt("hook").stderr(contains("'hooks'"));
}

#[test]
fn a_filter_that_fails_stops_the_commit_and_not_the_snapshot() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("git config filter.broken.clean false; echo 'secret.txt filter=broken' > .gitattributes; echo work > secret.txt");

    lab.wt("rm --force login")
        .success()
        .stderr(contains("filter"));

    assert!(!lab.git_holds("work\n"));
    assert_eq!(
        lab.saved_file(&lab.last_snapshot("login"), "secret.txt"),
        "work"
    );
}
