//! Finding a repository's vault when its pointer does not lead there, and starting one.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use super::copy::copy_vault;
use super::nameplate::{Nameplate, Presence};
use super::pointer::{self, Pointer};
use super::shelf::{self, DRAFT, Vault};
use crate::error::Explained;
use crate::git::Hasher;
use crate::name::Raw;
use crate::os::files::{self, Stat};
use crate::os::{account, durable, path};
use crate::state::{Project, TreeId, VaultSetting};
use crate::vault::VaultError;

/// What a repository's vault is to be.
pub enum VaultChoice {
    /// Its own: it was moved, or its pointer was lost.
    Adopt(Vault),
    /// A new one with this one's history.
    Copy(Vault),
    Start {
        earlier: Vec<PathBuf>,
        /// Where its vault was, which is gone.
        lost: Option<PathBuf>,
    },
}

pub fn choose(project: &Project) -> Result<VaultChoice> {
    let common = &project.repo.common;
    // A sandbox that hides the vault is no reason to start another.
    if let Some(pointer) = pointer::own(common)
        && !account::belongs_to_another(pointer.vault())
    {
        files::names_in(pointer.vault())?;
    }
    let mut vaults = Vec::from_iter(Vault::pointed_to_by(common));
    vaults.extend(shelf::vaults(&project.settings.vault));
    if let Some(own) = vaults.iter().find(|it| it.repository.names(common)) {
        return Ok(VaultChoice::Adopt(own.clone()));
    }
    if let Some(vault) = vaults.iter().find(|it| it.repository.is_known_to(common)) {
        shelf::check_format(&vault.folder)?;
        return Ok(match vault.presence() {
            Presence::Gone | Presence::Replaced => VaultChoice::Adopt(vault.clone()),
            Presence::There | Presence::OutOfReach => VaultChoice::Copy(vault.clone()),
        });
    }
    if let Some(vault) = without_a_nameplate(project) {
        return Ok(VaultChoice::Adopt(vault));
    }
    vaults.retain(|it| {
        it.repository.stood_in_place_of(&project.repo) && it.presence() == Presence::Replaced
    });
    Ok(VaultChoice::Start {
        earlier: vaults.into_iter().map(|vault| vault.folder).collect(),
        lost: lost_vault(common)?,
    })
}

/// The pointer's vault, if its nameplate is lost or damaged. Its name has the id too.
fn without_a_nameplate(project: &Project) -> Option<Vault> {
    let pointer = pointer::own(&project.repo.common)?;
    let folder = pointer.vault();
    let is_ours = folder.parent() == Some(&shelf::folder(&project.settings.vault).ok()?)
        && path::file_name(folder).ends_with(format!("-{}", pointer.id).as_bytes())
        && files::exists(&folder.join("format"))
        && Vault::at(folder).is_none();
    is_ours.then(|| Vault {
        folder: folder.to_owned(),
        repository: Nameplate::new(&pointer.id, &project.repo),
    })
}

/// Fails if the vault may only be out of reach.
fn lost_vault(common: &Path) -> Result<Option<PathBuf>> {
    let Some(pointer) = pointer::own(common) else {
        return Ok(None);
    };
    let vault = pointer.vault();
    // Whatever stands there is none of this repository's.
    if Stat::of(vault)?.is_some() {
        return Ok(None);
    }
    if !pointer.is_mounted() {
        let error = VaultError::NotMounted {
            vault: vault.to_owned(),
            pointer: pointer::own_file(common, ".json"),
        };
        return Err(error.failed());
    }
    Ok(Some(vault.to_owned()))
}

/// Has a vault and a repository name each other.
pub fn adopt(project: &Project, vault: &Vault) -> Result<()> {
    // In this order, a kill leaves a repository that looks moved.
    let pointer = Pointer::new(&vault.repository.id, &vault.folder);
    if pointer::own(&project.repo.common).as_ref() != Some(&pointer) {
        pointer.write(project)?;
    }
    shelf::check_format(&vault.folder)?;
    vault.repository.renewed(&project.repo).write(&vault.folder)
}

/// The folder for a new vault, made if need be. None if work would not last there.
pub fn lasting_shelf(project: &Project) -> Result<Option<PathBuf>> {
    let setting = &project.settings.vault;
    let shelf = shelf::folder(setting)?;
    let nearest = shelf.ancestors().find(|it| it.is_dir()).unwrap_or(&shelf);
    let is_the_users_wish = matches!(setting, VaultSetting::Under(_));
    let lasts = is_the_users_wish || files::outlasts(nearest, &project.repo.common);
    if !lasts || account::is_a_stranger_in(nearest) {
        return Ok(None);
    }
    if shelf::is_part_of(&shelf, &project.repo.common) {
        return Err(VaultError::InsideTheRepository(shelf).failed());
    }
    // The folder above one that the user has named may be on a drive that is not mounted.
    if is_the_users_wish && !shelf.parent().is_some_and(Path::is_dir) {
        return Err(VaultError::NoFolderAbove(shelf).failed());
    }
    files::make_folders_above(&shelf)?;
    durable::private_folder(&shelf)?;
    Ok(Some(shelf))
}

/// Makes a vault, which is whole once it has its name.
pub fn start(
    project: &Project,
    shelf: &Path,
    source: Option<&Vault>,
    earlier: &[PathBuf],
) -> Result<PathBuf> {
    let repo = &project.repo;
    // The next attempt finds what a kill has left.
    let key = Hasher::digest(path::bytes(&pointer::own_file(&repo.common, ""))).to_string();
    let draft = shelf.join(format!("{DRAFT}{}", &key[..16]));
    files::remove_all(&draft)?;
    durable::private_folder(&draft)?;
    let mut plate = Nameplate::new(&TreeId::random().to_string(), repo);
    plate.earlier = earlier.iter().map(|it| Raw::of(path::bytes(it))).collect();
    let folder = shelf.join(format!("{}-{}", plain_name(repo.anchor()), plate.id));
    let fill = || {
        if let Some(source) = source {
            copy_vault(&source.folder, &draft)?;
        }
        shelf::write_format(&draft)?;
        plate.write(&draft)?;
        durable::rename_synced(&draft, &folder)
    };
    fill().inspect_err(|_| drop(files::remove_all(&draft)))?;
    Pointer::new(&plate.id, &folder).write(project)?;
    Ok(folder)
}

/// So that a person can tell the vaults apart.
fn plain_name(anchor: &Path) -> String {
    let name = path::file_name(anchor).to_str_lossy();
    let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || "-_".contains(*letter);
    let letters = name.chars().filter(is_plain).skip_while(|it| *it == '-');
    let name: String = letters.take(40).collect();
    if name.is_empty() {
        "repository".into()
    } else {
        name
    }
}
