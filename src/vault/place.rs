//! Which vault a repository's work is in.

use std::path::PathBuf;

use anyhow::Result;

use crate::git::{Repo, STATE_FOLDER};
use crate::os::{durable, files};
use crate::state::{FORMAT, Project};

/// The vaults that may have work of this repository. They need not exist.
pub fn to_read(repo: &Repo) -> Vec<PathBuf> {
    vec![repo.common.join(STATE_FOLDER).join("vault")]
}

impl Project {
    pub fn vaults(&self) -> Vec<PathBuf> {
        to_read(&self.repo)
    }

    /// The vault for new work, made if need be.
    pub fn vault_to_write(&self) -> Result<PathBuf> {
        let vault = self.folder("vault")?;
        if !files::exists(&vault.join("format")) {
            durable::write(&vault.join("format"), format!("{FORMAT}\n").as_bytes())?;
        }
        Ok(vault)
    }

    /// A folder of that vault, made if need be.
    pub fn vault_folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.vault_to_write()?.join(name);
        durable::private_folder(&folder)?;
        Ok(folder)
    }
}
