//! `wt prune` removes finished trees, and only those.

use crate::lab::*;

/// Two commits on the tree's branch, while main moves on.
const COMMITS: &str = "
    echo one > a.txt; git commit -qam one; echo two > b.txt; git commit -qam two
    (cd ../..; echo theirs > c.txt; git commit -qam theirs)
";
const MERGE: &str = "(cd ../..; git merge -q --no-edit login; git push -q)";
const SQUASH: &str =
    "(cd ../..; git merge -q --squash login; git commit -qm squashed; git push -q)";
const REBASE: &str = "(cd ../..; git cherry-pick main..login; git push -q)";
const REWRITE: &str = "(cd ../..; echo rewritten > a.txt; git commit -qam later; git push -q)";

fn goes(story: &[&str]) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(&story.join("\n"));
    let before = tree.state();

    lab.wt("prune --dry-run")
        .success()
        .stdout(contains("login").and(contains("merged")));
    tree.assert_is(&before);
    lab.wt("prune").success();

    assert!(!tree.exists() && !lab.has_branch("login"));
    lab.wait_until_idle();
    lab.collect_garbage();
    lab.assert_restores(&tree, &before);
}
cases!(goes {
    merged: (&[COMMITS, MERGE]),
    fast_forwarded: (&["echo one > a.txt; git commit -qam one; git push -q origin HEAD:main"]),
    rebased: (&[COMMITS, REBASE]),
    rebased_and_since_rewritten: (&[COMMITS, REBASE, REWRITE]),
    squashed: (&[COMMITS, SQUASH]),
    squashed_and_since_rewritten: (&[COMMITS, SQUASH, REWRITE]),
    merged_with_no_remote: (&[
        "git remote remove origin",
        COMMITS,
        "cd ../..; git merge -q --no-edit login"
    ]),
    merged_with_an_ignored_file: (&[COMMITS, MERGE, "echo KEY=1 > .env"]),
});

fn stays_at_any_age(story: &[&str]) {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    tree.sh(&story.join("\n"));
    let before = tree.state();

    lab.wt("prune --dry-run --older-than 0s")
        .success()
        .stdout(contains("login"));
    lab.wt("prune --older-than 0s --expire 0s");

    tree.assert_is(&before);
}
cases!(stays_at_any_age {
    unmerged: (&[COMMITS]),
    pushed_for_review: (&[COMMITS, "git push -qu origin login"]),
    remote_branch_deleted: (&[
        COMMITS,
        "git push -qu origin login; git push -q origin :login"
    ]),
    half_merged: (&[COMMITS, "cd ../..; git cherry-pick login~; git push -q"]),
    merged_but_for_spaces: (&[
        COMMITS,
        "cd ../..; echo ' one' > a.txt; echo two > b.txt; git commit -qam alike; git push -q"
    ]),
    continued_after_a_squash: (&[COMMITS, SQUASH, "echo three > b.txt; git commit -qam three"]),
    merged_with_a_new_file: (&[COMMITS, MERGE, "touch new.txt"]),
    merged_with_a_hidden_edit: (&[
        COMMITS,
        MERGE,
        "git update-index --assume-unchanged a.txt; echo work > a.txt"
    ]),
    merged_with_a_nested_repository: (&[COMMITS, MERGE, "git init -q node_modules/dep"]),
    merged_but_locked: (&[COMMITS, MERGE, "git worktree lock ."]),
    merged_but_in_use: (&[COMMITS, MERGE, "sleep 600 > /dev/null 2>&1 &"]),
    with_a_wip_commit: (&[WORK, "wt save"]),
    with_stashed_work: (&[WORK, "wt save --mode stash"]),
    in_a_bisect: (&["git bisect start"]),
    with_a_detached_commit: (&["git checkout -q --detach; git commit -q --allow-empty -m mine"]),
    on_the_default_branch: (&["git -C ../.. checkout -q --detach; git checkout -q main"]),
});

#[test]
fn an_unused_tree_goes_only_when_it_is_old_enough() {
    let lab = Lab::new();
    let tree = lab.new_tree("login");
    lab.git("worktree add -q ../theirs");
    lab.colleague_pushes("true");
    lab.git("pull -q");

    lab.wt("prune").success();
    for age in ["90m", "2d", "1 week", "3 days", "1h30m"] {
        lab.wt(&format!("prune --older-than '{age}'")).success();
    }
    assert!(tree.exists() && lab.root.has("theirs"));

    let report = lab.wt("prune --older-than 0s --json").success().json();
    assert!(report.to_string().contains("login") && !tree.exists() && !lab.root.has("theirs"));
}

#[test]
fn a_locked_tree_on_an_unplugged_disk_is_left_for_its_return() {
    let lab = Lab::new();
    let (tree, before) = lab.tree_with_work("login");
    lab.sh("wt save login --mode snapshot; git worktree lock login; mv .worktrees ../unplugged");

    lab.wt("prune --older-than 0s --expire 0s").success();

    lab.sh("mv ../unplugged .worktrees");
    tree.assert_is(&before);
    assert!(lab.holds(NOTES));
}
