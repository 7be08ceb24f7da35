//! Dropping the saved work that a [`Permit`] names. It is noted first, and finished after a crash.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::BString;
use serde::{Deserialize, Serialize};

use super::discard::{Ground, Part, Permit, judge_store};
use super::{select, sweep};
use crate::error::OrLog;
use crate::git::refs::{Transaction, branch_ref};
use crate::git::{Head, Oid};
use crate::inspect::holds_repository;
use crate::os::{self, durable, files, path};
use crate::snapshot::wip::{OwnWip, own_wip, snapshot_of};
use crate::snapshot::{self, Holder, Output, fingerprints, pins};
use crate::state::{Life, Project, Raw, Record, Removal, TrashDir, TreeId, Whereabouts};
use crate::vault::log;

/// How the name of the note ends.
const NOTE: &str = ".erasing";

#[derive(Serialize, Deserialize)]
struct Erasure {
    ground: Ground,
    part: Part,
    snapshots: HashSet<Oid>,
    /// Those whose reflogs may have `wip:` commits of the snapshots.
    branches: HashSet<Raw>,
    /// Noted before the first is deleted, since the rest could not be found without it.
    objects: Vec<Oid>,
}

/// What is still on disk of work that the user wanted gone.
#[derive(Default)]
pub struct Left {
    /// Stored files that other snapshots have too, byte for byte.
    pub shared_files: BTreeSet<BString>,
    /// Files of `wip:` commits and stash entries that git has packed, or still needs.
    pub blobs: usize,
    /// A `wip:` commit that a branch, tag or remote has.
    pub wip: Option<Oid>,
    /// Folders of the trash with files that a restore set aside. No snapshot says whose those are.
    pub set_aside: Vec<PathBuf>,
    /// Git lists a tree whose folder is gone, and its index keeps objects from `git gc`.
    pub is_registered: bool,
}

/// Frees the room only for [`Ground::Confirmed`]. Otherwise that is left to the caller, who may have more to drop.
pub fn erase(project: &Project, permit: Permit) -> Result<Left> {
    let (owner, ground, part, snapshots) = permit.into_parts();
    let (id, ids) = (
        owner.id(),
        snapshots.iter().map(|snapshot| snapshot.id).collect(),
    );
    if matches!(ground, Ground::Thinned | Ground::OverBudget) {
        return unlist(project, id, &ids).map(|()| Left::default());
    }
    let branches = snapshots
        .iter()
        .filter_map(|snapshot| snapshot.head.branch.clone().map(Raw))
        .collect();
    let mut stored = Vec::new();
    if ground == Ground::Confirmed {
        for mut contents in snapshots
            .iter()
            .filter_map(|snapshot| snapshot.contents(project).ok())
        {
            contents.add_stored_output(&project.store());
            stored.extend(contents.manifest.0);
        }
    }
    let mut left = Erasure {
        ground,
        part,
        snapshots: ids,
        branches,
        objects: Vec::new(),
    }
    .carry_out(project, id)?;
    stored.retain(|line| line.key.and_then(|key| project.store().size_of(key)) > Some(0));
    left.shared_files = stored.into_iter().map(|line| line.path).collect();
    Ok(left)
}

pub fn cut_off_erasures(project: &Project) -> Result<Vec<TreeId>> {
    project.ids_with(NOTE)
}

/// Under the owner's lock. It is tried once, so that a failure does not stop all later saves.
pub fn finish_erasure(project: &Project, id: TreeId) -> Result<()> {
    let note = project.file_of(id, NOTE);
    let Some(content) = files::read(&note)? else {
        return Ok(());
    };
    let finished =
        serde_json::from_slice::<Erasure>(&content).map(|erasure| erasure.carry_out(project, id));
    files::remove_file(&note)?;
    finished?.map(drop)
}

/// The branch of a tree that is gone, if wt's commit is still its tip.
pub fn abandoned_wip(project: &Project, record: &Record) -> Result<Option<(BString, OwnWip)>> {
    let newest = snapshot::latest(project, record.id)?;
    let Some(branch) = newest.and_then(|newest| newest.head.branch) else {
        return Ok(None);
    };
    if project
        .repo
        .worktree_on(&branch)?
        .is_some_and(|tree| !tree.has_vanished())
    {
        return Ok(None);
    }
    let head = Head {
        commit: project.repo.branch_tip(&branch)?,
        branch: Some(branch.clone()),
    };
    let wip = own_wip(&project.repo, &head)?.filter(|wip| wip.snapshot.tree_id == record.id);
    Ok(wip.map(|wip| (branch, wip)))
}

