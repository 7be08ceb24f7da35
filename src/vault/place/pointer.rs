//! The files in `wt-state/vaults/` that say where a repository's vault is, one for each machine and user.
//!
//! They come along with a copy or an archive, so a pointer counts only if the vault agrees.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::git::STATE_FOLDER;
use crate::name::Raw;
use crate::os::{self, account, durable, files, path};
use crate::state::Project;

const FOLDER: &str = "vaults";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pointer {
    pub id: String,
    vault: Raw,
    /// Where the vault's file system is mounted.
    mount: Raw,
}

fn folder(common: &Path) -> PathBuf {
    common.join(STATE_FOLDER).join(FOLDER)
}

/// One of this machine's and user's files, which differ in their ending.
pub fn own_file(common: &Path, ending: &str) -> PathBuf {
    folder(common).join(format!("{}-{}{ending}", os::machine(), account::own_id()))
}

fn read(file: &Path) -> Option<Pointer> {
    serde_json::from_slice(&files::read(file).ok()??).ok()
}

pub fn own(common: &Path) -> Option<Pointer> {
    read(&own_file(common, ".json"))
}

pub fn all(common: &Path) -> Vec<Pointer> {
    let folder = folder(common);
    let names = files::names_in(&folder).unwrap_or_default();
    names
        .iter()
        .filter_map(|name| read(&path::under(&folder, name)))
        .collect()
}

pub fn make_folder(project: &Project) -> Result<()> {
    project.folder(FOLDER).map(drop)
}

impl Pointer {
    pub fn new(id: &str, vault: &Path) -> Self {
        Self {
            id: id.into(),
            vault: Raw::of(path::bytes(vault)),
            mount: Raw::of(path::bytes(&files::mount_point(vault))),
        }
    }

    pub fn vault(&self) -> &Path {
        path::os(&self.vault).as_ref()
    }

    pub fn is_mounted(&self) -> bool {
        files::is_mount_point(path::os(&self.mount).as_ref())
    }

    pub fn write(&self, project: &Project) -> Result<()> {
        make_folder(project)?;
        let file = own_file(&project.repo.common, ".json");
        durable::write(&file, &serde_json::to_vec_pretty(self)?)
    }
}
