//! Removing and restoring from start to end: each locks and reconciles the tree, and then hands it on.

use std::time::SystemTime;

use anyhow::Result;

use super::reconcile::{self, reconcile};
use super::remove::{self, RemoveOptions, Removed};
use super::restore::{self, Caveat, RestoreError, RestoreOutcome, Restored};
use super::undo::{self, Moved, UndoOutcome};
use super::{Target, earlier, find, setup};
use crate::error::Explained;
use crate::git::Worktree;
use crate::git::lock_files;
use crate::history::{self, LastWork};
use crate::os::{files, path};
use crate::snapshot::{self, Reason, Snapshot};
use crate::state::{DeletedBranch, Life, Project, Purpose, Record, TreeId, Whereabouts};
use crate::text::word;

pub fn remove(project: &Project, worktree: &Worktree, options: RemoveOptions) -> Result<Removed> {
    remove::refuse_early(project, project.ensure_ours(worktree)?, options)?;
    if worktree.is_present() {
        setup::tear_down(project, worktree)?;
    }
    remove::remove(reconcile::lock(project, worktree)?, options)
}

/// Restores the target's last work, or else the snapshot `wanted`, which must be one of its own.
pub fn restore(project: &Project, target: &Target, wanted: Option<Snapshot>) -> Result<Restored> {
    let wanted = wanted
        .map(|snapshot| LastWork::of(project, snapshot))
        .transpose()?;
    let mut was_mended = false;
    let id = match target {
        Target::Branch(DeletedBranch {
            id,
            stash_of: Some(checkout),
            ..
        }) => {
            return apply_stash(project, *id, *checkout);
        }
        Target::Branch(branch) => return restore::restore_branch(project, branch),
        Target::Gone(record)
            if record.elsewhere().is_some_and(|it| it.tree == TreeId::Main)
                && project.repo.main.is_some() =>
        {
            return into_main(project, record, wanted);
        }
        Target::Gone(record) => match tree_in_place_of(project, record)? {
            Some(successor) => return into_successor(project, record, &successor, wanted),
            None => record.id,
        },
        Target::Live(tree) => {
            was_mended = project.has_lost_its_link(tree)?;
            if was_mended {
                // Nobody knows when its checkout ended, so every file counts as written since.
                project
                    .repo
                    .write_gitfile(tree, Some(SystemTime::UNIX_EPOCH))?;
            }
            id_of_listed(project, tree)?
        }
    };
    let was_returning = project
        .record(id)?
        .is_some_and(|record| matches!(record.life(), Life::Returning(_)));
    let lock = reconcile(project, id, project.lock(id)?)?;
    let dropped = || RestoreError::JustDropped.failed();
    let record = project.record(id)?.ok_or_else(dropped)?;
    project.register();
    match project.whereabouts(&record)? {
        Whereabouts::Listed(worktree) if !worktree.is_absent() => {
            let mut tree = reconcile::open(project, &worktree, id, lock)?;
            if was_mended && wanted.is_none() {
                return restore::after_mending(&mut tree);
            }
            if was_returning && wanted.is_none() {
                return Ok(Restored {
                    outcome: RestoreOutcome::BroughtBack,
                    ..restore::after_mending(&mut tree)?
                });
            }
            restore::in_place(&mut tree, wanted)
        }
        Whereabouts::Unregistered => {
            let mended = restore::register_again(project, record, lock)?;
            match &mended.tree {
                Some(tree) if wanted.is_some() => {
                    restore::in_place(&mut reconcile::lock(project, tree)?, wanted)
                }
                _ => Ok(mended),
            }
        }
        Whereabouts::Listed(_) | Whereabouts::Gone => {
            earlier::take_over(project, id, &lock)?;
            restore::from_gone(project, record, lock, wanted)
        }
    }
}

/// For a tree that was made with the changes of `source`.
pub fn finish_move(project: &Project, source: &Worktree, tree: &Worktree) -> Result<Moved> {
    let mut copy = snapshot::take(&mut reconcile::lock(project, tree)?, Reason::Save)?
        .complete()?
        .contents
        .clone();
    copy.add_stored_output(&project.store());
    let command = format!("wt new --move {}", word(project.name_of(tree)));
    undo::take_out(&mut reconcile::lock(project, source)?, &copy, &command)
}

