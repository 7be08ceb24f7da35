//! Finding the real git on PATH, past any guard.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;

use crate::error::Explained;
use crate::git::GitError;
use crate::os::program::{path_folders, programs_in};

/// How the name of every guard's folder ends, whichever state folder it is in.
const GUARD_FOLDER: &str = "wt/guard";

pub fn is_guard_folder(folder: &Path) -> bool {
    folder.ends_with(GUARD_FOLDER)
}

pub fn path_without_guards() -> OsString {
    std::env::join_paths(
        path_folders()
            .into_iter()
            .filter(|folder| !is_guard_folder(folder)),
    )
    .unwrap_or_default()
}

/// The git that wt itself runs. A relative folder on PATH could be inside any repository.
pub fn real_git() -> Result<&'static Path> {
    static FOUND: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let mut folders = path_folders();
        folders.retain(|folder| folder.is_absolute() && !is_guard_folder(folder));
        programs_in(&folders, "git").next()
    });
    FOUND.as_deref().ok_or_else(|| GitError::NotOnPath.failed())
}
