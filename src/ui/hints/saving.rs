//! Hints for the errors of snapshots and their history.

use crate::error::{Explained, OR};
use crate::history::HistoryError;
use crate::inspect::InspectError;
use crate::os::path;
use crate::snapshot::SnapshotError;
use crate::text::word;

impl Explained for SnapshotError {
    fn hint(&self) -> String {
        match self {
            Self::NotFound(_) => "`wt log` lists those that it has".into(),
            Self::Ambiguous { .. } => "give more of the id".into(),
            Self::Damaged(_) => {
                "`wt log` lists the other snapshots, and `wt restore ID --to DIR` gives what is left of this one".into()
            }
            Self::BaseMissing(_) => {
                "fetch it from a remote that has it; `wt restore ID --to DIR` gives the saved files".into()
            }
            Self::BaseIncomplete { snapshot, free_folder, .. } => format!(
                "fetch it from a clone that has it{OR}to get all that is left: wt restore {} --to {}",
                snapshot.short(),
                word(path::bytes(free_folder))
            ),
            Self::NoRoom(_) => "make room, or delete that by hand; `wt doctor` shows what wt keeps".into(),
            Self::KeepsChanging(_) => "stop the program that writes to it".into(),
        }
    }
}

impl Explained for HistoryError {
    fn hint(&self) -> String {
        match self {
            Self::NothingSaved(_) => "`wt log` lists what was".into(),
            Self::Unsearchable { snapshot, .. } => {
                format!("drop that snapshot first: wt forget {}", snapshot.short())
            }
        }
    }
}

impl Explained for InspectError {
    fn hint(&self) -> String {
        "the tree stays as it is; mend that, then run the command again".into()
    }
}
