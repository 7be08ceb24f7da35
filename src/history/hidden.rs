//! Finding the unstaged edits that lint-staged or pre-commit hid to check a commit. A terminal that closes
//! just then leaves the tree without them.

use anyhow::Result;

use crate::git::Oid;
use crate::snapshot::{self, LONGEST_PAUSE, Snapshot};
use crate::state::Project;

/// The checks may run formatters, and each of those may cause an autosave.
const SNAPSHOTS_SEARCHED: usize = 5;

/// The snapshot that has such edits, if they went shortly before `parked` was taken.
pub fn hidden_edits(project: &Project, parked: &Snapshot) -> Result<Option<Oid>> {
    let repo = &project.repo;
    let contents = parked.contents(project)?;
    if contents.staged.is_empty() {
        return Ok(None);
    }
    let mut now = contents.view(repo)?;
    let mut gone_by = parked.time;
    let earlier = snapshot::history_ids(project, parked.tree_id)?
        .into_iter()
        .skip_while(|id| *id != parked.id)
        .skip(1);
    for id in earlier.take(SNAPSHOTS_SEARCHED) {
        let snapshot = Snapshot::load(repo, id)?;
        if snapshot.head != parked.head || gone_by + LONGEST_PAUSE < parked.time {
            break;
        }
        let before = snapshot.contents(project)?;
        let mut then = before.view(repo)?;
        for (path, file) in &before.files {
            let staged_then = then.in_index(path)?;
            let staged_now = now.in_index(path)?;
            let had_an_unstaged_edit = staged_then.is_some() && *file != staged_then;
            let file_now = now.committed.after(&contents.files, path)?;
            if had_an_unstaged_edit && staged_now == staged_then && file_now == staged_now {
                return Ok(Some(id));
            }
        }
        gone_by = snapshot.time;
    }
    Ok(None)
}
