//! Deleting the stored files that a [`StorePermit`] does not keep.

use anyhow::Result;

use super::discard::{StorePermit, judge_store};
use crate::os::lock::Lock;
use crate::os::{durable, files};
use crate::state::Project;
use crate::vault::commits;

pub(super) fn sweep(project: &Project, permit: &StorePermit, exclusive_store: &Lock) -> Result<()> {
    // The files of an import come before the logs that name them.
    if project.awaits_import() {
        return Ok(());
    }
    commits::sweep(project, permit.packs(), exclusive_store)?;
    project.store().sweep(permit.kept(), exclusive_store)
}

/// Deletes the stored files that nothing needs, and the spare copies beyond `room`. Returns what the others take.
pub fn free_room(project: &Project, room: u64) -> Result<u64> {
    let lock = project.lock("store")?;
    let permit = judge_store(project, None, room, &lock)?;
    sweep(project, &permit, &lock).map(|_| permit.spare_room)
}

/// Its file says that forgotten work is still in the store.
const DUE: &str = "unswept";

pub(super) fn note_as_due(project: &Project) -> Result<()> {
    durable::write_unsynced(&project.state().join(DUE), b"")
}

/// One sweep serves a forget of files in many trees, and the next command makes it after a kill.
pub fn sweep_if_due(project: &Project) -> Result<()> {
    let note = project.state().join(DUE);
    if !files::exists(&note) {
        return Ok(());
    }
    let lock = project.lock("store")?;
    let permit = judge_store(project, None, u64::MAX, &lock)?;
    sweep(project, &permit, &lock)?;
    files::remove_file(&note)
}
