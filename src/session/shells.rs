//! The user's own files for each session: which repositories it is in, and where its shell is to go.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use super::register;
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

pub fn forget(session: &Identity) {
    let Ok(folder) = location() else { return };
    let _ = files::remove_file(&folder.join(register::key(session)));
    // The shell names this one, by its pid alone, and another shell may have that by now.
    if Identity::of(session.pid).is_none_or(|process| process == *session) {
        let _ = files::remove_file(&folder.join(format!("{}.cd", session.pid)));
    }
}
