//! Protection never stops in silence, and what wt says is enough to act on.

use std::fs::{self, File};

use crate::lab::*;

#[test]
fn autosave_outlasts_a_git_folder_that_is_renamed_for_a_while() {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    let terminal = lab.terminal(Shell::Bash).enter(&tree);
    lab.wait_until_saved(NOTES);

    lab.sh("mv .git .git-aside");
    tree.write("during.txt", "during\n");
    wait_until("a prompt says so", || {
        terminal.status_of("true") == 0 && terminal.screen().contains("paused")
    });
    assert!(!lab.has(".git"), "a new .git is in the way of the real one");
    lab.sh("mv .git-aside .git");

    lab.wait_until_saved("during\n");
    tree.write("after.txt", "after\n");
    lab.wait_until_saved("after\n");
}

#[test]
fn git_behind_a_suspended_save_names_it_and_gives_up() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    lab.git("config filter.slow.clean 'touch ~/saving; until [ -e ~/suspended ]; do sleep 0.1; done; cat'");
    tree.sh("echo 'b.txt filter=slow' > .gitattributes; echo work | tee a.txt > b.txt");
    let mut save = lab.command("wt").args(["save", "login"]).spawn().unwrap();
    wait_until("the save is under way", || lab.home.has("saving"));
    signal(save.id(), libc::SIGSTOP);
    lab.home.write("suspended", "");

    let said = File::create(lab.home.path.join("said")).unwrap();
    let mut git = tree
        .command("wt")
        .args(["guard", "--", "git", "restore", "a.txt"])
        .stderr(said)
        .spawn()
        .unwrap();

    wait_until("it names the holder", || {
        lab.home
            .read("said")
            .contains(&format!("`wt save` (pid {})", save.id()))
    });
    assert!(git.try_wait().unwrap().is_none());
    assert!(!git.wait().unwrap().success());
    assert!(
        lab.home.read("said").contains("gave up"),
        "{}",
        lab.home.read("said")
    );
    assert_eq!(tree.read("a.txt"), "work\n");
    save.kill().unwrap();
    save.wait().unwrap();
}

#[test]
fn wt_log_debug_shows_the_calls_of_git_and_leaves_the_result_alone() {
    let lab = Lab::new();

    let (quiet, loud) = (
        lab.wt("new quiet").success(),
        lab.try_sh("WT_LOG=debug wt new loud").success(),
    );

    assert_eq!(loud.out(), lab.at(".worktrees/loud").to_string());
    loud.stderr(contains("wt: git ").and(contains("worktree add")));
    quiet.stderr(contains("wt: git ").not());
}

#[test]
fn doctor_names_the_keepers_log_which_tells_of_a_vanished_tree() {
    let lab = Lab::new();
    lab.tree_with_work("login");
    let _terminal = lab.terminal(Shell::Bash);
    lab.wait_until_saved(NOTES);

    lab.sh("rm -rf .worktrees/login");

    let report = lab.wt("doctor").out();
    let named = report
        .split_whitespace()
        .find(|word| word.ends_with("keeper.log"))
        .expect(&report);
    let log = named.replace('~', &lab.home.to_string());
    wait_until("the log tells of it", || {
        fs::read_to_string(&log).is_ok_and(|log| log.contains("login has vanished"))
    });
}

fn a_notice_about_another_repository_works_when_pasted(shell: Shell) {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    lab.root.sh("git clone -q origin.git other");
    let terminal = lab.terminal(shell).enter(&lab.root.at("other"));

    tree.guarded("git reset --hard").success();
    let command = || {
        let screen = terminal.screen();
        Some(
            screen
                .split_once("back: ")?
                .1
                .split_once(['\r', '\n'])?
                .0
                .to_owned(),
        )
    };
    wait_until("a prompt tells of it", || {
        terminal.status_of("true") == 0 && command().is_some()
    });
    terminal.run(&command().unwrap());

    tree.assert_is(&before);
}
in_every_shell!(a_notice_about_another_repository_works_when_pasted);

#[test]
fn a_worktreeinclude_in_utf_16_is_named_as_the_cause() {
    let lab = Lab::new();
    lab.write(".env", "KEY=1\n");
    lab.write(
        ".worktreeinclude",
        "\u{feff}.env\r\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );

    lab.wt("new login").stderr(
        contains(".worktreeinclude")
            .and(contains("UTF-16"))
            .and(contains("UTF-8")),
    );

    assert!(lab.has(".worktrees/login/a.txt"));
}
