//! Taking parked work out of its `wip:` commit or stash.

use std::time::{Duration, Instant};

use anyhow::Result;
use bstr::BString;

use super::{ParkError, note_if_none_is_parked, stash, wip};
use crate::error::{Explained, OrLog};
use crate::git::{Oid, Worktree};
use crate::history;
use crate::snapshot::Snapshot;
use crate::state::{LockedTree, Mode, Project};

/// An editor's quick git command is over by then.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Resumed {
    pub name: BString,
    pub changed: usize,
    /// `Commit` or `Stash`.
    pub from: Mode,
    /// An earlier snapshot, with unstaged edits that were gone when the tree was parked.
    pub hidden_edits: Option<Oid>,
}

/// Whether [`resume`] has something to undo.
pub fn is_parked(project: &Project, tree: &Worktree) -> Result<bool> {
    let record = project.record_of(tree)?.unwrap_or_default();
    Ok(wip::undoable(&project.repo.checkout(tree)?)?.is_some()
        || !history::stashes(project, &record)?.is_empty())
}

/// Undoes wt's own `wip:` commit and stash entries.
pub fn resume(tree: &mut LockedTree) -> Result<Option<Resumed>> {
    let project = tree.project;
    if is_parked(project, &tree.checkout.worktree)? {
        refuse_under_git(tree)?;
    }
    let undone = wip::undo(tree)?;
    let from = if undone.is_some() {
        Mode::Commit
    } else {
        Mode::Stash
    };
    let snapshots: Vec<Snapshot> = undone
        .map(|wip| wip.snapshot)
        .into_iter()
        .chain(stash::pop(tree)?)
        .collect();
    let Some(newest) = snapshots.first() else {
        return Ok(None);
    };
    note_if_none_is_parked(project);
    let mut changed = 0;
    for snapshot in &snapshots {
        changed += snapshot.contents(project)?.changed_paths().len();
    }
    let hidden_edits = history::hidden_edits(project, newest)
        .or_log("no earlier snapshot is named")
        .flatten();
    Ok(Some(Resumed {
        name: tree.record.name.0.clone(),
        changed,
        from,
        hidden_edits,
    }))
}

/// A `git pull` that has found the tree clean would go on to overwrite what comes back meanwhile.
pub fn refuse_under_git(tree: &LockedTree) -> Result<()> {
    let began = Instant::now();
    while let Some(git) = tree.checkout.worktree.git_at_work() {
        if began.elapsed() > PATIENCE {
            let error = ParkError::GitIsRunning {
                name: tree.record.name.0.clone(),
                git: git.in_full(),
            };
            return Err(error.refused());
        }
        std::thread::sleep(PATIENCE / 20);
    }
    Ok(())
}