impl Erasure {
    /// Each step can be repeated.
    fn carry_out(mut self, project: &Project, id: TreeId) -> Result<Left> {
        // All that could fail for another tree's sake comes before the first change.
        let mut _store_lock = None;
        let going = if self.part == Part::Output {
            Some((id, &Part::Output))
        } else {
            None
        };
        if self.ground == Ground::Confirmed {
            _store_lock = Some(project.lock("store")?);
            judge_store(project, Some((id, &self.part)), u64::MAX)?;
            if self.part != Part::Output {
                project
                    .note_forgetting()
                    .or_log("the next backup may still hold it");
            }
        }
        let (note, record) = (project.file_of(id, NOTE), project.record(id)?);
        self.write_note(&note)?;
        let dropped = self
            .drop_parked(project, record.as_ref())
            .and_then(|entries| Ok([entries, self.drop_from_vault(project, id)?].concat()));
        // The snapshots are still there, and after an error no later command is to drop them unasked.
        if dropped.is_err() {
            files::remove_file(&note)?;
        }
        let (commits, mut left) = (dropped?, Left::default());
        fingerprints::forget(project, id)?;
        if let Some(record) = &record {
            left.set_aside = self.drop_trash(project, record);
            left.wip = self.wip_that_stays(project, record)?;
            left.is_registered = project
                .worktree_with(id)?
                .is_some_and(|tree| tree.is_absent());
        }
        if self.ground == Ground::Confirmed {
            sweep::sweep(project, &judge_store(project, going, u64::MAX)?)?;
            if self.objects.is_empty() {
                self.objects = project.repo.objects_only_in(&commits)?;
                self.write_note(&note)?;
            }
            left.blobs = shred(project, &self.objects)?;
        }
        self.update_record(project, id, record)?;
        files::remove_file(&note).map(|()| left)
    }

    /// A failed write is only logged, since dropping work must be possible on a full disk.
    fn write_note(&self, note: &Path) -> Result<()> {
        durable::write_unsynced(note, &serde_json::to_vec(self)?)
            .or_log("a crash would leave this half done");
        Ok(())
    }

    fn wip_that_stays(&self, project: &Project, record: &Record) -> Result<Option<Oid>> {
        let repo = &project.repo;
        for wip in record
            .wips
            .iter()
            .filter(|wip| self.snapshots.contains(&wip.snapshot))
        {
            if repo.has_object(wip.commit)?
                && repo
                    .git
                    .commits_only_in(&[wip.commit], &[], &[])?
                    .is_empty()
            {
                return Ok(Some(wip.commit));
            }
        }
        Ok(None)
    }

    /// Returns the stash entries that were dropped.
    fn drop_parked(&self, project: &Project, record: Option<&Record>) -> Result<Vec<Oid>> {
        let mut entries = Vec::new();
        let Some(record) = record else {
            return Ok(entries);
        };
        let (repo, is_all) = (&project.repo, self.part == Part::Everything);
        if is_all
            && self.ground == Ground::Confirmed
            && let Some((branch, wip)) = abandoned_wip(project, record)?
        {
            let take_off = Transaction::default().swap(
                branch_ref(&branch),
                Some(wip.commit),
                Some(wip.parent),
            );
            take_off.commit(&repo.git, "wt: forget")?;
        }
        for stash in record
            .stashes
            .iter()
            .filter(|stash| is_all || self.snapshots.contains(&stash.snapshot))
        {
            let _lock = project.lock("stash")?;
            repo.drop_stash_entry(stash.entry())?;
            entries.push(stash.entry());
        }
        Ok(entries)
    }

    /// Returns the folders that stay.
    fn drop_trash(&self, project: &Project, record: &Record) -> Vec<PathBuf> {
        let trash = TrashDir::of(project, record);
        let deleted = match &self.part {
            Part::Everything => trash.delete(),
            Part::Output => delete_output_in_trash(project, record),
            Part::Snapshots(ids) => ids
                .iter()
                .try_for_each(|id| files::remove_all(&trash.stashed(*id))),
        };
        deleted.unwrap_or_else(|error| ::log::warn!("part of the trash is left: {error:#}"));
        trash.set_aside_folders()
    }

