//! Commands of git's that wt offers to the user.

use std::path::Path;

use crate::git::{Oid, Worktree};
use crate::name::RepoPath;
use crate::os::path;
use crate::text::word;

/// A command that takes files out of a commit, and leaves them untracked.
pub fn way_past_strays(tree: &Worktree, files: &[RepoPath], commit: Oid, tip: Oid) -> String {
    let files = files.iter().map(word).collect::<Vec<_>>().join(" ");
    let amend = |git: &str| {
        format!(
            "{git} --literal-pathspecs rm -q --cached --ignore-unmatch -- {files} && {git} commit --amend --no-edit --allow-empty"
        )
    };
    let git = git_in(&tree.path);
    if commit == tip {
        amend(&git)
    } else {
        format!(
            "{git} rebase -r --autostash --exec {} {}~",
            word(amend("git")),
            commit.short()
        )
    }
}

/// Always with the folder: `git -C tree push` may have been typed anywhere, and a reset in the wrong tree does harm.
pub fn git_in(tree: &Path) -> String {
    format!("git -C {}", word(path::bytes(tree)))
}
