//! Finding and deleting the packs and commits that no saved work needs.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;

use super::checked::Checked;
use super::copy_in::copy;
use super::give_back::bring_in;
use super::in_use::all_in_use;
use super::reaches;
use crate::git::Oid;
use crate::git::objects::packing;
use crate::os::lock::Lock;
use crate::os::{durable, files, path};
use crate::state::Project;
use crate::vault::StoreKey;
use crate::vault::packs::{self, VaultPack};

/// The packs that `in_use` needs, and the stored files that they name.
pub struct Needed {
    packs: HashSet<PathBuf>,
    pub files: Vec<StoreKey>,
}

impl Needed {
    /// The room of the packs that `others` can do without.
    pub fn room_beyond(&self, others: &Self) -> u64 {
        let packs = self.packs.difference(&others.packs);
        packs
            .map(|pack| files::in_blocks(files::disk_usage(&pack.with_extension("pack"))))
            .sum()
    }
}

/// Writes the packs that have one of `gone` again, with only what is still in use. A sweep keeps a pack
/// whole for the sake of one commit.
pub fn drop_from_packs(project: &Project, gone: &[Oid], _exclusive_store: &Lock) -> Result<()> {
    let repo = &project.repo;
    let mut in_use = all_in_use(project)?;
    let all = packs::all(repo)?;
    let needed = packs::needed_for(&all, &in_use, |_| false);
    in_use.extend(needed.iter().flat_map(|pack| &pack.needs));
    for pack in needed {
        let has = |id: &&Oid| pack.tips.contains(id) || pack.commits.contains(id);
        if !gone.iter().filter(has).any(|id| !in_use.contains(id)) {
            continue;
        }
        let wanted: Vec<Oid> = in_use.iter().filter(has).copied().collect();
        bring_in(project, &wanted)?;
        let reached = packing::present_under(repo, &wanted, &pack.needs)?;
        let is_still_there = |id: &Oid| reached.objects.iter().any(|object| object.id == *id);
        if !pack.commits.iter().all(is_still_there) {
            copy(project, &wanted, reached, pack.stands_alone)?;
            pack.delete()?;
        }
    }
    Ok(())
}

pub fn needed(project: &Project, in_use: &[Oid]) -> Result<Needed> {
    let repo = &project.repo;
    let upstream = repo.default_branch().remote_tip(repo)?;
    let all = packs::all(repo)?;
    let needed = packs::needed_for(&all, in_use, |id| reaches(repo, upstream, id));
    Ok(Needed {
        packs: needed.iter().map(|pack| pack.file.clone()).collect(),
        files: needed
            .iter()
            .flat_map(|pack| pack.lfs.iter().copied())
            .collect(),
    })
}

/// Deletes the other packs, and what a kill has left.
pub fn sweep(project: &Project, needed: &Needed, _exclusive_store: &Lock) -> Result<()> {
    let repo = &project.repo;
    for vault in project.vaults() {
        let folder = vault.join(packs::FOLDER);
        let mut unneeded = packs::in_vault(&vault)?;
        unneeded.retain(|pack| !needed.packs.contains(&pack.file));
        if !unneeded.is_empty() {
            // Some went since the default branch has them now. A rewrite of that must be noticed.
            let upstream = repo.default_branch().remote_tip(repo)?;
            let file = Checked::file(&vault);
            match Checked::read(&vault).filter(|it| it.still_holds(repo, upstream)) {
                Some(before) => {
                    let checked = Checked {
                        upstream,
                        ids: Vec::new(),
                        ..before
                    };
                    durable::write_unsynced(&file, &serde_json::to_vec(&checked)?)?;
                }
                None => files::remove_file(&file)?,
            }
        }
        unneeded.iter().try_for_each(VaultPack::delete)?;
        for name in files::names_in(&folder)? {
            let file = path::under(&folder, &name);
            let is_half_a_pair =
                name.ends_with(b".pack") && !files::exists(&file.with_extension("json"));
            if is_half_a_pair || name.starts_with(b"tmp-") || name.starts_with(b".wt-") {
                files::remove_all(&file)?;
            }
        }
    }
    Ok(())
}
