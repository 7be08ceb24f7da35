//! Which vault a repository's work is in. `docs/what-is-kept.md` has the rules.
//!
//! A repository has a `pointer` to its vault, and the vault a `nameplate` for its repository. Where the
//! two do not agree, `choose` decides. Work that cannot go there goes to the inner vault.

mod choose;
pub mod copy;
mod nameplate;
mod pointer;
mod shelf;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Error, Result};

use super::VaultError;
use crate::error::{Explained, OrLog, hint_of};
use crate::git::{Repo, STATE_FOLDER};
use crate::os::{account, durable, files, path};
use crate::state::{Project, TreeId, VaultSetting, notices, standing};
use choose::VaultChoice;
pub use choose::adopt;
pub use nameplate::Presence;
pub use shelf::{Vault, all_vaults, delete, drafts};

const INNER: &str = "vault";
/// Set for a keeper that the guard starts.
const NO_CHOICE: &str = "WT_CHOOSES_NO_VAULT";

static IS_THE_GUARD: AtomicBool = AtomicBool::new(false);

/// For the guard, whose caller may have a home of its own that is about to be deleted.
pub fn never_choose() {
    IS_THE_GUARD.store(true, Ordering::Relaxed);
}

fn may_choose() -> bool {
    !IS_THE_GUARD.load(Ordering::Relaxed) && std::env::var_os(NO_CHOICE).is_none()
}

/// Has another process of wt's choose no more than this one.
pub fn pass_on(command: &mut Command) -> &mut Command {
    command.envs((!may_choose()).then_some((NO_CHOICE, "1")))
}

/// The inner vault, which need not exist.
pub fn inner(common: &Path) -> PathBuf {
    common.join(STATE_FOLDER).join(INNER)
}

/// Whether the repository with this git folder has either of its vaults.
pub fn has_a_vault(common: &Path) -> bool {
    files::exists(&inner(common)) || Vault::pointed_to_by(common).is_some()
}

fn own_vault(repo: &Repo) -> Option<Vault> {
    Vault::pointed_to_by(&repo.common).filter(|vault| vault.repository.names(&repo.common))
}

/// The repository's own vault, if it has one that can be read.
pub fn outer(repo: &Repo) -> Option<PathBuf> {
    if let Some(known) = repo.vault.get() {
        return Some(known.clone());
    }
    let vault = own_vault(repo)?.folder;
    shelf::check_format(&vault).ok()?;
    Some(repo.vault.get_or_init(|| vault).clone())
}

/// Has a new repository read the vault of a deleted one, for as long as it is open.
pub fn read_in_place_of(repo: &Repo, vault: &Vault) -> Result<()> {
    vault.check_format()?;
    repo.vault.get_or_init(|| vault.folder.clone());
    Ok(())
}

/// The vaults that may have work of this repository. They need not exist.
pub fn to_read(repo: &Repo) -> Vec<PathBuf> {
    outer(repo)
        .into_iter()
        .chain([inner(&repo.common)])
        .collect()
}

/// Whether the repository has saved work that this process cannot see, as in a container.
pub fn is_out_of_reach(repo: &Repo) -> bool {
    outer(repo).is_none() && !pointer::all(&repo.common).is_empty()
}

/// The vaults of the repositories that stood at this one's path, and have not turned up elsewhere.
/// Nothing is written or deleted there.
pub fn earlier(repo: &Repo) -> &[PathBuf] {
    let is_still_earlier = |folder: &PathBuf| {
        Vault::at(folder).is_some_and(|vault| vault.repository.stood_in_place_of(repo))
            && shelf::check_format(folder).is_ok()
    };
    let find = || {
        let listed = own_vault(repo).map_or(Vec::new(), |own| own.repository.earlier);
        let folders = listed.iter().map(|folder| path::os(folder).into());
        folders.filter(is_still_earlier).collect()
    };
    match outer(repo) {
        Some(_) => repo.earlier_vaults.get_or_init(find),
        None => &[],
    }
}

/// The id here of an earlier vault's owner, and the other way round. Each has a main checkout of its own.
pub fn alias(earlier: &Path, owner: TreeId) -> TreeId {
    let mask = TreeId::from_name(path::file_name(earlier));
    TreeId::from_number(owner.number() ^ mask.number())
}

/// After a vault was deleted on purpose, so that nobody is told of a loss.
pub fn forget_pointer(common: &Path) -> Result<()> {
    files::remove_file(&pointer::own_file(common, ".json"))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// No vault is started that would have nothing to show.
    Reading,
    Writing,
}

/// Has the repository and its vault name each other, after a move or a copy too. Returns what the user
/// should hear of it; saving goes on in any case.
pub fn settle(project: &Project, need: Need) -> Option<Error> {
    if standing::is_a_visitor(&project.repo.common) {
        return None;
    }
    match try_to_settle(project, need) {
        Ok(None) => {
            let vault =
                outer(&project.repo).filter(|it| need == Need::Writing && is_full(project, it))?;
            Some(full_disk(&vault))
        }
        Ok(Some(lost)) => Some(VaultError::Lost(lost).failed()),
        // A sandbox is no fault.
        Err(error) if files::is_forbidden(&error) => {
            log::info!("the vault is out of reach: {error:#}");
            None
        }
        Err(error) => Some(VaultError::SavingInside(error).failed()),
    }
}

