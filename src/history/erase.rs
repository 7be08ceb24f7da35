//! Dropping the saved work that a [`Permit`] names. It is noted first, and finished after a crash.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use bstr::BString;
use serde::{Deserialize, Serialize};

use super::discard::{Ground, Part, Permit};
use super::sweep;
use crate::error::OrLog;
use crate::git::refs::{Transaction, branch_ref};
use crate::git::{Head, Oid};
use crate::os::{self, durable, files};
use crate::snapshot::wip::{OwnWip, own_wip, snapshot_of};
use crate::snapshot::{self, BEFORE_LOSS, NEWEST, PARKED, fingerprints, pins};
use crate::state::{Project, Raw, Record, StoreKey, TrashDir, TreeId, Whereabouts};

/// How the name of the note ends.
const NOTE: &str = ".erasing";

#[derive(Serialize, Deserialize)]
struct Erasure {
    ground: Ground,
    part: Part,
    snapshots: HashSet<Oid>,
    /// Those whose reflogs may have `wip:` commits of the snapshots.
    branches: HashSet<Raw>,
}

/// What is still on disk of work that the user wanted gone.
#[derive(Default)]
pub struct Left {
    /// Stored files that other snapshots have too, byte for byte.
    pub shared_files: BTreeSet<BString>,
    /// Files in git's objects that are packed, or that other snapshots have too.
    pub blobs: usize,
    /// A `wip:` commit that a branch, tag or remote has.
    pub wip: Option<Oid>,
    /// The tree for whose sake the store was left whole.
    pub unswept_for: Option<TreeId>,
}

/// On any ground but the user's word, [`sweep::free_room`] is left to the caller, who may have more to drop.
pub fn erase(project: &Project, permit: Permit) -> Result<Left> {
    let (owner, ground, part, snapshots) = permit.into_parts();
    let (id, ids) = (owner.id(), snapshots.iter().map(|snapshot| snapshot.id).collect());
    if ground == Ground::Thinned {
        return unlist(project, id, &ids).map(|()| Left::default());
    }
    let branches = snapshots.iter().filter_map(|snapshot| snapshot.head.branch.clone().map(Raw)).collect();
    let mut stored = Vec::new();
    if ground == Ground::Confirmed {
        stored.extend(snapshots.iter().filter_map(|snapshot| snapshot.manifest(project).ok()).flat_map(|all| all.0));
    }
    let mut left = Erasure { ground, part, snapshots: ids, branches }.carry_out(project, id)?;
    stored.retain(|line| left.unswept_for.is_none() && line.key.and_then(|key| project.store().size_of(key)) > Some(0));
    left.shared_files = stored.into_iter().map(|line| line.path).collect();
    Ok(left)
}

pub fn cut_off_erasures(project: &Project) -> Result<Vec<TreeId>> {
    project.ids_with(NOTE)
}

/// Under the owner's lock. It is tried once, so that a failure does not stop all later saves.
pub fn finish_erasure(project: &Project, id: TreeId) -> Result<()> {
    let note = project.file_of(id, NOTE);
    let Some(content) = files::read(&note)? else { return Ok(()) };
    let finished = serde_json::from_slice::<Erasure>(&content).map(|erasure| erasure.carry_out(project, id));
    files::remove_file(&note)?;
    finished?.map(drop)
}

/// The branch of a tree that is gone, if wt's commit is still its tip.
pub fn abandoned_wip(project: &Project, record: &Record) -> Result<Option<(BString, OwnWip)>> {
    let newest = snapshot::latest(project, record.id)?;
    let Some(branch) = newest.and_then(|newest| newest.head.branch) else { return Ok(None) };
    if project.repo.worktree_on(&branch)?.is_some_and(|tree| !tree.is_absent() || tree.lock_reason().is_some()) {
        return Ok(None);
    }
    let head = Head { commit: project.repo.branch_tip(&branch)?, branch: Some(branch.clone()) };
    Ok(own_wip(&project.repo, record, &head)?.map(|wip| (branch, wip)))
}

impl Erasure {
    /// Each step can be repeated.
    fn carry_out(&self, project: &Project, id: TreeId) -> Result<Left> {
        // All that could fail for another tree's sake comes before the first change.
        let (mut _store_lock, mut kept) = (None, None);
        if self.ground == Ground::Confirmed {
            _store_lock = Some(project.lock("store")?);
            let mut others = sweep::all_snapshots(project)?;
            others.retain(|snapshot| !self.snapshots.contains(&snapshot.id));
            kept = Some(sweep::keys_of(project, &others)?);
        }
        let (note, record) = (project.file_of(id, NOTE), project.record(id)?);
        // Dropping work must be possible on a full disk.
        durable::write_unsynced(&note, &serde_json::to_vec(self)?).or_log("a crash would leave this half done");
        if let Some(record) = &record {
            self.drop_parked_and_trash(project, record)?;
        }
        files::remove_file(&project.file_of(id, fingerprints::ENDING))?;
        let commits = self.drop_refs(project, id)?;
        let mut left = kept.map_or(Ok(Left::default()), |kept| shred(project, &commits, &kept))?;
        for wip in record.iter().flat_map(|record| &record.wips).filter(|wip| self.snapshots.contains(&wip.snapshot)) {
            let is_there = project.repo.has_object(wip.commit)?;
            if is_there && project.repo.git.commits_only_in(&[wip.commit], &[], &[])?.is_empty() {
                left.wip = Some(wip.commit);
            }
        }
        self.update_record(project, id, record)?;
        files::remove_file(&note).map(|()| left)
    }

