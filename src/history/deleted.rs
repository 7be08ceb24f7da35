//! The vaults of repositories that have been deleted.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::discard::{VaultGround, VaultPermit, holds_only_a_clone, judge_vault};
use crate::error::OrLog;
use crate::git::locate::is_git_dir;
use crate::os::lock::Lock;
use crate::os::{durable, files, path};
use crate::state::plain;
use crate::vault::place::{self, Presence, Vault};

/// Is in a vault once a prompt has said that its repository is gone.
const TOLD: &str = "told";

/// Those that hold more than a fresh clone would, the last to be written first. Some of the others are dropped.
pub fn deleted_repositories() -> Result<Vec<Vault>> {
    let mut vaults = Vec::new();
    for vault in place::all_vaults()? {
        if vault.presence() != Presence::Gone {
            continue;
        }
        if let Ok(Some(permit)) = judge_vault(&vault, VaultGround::HoldsOnlyAClone) {
            drop_vault(permit).or_log("an empty vault stays");
        } else if !holds_only_a_clone(&vault).unwrap_or(false) {
            vaults.push(vault);
        }
    }
    vaults.sort_by_cached_key(|vault| std::cmp::Reverse(vault.written_at()));
    Ok(vaults)
}

/// The deleted repository in which this folder was.
pub fn deleted_around(folder: &Path) -> Result<Option<Vault>> {
    let outside_others = folder
        .ancestors()
        .take_while(|above| !is_git_dir(&above.join(".git")));
    let candidates: Vec<&Path> = outside_others.collect();
    if candidates.is_empty() {
        return Ok(None);
    }
    let mut vaults = deleted_repositories()?;
    vaults.retain(|vault| candidates.contains(&vault.repository.anchor().as_path()));
    // Of nested repositories, the inner one.
    vaults.sort_by_key(|vault| std::cmp::Reverse(path::bytes(&vault.repository.anchor()).len()));
    Ok(vaults.into_iter().next())
}

/// Every vault of a deleted repository that stood at this path. Where another stands now, the vault
/// goes by its own folder.
pub fn vaults_left_at(anchor: &Path) -> Result<Vec<Vault>> {
    let mut vaults = place::all_vaults()?;
    if let Some(vault) = vaults
        .iter()
        .find(|it| it.folder == anchor && it.presence() == Presence::Replaced)
    {
        return Ok(vec![vault.clone()]);
    }
    vaults.retain(|it| it.repository.anchor() == anchor);
    vaults.retain(|it| matches!(it.presence(), Presence::Gone | Presence::OutOfReach));
    Ok(vaults)
}

/// The path of the deleted repository in which this folder was, for the first who asks.
pub fn news_of_deletion(folder: &Path) -> Result<Option<PathBuf>> {
    let Some(vault) = deleted_around(folder)? else {
        return Ok(None);
    };
    // A repository that has been written to since is deleted for a second time.
    let written_at = format!("{:?}", vault.written_at());
    let _lock = Lock::exclusive(&vault.folder.join("told.lock"))?;
    let told = vault.folder.join(TOLD);
    if files::read(&told)?.as_deref() == Some(written_at.as_bytes()) {
        return Ok(None);
    }
    durable::write_unsynced(&told, written_at.as_bytes())?;
    Ok(Some(vault.repository.anchor()))
}

pub fn drop_vault(permit: VaultPermit) -> Result<()> {
    let plain = Vault::at(permit.folder()).filter(|it| it.repository.is_of_a_plain_folder());
    place::delete(permit.folder())?;
    // Its git folder has prompts and the names of files. One with an inner vault has saved work too.
    match plain {
        Some(vault) if is_spare(vault.repository.common()) => {
            files::remove_all(vault.repository.common())
        }
        _ => Ok(()),
    }
}

/// Whether this is the git folder of a plain folder, and nothing that is saved needs it.
fn is_spare(git_dir: &Path) -> bool {
    plain::shelf().is_ok_and(|shelf| git_dir.parent() == Some(&shelf))
        && !place::has_a_vault(git_dir)
}
