//! The user's one key, and the `age` encryption with it.
//!
//! Its public half is as secret as the other. So whatever decrypts was written by a holder of the key.

// The crate steers to post-quantum keys, which older `age` commands cannot read.
#![allow(deprecated)]

use std::io::Write;
use std::path::{Path, PathBuf};

use age::secrecy::ExposeSecret;
use age::x25519::Identity;
use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::error::BackupError;
use crate::error::Explained;
use crate::git::Hasher;
use crate::os::{durable, files};
use crate::state::{StateError, user};

pub struct Key {
    pub file: PathBuf,
    identity: Identity,
}

fn location() -> Result<PathBuf> {
    let variable = "WT_BACKUP_KEY";
    if let Some(file) = std::env::var_os(variable).filter(|file| !file.is_empty()) {
        return Ok(std::path::absolute(file)?);
    }
    let config = user::config_folder().ok_or_else(|| StateError::NoHome { variable }.failed())?;
    Ok(config.join("wt/backup-key"))
}

/// Never replaces a file, also when two are made at once.
fn write_new(file: &Path) -> Result<()> {
    files::make_folders_above(file)?;
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    writeln!(
        draft,
        "# The key to wt's backups. Keep a copy elsewhere, and its public half secret too."
    )?;
    writeln!(
        draft,
        "{}",
        Identity::generate().to_string().expose_secret()
    )?;
    durable::flush(draft.as_file())?;
    if let Err(refused) = draft.persist_noclobber(file)
        && !files::exists(file)
    {
        // It takes a hard link or a special rename, and some file systems have neither.
        durable::rename(refused.file.path(), file)?;
    }
    durable::sync_folder_of(file)
}

impl Key {
    pub fn load() -> Result<Self> {
        let file = location()?;
        let Some(content) = files::read(&file)? else {
            return Err(BackupError::NoKey(file).failed());
        };
        let text = content.to_str_lossy();
        let mut lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
        match lines.find_map(|line| line.trim().parse().ok()) {
            Some(identity) => Ok(Self { file, identity }),
            None => Err(BackupError::BadKey(file).failed()),
        }
    }

    /// Returns whether there was none.
    pub fn make_if_missing() -> Result<bool> {
        let file = location()?;
        if files::exists(&file) {
            return Ok(false);
        }
        write_new(&file)
            .with_context(|| files::cannot_write(&file))
            .map(|()| true)
    }

    /// A name for something that says nothing to those who lack the key.
    pub(super) fn name_for(&self, subject: &str) -> String {
        let secret = format!("wt backup: {} {subject}", self.identity.to_public());
        Hasher::digest(secret.as_bytes()).to_string()[..12].to_owned()
    }

    /// It tells this key's refs from a colleague's, without a fetch.
    pub(super) fn tag(&self) -> String {
        self.name_for("refs")
    }

    pub(super) fn seal(&self, plain: &[u8]) -> Result<Vec<u8>> {
        Ok(age::encrypt(&self.identity.to_public(), plain)?)
    }

    pub(super) fn open(&self, sealed: &[u8]) -> Result<Vec<u8>> {
        Ok(age::decrypt(&self.identity, sealed)?)
    }
}
