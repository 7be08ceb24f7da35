//! Keeping the main checkout's snapshots out of `git log --all` once their work is committed. They stay in
//! the reflog of their ref.

use anyhow::Result;

use crate::error::OrLog;
use crate::git::Oid;
use crate::git::refs::Transaction;
use crate::git::trees::Lookup;
use crate::snapshot::{BEFORE_LOSS, NEWEST, Reason, Snapshot};
use crate::state::{LockedTree, Project, TreeId};

/// For after a snapshot of any checkout.
pub fn hide_if_committed(tree: &LockedTree) {
    if tree.checkout.worktree.is_main {
        hide_committed_work(tree.project).or_log("the snapshot stays in `git log --all`");
    }
}

/// Under the main checkout's lock.
pub(super) fn hide_committed_work(project: &Project) -> Result<()> {
    let (repo, id) = (&project.repo, TreeId::Main);
    let (Some(head), Some(newest)) = (
        repo.head_of(&repo.common)?.commit,
        repo.resolve(id.ref_name(NEWEST))?,
    ) else {
        return Ok(());
    };
    let (mut changes, mut hidden) = (Transaction::default(), Vec::new());
    if newest != head && may_hide_newest(project, newest, head)? {
        changes = changes.swap(id.ref_name(NEWEST), Some(newest), Some(head));
        hidden.push(newest);
    }
    if let Some(before_loss) = repo.resolve(id.ref_name(BEFORE_LOSS))? {
        let snapshot = Snapshot::load(repo, before_loss)?;
        let has_gone_on =
            snapshot.head.commit != Some(head) && repo.commit(head)?.time > snapshot.time;
        if has_gone_on
            || is_committed(project, &snapshot, head)? && !has_stored_files(project, &snapshot)?
        {
            changes = changes.swap(id.ref_name(BEFORE_LOSS), Some(before_loss), None);
            hidden.push(before_loss);
        }
    }
    if hidden.is_empty() {
        return Ok(());
    }
    let logged = repo.reflog(&id.ref_name(NEWEST))?;
    if hidden.iter().all(|snapshot| logged.contains(snapshot)) {
        changes.commit(&repo.git, "wt")
    } else {
        Ok(())
    }
}

fn may_hide_newest(project: &Project, newest: Oid, head: Oid) -> Result<bool> {
    // An earlier HEAD stands in for it already.
    if project.repo.commit(newest)?.trailer("Wt-Format").is_none() {
        return Ok(true);
    }
    let snapshot = Snapshot::load(&project.repo, newest)?;
    let was_saved_for_its_stored_files =
        snapshot.reason == Reason::Save.name() && has_stored_files(project, &snapshot)?;
    Ok(is_committed(project, &snapshot, head)? && !was_saved_for_its_stored_files)
}

fn is_committed(project: &Project, snapshot: &Snapshot, head: Oid) -> Result<bool> {
    let repo = &project.repo;
    let (mut committed, files, mut staged) = (
        Lookup::new(repo, repo.tree_of(Some(head))?),
        snapshot.files(repo)?,
        snapshot.staged(repo)?,
    );
    if snapshot.head.commit != Some(head) {
        // What was staged then has been committed, or passed over for a newer version.
        staged.clear();
    }
    Ok(committed.effective(files)?.is_empty() && staged.is_empty())
}

fn has_stored_files(project: &Project, snapshot: &Snapshot) -> Result<bool> {
    Ok(snapshot.manifest(project)?.stored_files().next().is_some())
}
