//! What a restore did, and what it did not.

use bstr::BString;

use crate::git::{Oid, Worktree};
use crate::history::Doubt;
use crate::name::{BranchName, RepoPath};
use crate::tree::park::Resumed;

pub struct Restored {
    pub name: BString,
    /// None if it was only a branch.
    pub tree: Option<Worktree>,
    pub outcome: RestoreOutcome,
    pub caveats: Vec<Caveat>,
}

pub enum RestoreOutcome {
    Branch,
    BroughtBack,
    /// Its folder was there, and git knows it again.
    Mended,
    Resumed(Resumed),
    Applied(Oid),
    AlreadyThere(Oid),
}

pub enum Caveat {
    Doubt(Doubt),
    /// The work is that of an earlier tree of this name.
    EarlierTree,
    /// These paths differ from that snapshot, and stay as they are.
    KeptNewer(Oid, Vec<RepoPath>),
    /// The work was saved on this commit, and HEAD is at another.
    OtherCommit(Oid),
    /// The tree was mended, and this snapshot's changes were put into it.
    FilledIn(Oid),
    /// Git's note of the tree's branch was lost, so it is on the one that wt last saw.
    AssumedBranch(BranchName),
    /// The work was saved on this branch, and the checkout is now on that.
    Switched(BranchName),
    WipStays,
    StashStays(anyhow::Error),
    /// This branch has gone on, or is in use.
    Detached(BranchName),
    NotApplied(Oid, anyhow::Error),
    NoSubmodules(anyhow::Error),
    /// The vault had the only copy of these files, and has lost it.
    Lost(Vec<RepoPath>),
}

impl Restored {
    /// Whether files are missing that were to come back.
    pub fn is_incomplete(&self) -> bool {
        self.caveats.iter().any(|caveat| {
            matches!(
                caveat,
                Caveat::NotApplied(..) | Caveat::NoSubmodules(_) | Caveat::Lost(_)
            )
        })
    }
}
