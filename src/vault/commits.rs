//! Keeping the commits that saved work builds on and that the remote's default branch lacks, and
//! giving them back to git.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::notes::Notes;
use super::packs::{self, VaultPack};
use super::store::Store;
use super::{About, StoreKey, lfs, log, pins, place};
use crate::error::OrLog;
use crate::git::objects::pack::Writes;
use crate::git::objects::packing;
use crate::git::objects::packing::{LONGEST_HISTORY, Reached};
use crate::git::objects::prune;
use crate::git::{Oid, Repo};
use crate::os::{durable, files, path};
use crate::state::{Project, TreeId};
use crate::vault::labels;

/// More than this many bytes are left to the keeper, so that nobody waits for them.
pub const AT_ONCE: u64 = 32 << 20;
const CHECKED: &str = "checked";

/// What the last look found, so that most snapshots need none. It can be deleted at any time.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Checked {
    /// The remote's default branch.
    upstream: Option<Oid>,
    /// The last few that were asked for.
    ids: Vec<Oid>,
    /// The size of the history that was too large to copy.
    lacking: Option<u64>,
}

impl Checked {
    fn file(vault: &Path) -> PathBuf {
        vault.join(packs::FOLDER).join(CHECKED)
    }

    fn read(vault: &Path) -> Option<Self> {
        serde_json::from_slice(&files::read(&Self::file(vault)).ok()??).ok()
    }

    /// False once the default branch has dropped a commit that it had then.
    fn still_holds(&self, repo: &Repo, upstream: Option<Oid>) -> bool {
        self.upstream.is_none_or(|old| reaches(repo, upstream, old))
    }
}

/// The size of the history that only the repository has, since it was too large to copy.
pub fn lacking(project: &Project) -> Option<u64> {
    project
        .vaults()
        .iter()
        .find_map(|vault| Checked::read(vault)?.lacking)
}

/// Copies into the vault all that these objects reach. If that is more than `limit` bytes, the history of
/// the local default branch is left out. Only for a holder of the store's lock.
pub fn keep(project: &Project, ids: &[Oid], limit: u64) -> Result<()> {
    const REMEMBERED: usize = 32;
    let repo = &project.repo;
    let vault = project.vault_to_write()?;
    let upstream = repo.default_branch().remote_tip(repo)?;
    let before = Checked::read(&vault).filter(|it| it.still_holds(repo, upstream));
    let starts_anew = before.is_none();
    let before = before.unwrap_or_default();
    let is_hopeless =
        before.lacking.is_some_and(|size| size > limit) && before.upstream == upstream;
    let looks_at_all = starts_anew || before.lacking.is_some() && !is_hopeless;
    let is_known = ids.iter().all(|id| before.ids.contains(id));
    if is_known && before.upstream == upstream && !looks_at_all {
        return Ok(());
    }

    let mut wanted = ids.to_vec();
    let mut packs = packs::in_vault(&vault)?;
    if looks_at_all {
        wanted.extend(all_in_use(project)?);
        // Git may have lost a pack's own commits, and still have those that it builds on.
        let is_upstream = |id| reaches(repo, upstream, id);
        let needed = packs::needed_for(&packs, &wanted, is_upstream);
        wanted.extend(needed.iter().flat_map(|pack| &pack.needs));
        packs = packs::well_founded(packs, is_upstream);
    }
    let mut wanted = present(repo, wanted)?;
    wanted.retain(|id| !reaches(repo, upstream, *id));
    // What is lost in part already must not keep the rest from being copied.
    if looks_at_all && !wanted.is_empty() && !repo.has_all_under(&wanted)? {
        wanted.retain(|id| ids.contains(id) || repo.has_all_under(&[*id]).unwrap_or(true));
    }
    let lacking = match is_hopeless {
        true => before.lacking,
        false => copy_whole(project, &wanted, upstream, &packs, limit)?,
    };
    if lacking.is_some() {
        let mut held = repo.default_branch().tips(repo)?;
        held.extend(packing::remote_tips(repo)?);
        held.extend(packs.iter().flat_map(|pack| &pack.tips));
        let reached = packing::present_under(repo, &wanted, &at_hand(repo, &held)?)?;
        copy(project, &wanted, reached, false)?;
    }

    let mut ids = ids.to_vec();
    ids.extend(before.ids.iter().take(REMEMBERED));
    let checked = serde_json::to_vec(&Checked {
        upstream,
        ids,
        lacking,
    })?;
    durable::write_unsynced(
        &project.vault_folder(packs::FOLDER)?.join(CHECKED),
        &checked,
    )
}

/// Returns the size of what is missing if that is more than `limit`, and then copies nothing.
fn copy_whole(
    project: &Project,
    wanted: &[Oid],
    upstream: Option<Oid>,
    packs: &[VaultPack],
    limit: u64,
) -> Result<Option<u64>> {
    let repo = &project.repo;
    let whole = packs.iter().filter(|pack| pack.stands_alone);
    let mut held: Vec<Oid> = whole.flat_map(|pack| pack.tips.iter().copied()).collect();
    let mut wanted = wanted.to_vec();
    wanted.retain(|id| !held.contains(id));
    if wanted.is_empty() {
        return Ok(None);
    }
    held.extend(upstream);
    let mut held = at_hand(repo, &held)?;
    if packing::lacks_history(repo)
        || packing::has_more_commits_than(repo, LONGEST_HISTORY, &wanted, &held)?
    {
        held.extend(packing::remote_tips(repo)?);
    }
    let reached = packing::present_under(repo, &wanted, &held)?;
    let objects: Vec<Oid> = reached.objects.iter().map(|object| object.id).collect();
    let size = prune::disk_usage(repo, &objects)?;
    if size > limit {
        return Ok(Some(size));
    }
    copy(project, &wanted, reached, true)?;
    Ok(None)
}

