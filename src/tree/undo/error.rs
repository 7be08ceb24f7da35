//! Why an undo, a redo or a restore of files does not go through.

use std::path::PathBuf;

use super::merge::{ConflictKind, FileConflict};
use crate::git::Oid;
use crate::history::Point;
use crate::name::{BranchName, Raw, RepoPath};
use crate::state::{LockedTree, Stamp};
use crate::text::{count, show, show_path, some_of};

#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error("there is nothing to undo in {}", show(.tree))]
    NothingToUndo {
        tree: Raw,
        /// The last work of a repository that stood here before.
        earlier_work: Option<Oid>,
    },
    #[error("there is no turn of an agent's to undo in {}", show(.tree))]
    NoTurn { tree: Raw },
    #[error("there is no undo to take back in {}", show(.tree))]
    NothingToRedo { tree: Raw },
    #[error("{} has no snapshot from that time or before", show(.tree))]
    TooEarly { tree: Raw, oldest: Option<Stamp> },
    #[error("snapshot {} is part of no step", .0.short())]
    NotInAStep(Oid),
    #[error("snapshot {} is the oldest, so wt does not know what was there before", .0.short())]
    OldestSnapshot(Oid),
    #[error(
        "some snapshots of that step have been thinned or forgotten, so wt cannot tell its changes from others"
    )]
    IncompleteStep { start: Option<UndoCommand> },
    #[error(
        "{} changed since, so that step cannot be taken back alone; nothing was changed",
        these_have(.files)
    )]
    UndoConflict {
        files: Vec<FileConflict>,
        start: UndoCommand,
    },
    #[error("{} changed since that undo", these_have(.files))]
    RedoConflict {
        files: Vec<FileConflict>,
        start: UndoCommand,
    },
    #[error("that state was on {}, which is now checked out in {}", show(.branch), show_path(.checkout))]
    BranchInUse {
        branch: BranchName,
        checkout: PathBuf,
    },
    #[error("{objection}")]
    NeedsForce {
        objection: MoveObjection,
        command: UndoCommand,
        target: Option<Oid>,
    },
    #[error("the work of {} is in the stash", show(.tree))]
    Stashed { tree: Raw },
    #[error("git's index is locked")]
    IndexLocked { lock: PathBuf },
    #[error(transparent)]
    NotBegun(anyhow::Error),
    #[error("{cause:#}")]
    Unfinished { cause: anyhow::Error, before: Oid },
    #[error("{} has no copy of {}", state_name(*.snapshot), show(.place))]
    NotInState {
        snapshot: Option<Oid>,
        place: RepoPath,
        full_path: PathBuf,
    },
    #[error("no saved version of {} differs from the present one", show(.0))]
    NoOtherVersion(RepoPath),
    #[error("no snapshot of {} has {}", show(.tree), show(.place))]
    NeverSaved { tree: Raw, place: RepoPath },
}

/// Why a branch is moved only if the user insists.
#[derive(Debug, thiserror::Error)]
pub enum MoveObjection {
    #[error("that would take {} off {} that a remote has", count(*.commits, "commit"), show(.branch))]
    Published { branch: BranchName, commits: usize },
    #[error("{} has been moved from elsewhere since", show(.branch))]
    MovedElsewhere { branch: BranchName },
}

/// An undo that a hint can suggest.
#[derive(Debug)]
pub enum UndoCommand {
    LastStep,
    StepOf(Oid),
    Snapshot(Oid),
    At { checkout: PathBuf, time: Stamp },
}

impl UndoCommand {
    /// The one that leads to this point, even after further edits.
    pub(super) fn back_to(tree: &LockedTree, point: &Point) -> Self {
        match point.id() {
            Some(id) => Self::Snapshot(id),
            None => Self::At {
                checkout: tree.path().into(),
                time: point.stamp(),
            },
        }
    }
}

fn these_have(files: &[FileConflict]) -> String {
    let names = some_of(files.iter().map(|file| {
        let remark = match file.kind {
            ConflictKind::SameLines => "",
            ConflictKind::NoText => " (no text, so it cannot be merged)",
            ConflictKind::Gone => " (deleted or renamed)",
        };
        format!("{}{remark}", show(&file.path))
    }));
    let have = if files.len() == 1 { "has" } else { "have" };
    format!("{names} {have}")
}

fn state_name(snapshot: Option<Oid>) -> String {
    snapshot.map_or("that state".into(), |id| format!("snapshot {}", id.short()))
}