/// Finishes an undo or a redo that was cut off, if there is one. Locking the tree would do that in silence.
pub fn finish_undo(project: &Project, worktree: &Worktree) -> Result<Option<UndoOutcome>> {
    let id = project.identify(worktree)?;
    let lock = project.lock(id)?;
    let life = project.record(id)?.map(|record| record.life().clone());
    let Some(Life::Writing(purpose @ Purpose::Undo(_))) = life else {
        return Ok(None);
    };
    if !worktree.is_present() {
        return Ok(None);
    }
    lock_files::remove_leftover_locks(&project.repo)?;
    reconcile::finish_writing(&mut reconcile::open(project, worktree, id, lock)?, &purpose)
}

/// The keeper may finish a cut-off removal of the tree at this very moment, and take its git folder away.
fn id_of_listed(project: &Project, tree: &Worktree) -> Result<TreeId> {
    let tree = project
        .repo
        .worktree_of(&tree.git_dir)
        .unwrap_or_else(|| tree.clone());
    let found = project
        .record_of(project.ensure_ours(&tree)?)
        .and_then(|record| match record {
            Some(record) => Ok(record.id),
            None => project.lock_tree(&tree).map(|locked| locked.record.id),
        });
    if found.is_err()
        && !files::exists(&tree.git_dir)
        && let Some(removed) = find::namesakes(project, path::bytes(&tree.path))?.first()
    {
        return Ok(removed.id());
    }
    found
}

/// Puts the work of a dropped stash entry into the checkout where it was dropped, or else into the current one.
fn apply_stash(project: &Project, id: TreeId, checkout: TreeId) -> Result<Restored> {
    let snapshot =
        snapshot::latest(project, id)?.ok_or_else(|| RestoreError::Forgotten.failed())?;
    let home = project
        .worktree_with(checkout)?
        .filter(Worktree::is_present);
    let worktree = home.map_or_else(|| find::find_live(project, None), Ok)?;
    restore::in_place(
        &mut reconcile::lock(project, &worktree)?,
        Some(LastWork::of(project, snapshot)?),
    )
}

fn wanted_or_last(
    project: &Project,
    record: &Record,
    wanted: Option<LastWork>,
) -> Result<Option<LastWork>> {
    match wanted {
        Some(_) => Ok(wanted),
        None => history::last_work(project, record),
    }
}

/// Puts the work of another clone's main checkout into this one's.
fn into_main(project: &Project, record: &Record, wanted: Option<LastWork>) -> Result<Restored> {
    let work = wanted_or_last(project, record, wanted)?;
    let (Some(work), Some(main)) = (work, project.repo.main_worktree()) else {
        return Err(RestoreError::PulledWorkIsGone.failed());
    };
    restore::from_another_clone(&mut reconcile::lock(project, &main)?, work)
}

fn tree_in_place_of(project: &Project, record: &Record) -> Result<Option<Worktree>> {
    let folder = project.path_of(record);
    let can_take_work = |tree: &Worktree| tree.is_present() || tree.has_vanished();
    let found = project
        .repo
        .linked_worktrees()?
        .into_iter()
        .find(|tree| tree.path == folder && can_take_work(tree));
    Ok(found.filter(|tree| project.id_of(tree).is_ok_and(|id| id != Some(record.id))))
}

/// Puts the work of a tree that is gone into the one that has taken its place.
fn into_successor(
    project: &Project,
    record: &Record,
    successor: &Worktree,
    wanted: Option<LastWork>,
) -> Result<Restored> {
    let work = wanted_or_last(project, record, wanted)?;
    let work = work.ok_or_else(|| history::nothing_saved(&record.name))?;
    // One whose folder was deleted still holds the place in git's list, so it comes back first.
    let brought_back = if successor.is_present() {
        None
    } else {
        restore(project, &Target::Live(successor.clone()), None)?.tree
    };
    let successor = brought_back.as_ref().unwrap_or(successor);
    let mut restored = restore::in_place(&mut reconcile::lock(project, successor)?, Some(work))?;
    restored.caveats.insert(0, Caveat::EarlierTree);
    Ok(restored)
}
