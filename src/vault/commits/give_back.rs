//! Giving git the commits that it has lost, from the vault's packs.

use std::path::PathBuf;

use anyhow::Result;

use super::reaches;
use crate::error::OrLog;
use crate::git::{Oid, Repo};
use crate::state::Project;
use crate::vault::store::Store;
use crate::vault::{packs, place};

/// Gives git those of these objects that it has lost, as far as the vault has them.
pub fn bring_in(project: &Project, ids: &[Oid]) -> Result<()> {
    let vaults = [&project.vaults(), place::earlier(&project.repo)].concat();
    bring_into(&project.repo, &vaults, ids)
}

/// The same from any vaults.
pub fn bring_into(repo: &Repo, vaults: &[PathBuf], ids: &[Oid]) -> Result<()> {
    let is_there = |id: Oid| repo.has_object(id).unwrap_or(false);
    if ids.iter().all(|id| is_there(*id)) {
        return Ok(());
    }
    let packs = packs::in_vaults(vaults)?;
    let store = Store::in_vaults(vaults);
    // A damaged pack must not keep back the others, one of which may have the same.
    let mut outcome = Ok(());
    for pack in packs::needed_for(&packs, ids, is_there) {
        pack.put_back_large_files(repo, &store);
        outcome = outcome.and(pack.unpack_into(repo));
    }
    if ids.iter().all(|id| is_there(*id)) {
        return Ok(());
    }
    outcome
}

/// Like [`bring_in`], for before a checkout. Git may have a commit and not all of it: after `git lfs prune`,
/// or where a kill has cut off its return.
pub fn bring_in_whole(project: &Project, ids: &[Oid]) -> Result<()> {
    let repo = &project.repo;
    let packs = packs::in_vaults(&[&project.vaults(), place::earlier(repo)].concat())?;
    bring_in(project, ids).or_log("the rest may still come");
    let is_whole = repo.has_all_under(ids)?;
    if is_whole && packs.iter().all(|pack| pack.lfs.is_empty()) {
        return Ok(());
    }
    let upstream = repo.default_branch().remote_tip(repo)?;
    for pack in packs::needed_for(&packs, ids, |id| reaches(repo, upstream, id)) {
        pack.put_back_large_files(repo, &project.store());
        if !is_whole {
            pack.unpack_into(repo).or_log("another pack may have that");
        }
    }
    Ok(())
}
