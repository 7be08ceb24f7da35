//! Finding programs: wt's own, and those on PATH.

use std::path::PathBuf;

use anyhow::{Context, Result};
use rustix::fs::Access;

use super::path;

/// The running binary, or what has replaced it.
pub fn own() -> Result<PathBuf> {
    let program = std::env::current_exe().context("cannot find wt's own program")?;
    let replaced = path::bytes(&program)
        .strip_suffix(b" (deleted)")
        .map(|replaced| path::os(replaced).into());
    Ok(replaced.unwrap_or(program))
}

/// wt's binary by its name on PATH, if it is there, since a package manager's link outlasts an upgrade.
pub fn own_lasting() -> Result<PathBuf> {
    let program = own()?;
    let folders = path_folders();
    let on_path = programs_in(&folders, "wt")
        .find(|found| found.is_absolute() && path::is_same_file(found, &program));
    Ok(on_path.unwrap_or(program))
}

pub fn path_folders() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()))
        .collect()
}

/// Each program of that name in these folders, in order.
pub fn programs_in<'a>(
    folders: &'a [PathBuf],
    name: &'a str,
) -> impl Iterator<Item = PathBuf> + 'a {
    let candidates = folders.iter().map(move |folder| folder.join(name));
    candidates.filter(|file| rustix::fs::access(file, Access::EXEC_OK).is_ok() && file.is_file())
}
