//! Deleting the stored files that a [`StorePermit`] does not keep.

use anyhow::Result;

use super::discard::{StorePermit, judge_store};
use super::holdings;
use crate::snapshot::fingerprints;
use crate::state::{Project, TreeId};

/// Under the exclusive `store` lock. A mirror's `fetch --prune` deletes wt's refs, and then the store may
/// be all that is left of a tree: it stays whole, and that tree is returned.
pub(super) fn sweep(project: &Project, permit: &StorePermit) -> Result<Option<TreeId>> {
    let with_refs = holdings::owners_with_refs(project)?;
    let without_refs = project
        .ids_with(fingerprints::ENDING)?
        .into_iter()
        .find(|id| !with_refs.contains(id));
    if without_refs.is_none() {
        project.store().sweep(permit.kept())?;
    }
    Ok(without_refs)
}

/// Deletes the stored files that nothing needs, and the spare output beyond `room`. Returns what the rest of that takes.
pub fn free_room(project: &Project, room: u64) -> Result<u64> {
    let _lock = project.lock("store")?;
    let permit = judge_store(project, None, room)?;
    sweep(project, &permit).map(|_| permit.spare_output)
}
