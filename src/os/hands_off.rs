//! Keeping a background process from creating files in a folder that someone may be deleting. One new
//! file is enough for `rm -rf` to fail.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Result, ensure};

use crate::text::show_path;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MayCreate {
    Anything,
    /// A file that may be lost is written in place, or not at all.
    WhatIsNeeded,
    Nothing,
}

type CreationRule = fn(&Path) -> MayCreate;

static WATCHED: OnceLock<(PathBuf, CreationRule)> = OnceLock::new();

/// From now on this process asks `judge`, with the folder, before it creates anything in there.
pub fn ask_first(folder: &Path, judge: CreationRule) {
    WATCHED.get_or_init(|| (folder.to_owned(), judge));
}

pub fn may_create(path: &Path) -> MayCreate {
    match WATCHED.get() {
        Some((folder, judge)) if path.starts_with(folder) => judge(folder),
        _ => MayCreate::Anything,
    }
}

pub fn ensure_may_create(path: &Path) -> Result<()> {
    ensure!(
        may_create(path) != MayCreate::Nothing,
        "{} is being deleted",
        show_path(path.parent().unwrap_or(path))
    );
    Ok(())
}
