//! The snapshots of all trees together, and the files of the store that they need.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use bstr::ByteSlice;

use crate::snapshot::{self, Snapshot, fingerprints};
use crate::state::{Owner, Project, StoreKey, TreeId};

fn owners_with_refs(project: &Project) -> Result<BTreeSet<TreeId>> {
    let refs = project.repo.git.refs(&["refs/wt/"])?;
    Ok(refs.iter().filter_map(|(name, _)| TreeId::parse(name.split_str("/").nth(2)?)).collect())
}

/// They are found by their refs, so that a damaged record hides none.
pub(super) fn all_snapshots(project: &Project) -> Result<Vec<Snapshot>> {
    let mut all = Vec::new();
    for id in owners_with_refs(project)? {
        all.extend(snapshot::history(project, id)?);
    }
    Ok(all)
}

pub(super) fn keys_of(project: &Project, snapshots: &[Snapshot]) -> Result<HashSet<StoreKey>> {
    let mut keys = HashSet::new();
    for snapshot in snapshots {
        if snapshot.manifest_key.is_some_and(|key| keys.insert(key) && project.store().size_of(key).is_some()) {
            keys.extend(snapshot.manifest(project)?.keys());
        }
    }
    Ok(keys)
}

/// Deletes all but `kept`, under the exclusive `store` lock. A mirror's `fetch --prune` deletes wt's
/// refs, and then the store may be all that is left of a tree: it stays whole, and that tree is returned.
pub(super) fn sweep(project: &Project, kept: &HashSet<StoreKey>) -> Result<Option<TreeId>> {
    let with_refs = owners_with_refs(project)?;
    let without_refs = project.ids_with(fingerprints::ENDING)?.into_iter().find(|id| !with_refs.contains(id));
    if without_refs.is_none() {
        project.store().sweep(kept)?;
    }
    Ok(without_refs)
}

/// Deletes the stored files that no snapshot names. Git's own `gc` takes the objects.
pub fn free_room(project: &Project) -> Result<()> {
    let _lock = project.lock("store")?;
    sweep(project, &keys_of(project, &all_snapshots(project)?)?).map(drop)
}

/// The snapshots of several owners as one list.
pub fn newest_first<'o>(project: &Project, owners: &'o [Owner]) -> Result<Vec<(&'o Owner, Snapshot)>> {
    let mut entries = Vec::new();
    for owner in owners {
        // Within one tree the order is certain, even if the clock was set back.
        let (mut time, created) = (u64::MAX, owner.record().map(|record| record.created));
        for snapshot in snapshot::history(project, owner.id())? {
            time = time.min(snapshot.time);
            entries.push(((time, owner.gone_since().is_none(), created), (owner, snapshot)));
        }
    }
    entries.sort_by_key(|(order, _)| std::cmp::Reverse(*order));
    Ok(entries.into_iter().map(|(_, entry)| entry).collect())
}
