//! `wt merge` gives the very commits that `git rebase` and `git merge --ff-only` give.

use proptest::collection::vec;
use proptest::sample::select;

use crate::lab::*;

/// Each is one commit. `N` is a number that no other has.
const CHANGES: [&str; 9] = [
    "echo N > new-N",
    "echo N >> a.txt",
    "echo same > same.txt",
    "rm -f c.txt",
    "[ ! -e b.txt ] || git mv b.txt moved.txt",
    "[ ! -e b.txt ] || chmod +x b.txt",
    "ln -sf N link",
    "export GIT_AUTHOR_NAME=Ada GIT_AUTHOR_DATE='2020-01-01 12:00 +0200'; echo N > ada-N",
    ":",
];

fn commit_each(checkout: &Folder, changes: &[&str], first: usize) {
    for (number, change) in (first..).zip(changes) {
        let change = change
            .replace("echo N", &format!("echo {number}"))
            .replace("-N", &format!("-{number}"));
        checkout.sh(&format!(
            "{change}; git add -A; git commit -q --allow-empty -m 'change {number}'"
        ));
    }
}

#[test]
fn any_branch_lands_as_git_would_land_it() {
    let changes = || vec(select(&CHANGES[..]), 1..4);
    for_random("merge", 12, (changes(), changes()), |(ours, theirs)| {
        let lab = Lab::in_memory();
        let tree = lab.new_tree("login");
        commit_each(&tree, &ours, 0);
        commit_each(&lab, &theirs, 10);
        lab.set_env("GIT_COMMITTER_NAME", "Merger");
        lab.set_env("GIT_COMMITTER_DATE", "2030-01-01 12:00 +0100");
        lab.root.sh("git clone -q repo twin");
        let twin = lab.root.at("twin");
        let by_git = twin.try_sh("git switch -q login; git rebase -q main; git switch -q main; git merge -q --ff-only login");
        tree.sh("echo draft > draft.txt");
        let before = tree.state();

        let by_wt = lab.wt("merge --keep login");

        assert_eq!(
            lab.rev("main"),
            twin.rev("main"),
            "{}{}",
            by_wt.err(),
            by_git.err()
        );
        if !by_wt.succeeded() {
            tree.assert_is(&before);
        }
    });
}
