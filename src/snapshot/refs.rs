//! A tree's refs, and the snapshots that they list.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result};

use super::Snapshot;
use super::stored::renames_of;
use crate::git::{Oid, Repo};
use crate::os::files;
use crate::state::{Project, TreeId};
use crate::text::show_path;

// The roles of a tree's refs, `refs/wt/ID/ROLE`.

/// The newest snapshot, with the earlier ones in its reflog.
pub const NEWEST: &str = "snapshot";
/// The snapshot behind the last `wip:` commit or stash.
pub const PARKED: &str = "parked";
/// The last snapshot before files were deleted or reverted.
pub const BEFORE_LOSS: &str = "before-loss";
/// A commit whose parents are the named snapshots, and what an undo has taken away.
pub const KEPT: &str = "kept";
/// Commits that only a removed tree reached.
pub const HISTORY: &str = "history";

/// How the name of the file ends that stands in for refs of a tree that is gone.
pub const SHELF: &str = ".shelf";

/// What each of those refs pointed at, by its role. `history/attic.rs` writes it.
pub fn shelf(project: &Project, id: TreeId) -> Result<BTreeMap<String, Oid>> {
    let file = project.file_of(id, SHELF);
    let Some(content) = files::read(&file)? else {
        return Ok(BTreeMap::new());
    };
    let mut refs: BTreeMap<String, Oid> = serde_json::from_slice(&content)
        .with_context(|| format!("{} is damaged", show_path(&file)))?;
    // A mirror's `fetch --prune` deletes the ref that keeps them.
    refs.retain(|_, id| project.repo.has_object(*id).unwrap_or(true));
    Ok(refs)
}

pub fn resolve(project: &Project, id: TreeId, role: &str) -> Result<Option<Oid>> {
    match project.repo.resolve(id.ref_name(role))? {
        None => Ok(shelf(project, id)?.remove(role)),
        found => Ok(found),
    }
}

/// Once the main checkout's work is committed, its ref points at that commit, out of `git log --all`'s sight.
fn is_a_stand_in(repo: &Repo, id: TreeId, commit: Oid) -> bool {
    id == TreeId::Main
        && repo
            .commit(commit)
            .is_ok_and(|commit| commit.trailer("Wt-Format").is_none())
}

pub fn latest(project: &Project, id: TreeId) -> Result<Option<Snapshot>> {
    let newest = match resolve(project, id, NEWEST)? {
        Some(commit) if is_a_stand_in(&project.repo, id, commit) => listed_ids(project, id)?
            .into_iter()
            .find(|commit| !is_a_stand_in(&project.repo, id, *commit)),
        newest => newest,
    };
    newest
        .map(|newest| Ok(Snapshot::load(&project.repo, newest)?.after(&renames_of(project, id))))
        .transpose()
}

pub fn history_ids(project: &Project, id: TreeId) -> Result<Vec<Oid>> {
    let mut ids = listed_ids(project, id)?;
    ids.retain(|commit| !is_a_stand_in(&project.repo, id, *commit));
    Ok(ids)
}

/// Newest first, with the stand-ins.
fn listed_ids(project: &Project, id: TreeId) -> Result<Vec<Oid>> {
    let repo = &project.repo;
    let mut ids = match repo.resolve(id.ref_name(NEWEST))? {
        Some(newest) => [vec![newest], repo.reflog(&id.ref_name(NEWEST))?].concat(),
        None => shelf(project, id)?.remove(NEWEST).into_iter().collect(),
    };
    // These outlive `git reflog expire`.
    let mut pinned: Vec<Oid> = repo
        .resolve(id.ref_name(BEFORE_LOSS))?
        .into_iter()
        .collect();
    pinned.extend(repo.resolve(id.ref_name(PARKED))?);
    if let Some(kept) = repo.resolve(id.ref_name(KEPT))? {
        let is_a_snapshot =
            |parent: &Oid| Snapshot::load(repo, *parent).is_ok_and(|found| found.tree_id == id);
        pinned.extend(repo.commit(kept)?.parents.into_iter().filter(is_a_snapshot));
    }
    pinned.sort_by_cached_key(|id| {
        std::cmp::Reverse(
            Snapshot::load(repo, *id)
                .ok()
                .map(|snapshot| snapshot.stamp),
        )
    });
    ids.extend(pinned);
    let mut seen = HashSet::new();
    ids.retain(|commit| seen.insert(*commit));
    Ok(ids)
}

/// A tree's snapshots, newest first.
pub fn history(project: &Project, id: TreeId) -> Result<Vec<Snapshot>> {
    let (renames, mut snapshots) = (renames_of(project, id), Vec::new());
    for commit in listed_ids(project, id)? {
        match Snapshot::load(&project.repo, commit) {
            Err(_) if is_a_stand_in(&project.repo, id, commit) => {}
            loaded => snapshots.push(loaded?.after(&renames)),
        }
    }
    Ok(snapshots)
}