    fn drop_parked_and_trash(&self, project: &Project, record: &Record) -> Result<()> {
        let (repo, trash, is_all) = (&project.repo, TrashDir::of(project, record), self.part == Part::Everything);
        if is_all
            && self.ground == Ground::Confirmed
            && let Some((branch, wip)) = abandoned_wip(project, record)?
        {
            let take_off = Transaction::default().swap(branch_ref(&branch), Some(wip.commit), Some(wip.parent));
            take_off.commit(&repo.git, "wt: forget")?;
        }
        for stash in record.stashes.iter().filter(|stash| is_all || self.snapshots.contains(&stash.snapshot)) {
            let _lock = project.lock("stash")?;
            repo.drop_stash_entry(stash.snapshot)?;
        }
        let deleted = match &self.part {
            Part::Everything => trash.delete(),
            Part::Snapshots(ids) => ids.iter().try_for_each(|id| files::remove_all(&trash.stashed(*id))),
        };
        deleted.unwrap_or_else(|error| log::warn!("part of the trash is left: {error:#}"));
        Ok(())
    }

    /// Returns the commits that were let go.
    fn drop_refs(&self, project: &Project, id: TreeId) -> Result<Vec<Oid>> {
        let repo = &project.repo;
        pins::clear_stale_locks(repo, id)?;
        let mut commits = self.unlog_wips(project, id)?;
        commits.extend(&self.snapshots);
        if self.part != Part::Everything {
            return unlist(project, id, &self.snapshots).map(|()| commits);
        }
        let mut refs = Transaction::default();
        for (name, commit) in repo.git.refs(&[&id.ref_name("")])? {
            refs = refs.set(name, None);
            commits.push(commit);
        }
        refs.commit(&repo.git, "wt").map(|()| commits)
    }

    /// Takes the undone `wip:` commits of the snapshots out of the reflogs and pins, and returns them.
    fn unlog_wips(&self, project: &Project, id: TreeId) -> Result<Vec<Oid>> {
        let repo = &project.repo;
        let mut logs = Vec::new();
        for name in self.branches.iter().map(|branch| branch_ref(branch)) {
            logs.push((repo.git.clone(), repo.resolve(&name)?, name));
        }
        if let Some(tree) = project.worktree_with(id)? {
            logs.push((repo.git.with_git_dir(&tree.git_dir), repo.head_of(&tree.git_dir)?.commit, "HEAD".into()));
        }
        let is_theirs = |id: Oid| {
            let snapshot = repo.commit(id).ok().and_then(|commit| snapshot_of(&commit));
            snapshot.is_some_and(|snapshot| self.snapshots.contains(&snapshot))
        };
        let mut found = pins::unpin_wips(repo, id, &self.snapshots)?;
        for (git, tip, name) in logs.into_iter().filter(|(_, tip, _)| tip.is_some()) {
            let wips: Vec<Oid> =
                git.reflog(&name)?.into_iter().filter(|id| Some(*id) != tip && is_theirs(*id)).collect();
            if !wips.is_empty() {
                git.drop_from_reflog(&name, |id| wips.contains(&id))?;
            }
            found.extend(wips);
        }
        Ok(found)
    }

    fn update_record(&self, project: &Project, id: TreeId, record: Option<Record>) -> Result<()> {
        let Some(mut record) = record else { return project.delete_owner(id) };
        if self.part == Part::Everything && matches!(project.whereabouts(&record)?, Whereabouts::Gone) {
            return project.delete_owner(id);
        }
        record.wips.retain(|wip| !self.snapshots.contains(&wip.snapshot));
        record.stashes.retain(|stash| !self.snapshots.contains(&stash.snapshot));
        record.claimed.retain(|snapshot| !self.snapshots.contains(snapshot));
        project.save_record(&record)
    }
}

/// It may be a secret, so its bytes go now, and not with some later `git gc`.
fn shred(project: &Project, commits: &[Oid], kept: &HashSet<StoreKey>) -> Result<Left> {
    let (repo, unswept_for) = (&project.repo, sweep::sweep(project, kept)?);
    let objects = repo.objects_only_in(commits, &[])?;
    repo.prune(&objects, os::now())?;
    let found = repo.git.look_up(&objects.iter().map(Oid::to_string).collect::<Vec<_>>())?;
    let blobs = found.iter().flatten().filter(|(_, kind)| kind == "blob").count();
    Ok(Left { blobs, unswept_for, ..Left::default() })
}

/// Takes snapshots out of a tree's refs.
fn unlist(project: &Project, id: TreeId, dropped: &HashSet<Oid>) -> Result<()> {
    let (repo, newest) = (&project.repo, id.ref_name(NEWEST));
    pins::clear_stale_locks(repo, id)?;
    let mut refs = Transaction::default();
    for name in [PARKED, BEFORE_LOSS].map(|role| id.ref_name(role)) {
        if repo.resolve(&name)?.is_some_and(|id| dropped.contains(&id)) {
            refs = refs.set(name, None);
        }
    }
    if repo.resolve(&newest)?.is_some_and(|id| dropped.contains(&id)) {
        refs = refs.set(&newest, snapshot::history_ids(project, id)?.into_iter().find(|id| !dropped.contains(id)));
    }
    refs.commit(&repo.git, "wt")?;
    if repo.resolve(&newest)?.is_some() {
        repo.thin_reflog(newest.as_bytes(), |id| dropped.contains(&id))?;
    }
    Ok(())
}
