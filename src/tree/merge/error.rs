//! Why nothing was merged. `name` is the tree's, and `target` is the branch to merge into.

use std::path::PathBuf;

use bstr::BString;

use crate::git::Oid;
use crate::name::{BranchName, RepoPath};
use crate::text::{count, show, show_path, size, some_of, word};

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error("there is no default branch to merge into")]
    NoDefaultBranch,
    #[error("there is no branch named {}", word(.target))]
    NoSuchBranch { target: BranchName },
    #[error("{} has no commit", show(.target))]
    UnbornTarget { target: BranchName },
    #[error("the main checkout is no tree to merge")]
    MainCheckout,
    #[error("a {operation} is under way in {}", show(.name))]
    OperationUnderWay {
        name: BString,
        operation: &'static str,
    },
    #[error("{cause:#}")]
    CannotRemove { name: BString, cause: anyhow::Error },
    #[error("{} has no commit that {} lacks", show(.name), show(.target))]
    NothingToMerge { name: BString, target: BranchName },
    #[error("{} shares no commit with {}", show(.name), show(.target))]
    Unrelated { name: BString, target: BranchName },
    #[error("{} has a wip: commit of wt's under later ones", show(.name))]
    BuriedWip {
        name: BString,
        branch: Option<BranchName>,
    },
    #[error(
        "{} has {} from a wip: commit, and nobody added that",
        show(.name),
        some_of(.files.iter().map(show))
    )]
    StrayFiles {
        name: BString,
        commit: Oid,
        files: Vec<RepoPath>,
    },
    #[error(
        "{} began on {}, and would bring {} of that to {}",
        word(.name),
        show(.other),
        count(*.commits, "commit"),
        show(.target)
    )]
    BeganOnAnotherBranch {
        name: BString,
        target: BranchName,
        other: BranchName,
        commits: usize,
    },

    /// Git's rebase or commit has failed.
    #[error("{0:#}")]
    Git(anyhow::Error),
    #[error(
        "{} conflicts with {} in {}",
        show(.name),
        show(.target),
        some_of(.files.iter().map(show))
    )]
    Conflicts {
        name: BString,
        target: BranchName,
        files: Vec<RepoPath>,
        folder: PathBuf,
        onto: Oid,
    },
    #[error("a merge commit in {} has changes that a rebase would drop", show(.name))]
    RebaseDropsChanges { name: BString },
    #[error("a commit was made in {} while wt.check ran", show(.name))]
    CommitDuringCheck {
        name: BString,
        checked: Oid,
        made: Oid,
    },
    #[error("{0:#}")]
    CannotGoBack(anyhow::Error),
    #[error("the merge was interrupted")]
    Interrupted,

    #[error("{} has moved meanwhile, so what was checked is not what would land", show(.target))]
    TargetMoved { target: BranchName },
    #[error(
        "{} is checked out in {}, which is missing or in the middle of an operation",
        show(.target),
        show_path(.folder)
    )]
    TargetIsBusy { target: BranchName, folder: PathBuf },
    #[error("there is no space for {} in {}", size(*.needed), show_path(.folder))]
    NoSpace { folder: PathBuf, needed: u64 },
    #[error("cannot update {}: {complaint}", show_path(.folder))]
    CannotFastForward {
        folder: PathBuf,
        /// In git's words.
        complaint: String,
        is_work_in_the_way: bool,
    },
}
