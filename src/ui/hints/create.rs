//! Hints for the errors of making, finding and renaming a tree.

use crate::error::Explained;
use crate::text::word;
use crate::tree::pull_request::PullRequestError;
use crate::tree::{CreateError, FindError, NameError, RenameError};

impl Explained for CreateError {
    fn hint(&self) -> String {
        match self {
            Self::BranchExists(name) => {
                format!("pick another name, or go to it: wt switch {}", word(name))
            }
            Self::NotACommit(_) => "give --from a branch, a tag or a commit id".into(),
            Self::NoCommits => "make the first one, then run the command again".into(),
            Self::GitFailed(_) => "pick another name, or mend that".into(),
            Self::NothingToCarry => "run it inside a checkout, or without --carry".into(),
            Self::ChangesDoNotFit => "leave out --from, or commit the changes first".into(),
            Self::NotCarried { folder, .. } => {
                format!("the changes are still where they were, and {folder} is made")
            }
        }
    }
}

impl Explained for NameError {
    fn hint(&self) -> String {
        match self {
            Self::NoneLeft => "give one".into(),
            Self::Invalid(_) => "use a name that a branch could have, such as fix/login".into(),
            Self::TreeExists { name, .. } => {
                format!("pick another name, or go there: wt switch {}", word(name))
            }
            Self::FolderExists { .. } => "pick another name".into(),
        }
    }
}

impl Explained for FindError {
    fn hint(&self) -> String {
        match self {
            Self::Unknown {
                damaged: Some(damaged),
                ..
            } => format!("it may be the one whose record cannot be read: {damaged:#}"),
            Self::Unknown {
                similar: Some(name),
                ..
            } => format!("did you mean {}? `wt list` shows them all", word(name)),
            Self::Unknown { .. } => {
                "`wt list` shows the trees, and `wt log` the removed ones".into()
            }
            Self::Ambiguous { .. } => "give the path of the one you mean".into(),
            Self::Removed(name) => format!("bring it back with: wt restore {}", word(name)),
            Self::InACopy { .. } => {
                "use the original, or run `git worktree repair` in the copy's main checkout".into()
            }
            Self::InNoTree => "name one; `wt list` shows them".into(),
        }
    }
}

impl Explained for RenameError {
    fn hint(&self) -> String {
        let hint = match self {
            Self::BranchExists(_) | Self::HidesRemoteBranch(_) => "pick another name",
            Self::MainCheckout => "for its branch alone, use `git branch -m`",
            Self::Locked { .. } => "if nothing needs it there, run `git worktree unlock` on it",
            Self::InUse { .. } => "stop that or take it out of the tree, and run the command again",
            Self::MidOperation { .. } => "finish or abort it first",
            Self::HoldsRepository { .. } => {
                "remove that first; for submodules, `git submodule deinit --all` does"
            }
        };
        hint.into()
    }
}

impl Explained for PullRequestError {
    fn hint(&self) -> String {
        match self {
            Self::NoNumber { kind, .. } => format!("write it as {kind}:7"),
            Self::NotFetched { .. } => "check the network, and run the command again".into(),
            Self::NoRemote => "add one with `git remote add`".into(),
            Self::NotFound { .. } => {
                "check the number; GitHub's and Gitea's requests are pr:N, and GitLab's mr:N".into()
            }
        }
    }
}
