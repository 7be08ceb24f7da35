//! Locking a tree, and first finishing whatever a killed wt left half done in it.

use std::time::Duration;

use anyhow::{Context, Result};

use super::plan::Extent;
use super::{apply, reap, rebuild, remove};
use crate::error::is_refusal;
use crate::git::Worktree;
use crate::os::lock::Lock;
use crate::snapshot::Snapshot;
use crate::state::{Project, Record, Step, Tree};

pub fn lock<'p>(project: &'p Project, tree: &Worktree) -> Result<Tree<'p>> {
    let id = project.identify(project.ensure_ours(tree)?)?;
    open(project, tree, &id, project.lock(&id)?)
}

/// `None` if another process still has the lock after `patience`.
pub fn lock_within<'p>(project: &'p Project, tree: &Worktree, patience: Duration) -> Result<Option<Tree<'p>>> {
    let id = project.identify(project.ensure_ours(tree)?)?;
    Lock::within(&project.lock_file(&id)?, patience)?.map(|lock| open(project, tree, &id, lock)).transpose()
}

fn open<'p>(project: &'p Project, tree: &Worktree, id: &str, mut lock: Lock) -> Result<Tree<'p>> {
    if project.record(id)?.is_some_and(|record| record.step.is_some()) {
        lock = settle(project, id, lock)?.1;
    }
    finished(project.tree_under(lock, id, tree)?)
}

/// Finishes a removal or a return. A record in an unpacked archive could name any folder, so this
/// waits for the user's trust.
pub(super) fn settle(project: &Project, id: &str, lock: Lock) -> Result<(Record, Lock)> {
    let mut record = project.record(id)?.context("what was saved of that tree has just been dropped")?;
    if !project.is_trusted() || !matches!(record.step, Some(Step::Removing | Step::Returning)) {
        return Ok((record, lock));
    }
    project.repo.remove_leftover_locks()?;
    if record.step == Some(Step::Removing) {
        remove::finish(project, &mut record)?;
        return Ok((record, lock));
    }
    Ok(rebuild::bring_back(project, &record, lock)?.into_record())
}

pub(super) fn finished(mut tree: Tree) -> Result<Tree> {
    if tree.checkout.has_unfinished_index_swap() || tree.record.step.is_some() {
        tree.project.repo.remove_leftover_locks()?;
        tree.checkout.finish_index_swap()?;
        finish_step(&mut tree)?;
    }
    Ok(tree)
}

/// Puts back the files of a stash or a restore that was cut off.
pub(super) fn finish_step(tree: &mut Tree) -> Result<()> {
    let Some(Step::Applying(id)) = tree.record.step else { return Ok(()) };
    let is_stash = tree.record.stashes.iter().any(|stash| stash.snapshot == id);
    if tree.checkout.tree.is_present() && (is_stash || tree.project.is_trusted()) {
        let extent = if is_stash { Extent::WhatGitHolds } else { Extent::Everything };
        match apply::apply(tree, &Snapshot::load(&tree.project.repo, id)?, extent) {
            // The user has gone on working since. The snapshot stays for them to restore.
            Err(error) if is_refusal(&error) => {}
            other => return other.map(drop),
        }
    }
    tree.record.step = None;
    tree.save_record()
}

/// Does what a pending record waits for, apart from sessions: finishes its step, and reaps.
pub fn tidy(project: &Project, record: &Record) -> Result<()> {
    let (mut record, lock) = settle(project, &record.id, project.lock(&record.id)?)?;
    match project.worktree_with(&record.id)? {
        Some(tree) if record.step.is_some() => finished(project.tree_under(lock, &record.id, &tree)?).map(drop),
        None if matches!(record.step, Some(Step::Applying(_))) => project.save_record(&Record { step: None, ..record }),
        None if record.step.is_none()
            && project.is_trusted()
            && record.removal.as_ref().is_some_and(|removal| removal.awaits_reaping) =>
        {
            reap::reap(project, &mut record)
        }
        _ => Ok(()),
    }
}