fn full_disk(vault: &Path) -> Error {
    let cause = VaultError::DiskFull(vault.to_owned()).failed();
    VaultError::SavingInside(cause).failed()
}

/// Returns the path of a vault that was lost.
fn try_to_settle(project: &Project, need: Need) -> Result<Option<PathBuf>> {
    let repo = &project.repo;
    if let Some(vault) = own_vault(repo) {
        shelf::check_format(&vault.folder)?;
        if vault.repository != vault.repository.renewed(repo) {
            adopt(project, &vault)?;
        }
        return Ok(None);
    }
    if !may_choose() || !project.is_in_use {
        return Ok(None);
    }
    let is_worth_it = |choice: &VaultChoice| match choice {
        VaultChoice::Adopt(_) => true,
        VaultChoice::Start {
            earlier,
            lost: None,
        } if earlier.is_empty() && need == Need::Reading => false,
        // The history of the original has left the repository already.
        VaultChoice::Copy(_) => true,
        VaultChoice::Start { .. } => project.settings.vault != VaultSetting::Inside,
    };
    if !is_worth_it(&choose::choose(project)?) {
        return Ok(None);
    }
    let _lock = project.lock("vault")?;
    let (source, earlier, lost) = match choose::choose(project)? {
        VaultChoice::Adopt(vault) => return adopt(project, &vault).map(|()| None),
        VaultChoice::Copy(source) => (Some(source), Vec::new(), None),
        VaultChoice::Start { earlier, lost } => (None, earlier, lost),
    };
    let Some(shelf) = choose::lasting_shelf(project)? else {
        return Ok(None);
    };
    choose::start(project, &shelf, source.as_ref(), &earlier)?;
    Ok(lost)
}

/// Whether there is room only inside the repository.
fn is_full(project: &Project, vault: &Path) -> bool {
    files::spare_room(vault) == 0 && files::spare_room(&project.repo.common) > 0
}

/// Each trouble is told once, until there has been none.
fn tell(project: &Project, trouble: Option<Error>) -> Result<()> {
    let common = &project.repo.common;
    let told = pointer::own_file(common, ".told");
    let Some(trouble) = trouble else {
        return if files::exists(&told) {
            files::remove_file(&told)
        } else {
            Ok(())
        };
    };
    let news = format!("Note: {trouble}; {}", hint_of(&trouble).unwrap_or_default());
    if files::read(&told)?.as_deref() != Some(news.as_bytes()) {
        notices::post(common, &news);
        pointer::make_folder(project)?;
        durable::write_unsynced(&told, news.as_bytes())?;
    }
    Ok(())
}

impl Project {
    pub fn vaults(&self) -> Vec<PathBuf> {
        to_read(&self.repo)
    }

    /// The vault outside the repository, if new work goes there. It is started if need be.
    pub fn lasting_vault(&self) -> Option<&Path> {
        let find = || {
            tell(self, settle(self, Need::Writing)).or_log("the user may hear of the vault again");
            outer(&self.repo).filter(|vault| {
                self.settings.vault != VaultSetting::Inside
                    && !is_full(self, vault)
                    && !account::may_not_write_in(vault)
            })
        };
        let vault = self.lasting_vault.get_or_init(find).as_deref();
        vault.filter(|_| self.has_filled_the_vault.get().is_none())
    }

    /// Whether what does not fit in the lasting vault may fit in the inner one.
    pub fn has_more_room_inside(&self) -> bool {
        let common = &self.repo.common;
        self.lasting_vault()
            .is_some_and(|vault| !files::same_mount(vault, common) && files::spare_room(common) > 0)
    }

    pub fn turn_to_the_inner_vault(&self) {
        // While work waits inside, the user has heard why.
        if !files::exists(&inner(&self.repo.common)) {
            tell(self, self.lasting_vault().map(full_disk)).or_log("the user is not told");
        }
        self.has_filled_the_vault.get_or_init(|| ());
    }

    /// The vault for new work, made if need be.
    pub fn vault_to_write(&self) -> Result<PathBuf> {
        let vault = match self.lasting_vault() {
            Some(vault) => vault.to_owned(),
            None => self.folder(INNER)?,
        };
        shelf::write_format(&vault)?;
        Ok(vault)
    }

    /// A path on the disk that new work goes to.
    pub fn vault_disk(&self) -> &Path {
        self.lasting_vault().unwrap_or(&self.repo.common)
    }

    /// A folder of that vault, made if need be.
    pub fn vault_folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.vault_to_write()?.join(name);
        durable::private_folder(&folder)?;
        Ok(folder)
    }
}
