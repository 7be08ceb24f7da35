//! Copying commits from git into the vault's packs.

use std::collections::HashSet;

use anyhow::Result;

use super::checked::{CHECKED, Checked};
use super::in_use::all_in_use;
use super::reaches;
use crate::git::objects::pack::Writes;
use crate::git::objects::packing::{self, LONGEST_HISTORY, Reached};
use crate::git::objects::prune;
use crate::git::{Oid, Repo};
use crate::os::lock::Lock;
use crate::os::{durable, files};
use crate::state::Project;
use crate::vault::lfs;
use crate::vault::packs::{self, VaultPack};

/// More than this many bytes are left to the keeper, so that nobody waits for them.
pub const AT_ONCE: u64 = 32 << 20;

/// Copies into the vault all that these objects reach. If that is more than `limit` bytes, the history of
/// the local default branch is left out.
pub fn keep(project: &Project, ids: &[Oid], limit: u64, _store: &Lock) -> Result<()> {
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

pub fn copy(project: &Project, wanted: &[Oid], reached: Reached, stands_alone: bool) -> Result<()> {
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
pub fn keep_and_verify(project: &Project, ids: &[Oid], limit: u64, store: &Lock) -> Result<()> {
    let repo = &project.repo;
    keep(project, ids, limit, store)?;
    let default = repo.default_branch().tips(repo)?;
    let is_in_git = |id| default.iter().any(|tip| reaches(repo, Some(*tip), id));
    let packs = packs::in_vault(&project.vault_to_write()?)?;
    distrust_damaged(project, packs::needed_for(&packs, ids, is_in_git))?;
    keep(project, ids, limit, store)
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
