//! A guarded git takes the `wip:` commit off before it builds on it or takes it in.

use crate::lab::*;

/// A tree `task` with one commit of its own, and [`WORK`] in a `wip:` commit.
pub fn parked(lab: &Lab) -> (Folder, State) {
    let tree = lab.new_tree("task");
    tree.sh(&format!(
        "echo feature > feature.txt; git add .; git commit -qm feature; {WORK}"
    ));
    let state = tree.state();
    lab.sh("wt save task; echo more > more.txt; git add more.txt; git commit -qm more");
    (tree, state)
}

fn another_checkout_gets_only_what_was_committed(command: &str, result: &str) {
    let lab = Lab::new();
    let (tree, before) = parked(&lab);

    lab.guarded(command)
        .success()
        .stderr(contains("Took the wip: commit off task"));

    assert!(
        lab.has_committed(result, "feature.txt") && !lab.has_committed(result, "docs/notes.md")
    );
    tree.assert_is(&before);
}
cases!(another_checkout_gets_only_what_was_committed {
    merge: ("git merge -q --no-edit task", "main"),
    merge_by_an_alias: (
        "git -c alias.m=merge m -q --no-edit refs/heads/task",
        "main"
    ),
    merge_from_elsewhere: ("cd /; git -C $LAB/repo merge -q --no-edit task", "main"),
    merge_with_a_git_folder: (
        "cd /; git --git-dir $LAB/repo/.git --work-tree=$LAB/repo merge -q --no-edit task",
        "main"
    ),
    squash: ("git merge -q --squash task; git commit -qm landed", "main"),
    pull: ("git pull -q --no-rebase --no-edit . task", "main"),
    pick: ("git cherry-pick task", "main"),
    pick_a_range: (
        "git cherry-pick -n main..task; git commit -qm landed",
        "main"
    ),
    rebase: ("git rebase -q task", "main"),
    rebase_by_merging: ("git rebase -q -m task", "main"),
    soft_reset: ("git reset -q --soft task", "main"),
    hard_reset: ("git reset -q --hard task", "main"),
    checkout: ("git checkout task -- .; git commit -qm landed", "main"),
    restore: (
        "git restore -SW --source=task .; git commit -qm landed",
        "main"
    ),
    branch: ("git branch next task", "next"),
    switch: ("git switch -qc next task", "next"),
    worktree: ("git worktree add -q -b next ../next task", "next"),
    wt_new: ("wt new next --from task", "next"),
});

fn a_command_in_the_tree_builds_on_the_users_commit(command: &str, subjects: &[&str]) {
    let lab = Lab::new();
    let (tree, _) = parked(&lab);

    tree.guarded(command)
        .success()
        .stderr(contains("Resumed task"));

    assert_eq!(tree.subjects("main..task"), subjects);
    assert_eq!(tree.read("docs/notes.md"), NOTES);
    assert!(!tree.has_committed("task", "docs/notes.md"));
}
cases!(a_command_in_the_tree_builds_on_the_users_commit {
    commit: ("git commit -qm mine", &["mine", "feature"]),
    rebase: ("git rebase -q --autostash main", &["feature"]),
    pull: ("git pull -q --rebase --autostash . main", &["feature"]),
    soft_reset: ("git reset --soft main", &[]),
    the_parent_is_still_the_parent: ("git reset --soft HEAD~", &["feature"]),
    and_its_parent_too: ("git reset --soft HEAD~2", &[]),
});

fn it_stays_as_it_is(command: &str) {
    let lab = Lab::new();
    let (tree, _) = parked(&lab);
    let wip = lab.rev("task");

    tree.guarded(command).success();

    assert_eq!(lab.rev("task"), wip);
}
cases!(it_stays_as_it_is {
    for_reading: ("git log; git diff main task; git show task; git branch --contains task; git commit --dry-run || true"),
    for_a_tag: ("git tag keep; git -C $LAB/repo merge -q --no-edit task"),
    for_the_commit_before_it: ("git -C $LAB/repo merge -q --no-edit task~"),
    for_an_add_after_wt_save: ("git add -A"),
    with_resuming_off: ("git config wt.resume false; git -C $LAB/repo merge -q --no-edit task; ! git push -q origin main"),
});

#[test]
fn a_reset_and_an_amendment_mean_what_they_meant() {
    let lab = Lab::new();
    let tree = lab.new_tree("task");
    lab.work_and_close(&tree, WORK);
    tree.guarded("git reset -q HEAD~").success();
    assert_eq!(lab.rev("task"), lab.rev("main"));

    tree.wt("save").success();
    tree.guarded("git commit -q --amend -m mine; git push -q origin task")
        .success();
    assert_eq!(lab.subjects("main..task"), ["mine"]);
    assert_eq!(lab.show("task:docs/notes.md"), NOTES.trim());
}

fn what_a_closed_terminal_parked_is_resumed_first(command: &str, status: &str) {
    for mode in ["commit", "stash"] {
        let lab = Lab::new();
        lab.git(&format!("config wt.mode {mode}"));
        let tree = lab.new_tree("task");
        lab.work_and_close(&tree, "echo more >> a.txt; echo new > new.txt");
        assert_eq!(tree.status(), "");

        tree.guarded(command).success();

        assert_eq!(tree.status(), status, "{mode}");
        assert_eq!(tree.rev("HEAD"), lab.rev("main"));
    }
}
cases!(what_a_closed_terminal_parked_is_resumed_first {
    add: ("git add new.txt", " M a.txt\nA  new.txt"),
    discard: ("git checkout -- a.txt", "?? new.txt"),
    clean: ("git clean -qf", " M a.txt"),
    stash: ("git stash -q", "?? new.txt"),
    switch: ("git switch -qc next", " M a.txt\n?? new.txt"),
});

