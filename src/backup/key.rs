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

use crate::error::failure;
use crate::git::Hasher;
use crate::os::{durable, files};
use crate::text::show_path;

pub struct Key {
    pub file: PathBuf,
    identity: Identity,
}

fn location() -> Result<PathBuf> {
    let named = |variable| {
        std::env::var_os(variable)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    if let Some(file) = named("WT_BACKUP_KEY") {
        return Ok(std::path::absolute(file)?);
    }
    let config = named("XDG_CONFIG_HOME").filter(|folder| folder.is_absolute());
    let config = config.or_else(|| Some(std::env::home_dir()?.join(".config")));
    Ok(config
        .ok_or_else(|| failure("there is no home folder", "set HOME or WT_BACKUP_KEY"))?
        .join("wt/backup-key"))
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
            let hint = "copy yours there from your other machine, or name it in WT_BACKUP_KEY; `wt backup on` makes a new one";
            return Err(failure(
                format!("there is no backup key at {}", show_path(&file)),
                hint,
            ));
        };
        let text = content.to_str_lossy();
        let mut lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
        match lines.find_map(|line| line.trim().parse().ok()) {
            Some(identity) => Ok(Self { file, identity }),
            None => Err(failure(
                format!(
                    "the backup key {} has no whole line `AGE-SECRET-KEY-1…` in plain ASCII",
                    show_path(&file)
                ),
                "put your copy of the key there; wt never overwrites that file",
            )),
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
