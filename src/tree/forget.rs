//! Dropping saved work for good. Nothing else deletes a tree's last saved state.

use std::collections::HashSet;

use anyhow::Result;
use bstr::BString;

use super::trash::Area;
use super::{find, recover, stash, wip};
use crate::error::refusal;
use crate::git::refs::{Transaction, branch_ref};
use crate::git::{Head, Oid, Repo};
use crate::os::{self, files};
use crate::snapshot::wip::{OwnWip, own_wip, snapshot_of};
use crate::snapshot::{self, Snapshot, retention};
use crate::state::{Project, Record, Wip};
use crate::text::word;

/// What [`forget`] would drop.
pub struct SavedWork {
    /// Newest first.
    pub snapshots: Vec<Snapshot>,
    /// The branch that has wt's `wip:` commit on top.
    pub wip_branch: Option<BString>,
    pub stashes: usize,
    pub trash_bytes: u64,
}

/// The branch of a tree that is gone, if wt's commit is still its tip.
fn abandoned_wip(project: &Project, record: &Record) -> Result<Option<(BString, OwnWip)>> {
    let Some(branch) = snapshot::latest(project, record)?.and_then(|newest| newest.head.branch) else {
        return Ok(None);
    };
    let head = Head { commit: project.repo.branch_tip(&branch)?, branch: Some(branch.clone()) };
    let is_free = project.repo.worktree_on(&branch)?.is_none();
    Ok(own_wip(&project.repo, record, &head)?.filter(|_| is_free).map(|wip| (branch, wip)))
}

pub fn saved_work(project: &Project, record: &Record) -> Result<SavedWork> {
    Ok(SavedWork {
        snapshots: snapshot::history(project, record)?,
        wip_branch: abandoned_wip(project, record)?.map(|(branch, _)| branch),
        stashes: stash::listed(project, &record.stashes)?.len(),
        trash_bytes: Area::of(project, record).size(),
    })
}

/// Drops all that was saved of a tree. The files of one that is there stay as they are.
pub fn forget(project: &Project, record: &Record) -> Result<()> {
    let (record, lock) = recover::settle(project, &record.id, project.lock(&record.id)?)?;
    match project.worktree_with(&record.id)?.filter(|tree| tree.is_present()) {
        Some(worktree) => {
            let mut tree = recover::finished(project.tree_under(lock, &record.id, &worktree)?)?;
            wip::undo(&mut tree)?;
            let (fresh, saved) = (
                Record { wips: Vec::new(), stashes: Vec::new(), claimed: Vec::new(), ..tree.record.clone() },
                &tree.record,
            );
            let dropped = drop_saved(project, saved, || {
                files::remove_file(&project.fingerprints_file(saved)).and(project.save_record(&fresh))
            })?;
            retention::collect(project, &dropped, os::now())
        }
        None => drop_everything(project, &record, true),
    }
}

/// The records of trees that were removed, or vanished, more than `age` seconds ago. With `drops`,
/// what was saved of them goes, though not a `wip:` commit that a branch still has.
pub fn expire(project: &Project, age: u64, drops: bool) -> Result<Vec<Record>> {
    let mut expired = Vec::new();
    for record in find::gone(project)? {
        let _lock = project.lock(&record.id)?;
        let Some(record) = project.record(&record.id)?.filter(|record| record.step.is_none()) else { continue };
        let last_saved = snapshot::latest(project, &record)?.map_or(record.created, |newest| newest.time);
        let since = record.removal.as_ref().map_or(last_saved, |removal| removal.time);
        if since.saturating_add(age) <= os::now() && project.worktree_with(&record.id)?.is_none() {
            if drops {
                drop_saved(project, &record, || project.delete_record(&record))?;
            }
            expired.push(record);
        }
    }
    if drops && !expired.is_empty() {
        retention::collect(project, &[], os::now())?;
    }
    Ok(expired)
}

/// Under the record's lock, for a tree that is gone.
pub(super) fn drop_everything(project: &Project, record: &Record, takes_wip: bool) -> Result<()> {
    if let Some((branch, wip)) = abandoned_wip(project, record)?.filter(|_| takes_wip) {
        Transaction::default()
            .swap(branch_ref(&branch), Some(wip.commit), Some(wip.parent))
            .commit(&project.repo.git, "wt: forget")?;
    }
    let dropped = drop_saved(project, record, || project.delete_record(record))?;
    // Finding what else reaches an object takes a walk of all history, so `git gc` does it unless it may be a secret.
    retention::collect(project, if takes_wip { &dropped } else { &[] }, os::now())
}

