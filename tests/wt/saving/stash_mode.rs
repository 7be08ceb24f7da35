//! Stash mode, where every tree shares one list.

use crate::lab::*;

fn stashing() -> Lab {
    let lab = Lab::new();
    lab.git("config wt.mode stash");
    lab
}

#[test]
fn the_entry_is_named_after_the_tree_and_plain_git_can_pop_it() {
    let lab = stashing();
    let (tree, before) = lab.tree_with_work("login");

    tree.sh("wt save; wt save");

    assert_eq!(
        (tree.status(), lab.rev("login")),
        (String::new(), lab.rev("main"))
    );
    let list = lab.git("stash list");
    assert!(
        list.contains("login") && list.lines().count() == 1,
        "{list}"
    );
    tree.git("stash pop --index");
    tree.assert_is(&before);
}

#[test]
fn each_tree_gets_its_own_entry_back_wherever_it_is_in_the_list() {
    let lab = stashing();
    let (login, before) = lab.tree_with_work("login");
    let api = lab.new_tree("api");
    lab.sh("echo older > a.txt; git stash -qm older; wt save login; echo newer > a.txt; git stash -qm newer");
    api.sh("echo api > api.txt; wt save");

    lab.assert_restores(&login, &before);
    lab.wt("restore api").success();

    assert_eq!(api.status(), "?? api.txt");
    assert_eq!(
        lab.git("stash list --format=%s"),
        "On main: newer\nOn main: older"
    );
}

fn the_work_comes_back_after(mishap: &str) {
    let lab = stashing();
    let (tree, before) = lab.tree_with_work("login");

    lab.sh(&format!("wt save login; {mishap}"));
    lab.wait_until_idle();
    lab.git("gc -q --prune=now");

    lab.assert_restores(&tree, &before);
    assert_eq!(lab.git("stash list"), "");
}
cases!(the_work_comes_back_after {
    a_snapshot_of_the_emptied_tree: ("wt save login --mode snapshot"),
    a_removal_of_the_emptied_tree: ("wt rm login"),
    a_deletion_of_the_emptied_tree: ("rm -rf .worktrees/login"),
    somebody_cleared_the_stash: ("git stash clear"),
    a_deletion_and_a_cleared_stash: ("rm -rf .worktrees/login; git stash clear"),
    a_removal_and_a_cleared_stash: ("wt rm login; git stash clear"),
});

#[test]
fn a_cleared_stash_of_a_removed_tree_is_still_in_the_log() {
    let lab = stashing();
    let (tree, before) = lab.tree_with_work("login");
    tree.wt("save").success();
    let stashed = lab.last_snapshot("login");

    lab.sh("git stash clear; wt rm login");
    lab.collect_garbage();

    lab.wt("log").success().stdout(contains(&stashed[..7]));
    lab.wt(&format!("restore {stashed}")).success();
    tree.assert_is(&before);
}

#[test]
fn a_second_stash_does_not_lose_the_first() {
    let lab = stashing();
    let (tree, _) = lab.tree_with_work("login");

    tree.sh("wt save; echo more > more.txt; wt save");
    lab.wait_until_idle();
    lab.git("gc -q --prune=now");

    assert!(lab.holds(NOTES) && lab.holds("more\n"));
}

#[test]
fn what_git_cannot_hold_stays_in_the_tree() {
    let lab = stashing();
    let (tree, _) = lab.tree_with_work("login");
    tree.sh(
        "echo KEY=1 > .env; git init -q dep; git update-index --assume-unchanged src/lib.txt; echo mine > src/lib.txt",
    );
    let before = tree.state();

    tree.wt("save").success();

    assert!(tree.has(".env") && tree.has("dep/.git") && tree.read("src/lib.txt") == "mine\n");
    lab.assert_restores(&tree, &before);
}

#[test]
fn a_late_write_to_a_stashed_file_is_not_lost() {
    let lab = stashing();
    lab.tree_with_work("login");

    lab.sh("exec 3>> .worktrees/login/docs/notes.md; wt save login 3>&-; echo 'written late' >&3");
    lab.wait_until_idle();

    lab.sh("grep -rq 'written late' .");
}