#[test]
fn a_push_after_a_closed_terminal_sends_the_users_commits() {
    let lab = Lab::new();
    let tree = lab.new_tree("task");
    lab.work_and_close(
        &tree,
        "git commit -q --allow-empty -m mine; echo secret > creds.json",
    );

    lab.guarded("git push -q origin task").success();

    assert_eq!(lab.subjects("main..origin/task"), ["mine"]);
    assert_eq!(tree.status(), "?? creds.json");
}

fn the_work_of_a_tree_that_is_gone_still_comes_back(removal: &str) {
    let lab = Lab::new();
    let (tree, before) = parked(&lab);
    lab.sh(removal);
    lab.wait_until_idle();

    lab.guarded("git merge -q --no-edit task")
        .success()
        .stderr(contains("Took the wip: commit off"));
    lab.collect_garbage();

    assert!(!lab.has("docs/notes.md") && lab.has("feature.txt"));
    lab.assert_restores(&tree, &before);
}
cases!(the_work_of_a_tree_that_is_gone_still_comes_back {
    removed: ("wt rm task"),
    removed_by_git: ("git worktree remove .worktrees/task"),
    deleted: ("rm -rf .worktrees/task"),
});

#[test]
fn a_new_tree_for_a_removed_ones_branch_gets_its_work_uncommitted() {
    let lab = Lab::new();
    let (tree, before) = parked(&lab);
    lab.wt("rm task").success();

    lab.guarded(&format!("git worktree add -q {tree} task"))
        .success();

    tree.assert_is(&before);
}

fn a_branch_with_nothing_else_is_taken_as_meant(command: &str) {
    let lab = Lab::new();
    lab.tree_with_work("task");
    lab.sh("wt save task; git commit -q --allow-empty -m more; git switch -qc review");

    lab.guarded(command)
        .success()
        .stderr(contains("never added docs/notes.md"));
    lab.guarded("git commit -q --allow-empty -m later")
        .success();

    assert!(lab.has_committed("review", "docs/notes.md"));
    lab.run("git", "push origin review")
        .failure()
        .stderr(contains("wt stopped"));
    lab.git("push --no-verify origin review");
}
cases!(a_branch_with_nothing_else_is_taken_as_meant {
    merge: ("git merge -q --no-edit task"),
    fast_forward: ("git reset -q --hard origin/main; git merge -q task"),
    pick: ("git cherry-pick task"),
    squash: ("git merge -q --squash task; git commit -qm landed"),
});

fn where_it_cannot_come_off_git_stops_with_a_command_that_works(obstacle: &str, cause: &str) {
    let lab = Lab::new();
    let (tree, _) = parked(&lab);
    tree.sh(obstacle);
    let (wip, main) = (lab.rev("task"), lab.rev("main"));

    let said = lab
        .guarded("git merge -q --no-edit task")
        .code(128)
        .stderr(contains(cause));
    assert_eq!((lab.rev("task"), lab.rev("main")), (wip, main));

    lab.guarded(&said.hinted("to go ahead without it"))
        .success();
    assert!(lab.has("feature.txt") && !lab.has("docs/notes.md"));
}
cases!(
    where_it_cannot_come_off_git_stops_with_a_command_that_works {
        a_merge: ("git merge -q --no-commit main", "merge"),
        a_rebase: ("git rebase -q --exec false main || true", "rebased"),
        a_lock: ("touch $(git rev-parse --git-dir)/index.lock", "locked"),
    }
);

#[test]
fn a_buried_one_is_not_merged() {
    let lab = Lab::new();
    let (tree, _) = parked(&lab);
    tree.sh(COMMIT_UNSEEN);

    let said = lab.guarded("git merge -q --no-edit task").code(128);
    lab.guarded(&format!(
        "{}; git merge -q --no-edit task",
        said.hinted("to take it out")
    ))
    .success();

    assert!(lab.has("feature.txt") && !lab.has("docs/notes.md"));
}

#[test]
fn without_hooks_the_guard_stops_the_push_of_a_squash_that_it_did_not_see() {
    let lab = Lab::new();
    lab.git("config wt.hooks false");
    parked(&lab);
    lab.sh("git merge -q --squash task; git commit -qm landed");

    lab.guarded("git push -q")
        .failure()
        .stderr(contains("docs/notes.md"));
    lab.guarded("git push -q origin task")
        .failure()
        .stderr(contains("wip:"));
    lab.guarded("git push -q --all").failure();

    assert_eq!(
        lab.git("ls-remote --refs origin"),
        format!("{}\trefs/heads/main", lab.rev("main~2"))
    );
}

fn it_is_known_by_its_id_too(command: &str, branch: &str) {
    let lab = Lab::new();
    let (tree, before) = parked(&lab);

    lab.guarded(&format!("{command} $(git rev-parse task)"))
        .success();

    assert!(
        lab.has_committed(branch, "feature.txt") && !lab.has_committed(branch, "docs/notes.md")
    );
    tree.assert_is(&before);
}
cases!(it_is_known_by_its_id_too {
    a_merge: ("git merge -q", "main"),
    a_new_branch: ("git branch next", "next")
});
