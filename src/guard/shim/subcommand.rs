//! A program such as `git-gtr`, which git starts with its own folder first on PATH, ahead of the guard.
//!
//! So git is shown a link of that name to the shim, which puts the guard first again and starts the program.

use std::env;
use std::path::{Path, PathBuf};

use super::next_git::{SUBCOMMANDS, programs_named};

/// Each has a folder of its own, so that it hides no other program.
#[allow(
    dead_code,
    reason = "only wt makes the links, and the shim is also compiled alone"
)]
pub fn link_for(guard: &Path, program: &Path) -> PathBuf {
    guard.join(SUBCOMMANDS).join(program).join(program)
}

/// The guard's folder, if this is the path of such a link.
pub fn guard_behind(link: &Path) -> Option<&Path> {
    link.ancestors()
        .nth(2)
        .filter(|folder| folder.ends_with(SUBCOMMANDS))?
        .parent()
}

/// The program that a link stands for, and its PATH.
pub fn find(guard: &Path, link: &Path) -> Option<(PathBuf, std::ffi::OsString)> {
    let mut folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH")?).collect();
    folders.retain(|folder| !folder.starts_with(guard));
    let program = programs_named(&folders, link.file_name()?.as_ref()).next()?;
    folders.insert(0, guard.to_owned());
    Some((program, env::join_paths(folders).ok()?))
}