fn copy(project: &Project, wanted: &[Oid], reached: Reached, stands_alone: bool) -> Result<()> {
    let repo = &project.repo;
    if reached.objects.is_empty() {
        return Ok(());
    }
    let mut writer = project.store_writer(Writes::ToDisk)?;
    writer.verifies = true;
    let mut large_files = Vec::new();
    for (key, stat) in lfs::named_by(repo, &reached.objects)? {
        large_files.push(writer.add_file(&lfs::file(repo, key), &stat)?);
    }
    writer.finish(&large_files.iter().copied().collect())?;
    let commits = reached.objects.iter().filter(|object| object.is_a_commit());
    let commits: Vec<Oid> = commits.map(|commit| commit.id).collect();
    // A pack must not vouch for a commit that another has, which may be swept first.
    let mut tips = wanted.to_vec();
    tips.retain(|id| commits.contains(id) || repo.commit(*id).is_err());
    let pack = VaultPack {
        file: Default::default(),
        tips,
        commits,
        needs: reached.bases,
        stands_alone,
        lfs: large_files,
    };
    pack.write(project, repo, &reached.objects)
}

/// Stops counting on the packs that have been changed or lost, so that [`keep`] copies their commits again.
pub fn distrust_changed(project: &Project) -> Result<()> {
    let vault = project.vault_to_write()?;
    for description in packs::useless_descriptions(&vault)? {
        files::remove_file(&Checked::file(&vault))?;
        files::remove_file(&description)?;
    }
    let packs = packs::in_vault(&vault)?;
    let changed = packs.iter().filter(|pack| pack.has_changed());
    distrust_damaged(project, changed)
}

/// Like [`keep`], and reads again the packs that these objects need beyond the default branch.
pub fn keep_and_verify(project: &Project, ids: &[Oid], limit: u64) -> Result<()> {
    let repo = &project.repo;
    keep(project, ids, limit)?;
    let default = repo.default_branch().tips(repo)?;
    let is_in_git = |id| default.iter().any(|tip| reaches(repo, Some(*tip), id));
    let packs = packs::in_vault(&project.vault_to_write()?)?;
    distrust_damaged(project, packs::needed_for(&packs, ids, is_in_git))?;
    keep(project, ids, limit)
}

/// A damaged pack stays, since it may have the last of something.
fn distrust_damaged<'p>(
    project: &Project,
    suspects: impl IntoIterator<Item = &'p VaultPack>,
) -> Result<()> {
    let store = project.store();
    for pack in suspects {
        if pack.stands_alone && !pack.is_sound(&store) {
            files::remove_file(&Checked::file(&project.vault_to_write()?))?;
            let distrusted = VaultPack {
                stands_alone: false,
                ..pack.clone()
            };
            distrusted.describe()?;
        }
    }
    Ok(())
}

fn reaches(repo: &Repo, tip: Option<Oid>, id: Oid) -> bool {
    tip.is_some_and(|tip| tip == id || repo.is_ancestor(id, tip).unwrap_or(false))
}

/// Those that git has, each once.
fn present(repo: &Repo, ids: Vec<Oid>) -> Result<Vec<Oid>> {
    let mut found = Vec::new();
    for id in ids.into_iter().collect::<HashSet<_>>() {
        if repo.has_object(id)? {
            found.push(id);
        }
    }
    Ok(found)
}

/// Like [`present`], for where many may be missing. It does not wait for one that a `git gc` is moving.
pub fn at_hand(repo: &Repo, ids: &[Oid]) -> Result<Vec<Oid>> {
    let names: Vec<String> = ids.iter().map(Oid::to_string).collect();
    let found = repo.git.look_up(&names)?.into_iter().flatten();
    Ok(found.map(|(id, _)| id).collect())
}

/// All that a snapshot, an undo, a pin or a note names.
pub fn all_in_use(project: &Project) -> Result<Vec<Oid>> {
    let repo = &project.repo;
    let mut ids = Vec::new();
    for owner in log::owners(repo)? {
        for entry in log::all(repo, owner)? {
            ids.extend(entry.commit);
            ids.extend(entry.objects);
        }
        ids.extend(moved_by_undos(project, owner)?);
    }
    for owner in log::owners_with(repo, pins::PINS)? {
        ids.extend(pins::of(repo, owner)?);
    }
    for vault in project.vaults() {
        ids.extend(Notes::read(&vault)?.unwrap_or_default().commits());
    }
    ids.sort();
    ids.dedup();
    Ok(ids)
}

/// Where the branches were and went that a checkout's undos have moved. A deleted branch that one only brought
/// back is kept by itself, so that `wt forget` of it leaves no copy.
pub fn moved_by_undos(project: &Project, owner: TreeId) -> Result<Vec<Oid>> {
    let mut moved = Vec::new();
    for label in labels::of_undos(project, owner)? {
        match label.about {
            About::Undo { moves, .. } => {
                moved.extend(moves.into_iter().filter(|it| it.from.is_some()))
            }
            About::Redo { moves, .. } => {
                moved.extend(moves.into_iter().filter(|it| it.to.is_some()))
            }
            _ => {}
        }
    }
    Ok(moved
        .iter()
        .flat_map(|it| [it.from, it.to])
        .flatten()
        .collect())
}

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
/// whole for the sake of one commit. Only for the holder of the exclusive `store` lock.
pub fn drop_from_packs(project: &Project, gone: &[Oid]) -> Result<()> {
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

/// Deletes the other packs, and what a kill has left. Only for the holder of the exclusive `store` lock.
pub fn sweep(project: &Project, needed: &Needed) -> Result<()> {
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
