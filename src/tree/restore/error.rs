//! Why saved work cannot be restored.

use std::path::PathBuf;

use bstr::BString;

use crate::git::Oid;
use crate::name::RepoPath;
use crate::text::{show, show_path};

/// A `folder` that is a string is a path as `Project::shown` gives it.
#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error("what was saved of that tree has just been dropped")]
    JustDropped,
    #[error("that is forgotten")]
    Forgotten,
    #[error("nothing of that checkout is left")]
    PulledWorkIsGone,
    #[error("there is a new branch named {}", show(.name))]
    BranchNameTaken { name: BString, old_tip: Oid },
    #[error("{folder} is locked, and may be on a drive that is not mounted")]
    MaybeUnmounted { folder: String },
    #[error("something else is at {folder} now")]
    PlaceTaken {
        folder: String,
        /// The snapshot with the work, and a free place for a copy of it.
        copy: Option<(Oid, PathBuf)>,
    },
    #[error("the folder has no name")]
    UnnamedFolder,
    #[error("{} is not empty", show_path(.folder))]
    FolderNotEmpty { folder: PathBuf },
    #[error("snapshot {} has no copy of {}", .snapshot.short(), show(.path))]
    NotInSnapshot { snapshot: Oid, path: RepoPath },
}
