//! Why a tree is not made.

use bstr::BString;

use crate::text::{show, word};

#[derive(Debug, thiserror::Error)]
pub enum CreateError {
    #[error("the branch {} exists already", show(.0))]
    BranchExists(BString),
    #[error("{} names no commit", word(.0))]
    NotACommit(BString),
    #[error("this repository has no commits yet")]
    NoCommits,
    #[error(transparent)]
    GitFailed(anyhow::Error),
    #[error("there are no changes here to carry")]
    NothingToCarry,
    #[error("some of the changed files differ at that commit")]
    ChangesDoNotFit,
    #[error("{cause:#}")]
    NotCarried {
        cause: anyhow::Error,
        /// The new tree's, from `Project::shown`.
        folder: String,
    },
}