    /// Returns the `wip:` commits that were let go.
    fn drop_from_vault(&self, project: &Project, id: TreeId) -> Result<Vec<Oid>> {
        let wips = self.unlog_wips(project, id)?;
        match self.part {
            Part::Everything => log::delete(&project.repo, id)?,
            _ => unlist(project, id, &self.snapshots)?,
        }
        Ok(wips)
    }

    /// Takes the undone `wip:` commits of the snapshots out of the reflogs and pins, and returns them.
    fn unlog_wips(&self, project: &Project, id: TreeId) -> Result<Vec<Oid>> {
        let repo = &project.repo;
        let (mut logs, mut branches) = (Vec::new(), self.branches.clone());
        if let Some(tree) = project.worktree_with(id)? {
            let head = repo.head_of(&tree.git_dir)?;
            logs.push((
                repo.git.with_git_dir(&tree.git_dir),
                head.commit,
                "HEAD".into(),
            ));
            // A branch that was renamed took its reflog along.
            branches.extend(head.branch.map(Raw));
        }
        for name in branches.iter().map(|branch| branch_ref(branch)) {
            logs.push((repo.git.clone(), repo.resolve(&name)?, name));
        }
        let is_theirs = |id: Oid| {
            let snapshot = repo.commit(id).ok().and_then(|commit| snapshot_of(&commit));
            snapshot.is_some_and(|snapshot| self.snapshots.contains(&snapshot))
        };
        let mut found = pins::unpin_wips(project, id, &self.snapshots)?;
        for (git, tip, name) in logs.into_iter().filter(|(_, tip, _)| tip.is_some()) {
            let wips: Vec<Oid> = git
                .reflog(&name)?
                .into_iter()
                .filter(|id| Some(*id) != tip && is_theirs(*id))
                .collect();
            if !wips.is_empty() {
                git.drop_from_reflog(&name, |id| wips.contains(&id))?;
            }
            found.extend(wips);
        }
        Ok(found)
    }

    fn update_record(&self, project: &Project, id: TreeId, record: Option<Record>) -> Result<()> {
        let Some(mut record) = record else {
            return project.delete_owner(id);
        };
        if self.part == Part::Everything
            && matches!(project.whereabouts(&record)?, Whereabouts::Gone)
        {
            return project.delete_owner(id);
        }
        record
            .wips
            .retain(|wip| !self.snapshots.contains(&wip.snapshot));
        record
            .stashes
            .retain(|stash| !self.snapshots.contains(&stash.snapshot));
        record.forget_claims(&self.snapshots);
        if self.part == Part::Everything {
            (record.noted, record.turns) = (None, Vec::new());
        }
        if let Life::Trashed(removal) = record.life().clone() {
            record.reach_trash(Removal {
                size: None,
                ..removal
            });
        }
        project.save_record(&record)
    }
}

fn delete_output_in_trash(project: &Project, record: &Record) -> Result<()> {
    let (Some(trash), Some(newest)) = (
        select::trash_of(project, record),
        snapshot::latest(project, record.id)?,
    ) else {
        return Ok(());
    };
    let (output, work): (Vec<_>, Vec<_>) = newest
        .outputs(project)?
        .into_iter()
        .partition(|one| one.holder == Holder::Trash);
    let work: HashSet<PathBuf> = work
        .iter()
        .map(|one| path::under(&trash, &one.root))
        .collect();
    for root in output
        .iter()
        .flat_map(Output::paths)
        .filter(|root| files::is_inside(&trash, root))
    {
        files::remove_except(&path::under(&trash, &root), &|path, folder| {
            work.contains(path) || folder.is_some_and(holds_repository)
        })?;
    }
    Ok(())
}

/// It may be a secret, so its bytes go now, and not with some later `git gc`. Returns how many files stay.
fn shred(project: &Project, objects: &[Oid]) -> Result<usize> {
    project.repo.prune(objects, os::now())?;

    let found = project
        .repo
        .git
        .look_up(&objects.iter().map(Oid::to_string).collect::<Vec<_>>())?;
    Ok(found
        .iter()
        .flatten()
        .filter(|(_, kind)| kind == "blob")
        .count())
}

/// Takes snapshots out of a tree's log.
fn unlist(project: &Project, id: TreeId, dropped: &HashSet<Oid>) -> Result<()> {
    let repo = &project.repo;
    log::rewrite(repo, id, |entry| {
        (!dropped.contains(&entry.id)).then_some(entry)
    })?;
    let left: Vec<_> = log::all(repo, id)?
        .iter()
        .map(|entry| entry.stamp)
        .collect();
    project.drop_labels(id, &left)
}
