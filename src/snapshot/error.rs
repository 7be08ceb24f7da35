//! Why a snapshot cannot be found or read, or lacks something.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::git::Oid;
use crate::name::RepoPath;
use crate::text::{show, some_of};

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error("the vault has no snapshot {}", .0.short())]
    NotFound(Oid),
    #[error("{prefix} could be {}", some_of(.ids.iter().map(Oid::to_string)))]
    Ambiguous { prefix: String, ids: Vec<Oid> },
    #[error(transparent)]
    Damaged(anyhow::Error),
    #[error("that work builds on commit {}, which neither git nor the vault has", .0.short())]
    BaseMissing(Oid),
    #[error(
        "snapshot {} builds on commit {}, which neither git nor the vault has in full",
        .snapshot.short(),
        .commit.short()
    )]
    BaseIncomplete {
        snapshot: Oid,
        commit: Oid,
        /// Where its files could be restored instead.
        free_folder: PathBuf,
    },
    #[error("the disk has no room for a copy of {}", some_of(.0.iter().map(show)))]
    NoRoom(BTreeSet<RepoPath>),
    #[error("{} keeps changing, so no sound copy can be made", some_of(.0.iter().map(show)))]
    KeepsChanging(Vec<RepoPath>),
}
