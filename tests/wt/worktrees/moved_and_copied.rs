//! Repositories and trees that are moved, copied, or kept somewhere unusual.

use crate::lab::*;

#[test]
fn a_moved_repository_keeps_its_trees_and_what_was_saved() {
    let lab = Lab::new();
    let (_, live) = lab.tree_with_work("live");
    let (_, removed) = lab.tree_with_work("removed");
    lab.wt("rm removed").success();
    lab.wait_until_idle();

    lab.root.sh("mv repo moved");

    let moved = lab.root.at("moved");
    moved.sh("wt rm live; wt restore live; wt restore removed");
    moved.at(".worktrees/live").assert_is(&live);
    moved.at(".worktrees/removed").assert_is(&removed);
    assert!(!lab.exists());
}

#[test]
fn after_a_move_an_unguarded_clean_spares_the_trees() {
    let lab = Lab::new();
    lab.tree_with_work("login");

    lab.root.sh("mv repo moved; cd moved; git clean -xdfq");

    assert_eq!(lab.root.read("moved/.worktrees/login/docs/notes.md"), NOTES);
}

fn a_copy_never_touches_the_originals_trees(make: &str) {
    let lab = Lab::new();
    let tree = lab.at(lab.sh(make));
    tree.sh(&format!(
        "{WORK} wt save --mode snapshot; echo later > later.txt"
    ));
    let before = tree.state();
    lab.root.sh("cp -a repo copy");
    let copy = lab.root.at("copy");

    for command in [
        "save --all --mode stash",
        "restore login",
        "rm --force login",
        "prune --older-than 0s",
        "forget login --yes",
    ] {
        copy.wt(command);
        tree.assert_is(&before);
    }
    copy.guarded(&format!("git worktree remove --force {tree}"));
    lab.wait_until_idle();

    tree.assert_is(&before);
    assert_eq!(lab.snapshots("login").len(), 1);
    lab.assert_survives_removal(&tree);
}
cases!(a_copy_never_touches_the_originals_trees {
    made_by_wt: ("wt new login"),
    made_by_git_inside: ("git worktree add -q .worktrees/login; echo $PWD/.worktrees/login"),
    made_by_git_outside: ("git worktree add -q ../login; echo $LAB/login"),
});

#[test]
fn a_copy_of_a_tree_is_not_taken_for_the_tree() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    lab.sh("cp -a .worktrees/login .worktrees/copy; echo copied > .worktrees/copy/a.txt");
    let copy = lab.at(".worktrees/copy");

    copy.wt("save");
    lab.terminal(Shell::Zsh).enter(&copy).exit();
    lab.wait_until_idle();

    tree.assert_is(&before);
    assert_eq!(copy.read("a.txt"), "copied\n");
}

#[test]
fn a_tree_that_git_moved_keeps_its_history_and_comes_back_at_its_new_place() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    tree.wt("save --mode snapshot").success();
    let earlier = lab.last_snapshot("login");

    lab.guarded("git worktree move login ../login").success();

    let moved = lab.root.at("login");
    moved.assert_is(&before);
    assert_eq!(lab.last_snapshot("../login"), earlier);
    lab.assert_survives_removal(&moved);
    assert!(!tree.exists());
}

#[test]
fn a_repository_at_an_awkward_path() {
    let lab = Lab::new();
    let repo = lab.root.at("it's a \"caf\u{e9}\" $x: [1]\\");
    std::fs::rename(&lab.path, &repo.path).unwrap();
    std::fs::create_dir(&lab.path).unwrap();
    lab.set_env("XDG_STATE_HOME", &format!("{}/it's my $state", lab.home));
    let terminal = lab.terminal(Shell::Bash).enter(&repo);

    terminal.run("wt new login; echo work > a.txt; git reset --hard; echo more > a.txt");
    terminal.kill();
    lab.wait_until_idle();

    assert!(repo.has_wip("login") && repo.holds("work\n"));
    repo.sh("wt rm login; wt restore login; grep more .worktrees/login/a.txt");
}

#[cfg(target_os = "linux")]
fn a_tree_on_another_file_system(mode: &str) {
    let Some(place) = small_disk(8) else { return };
    let lab = Lab::new();
    let disk = Lab::empty_in(&place);
    lab.sh(&format!(
        "git config wt.root {}; git config wt.mode {mode}",
        disk.home
    ));
    let (tree, _) = lab.tree_with_work("login");
    tree.sh("echo far-key > .env; git init -q dep; mkdir node_modules; echo rebuildable > node_modules/out");

    lab.assert_survives_removal(&tree);
    disk.root.try_sh("grep -r rebuildable home").failure();

    lab.sh("wt rm login; wt forget login --yes");
    lab.wait_until_idle();
    disk.root.try_sh("grep -r far-key home").failure();
}
#[cfg(target_os = "linux")]
cases!(a_tree_on_another_file_system {
    commit: ("commit"),
    stash: ("stash")
});
