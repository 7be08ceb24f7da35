//! `wt switch pr:N`: a stranger's code gets no secret and runs nothing.

use crate::lab::*;

/// The request brings a hook of its own, and the user has commands and a secret for new trees.
fn with_a_request(folder: &str) -> Lab {
    let lab = Lab::new();
    lab.sh(&format!(
        r"git switch -qc theirs; mkdir hooks; printf '#!/bin/sh\ntouch ~/ran' > hooks/post-checkout; chmod +x hooks/*
        git add -A; git commit -qm theirs; git push -q origin theirs:refs/{folder}/7/head
        git switch -q main; git branch -qD theirs; git config core.hooksPath hooks
        echo KEY=1 > .env; echo .env > .worktreeinclude
        for key in setup check teardown; do git config wt.$key 'touch $LAB/home/ran'; done
        sed -i.old s,.LAB,$LAB, .git/config"
    ));
    lab
}

fn it_stays_a_strangers(typed: &str, folder: &str, then: &str, name: &str) {
    let lab = with_a_request(folder);
    lab.wt(&format!("switch {typed}"))
        .success()
        .stderr(contains("--trust"));

    lab.sh(then);

    let tree = lab.at(format!(".worktrees/{name}"));
    assert_eq!(
        (tree.subjects("-1"), tree.git("branch --show-current")),
        (vec!["theirs".into()], name.into())
    );
    assert!(!lab.home.has("ran") && !tree.has(".env"));
}
cases!(it_stays_a_strangers {
    at_first: ("pr:7", "pull", "wt switch pr:7", "pr/7"),
    on_gitlab: ("mr:7", "merge-requests", "", "mr/7"),
    after_a_restore: ("pr:7", "pull", "wt rm pr/7; wt restore pr/7", "pr/7"),
    after_a_rename: (
        "pr:7",
        "pull",
        "wt mv pr/7 review; wt rm review; wt switch review",
        "review"
    ),
    from_its_branch_alone: (
        "pr:7",
        "pull",
        "wt rm pr/7; wt forget --yes pr/7; wt switch pr/7",
        "pr/7"
    ),
    when_named_as_a_request: ("pr:7", "pull", "wt mv pr:7 review", "review"),
    in_a_tree_made_from_it: ("pr:7", "pull", "wt new mine --from pr/7", "mine"),
    in_a_merge: ("pr:7", "pull", "if wt merge pr/7; then false; fi", "pr/7"),
});

#[test]
fn it_stays_a_strangers_on_another_machine() {
    let lab = with_a_request("pull");
    lab.sh("wt switch pr:7; wt backup on");
    let desktop = lab.second_machine();

    desktop.sh("git config wt.setup 'touch ran'; wt backup pull; wt switch pr/7");

    assert!(desktop.has(".worktrees/pr/7/a.txt") && !desktop.has(".worktrees/pr/7/ran"));
}

#[test]
fn trust_gives_it_all_that_a_tree_gets() {
    let lab = with_a_request("pull");

    lab.sh(&lab.wt("switch pr:7").hinted("Once you have read it"));

    assert!(lab.home.has("ran") && lab.has(".worktrees/pr/7/.env"));
    lab.wt("merge pr/7").success();
}

#[test]
fn new_commits_of_the_request_are_named_and_a_pull_gets_them() {
    let lab = with_a_request("pull");
    lab.sh("wt switch pr:7; git push -q origin $(git commit-tree -p pr/7 -m more pr/7^{tree}):refs/pull/7/head");

    lab.sh(&lab.wt("switch pr:7").success().hinted("To get them"));

    assert_eq!(lab.subjects("-1 pr/7"), ["more"]);
}

#[test]
fn one_that_does_not_exist_changes_nothing() {
    let lab = with_a_request("pull");
    let before = (lab.read(".git/config"), lab.git("for-each-ref"));

    lab.wt("switch pr:8")
        .code(2)
        .stderr(contains("refs/pull/8/head"));
    lab.wt("switch pr:--upload-pack=x")
        .code(2)
        .stderr(contains("number"));

    assert_eq!((lab.read(".git/config"), lab.git("for-each-ref")), before);
}
