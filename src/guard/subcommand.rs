//! Having git run an external subcommand, such as `git-gtr`, with the guard first on its PATH.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::install;
use super::line::CommandLine;
use super::shim::next_git::programs_named;
use super::shim::subcommand::link_for;
use super::shim::words::{UNGUARDED, is_among};
use crate::git::run::program::is_guard_folder;
use crate::os::{account, files, path, program};

/// The PATH for git, if its command is such a program.
pub fn path_for(line: &CommandLine) -> Result<Option<OsString>> {
    if line.command.contains(&b'/') || is_among(UNGUARDED, &line.command) {
        return Ok(None);
    }
    let Some(guard) = install::folder_on_path() else {
        return Ok(None);
    };
    let name = PathBuf::from(path::os(&[b"git-", line.command.as_slice()].concat()));
    let mut folders = program::path_folders();
    folders.retain(|folder| !is_guard_folder(folder));
    if programs_named(&folders, &name).next().is_none() {
        return Ok(None);
    }
    let link = link_for(&guard, &name);
    if !link.is_symlink() {
        ensure!(
            !account::is_a_stranger_in(&guard),
            "the guard is another user's"
        );
        files::make_folders_above(&link)?;
        // Another guard may be making it too.
        files::make_link(b"../../git", &link).or_else(|error| {
            if link.is_symlink() {
                Ok(())
            } else {
                Err(error)
            }
        })?;
    }
    Ok(Some(std::env::join_paths(
        link.parent().map(PathBuf::from).into_iter().chain(folders),
    )?))
}
