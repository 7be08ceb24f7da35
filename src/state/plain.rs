//! Plain folders: those outside any repository in which an agent has worked.
//!
//! Each has a git folder with no commits in wt's data folder, so all other code takes it for a main checkout.
//! Nothing in the folder leads there, so git, the guard and a shell never do.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{named, user};
use crate::git::Hasher;
use crate::git::locate::{Location, PLAIN_ENDING, PLAIN_FOLDER, is_git_dir};
use crate::os::{durable, files, path};

/// Is in the git folder while all of the folder is saved, and not only its named files.
const WHOLE: &str = "whole";

/// Where the git folders are. It may not exist.
pub fn shelf() -> Result<PathBuf> {
    Ok(path::resolve(&user::data_folder()?).join("folders"))
}

pub fn git_dirs() -> Result<Vec<PathBuf>> {
    let shelf = shelf()?;
    let names = files::names_in(&shelf)?;
    Ok(names.iter().map(|name| path::under(&shelf, name)).collect())
}

fn location(top: &Path) -> Result<Location> {
    let key = Hasher::digest(path::bytes(top)).to_string();
    let git_dir = shelf()?.join(format!("{}.{PLAIN_ENDING}", &key[..32]));
    Ok(Location {
        top: Some(top.to_owned()),
        ..Location::bare(&git_dir)
    })
}

/// The plain folder with this top, which becomes one now if need be.
pub fn make(top: &Path) -> Result<Location> {
    let location = location(top)?;
    if is_git_dir(&location.common) {
        return Ok(location);
    }
    let shelf = shelf()?;
    files::make_folders_above(&user::data_folder()?)?;
    durable::private_folder(&user::data_folder()?)?;
    durable::private_folder(&shelf)?;
    let draft = files::temporary_folder_in(&shelf, ".draft-")?;
    files::make_folders(&draft.path().join("objects/pack"))?;
    files::make_folders(&draft.path().join("refs/heads"))?;
    durable::write(&draft.path().join("HEAD"), b"ref: refs/heads/main\n")?;
    durable::write(&draft.path().join("config"), b"[core]\n\tbare = false\n")?;
    durable::write(&draft.path().join(PLAIN_FOLDER), path::bytes(top))?;
    match durable::rename_synced(draft.path(), &location.common) {
        // Unless another hook was quicker.
        Err(error) if !is_git_dir(&location.common) => Err(error),
        _ => Ok(location),
    }
}

pub fn is_whole(git_dir: &Path) -> bool {
    files::exists(&git_dir.join(WHOLE))
}

pub fn set_whole(git_dir: &Path, whole: bool) -> Result<()> {
    match (is_whole(git_dir), whole) {
        (false, true) => durable::write(&git_dir.join(WHOLE), b""),
        (true, false) => files::remove_file(&git_dir.join(WHOLE)),
        _ => Ok(()),
    }
}

/// The plain folders at or above a place: those that are saved whole, and then the others, each nearest first.
pub fn around(place: &Path) -> Vec<Location> {
    let possible = place.ancestors().filter_map(|top| location(top).ok());
    let mut found: Vec<Location> = possible.filter(|it| is_git_dir(&it.common)).collect();
    found.sort_by_key(|it| !is_whole(&it.common));
    found
}

/// The one whose snapshots have this file or folder. A file that was named in the home folder
/// must not make every folder below it a place for `wt undo`.
pub fn with_history_of(place: &Path) -> Option<Location> {
    let has_a_named_file_there = |location: &Location| {
        let inside = place.strip_prefix(location.top.as_ref()?).ok()?;
        let named = named::files(&location.common).ok()?;
        let is_there = |file| path::is_within(path::bytes(inside), file);
        Some(named.iter().map(|file| file.as_slice()).any(is_there))
    };
    let mut candidates = around(place).into_iter();
    candidates.find(|it| is_whole(&it.common) || has_a_named_file_there(it) == Some(true))
}
