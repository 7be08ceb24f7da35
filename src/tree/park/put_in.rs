//! Putting saved work into a tree that is there, beside newer work, whether or not the tree is parked.

use std::collections::BTreeSet;

use anyhow::Result;

use super::error::{ParkError, RefusedWork};
use super::wip;
use crate::error::Explained;
use crate::git::refs::stash;
use crate::git::{Head, Oid};
use crate::name::{BranchName, RepoPath};
use crate::snapshot::{self, Contents, Reason, Snapshot};
use crate::state::{LockedTree, Move, Purpose, Stash};
use crate::write::{self, Extent, Left, Newer, WriteRequest, materialise};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PutInScope {
    Everything,
    /// For a tree that has just been rebuilt or mended: what is newer wins, and the rest comes back.
    AllButNewer,
    /// A stash leaves the rest in the tree, where the user may have changed or deleted it since.
    WhatGitHolds,
}

pub struct PutIn {
    pub has_changed: bool,
    /// HEAD is at the commit on which the work was saved.
    pub is_same_start: bool,
    /// Newer changes, which stay.
    pub kept: BTreeSet<RepoPath>,
}

/// For a stash entry whose work is back in the tree. The snapshot stays.
pub fn drop_stash_entry(tree: &mut LockedTree, snapshot: Oid) -> Result<()> {
    let stash = tree
        .record
        .stashes
        .iter()
        .find(|stash| stash.snapshot == snapshot);
    if let Some(entry) = stash.map(Stash::entry) {
        let _lock = tree.project.lock("stash")?;
        stash::drop_entry(&tree.project.repo, entry)?;
        tree.record
            .stashes
            .retain(|stash| stash.snapshot != snapshot);
        tree.save_record()?;
    }
    Ok(())
}

/// Puts saved work into a tree, in place of a `wip:` commit or of the stash entry that held it.
pub fn put_in(
    tree: &mut LockedTree,
    snapshot: Oid,
    saved: &Contents,
    scope: PutInScope,
) -> Result<PutIn> {
    let (inspection, now) = snapshot::glance(tree)?;
    if let Some(operation) = inspection.operation.name
        && now.head != saved.head
    {
        let error = ParkError::RestoreDuringOperation {
            name: tree.record.name.0.clone(),
            operation,
            work: refused_work(tree, snapshot, scope),
        };
        return Err(error.refused());
    }
    let request = request(tree, &now, saved, scope)?;
    let mut plan = write::plan(tree, &request)?;
    if !plan.clashes.is_empty() {
        return Err(refuse_newer_work(tree, snapshot, scope, &plan.clashes));
    }
    let mut done = PutIn {
        has_changed: !plan.changes_nothing(),
        is_same_start: request.is_same_start(),
        kept: std::mem::take(&mut plan.kept),
    };
    if !done.has_changed {
        if scope != PutInScope::WhatGitHolds {
            materialise::empties(&saved.manifest, tree.path())?;
        }
        drop_stash_entry(tree, snapshot)?;
        return Ok(done);
    }

    if !now.changed_paths().is_empty() || matches!(request.extent, Extent::Checkout(_)) {
        snapshot::take(tree, Reason::Restore)?.complete()?;
    }
    let staged = plan.stage(tree, inspection.began)?;
    wip::undo(tree)?;
    let left = staged.commit(tree, Purpose::Restore(snapshot))?;
    conclude(tree, snapshot, &left)?;
    if scope == PutInScope::WhatGitHolds && !left.is_empty() {
        return Err(refuse_newer_work(tree, snapshot, scope, &left));
    }
    done.kept.extend(left);
    Ok(done)
}

/// Ends a restore once its files are written.
pub fn conclude(tree: &mut LockedTree, snapshot: Oid, left: &Left) -> Result<()> {
    // The newest snapshot is to be what the tree now holds.
    snapshot::take(tree, Reason::Restore)?;
    if left.is_empty() {
        drop_stash_entry(tree, snapshot)?;
    }
    write::end(tree)
}

fn request<'a>(
    tree: &LockedTree,
    now: &'a Contents,
    saved: &'a Contents,
    scope: PutInScope,
) -> Result<WriteRequest<'a>> {
    let repo = &tree.project.repo;
    let mut paths: BTreeSet<RepoPath> = saved.changed_paths().into_iter().cloned().collect();
    if scope == PutInScope::WhatGitHolds {
        return Ok(WriteRequest {
            now,
            wanted: saved,
            paths,
            newer: Newer::Refuse,
            extent: Extent::WithEntries,
        });
    }
    paths.extend(saved.view(repo)?.paths().into_iter().map(RepoPath::from));
    let mut extent = Extent::AllButHead;
    if scope == PutInScope::Everything && may_move_head(tree, &now.head, &saved.head)? {
        let from = repo.tree_of(now.head.commit)?;
        let to = repo.tree_of(saved.head.commit)?;
        paths.extend(repo.diff(from, to)?.into_keys());
        let own_branch = now
            .head
            .branch
            .iter()
            .filter(|_| now.head.branch == saved.head.branch);
        let moves = own_branch.map(|branch| Move {
            branch: BranchName::of(branch),
            from: now.head.commit,
            to: saved.head.commit,
        });
        extent = Extent::Checkout(moves.collect());
    }
    let newer = if scope == PutInScope::Everything {
        Newer::KeepUnlessItClashes
    } else {
        Newer::Keep
    };
    let mut request = WriteRequest {
        now,
        wanted: saved,
        paths,
        newer,
        extent,
    };
    if request.is_same_start() {
        let deleted = now.files.iter().filter(|(_, entry)| entry.is_none());
        request.paths.extend(deleted.map(|(path, _)| path.clone()));
    }
    Ok(request)
}

/// HEAD follows the snapshot only where no branch has gone on since.
fn may_move_head(tree: &LockedTree, now: &Head, saved: &Head) -> Result<bool> {
    let repo = &tree.project.repo;
    let Some(wanted) = saved.commit else {
        return Ok(false);
    };
    match &saved.branch {
        _ if now == saved => Ok(false),
        branch if *branch == now.branch => now
            .commit
            .map_or(Ok(true), |current| repo.is_ancestor(current, wanted)),
        Some(branch) => {
            Ok(repo.branch_tip(branch)? == Some(wanted) && repo.worktree_on(branch)?.is_none())
        }
        None => Ok(true),
    }
}

fn refuse_newer_work<'f>(
    tree: &LockedTree,
    snapshot: Oid,
    scope: PutInScope,
    files: impl IntoIterator<Item = &'f RepoPath>,
) -> anyhow::Error {
    let error = ParkError::NewerWork {
        name: tree.record.name.0.clone(),
        files: files.into_iter().cloned().collect(),
        work: refused_work(tree, snapshot, scope),
    };
    error.refused()
}

fn refused_work(tree: &LockedTree, snapshot: Oid, scope: PutInScope) -> RefusedWork {
    let is_its_own = Snapshot::load(&tree.project.repo, snapshot)
        .is_ok_and(|found| found.tree_id == tree.record.id);
    RefusedWork {
        snapshot,
        beside: tree.project.folder_for_copy(snapshot),
        can_undo: is_its_own && scope == PutInScope::Everything,
    }
}
