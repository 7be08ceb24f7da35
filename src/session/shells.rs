//! The user's own files for each session: which repositories it is in, which keeper its prompt looks for, and where its shell is to go.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use super::{keeper_lock, register};
use crate::os::process::Identity;
use crate::os::{durable, files, path};
use crate::state::user;

pub fn location() -> Result<PathBuf> {
    Ok(user::location()?.join("shells"))
}

/// The same folder, made if need be.
pub fn folder() -> Result<PathBuf> {
    user::folder()?;
    durable::private_folder(&location()?)?;
    location()
}

/// The common git folder of each repository in which a session is registered.
pub fn repositories(session: &Identity) -> Vec<PathBuf> {
    let list = location().and_then(|folder| files::read(&folder.join(register::key(session))));
    let list = list.ok().flatten().unwrap_or_default();
    list.split_str("\0")
        .filter(|common| !common.is_empty())
        .map(|common| path::os(common).into())
        .collect()
}

pub(super) fn note(session: &Identity, common: &Path) -> Result<()> {
    if !repositories(session).iter().any(|known| known == common) {
        let file = folder()?.join(register::key(session));
        let mut list = std::fs::OpenOptions::new()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(file)?;
        list.write_all(&[path::bytes(common), &b"\0"[..]].concat())?;
    }
    Ok(())
}

fn link_to_keeper(shell: &Identity) -> Result<PathBuf> {
    Ok(location()?.join(format!("{}.keeper", shell.pid)))
}

/// Shows a shell's prompt the lock of the keeper of the repository in which it stands.
pub(super) fn point_to_keeper(shell: &Identity, common: Option<&Path>) -> Result<()> {
    let link = link_to_keeper(shell)?;
    files::remove_file(&link)?;
    common.map_or(Ok(()), |common| {
        files::make_link(path::bytes(&keeper_lock::file(common)), &link)
    })
}

/// The repository whose keeper a shell's prompt looks for.
pub fn stands_in(shell: &Identity) -> Option<PathBuf> {
    let lock = std::fs::read_link(link_to_keeper(shell).ok()?).ok()?;
    let mut known = repositories(shell).into_iter();
    known.find(|common| keeper_lock::file(common) == lock)
}

pub fn forget(session: &Identity) {
    let Ok(folder) = location() else { return };
    let _ = files::remove_file(&folder.join(register::key(session)));
    // The shell names these by its pid alone, and another shell may have that by now.
    if Identity::of(session.pid).is_none_or(|process| process == *session) {
        let _ = files::remove_file(&folder.join(format!("{}.cd", session.pid)));
        let _ = point_to_keeper(session, None);
    }
}
