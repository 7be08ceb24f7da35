//! Why parked or saved work cannot go back into a tree now.

use std::path::PathBuf;

use bstr::BString;

use crate::git::Oid;
use crate::name::{BranchName, RepoPath};
use crate::text::{show, some_of};

#[derive(Debug, thiserror::Error)]
pub enum ParkError {
    /// `git` is the process as `Process::in_full` gave it while it ran.
    #[error("{git} is running in {}", show(.name))]
    GitIsRunning { name: BString, git: String },
    #[error("{} is in the middle of a {operation}", show(.name))]
    LiftDuringOperation {
        name: BString,
        operation: &'static str,
    },
    #[error("{} is being rebased or bisected in {}", show(.branch), show(.name))]
    BranchIsBusy { name: BString, branch: BranchName },
    #[error("the wip: commit is the first of its branch")]
    WipIsRoot,
    #[error("a {operation} is under way in {}", show(.name))]
    RestoreDuringOperation {
        name: BString,
        operation: &'static str,
        work: RefusedWork,
    },
    #[error("{} has newer work in {}", show(.name), some_of(.files.iter().map(show)))]
    NewerWork {
        name: BString,
        files: Vec<RepoPath>,
        work: RefusedWork,
    },
}

/// Saved work that was not put into a tree, and the other ways to get at it.
#[derive(Debug)]
pub struct RefusedWork {
    pub snapshot: Oid,
    /// A free place for a copy.
    pub beside: PathBuf,
    /// Whether `wt undo` can go back to it.
    pub can_undo: bool,
}
