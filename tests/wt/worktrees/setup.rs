//! A tree that is ready for work: `.worktreeinclude`, `wt.setup` and `wt.teardown`.

use crate::lab::*;

fn listed_ignored_files_are_copied_in(list: &str) {
    let lab = Lab::new();
    lab.sh("echo KEY=1 > .env; chmod 600 .env; touch src/dev.db src/big.db draft.txt; echo mine > a.txt");
    lab.write(".worktreeinclude", list);

    let tree = lab.new_tree("login");

    assert_eq!(
        tree.git("status --porcelain --ignored"),
        "!! .env\n!! src/dev.db"
    );
    tree.sh("ls -l .env | grep '^-rw-------'; echo KEY=2 >> .env");
    assert_eq!(lab.read(".env"), "KEY=1\n");
}
cases!(listed_ignored_files_are_copied_in {
    plain: (".env\n*.db\n!big.db"),
    from_windows: ("\u{feff}.env\r\n\r\n# data\r\nsrc/dev.db\r\n"),
    naming_files_that_are_not_ignored: (".env\ndev.db\n*.txt\n"),
});

#[test]
fn nothing_is_copied_from_outside_the_checkout() {
    let lab = Lab::new();
    lab.sh("mkdir ../private; echo secret > ../private/key.db; ln -s ../private target; ln -s ../private/key.db .env
        printf '%s\\n' .env target/key.db ../private/key.db '*.db' > .worktreeinclude");

    lab.new_tree("login");

    lab.sh("test -z \"$(find .worktrees -type f -exec grep -l secret {} +)\"");
}

#[test]
fn other_trees_files_are_not_copied() {
    let lab = Lab::new();
    lab.write(".worktreeinclude", ".env\n");
    lab.new_tree("first").write(".env", "KEY=1\n");

    assert_eq!(
        lab.new_tree("second").git("status --porcelain --ignored"),
        ""
    );
}

#[test]
fn setup_and_teardown_run_in_order_in_the_tree() {
    let lab = Lab::new();
    lab.root.write_script(
        "bin/note",
        r#"echo noise; echo "$* $WT_NAME $WT_MAIN $(pwd -P)" >> ~/notes"#,
    );
    lab.sh("git config wt.setup 'note one'; git config --add wt.setup 'note two'; git config wt.teardown 'note down'");

    let (tree, _) = lab.tree_with_work("login");
    lab.assert_survives_removal(&tree);

    let line = |step| format!("{step} login {} {tree}\n", *lab);
    assert_eq!(
        lab.home.read("notes"),
        ["one", "two", "down", "one", "two"].map(line).concat()
    );
}

#[test]
fn commands_are_split_into_words_and_never_given_to_a_shell() {
    let lab = Lab::new();
    lab.git(r#"config wt.setup 'touch "two words" $HOME ; *'"#);

    let tree = lab.new_tree("login");

    assert!(
        ["two words", "$HOME", ";", "*"]
            .iter()
            .all(|name| tree.has(name))
    );
}

#[test]
fn no_two_trees_share_a_slot() {
    let lab = Lab::new();
    lab.root
        .write_script("bin/note", "echo $WT_SLOT > ~/$WT_NAME");
    lab.git("config wt.setup note");

    lab.sh("wt new one; wt new two; echo work > .worktrees/one/a.txt; wt rm one; wt new three; wt restore one");

    let slot = |name| lab.home.read(name).trim().parse::<u8>().unwrap();
    let [one, two, three] = ["one", "two", "three"].map(slot);
    assert!(
        one != two && two != three && one != three,
        "{one} {two} {three}"
    );
}

fn a_failing_command_leaves_the_tree(command: &str) {
    let lab = Lab::new();
    lab.sh(&format!(
        "git config wt.setup {command}; git config wt.teardown {command}"
    ));

    lab.wt("new login").code(2).stderr(contains(command));
    lab.wt("rm login").code(2).stderr(contains(command));

    assert!(lab.has(".worktrees/login/a.txt"));
}
cases!(a_failing_command_leaves_the_tree {
    fails: ("false"),
    is_missing: ("no-such-program")
});

#[test]
fn teardown_may_stop_the_process_that_is_in_the_way_and_what_it_writes_is_saved() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("sleep 600 > /dev/null 2>&1 & echo $! > ~/server");
    lab.root.write_script(
        "bin/stop",
        "pid=$(cat ~/server); kill $pid; while ps -o stat= -p $pid | grep -qv Z; do :; done; echo rows > dump.sql",
    );
    lab.git("config wt.teardown stop");

    lab.wt("rm login").success();

    assert!(lab.holds("rows\n"));
}

#[test]
fn a_locked_tree_is_refused_before_teardown_runs() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    lab.sh("git config wt.teardown 'touch stopped'; git worktree lock login");

    lab.wt("rm login").code(1);

    assert!(!tree.has("stopped"));
}
