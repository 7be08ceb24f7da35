//! `wt restore` when the tree, its link to git or the trash is damaged, or gone from under the shell.

use crate::lab::*;

fn a_lost_link_is_reported_and_mended(damage: &str) {
    let lab = Lab::new();
    let (tree, _) = lab.tree_with_work("login");
    tree.wt("save --mode snapshot").success();
    lab.wt("doctor").success();
    tree.sh("echo newer > b.txt; echo newer > later.txt");
    let before = tree.state();

    lab.sh(damage);

    lab.wt("doctor").code(1).stdout(contains("wt restore"));
    lab.assert_restores(&tree, &before);
    tree.wt("save --mode snapshot").success();
    lab.wt("doctor").success();
}
cases!(a_lost_link_is_reported_and_mended {
    the_git_file: ("rm .worktrees/login/.git"),
    the_registration: ("mv .worktrees/login ~/unseen; git worktree prune; mv ~/unseen .worktrees/login"),
    both: ("rm .worktrees/login/.git; git worktree prune"),
});

fn a_shell_that_stands_in_the_removed_tree_can_restore_it(place: &str, removal: &str) {
    let lab = Lab::new();
    let tree = lab.root.at(place);
    lab.git(&format!("worktree add -q -b login {tree}"));
    tree.sh(WORK);
    let before = tree.state();
    let terminal = lab.terminal(Shell::Bash).enter(&tree);
    lab.wait_until_saved(NOTES);
    terminal.run(&format!("{removal} {tree}"));

    terminal.run("wt restore login");

    assert_eq!(
        terminal.output("git rev-parse --show-toplevel"),
        tree.to_string()
    );
    terminal.run("wt switch login");
    tree.assert_is(&before);
}
cases!(a_shell_that_stands_in_the_removed_tree_can_restore_it {
    inside_the_repository: ("repo/.worktrees/login", "git worktree remove --force"),
    outside_the_repository: ("login", "git worktree remove --force"),
    outside_and_deleted: ("login", "rm -rf"),
});

fn a_damaged_list_of_reaped_files_costs_no_file(damage: &str) {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    lab.wt("rm login").success();
    lab.wait_until_idle();

    lab.sh(&format!(
        "cd .git/wt-state/trash/*; test -s reaped; test ! -e files/src/lib.txt; {damage}"
    ));

    lab.assert_restores(&tree, &before);
}
cases!(a_damaged_list_of_reaped_files_costs_no_file {
    emptied: (": > reaped"),
    garbled: ("echo nonsense > reaped"),
    deleted: ("rm reaped"),
});

#[test]
fn mending_says_which_branch_it_chose_and_which_changes_it_put_back() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh("echo work > a.txt; wt save --mode snapshot; git checkout -q a.txt; rm .git");
    lab.wt("restore login")
        .success()
        .stderr(contains("Put back the changes of snapshot"));

    lab.sh("rm -rf .git/worktrees/login");
    lab.wt("restore login")
        .success()
        .stderr(contains("It is on login"));
}

#[test]
fn a_folder_that_a_logger_made_in_a_deleted_trees_place_is_reported_with_the_way_out() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    tree.sh("wt save --mode snapshot; cd ..; rm -rf login; mkdir login; echo line > login/dev.log");

    lab.wt("doctor")
        .code(1)
        .stdout(contains("move that folder away"));
    lab.wt("restore login")
        .code(1)
        .stderr(contains("move that folder away"));

    lab.sh("mv .worktrees/login ~/logs");
    lab.assert_restores(&tree, &before);
}
