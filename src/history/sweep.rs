//! Deleting the stored files that a [`StorePermit`] does not keep.

use anyhow::Result;

use super::discard::{StorePermit, judge_store};
use crate::state::Project;
use crate::vault::commits;

/// Under the exclusive `store` lock.
pub(super) fn sweep(project: &Project, permit: &StorePermit) -> Result<()> {
    // The files of an import come before the logs that name them.
    if project.awaits_import() {
        return Ok(());
    }
    commits::sweep(project, permit.packs())?;
    project.store().sweep(permit.kept())
}

/// Deletes the stored files that nothing needs, and the spare output beyond `room`. Returns what the rest of that takes.
pub fn free_room(project: &Project, room: u64) -> Result<u64> {
    let _lock = project.lock("store")?;
    let permit = judge_store(project, None, room)?;
    sweep(project, &permit).map(|_| permit.spare_output)
}