/// Returns the commits that were let go. Their room is not yet freed.
fn drop_saved(project: &Project, record: &Record, update_record: impl FnOnce() -> Result<()>) -> Result<Vec<Oid>> {
    let (repo, history) = (&project.repo, snapshot::history(project, record)?);
    record.stashes.iter().try_for_each(|stash| stash::drop_entry(project, stash.snapshot))?;
    Area::of(project, record).delete()?;
    let mut dropped: Vec<Oid> = history.iter().map(|snapshot| snapshot.id).collect();
    dropped.extend(unlog_wips(project, record, &history)?);
    let refs = repo.git.refs(&[&record.ref_name("")])?;
    dropped.extend(refs.iter().map(|(_, id)| *id));
    refs.iter().fold(Transaction::default(), |refs, (name, _)| refs.set(name, None)).commit(&repo.git, "wt")?;
    update_record().map(|()| dropped)
}

pub fn forget_snapshot(project: &Project, record: &Record, snapshot: &Snapshot) -> Result<()> {
    let (mut record, _lock) = recover::settle(project, &record.id, project.lock(&record.id)?)?;
    let is_last_of_removed =
        record.removal.is_some() && snapshot::latest(project, &record)?.is_some_and(|newest| newest.id == snapshot.id);
    if is_last_of_removed && snapshot::history(project, &record)?.len() == 1 {
        return drop_everything(project, &record, true);
    }
    let is_tip = |wip: &Wip| {
        snapshot
            .head
            .branch
            .as_ref()
            .is_some_and(|branch| project.repo.branch_tip(branch).is_ok_and(|tip| tip == Some(wip.commit)))
    };
    if is_last_of_removed || record.wips.iter().any(|wip| wip.snapshot == snapshot.id && is_tip(wip)) {
        let name = word(&record.name);
        let cause = format!(
            "the {} holds the same work as {}",
            if is_last_of_removed { "trash" } else { "wip: commit" },
            snapshot.id.short()
        );
        return Err(refusal(
            cause,
            format!("run `wt restore {name}` first, or drop all that was saved: wt forget {name}"),
        ));
    }
    if record.stashes.iter().any(|stash| stash.snapshot == snapshot.id) {
        stash::drop_entry(project, snapshot.id)?;
        record.stashes.retain(|stash| stash.snapshot != snapshot.id);
        project.save_record(&record)?;
    }
    files::remove_all(&Area::of(project, &record).stashed(snapshot.id))?;
    retention::unlist(project, &record, &HashSet::from([snapshot.id]))?;
    files::remove_file(&project.fingerprints_file(&record))?;
    let dropped = [unlog_wips(project, &record, std::slice::from_ref(snapshot))?, vec![snapshot.id]].concat();
    retention::collect(project, &dropped, os::now())
}

/// Takes the undone `wip:` commits of these snapshots out of the reflogs and pins, and returns them.
fn unlog_wips(project: &Project, record: &Record, snapshots: &[Snapshot]) -> Result<Vec<Oid>> {
    let repo: &Repo = &project.repo;
    let ids: HashSet<Oid> = snapshots.iter().map(|snapshot| snapshot.id).collect();
    let is_theirs = |id: &Oid| {
        repo.commit(*id).ok().and_then(|commit| snapshot_of(&commit)).is_some_and(|snapshot| ids.contains(&snapshot))
    };
    let branches: HashSet<BString> =
        snapshots.iter().filter_map(|snapshot| Some(branch_ref(snapshot.head.branch.as_ref()?))).collect();
    let mut logs: Vec<_> =
        branches.into_iter().filter_map(|name| Some((repo.git.clone(), repo.resolve(&name).ok()??, name))).collect();
    if let Some(tree) = project.worktree_with(&record.id)? {
        logs.extend(
            repo.head_of(&tree.git_dir)?.commit.map(|tip| (repo.git.with_git_dir(&tree.git_dir), tip, "HEAD".into())),
        );
    }
    let mut found = snapshot::unpin_wips(repo, record, &ids)?;
    for (git, tip, name) in logs {
        let wips: Vec<Oid> = git.reflog(&name)?.into_iter().filter(|id| *id != tip && is_theirs(id)).collect();
        if !wips.is_empty() {
            git.drop_from_reflog(&name, |id| wips.contains(&id))?;
        }
        found.extend(wips);
    }
    Ok(found)
}
