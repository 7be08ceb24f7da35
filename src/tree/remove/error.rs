//! Why a tree stays where it is.

use bstr::BString;

use crate::os::process::Process;
use crate::text::{show, some_of};

#[derive(Debug, thiserror::Error)]
pub enum RemoveError {
    #[error("the main checkout is never removed")]
    MainCheckout,
    /// `inner` is a path as `Project::shown` gives it.
    #[error("{} holds another worktree, {inner}", show(.name))]
    HoldsWorktree { name: BString, inner: String },
    #[error("{} is locked{}", show(.name), in_brackets(.reason))]
    Locked { name: BString, reason: BString },
    #[error("{} is in use by {}", show(.name), some_of(.users.iter().map(Process::to_string)))]
    InUse { name: BString, users: Vec<Process> },
    #[error("{} holds new work", show(.name))]
    Unfinished { name: BString },
    #[error("{0:#}")]
    MoveToTrash(anyhow::Error),
}

fn in_brackets(reason: &[u8]) -> String {
    if reason.is_empty() {
        return String::new();
    }
    format!(" ({})", show(reason))
}
