//! Hints for the errors of a merge, and of the commands that the user has configured.

use crate::error::{Explained, OR};
use crate::os::path;
use crate::text::word;
use crate::tree::{MergeError, SetAsideError, UserCommandError};

/// For an obstacle that the user can clear away by `step`.
fn try_again_after(step: &str) -> String {
    format!("nothing was merged; {step}, and run the command again")
}

impl Explained for MergeError {
    fn hint(&self) -> String {
        match self {
            Self::NoDefaultBranch => "name a branch with --into".into(),
            Self::NoSuchBranch { .. } => {
                "nothing was merged; `git branch` lists the branches that --into can name".into()
            }
            Self::UnbornTarget { .. } => "name another branch with --into".into(),
            Self::MainCheckout => "name one; `wt list` shows them".into(),
            Self::OperationUnderWay { .. } => "finish or abort it first".into(),
            Self::CannotRemove { name, .. } => format!(
                "nothing was merged; to merge it and keep the tree: wt merge --keep {}",
                word(name)
            ),
            Self::NothingToMerge { name, .. } => format!(
                "uncommitted work is never merged, so commit it first{OR}to remove the tree: wt rm {}",
                word(name)
            ),
            Self::Unrelated { .. } => "merge it with git".into(),
            Self::BuriedWip { name, branch } => {
                let branch = word(branch.as_deref().unwrap_or(name));
                format!("take it out first: wt lift {branch}")
            }
            Self::StrayFiles { commit, .. } => format!(
                "take that out of its commit first; to see it: git show --stat {}",
                commit.short()
            ),
            Self::BeganOnAnotherBranch {
                name,
                target,
                other,
                ..
            } => {
                let into = |branch| format!("wt merge {} --into {}", word(name), word(branch));
                format!(
                    "to merge it there: {}{OR}to bring them along: {}",
                    into(other),
                    into(target)
                )
            }
            Self::Git(_) => try_again_after("mend that"),
            Self::Conflicts { folder, onto, .. } => format!(
                "nothing was changed; to resolve that first: git -C {} rebase --autostash {}",
                word(path::bytes(folder)),
                onto.short()
            ),
            Self::RebaseDropsChanges { name } => format!(
                "to keep them, in one commit: wt merge --squash {}",
                word(name)
            ),
            Self::CommitDuringCheck { checked, made, .. } => format!(
                "nothing was merged; to have it on the branch: git cherry-pick {}..{}",
                checked.short(),
                made.short()
            ),
            Self::CannotGoBack(_) => "once that is mended, the next wt command puts it back".into(),
            Self::Interrupted | Self::TargetMoved { .. } => {
                "nothing was merged; run the command again".into()
            }
            Self::TargetIsBusy { .. } => "nothing was merged; finish that first".into(),
            Self::NoSpace { .. } => try_again_after("make room"),
            Self::CannotFastForward {
                is_work_in_the_way: true,
                ..
            } => try_again_after("commit or move that work"),
            Self::CannotFastForward { .. } => try_again_after("mend that"),
        }
    }
}

impl Explained for SetAsideError {
    fn hint(&self) -> String {
        match self {
            Self::BeingWritten { .. } => try_again_after("stop that program"),
            Self::WouldOverwrite { .. } => try_again_after("move or delete that"),
        }
    }
}

impl Explained for UserCommandError {
    fn hint(&self) -> String {
        match self {
            Self::Untrusted { name } => format!(
                "if you have read its code: wt switch --trust {}",
                word(name)
            ),
            Self::Failed { folder, .. } => {
                format!("{folder} stays as it is; mend the command with `git config --edit`")
            }
            Self::Check(_) => try_again_after("mend that"),
        }
    }
}
