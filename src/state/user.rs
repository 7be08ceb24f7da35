//! The user's own state: which repositories wt has seen, and which of them are trusted.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::Result;
use bstr::ByteSlice;

use super::StateError;
use crate::error::Explained;
use crate::git::Hasher;
use crate::git::locate::{is_git_dir, is_plain};
use crate::os::lock::Lock;
use crate::os::{account, durable, files, path};

static PINNED: OnceLock<PathBuf> = OnceLock::new();

/// `$XDG_STATE_HOME/wt`, which may not exist yet.
pub fn location() -> Result<PathBuf> {
    if let Some(pinned) = PINNED.get() {
        return Ok(pinned.clone());
    }
    own_folder("XDG_STATE_HOME", ".local/state/wt")
}

/// `$XDG_DATA_HOME/wt`, which may not exist yet.
pub fn data_folder() -> Result<PathBuf> {
    own_folder("XDG_DATA_HOME", ".local/share/wt")
}

/// `$XDG_CONFIG_HOME`, which other programs share. Under `sudo` it may be the caller's.
pub fn config_folder() -> Option<PathBuf> {
    folder_named_by("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(".config")))
}

/// The XDG specification has a relative path ignored. An absolute one counts even if there is no home folder.
fn folder_named_by(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable)
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute())
}

fn own_folder(variable: &'static str, in_home: &str) -> Result<PathBuf> {
    let named = folder_named_by(variable);
    let below = if named.is_some() { "wt" } else { in_home };
    let folder = match named.or_else(std::env::home_dir) {
        // `sudo` may keep the user's variables, and a file of root's there would lock that user out.
        Some(base) if account::is_root() && account::is_a_stranger_in(&base) => {
            account::home_of(account::own_id()).map(|home| home.join(in_home))
        }
        base => base.map(|base| base.join(below)),
    };
    folder.ok_or_else(|| StateError::NoHome { variable }.failed())
}

/// For the guard, whose caller may have a home of its own, as a test suite does.
pub fn pin_location(folder: &Path) {
    if !account::is_a_stranger_in(folder) {
        PINNED.get_or_init(|| folder.to_owned());
    }
}

/// Has another process of wt's use the same folder as this one.
pub fn pass_on(command: &mut Command) -> &mut Command {
    command.envs(
        PINNED
            .get()
            .and_then(|folder| folder.parent())
            .map(|base| ("XDG_STATE_HOME", base)),
    )
}

/// The folder at [`location`], made if need be.
pub fn folder() -> Result<PathBuf> {
    let folder = location()?;
    if !folder.is_dir() {
        files::make_folders_above(&folder)?;
        durable::private_folder(&folder)?;
    }
    Ok(folder)
}

fn entry_of(common: &Path) -> Result<PathBuf> {
    Ok(location()?
        .join("repositories")
        .join(&Hasher::digest(path::bytes(common)).to_string()[..32]))
}

/// The token that a repository was given when the user first worked in it at this path; empty if
/// it was only seen. An archive cannot know it, and a copy has another path.
pub(super) fn token_of(common: &Path) -> Option<Vec<u8>> {
    Some(
        files::read(&entry_of(common).ok()?)
            .ok()??
            .lines()
            .next()?
            .to_vec(),
    )
}

pub(super) fn register(common: &Path, token: &[u8]) -> Result<()> {
    durable::private_folder(&folder()?.join("repositories"))?;
    durable::write(
        &entry_of(common)?,
        &[token, b"\n", path::bytes(common)].concat(),
    )
}

/// The common git folder of every repository that wt has seen and that is still there.
pub fn repositories() -> Result<Vec<PathBuf>> {
    let folder = location()?.join("repositories");
    let entries = files::names_in(&folder)?
        .into_iter()
        .filter_map(|name| files::read(&path::under(&folder, &name)).ok()?);
    let mut found: Vec<PathBuf> = entries
        .filter_map(|entry| Some(path::os(entry.split_once_str("\n")?.1).into()))
        .collect();
    found.retain(|common| is_git_dir(common) && !is_plain(common));
    found.sort();
    found.dedup();
    Ok(found)
}

/// A random word that tells this account on this machine from others. A host name changes, and is not unique.
pub fn machine_token() -> Result<String> {
    let file = folder()?.join("machine");
    let _lock = Lock::exclusive(&folder()?.join("machine.lock"))?;
    if let Some(token) = files::read(&file)? {
        return Ok(token.to_str_lossy().into());
    }
    let token = format!("{:016x}", fastrand::u64(..));
    durable::write(&file, token.as_bytes()).map(|()| token)
}
