//! The folder that holds a user's vaults, side by side.

use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use bstr::ByteSlice;

use super::nameplate::{self, Nameplate, Presence};
use super::pointer;
use crate::error::Explained;
use crate::git::Config;
use crate::git::locate::usual_anchor;
use crate::os::{account, durable, files, path};
use crate::state::{FORMAT, VaultSetting, user};
use crate::vault::{VaultError, notes};

/// How the name of a vault begins until it is whole.
pub const DRAFT: &str = ".draft-";

/// A vault outside any repository.
#[derive(Clone, Debug)]
pub struct Vault {
    pub folder: PathBuf,
    pub repository: Nameplate,
}

impl Vault {
    pub fn at(folder: &Path) -> Option<Self> {
        Some(Self {
            repository: Nameplate::read(folder)?,
            folder: folder.to_owned(),
        })
    }

    pub fn presence(&self) -> Presence {
        self.repository.presence()
    }

    pub fn check_format(&self) -> Result<()> {
        check_format(&self.folder)
    }

    /// When its logs, notes or nameplate last changed, since 1970.
    pub fn written_at(&self) -> Duration {
        let logs = self.folder.join("logs");
        let names = files::names_in(&logs).unwrap_or_default();
        let mut written: Vec<PathBuf> = names.iter().map(|name| path::under(&logs, name)).collect();
        written.extend([notes::FILE, nameplate::FILE].map(|name| self.folder.join(name)));
        let time_of = |file: &PathBuf| {
            file.metadata()
                .ok()?
                .modified()
                .ok()?
                .duration_since(UNIX_EPOCH)
                .ok()
        };
        written.iter().filter_map(time_of).max().unwrap_or_default()
    }

    /// The one that a repository's pointer leads to, if that has the pointer's id.
    pub(super) fn pointed_to_by(common: &Path) -> Option<Self> {
        let pointer = pointer::own(common)?;
        // An archive could bring a folder of its own that agrees with its pointer.
        let folder = pointer.vault().canonicalize().ok()?;
        let vault = Self::at(&folder).filter(|vault| vault.repository.id == pointer.id)?;
        (!is_part_of(&folder, common)).then_some(vault)
    }
}

/// A vault whose `format` is lost or damaged is taken for this one's.
pub(super) fn check_format(vault: &Path) -> Result<()> {
    let content = files::read(&vault.join("format"))?.unwrap_or_default();
    match content.trim().to_str_lossy().parse::<u32>() {
        Ok(format) if format > FORMAT => Err(VaultError::NewerFormat(vault.to_owned()).failed()),
        _ => Ok(()),
    }
}

pub(super) fn write_format(vault: &Path) -> Result<()> {
    let file = vault.join("format");
    if files::exists(&file) {
        return Ok(());
    }
    durable::write(&file, format!("{FORMAT}\n").as_bytes())
}

/// Whether a folder is part of a repository, or of its main checkout unless that is a home folder.
pub(super) fn is_part_of(folder: &Path, common: &Path) -> bool {
    let anchor = usual_anchor(common);
    let is_home = || {
        let home = account::home_of(account::own_id());
        path::holds_home(anchor) || home.is_some_and(|it| path::resolve(&it).starts_with(anchor))
    };
    folder.starts_with(common) || folder.starts_with(anchor) && !is_home()
}

/// Where new vaults go. It may not exist yet.
pub(super) fn folder(setting: &VaultSetting) -> Result<PathBuf> {
    match setting {
        VaultSetting::Under(folder) => Ok(path::resolve(folder)),
        _ => Ok(path::resolve(&user::data_folder()?)),
    }
}

/// All that is in the folder of `wt.vault`, and in the usual one.
fn contents(setting: &VaultSetting) -> Vec<PathBuf> {
    let mut shelves: Vec<PathBuf> = [setting, &VaultSetting::Usual]
        .into_iter()
        .filter_map(|setting| folder(setting).ok())
        .collect();
    shelves.dedup();
    let mut found = Vec::new();
    for shelf in shelves {
        let names = files::names_in(&shelf).unwrap_or_default();
        found.extend(names.iter().map(|name| path::under(&shelf, name)));
    }
    found
}

fn is_a_draft(folder: &Path) -> bool {
    path::file_name(folder).starts_with(DRAFT.as_bytes())
}

pub(super) fn vaults(setting: &VaultSetting) -> Vec<Vault> {
    let folders = contents(setting).into_iter().filter(|it| !is_a_draft(it));
    folders.filter_map(|folder| Vault::at(&folder)).collect()
}

/// What is left of the vaults that a kill has cut off while they were being made.
pub fn drafts() -> Result<Vec<PathBuf>> {
    let mut found = contents(&VaultSetting::of_the_user(
        &Config::outside_any_repository()?
    ));
    found.retain(|folder| is_a_draft(folder));
    Ok(found)
}

/// Its nameplate goes last, so that one that is half deleted is still found.
pub fn delete(vault: &Path) -> Result<()> {
    for name in files::names_in(vault)? {
        if name != nameplate::FILE {
            files::remove_all(&path::under(vault, &name))?;
        }
    }
    files::remove_all(vault)
}

/// Every vault of this user's that is outside its repository.
pub fn all_vaults() -> Result<Vec<Vault>> {
    let setting = VaultSetting::of_the_user(&Config::outside_any_repository()?);
    let mut all = vaults(&setting);
    // A repository stays with its vault when the setting changes.
    let in_use = user::repositories()?;
    all.extend(in_use.iter().filter_map(|it| Vault::pointed_to_by(it)));
    all.sort_by(|a, b| a.folder.cmp(&b.folder));
    all.dedup_by(|a, b| a.folder == b.folder);
    Ok(all)
}
