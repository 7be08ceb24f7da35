//! Bringing a record in line with what is on disk: finishing what a crash cut off, and noting what
//! others did. Every change of a tree begins here.

use std::time::Duration;

use anyhow::Result;

use super::undo::{self, UndoOutcome};
use super::{park, remove, rename, restore, way_back};
use crate::error::OrLog;
use crate::git::Worktree;
use crate::git::lock_files;
use crate::os::files;
use crate::os::lock::Lock;
use crate::state::{Life, LockedTree, Project, Purpose, Record, TreeId, Whereabouts, notices};
use crate::{history, snapshot, write};

pub fn lock<'p>(project: &'p Project, tree: &Worktree) -> Result<LockedTree<'p>> {
    let id = project.identify(tree)?;
    let lock = reconcile(project, id, project.lock(id)?)?;
    open(project, tree, id, lock)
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
    lock_files::remove_leftover_locks(&project.repo)?;
    if is_trusted {
        history::finish_erasure(project, id, &lock)?;
    }
    snapshot::rebuild_record(project, id, &lock)?;
    let Some(mut record) = project.record(id)? else {
        return Ok(lock);
    };
    // Git keeps nothing for a tree that is gone.
    if record.gone_since().is_some() {
        snapshot::pins::bring_in(project, id).or_log("git may still have its commits");
    }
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
            return rename::finish(project, &mut record, &moving, &lock).map(|()| lock);
        }
        (Life::Removing(removal), _) => {
            return remove::finish(project, &mut record, removal, &lock).map(|()| lock);
        }
        (Life::Returning(removal), _) => {
            return Ok(restore::bring_back(project, &record, &removal, lock)?.into_lock());
        }
        (Life::Writing(_), Some(_)) if !is_trusted => record.become_live(),
        (Life::Writing(purpose), Some(tree)) => {
            let mut tree = open(project, tree, id, lock)?;
            finish_writing(&mut tree, &purpose)?;
            way_back::after_a_kill(&mut tree)?;
            return Ok(tree.into_lock());
        }
        (Life::Live, Some(tree)) if is_trusted && record.merging.is_some() => {
            let mut tree = open(project, tree, id, lock)?;
            way_back::after_a_kill(&mut tree)?;
            return Ok(tree.into_lock());
        }
        (Life::Live | Life::Writing(_), None) if has_vanished(&whereabouts) => record.vanish(),
        // The snapshot stays, for a restore once the folder is back or mended.
        (Life::Writing(_), None) => record.become_live(),
        (Life::Vanished(_), _) if !has_vanished(&whereabouts) => record.become_live(),
        (Life::Trashed(_), Some(_)) => record.become_live(),
        (Life::Live | Life::Vanished(_), _) | (Life::Trashed(_), None) => return Ok(lock),
    }
    project.save_record(&record, &lock).map(|()| lock)
}

/// Returns what was done if that was an undo or a redo. What cannot be finished is given up, which the
/// next prompt tells.
pub(super) fn finish_writing(
    tree: &mut LockedTree,
    purpose: &Purpose,
) -> Result<Option<UndoOutcome>> {
    let was_full = files::spare_room(tree.git_dir()) == 0;
    let finished = write::finish(tree).and_then(|left| match purpose {
        Purpose::Plain => write::end(tree).map(|()| None),
        Purpose::Restore(snapshot) => park::conclude_restore(tree, *snapshot, &left).map(|()| None),
        Purpose::Undo(undo) => undo::conclude(tree, undo, left).map(Some),
    });
    let error = match finished {
        Err(error) if !was_full && files::spare_room(tree.git_dir()) > 0 => error,
        other => return other,
    };
    // Trying for ever would stop every later save.
    let (what, next) = match purpose {
        Purpose::Plain => ("A change of files", "To see the snapshots: wt log".into()),
        Purpose::Restore(snapshot) => (
            "A restore",
            format!("To try again: wt restore {}", snapshot.short()),
        ),
        Purpose::Undo(undo) => (
            "An undo",
            format!("To go back to before it: wt undo {}", undo.from.short()),
        ),
    };
    let news = format!(
        "{what} in {} was cut off, and cannot be finished: {error:#}. {next}",
        tree.name()
    );
    notices::post_about(&tree.project.repo.common, &tree.record.name, &news);
    log::warn!("{news}");
    write::end(tree).map(|()| None)
}

/// Reconciles a tree unless it is busy, and returns its record.
pub fn note_absence(project: &Project, id: TreeId) -> Result<Option<Record>> {
    if let Some(lock) = Lock::within(&project.lock_file(id)?, Duration::ZERO)? {
        reconcile(project, id, lock)?;
    }
    project.record(id)
}

/// For commands that look at every tree: notes those that have vanished or are back, and finishes a `forget`, an
/// undo, a merge or a `mv`.
pub fn reconcile_all(project: &Project) -> Result<()> {
    lock_files::remove_leftover_locks(&project.repo).or_log("a killed git's lock files stay");
    snapshot::rebuild_records(project).or_log("a lost record stays lost");
    snapshot::notice_losses(project).or_log("the next snapshot notes them");
    if project.is_trusted() {
        history::sweep_if_due(project).or_log("forgotten files stay until the next sweep");
    }
    let mut due = history::cut_off_erasures(project)?;
    for record in project.records()? {
        let is_live = *record.life() == Life::Live;
        let may_be_wrong = is_live || matches!(record.life(), Life::Vanished(_));
        if matches!(record.life(), Life::Writing(_) | Life::Moving(_))
            || record.merging.is_some()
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
    let lock = reconcile(project, id, project.lock(id)?)?;
    let Some(record) = project.record(id)? else {
        return Ok(());
    };
    match record.life().clone() {
        Life::Trashed(removal) if removal.awaits_reaping && project.is_trusted() => {
            remove::reap(project, record, removal, &lock)?;
            // The trash has the output now, so its copies can go.
            history::trim_if_due(project, Some((id, &lock))).or_log("the copies go later");
            Ok(())
        }
        _ => Ok(()),
    }
}
