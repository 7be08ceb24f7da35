//! Making a record again from its owner's log, after `wt-state` or the record alone was lost.

use std::time::Duration;

use anyhow::Result;

use super::Reason;
use crate::name::Raw;
use crate::os::lock::Lock;
use crate::os::time::Time;
use crate::os::{files, path};
use crate::state::{DeletedBranch, Project, Record, TreeId};
use crate::vault::log;

fn is_lost(project: &Project, id: TreeId) -> bool {
    !files::exists(&project.file_of(id, ".json"))
}

/// Passes over an owner that is busy.
pub fn rebuild_records(project: &Project) -> Result<()> {
    for id in log::owners(&project.repo)? {
        if is_lost(project, id)
            && let Some(lock) = Lock::within(&project.lock_file(id)?, Duration::ZERO)?
        {
            rebuild_record(project, id, &lock)?;
        }
    }
    Ok(())
}

/// What is gone counts as gone from now, so that it is kept no shorter than it would have been.
pub fn rebuild_record(project: &Project, id: TreeId, owners_lock: &Lock) -> Result<()> {
    if !is_lost(project, id) {
        return Ok(());
    }
    let entries = log::all(&project.repo, id)?;
    let (Some(first), Some(last)) = (entries.first(), entries.last()) else {
        return Ok(());
    };
    if last.path.is_empty() {
        let Some(tip) = last.commit else {
            return Ok(());
        };
        return project.save_branch(&DeletedBranch {
            id,
            name: last.name.clone(),
            tip,
            time: Time::now(),
            stash_of: (last.reason == Reason::StashDrop.name()).then_some(TreeId::Main),
        });
    }
    let mut record = Record::new(id);
    record.created = first.time.time();
    record.name = last.name.clone();
    record.path = last.path.clone();
    record.git_name = Raw::of(path::last_part(&last.path));
    if project.worktree_with(id)?.is_none() {
        record.vanish();
    }
    project.save_record(&record, owners_lock)
}
