//! What can be wrong with wt's state, its settings, or a tree that is to be locked.

use std::path::PathBuf;

use bstr::BString;

use crate::text::{show, show_path};

/// A field named `shown` is a path as `Project::shown` gives it.
#[derive(Debug, thiserror::Error)]
pub enum StateError {
    #[error("there is no home folder")]
    NoHome { variable: &'static str },
    #[error("{} was written by a newer wt", show_path(.0))]
    NewerFormat(PathBuf),
    #[error("{} is damaged", show_path(.0))]
    DamagedFormat(PathBuf),
    #[error("{} is damaged", show_path(.0))]
    DamagedRecord(PathBuf),
    #[error("{} is damaged", show_path(.0))]
    DamagedId(PathBuf),
    #[error("{} belongs to another user, so wt writes nothing there", show_path(.0))]
    AnotherUsers(PathBuf),
    #[error("{key} cannot be `{}`", show(.value))]
    BadSetting {
        key: String,
        value: BString,
        expected: String,
    },
    #[error("wt.root is {}, which has tracked files; git would stop showing new ones", show(.0))]
    TrackedRoot(BString),
    #[error("{shown} does not link back to this repository")]
    ForeignTree {
        shown: String,
        path: PathBuf,
        reason: WhyForeign,
    },
    #[error("{shown} has just been removed")]
    JustRemoved { shown: String },
    #[error("the folder {shown} is gone")]
    FolderGone {
        shown: String,
        /// What `wt restore` knows it by.
        name: BString,
    },
    #[error("`wt merge` (pid {pid}) is at work in {}", show(.name))]
    MergeAtWork { pid: u32, name: BString },
}

#[derive(Clone, Copy, Debug)]
pub enum WhyForeign {
    LostLink,
    ReplacedByAFolder,
    Unknown,
}
