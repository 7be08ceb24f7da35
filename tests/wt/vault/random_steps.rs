//! The steps of which `random_retention` makes its random days.

use proptest::prelude::*;
use proptest::sample::select;

/// A tracked, an untracked and an ignored file.
pub const FILES: &[&str] = &["a.txt", "new.txt", ".env"];
const DISCARDS: &[&str] = &["git checkout .", "git clean -xfd", "git reset --hard"];

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Edit(&'static [&'static str]),
    Commit,
    Save(&'static str),
    Discard(&'static str),
    /// Edits these files under `wt run`, and then runs this.
    Run(&'static [&'static str], &'static str),
    Remove,
    /// `rm -rf`, and then this.
    Delete(&'static str),
    Prune(&'static str),
    ForgetTree,
    ForgetSnapshot(usize),
    Restore,
}

/// A step that needs a tree makes one if there is none, which is how names get reused.
pub fn step() -> impl Strategy<Value = Step> {
    let files = || select(vec![FILES, FILES, &FILES[..2], &FILES[2..]]);
    prop_oneof![
        6 => files().prop_map(Step::Edit),
        1 => Just(Step::Commit),
        4 => select(vec!["commit", "stash", "snapshot"]).prop_map(Step::Save),
        2 => select(DISCARDS).prop_map(Step::Discard),
        2 => (files(), select([DISCARDS, &["true"]].concat())).prop_map(|(files, then)| Step::Run(files, then)),
        1 => Just(Step::Run(&[], "true")),
        2 => Just(Step::Remove),
        3 => select(vec!["true", "git worktree prune"]).prop_map(Step::Delete),
        2 => select(vec!["", "--expire 1h", "--expire 0s"]).prop_map(Step::Prune),
        1 => Just(Step::ForgetTree),
        1 => (0..8usize).prop_map(Step::ForgetSnapshot),
        3 => Just(Step::Restore),
    ]
}
