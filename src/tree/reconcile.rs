//! Bringing a record in line with what is on disk: finishing what a crash cut off, and noting what
//! others did. Every change of a tree begins here.

use std::time::Duration;

use anyhow::Result;

use super::{park, remove, rename, restore, rewind};
use crate::error::OrLog;
use crate::git::Worktree;
use crate::history;
use crate::os::lock::Lock;
use crate::state::{Life, LockedTree, Project, Record, TreeId, Whereabouts};

pub fn lock<'p>(project: &'p Project, tree: &Worktree) -> Result<LockedTree<'p>> {
    let id = project.identify(tree)?;
    open(
        project,
        tree,
        id,
        reconcile(project, id, project.lock(id)?)?,
    )
}

/// `None` if another process still has the lock after `patience`.
pub fn lock_within<'p>(
    project: &'p Project,
    tree: &Worktree,
    patience: Duration,
) -> Result<Option<LockedTree<'p>>> {
    let id = project.identify(tree)?;
    let Some(lock) = Lock::within(&project.lock_file(id)?, patience)? else {
        return Ok(None);
    };
    open(project, tree, id, reconcile(project, id, lock)?).map(Some)
}

pub(super) fn open<'p>(
    project: &'p Project,
    tree: &Worktree,
    id: TreeId,
    lock: Lock,
) -> Result<LockedTree<'p>> {
    let tree = project.tree_under(lock, id, tree)?;
    tree.checkout.finish_index_swap()?;
    Ok(tree)
}

fn has_vanished(whereabouts: &Whereabouts) -> bool {
    match whereabouts {
        Whereabouts::Listed(tree) => tree.has_vanished(),
        Whereabouts::Unregistered => false,
        Whereabouts::Gone => true,
    }
}

/// `lock` is the lock of `id`, and is given back.
pub(super) fn reconcile(project: &Project, id: TreeId, lock: Lock) -> Result<Lock> {
    // A record in an unpacked archive could name any folder, so acting on it waits for the user's trust.
    let is_trusted = project.is_trusted();
    project.repo.remove_leftover_locks()?;
    if is_trusted {
        history::unshelve(project, id)?;
        history::finish_erasure(project, id)?;
    }
    let Some(mut record) = project.record(id)? else {
        return Ok(lock);
    };
    let whereabouts = project.whereabouts(&record)?;
    let present = match &whereabouts {
        Whereabouts::Listed(tree) if tree.is_present() => Some(tree),
        _ => None,
    };
    match (record.life().clone(), present) {
        (Life::Removing(_) | Life::Returning(_) | Life::Moving(_), _) if !is_trusted => {
            return Ok(lock);
        }
        (Life::Moving(moving), _) => {
            return rename::finish(project, &mut record, &moving).map(|()| lock);
        }
        (Life::Removing(removal), _) => {
            return remove::finish(project, &mut record, removal).map(|()| lock);
        }
        (Life::Returning(removal), _) => {
            return Ok(restore::bring_back(project, &record, &removal, lock)?.into_lock());
        }
        (Life::Applying(_) | Life::Rewinding(_), Some(_)) if !is_trusted => record.become_live(),
        (Life::Rewinding(cut_off), Some(tree)) => {
            let mut tree = open(project, tree, id, lock)?;
            return rewind::finish(&mut tree, &cut_off).map(|_| tree.into_lock());
        }
        (Life::Stashing(_) | Life::Applying(_), Some(tree)) => {
            let mut tree = open(project, tree, id, lock)?;
            return park::finish_applying(&mut tree).map(|()| tree.into_lock());
        }
        (Life::Live | Life::Stashing(_) | Life::Applying(_) | Life::Rewinding(_), None)
            if has_vanished(&whereabouts) =>
        {
            record.vanish()
        }
        // The snapshot stays, for a restore once the folder is back or mended.
        (Life::Stashing(_) | Life::Applying(_) | Life::Rewinding(_), None) => record.become_live(),
        (Life::Vanished(_), _) if !has_vanished(&whereabouts) => record.become_live(),
        (Life::Trashed(_), Some(_)) => record.become_live(),
        (Life::Live | Life::Vanished(_), _) | (Life::Trashed(_), None) => return Ok(lock),
    }
    project.save_record(&record).map(|()| lock)
}

/// Reconciles a tree unless it is busy, and returns its record.
pub fn note_absence(project: &Project, id: TreeId) -> Result<Option<Record>> {
    if let Some(lock) = Lock::within(&project.lock_file(id)?, Duration::ZERO)? {
        reconcile(project, id, lock)?;
    }
    project.record(id)
}

/// For commands that look at every tree: notes those that have vanished or are back, and finishes a `forget`, an
/// undo or a `mv`.
pub fn reconcile_all(project: &Project) -> Result<()> {
    let mut due = history::cut_off_erasures(project)?;
    for record in project.records()? {
        let is_live = *record.life() == Life::Live;
        let may_be_wrong = is_live || matches!(record.life(), Life::Vanished(_));
        if matches!(record.life(), Life::Rewinding(_) | Life::Moving(_))
            || may_be_wrong && has_vanished(&project.whereabouts(&record)?) == is_live
        {
            due.push(record.id);
        }
    }
    for id in due {
        note_absence(project, id).or_log("a record stays as it was");
    }
    Ok(())
}

/// Does what a pending record waits for, apart from sessions.
pub fn tidy(project: &Project, id: TreeId) -> Result<()> {
    let _lock = reconcile(project, id, project.lock(id)?)?;
    let Some(record) = project.record(id)? else {
        return Ok(());
    };
    match record.life().clone() {
        Life::Trashed(removal) if removal.awaits_reaping && project.is_trusted() => {
            remove::reap(project, record, removal)?;
            // The trash has the output now, so its copies can go.
            history::trim_if_due(project, Some(id)).or_log("the copies go later");
            Ok(())
        }
        _ => Ok(()),
    }
}
