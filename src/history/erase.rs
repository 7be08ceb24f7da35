//! Dropping the saved work that a [`Permit`] names. It is noted first, and finished after a crash.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::discard::{ForgetPart, Ground, Permit, judge_store};
use super::versions::Versions;
use super::{erase_trash, sweep};
use crate::error::OrLog;
use crate::git::objects::prune;
use crate::git::refs::stash;
use crate::git::refs::{Transaction, branch_ref};
use crate::git::{Head, Oid};
use crate::name::{BranchName, RepoPath};
use crate::os::lock::Lock;
use crate::os::time::Time;
use crate::os::{durable, files};
use crate::snapshot::wip::{OwnWip, own_wip, snapshot_of};
use crate::snapshot::{self, ChangeKind, Snapshot, fingerprints, pins};
use crate::state::unsent;
use crate::state::{Life, Project, Record, TrashDir, TreeId, Whereabouts, conversation};
use crate::vault::labels;
use crate::vault::{StoreKey, commits, log};

/// How the name of the note ends.
const NOTE: &str = ".erasing";

#[derive(Serialize, Deserialize)]
struct Erasure {
    ground: Ground,
    part: ForgetPart,
    snapshots: HashSet<Oid>,
    /// Those whose reflogs may have `wip:` commits of the snapshots.
    branches: HashSet<BranchName>,
    /// What the snapshots build on, and what a removal has pinned.
    commits: Vec<Oid>,
    /// The ids that git would give the files that go. An earlier stash entry or `git add` may have left them there.
    blobs: Vec<Oid>,
    /// Of the `wip:` commits and stash entries. Noted before the first is deleted, since the rest could not be
    /// found without it.
    objects: Vec<Oid>,
}

/// What is still on disk of work that the user wanted gone.
#[derive(Default)]
pub struct Remains {
    /// The files that the snapshots had.
    stored: HashSet<(RepoPath, StoreKey)>,
    /// Files of `wip:` commits and stash entries that git has packed, or still needs.
    pub blobs: usize,
    /// A `wip:` commit that a branch, tag or remote has.
    pub wip: Option<Oid>,
    /// Folders of the trash with files that a restore set aside. No snapshot says whose those are.
    pub set_aside: Vec<PathBuf>,
    /// Git lists a tree whose folder is gone, and its index keeps objects from `git gc`.
    pub is_registered: bool,
}

impl Remains {
    /// Those that other snapshots have too, byte for byte.
    pub fn shared_files(&self, project: &Project) -> BTreeSet<&RepoPath> {
        let store = project.store();
        let shared = self
            .stored
            .iter()
            .filter(|(_, key)| store.size_of(*key) > Some(0));
        shared.map(|(file, _)| file).collect()
    }

    pub fn add(&mut self, other: Self) {
        self.stored.extend(other.stored);
        self.blobs += other.blobs;
        self.wip = self.wip.or(other.wip);
        self.set_aside.extend(other.set_aside);
        self.is_registered |= other.is_registered;
    }
}

/// Frees the room only for [`Ground::Confirmed`], and not for [`ForgetPart::Versions`]. Otherwise that is left to the
/// caller, who may have more to drop.
pub fn erase(project: &Project, permit: Permit, lock: &Lock) -> Result<Remains> {
    let (owner, ground, part, snapshots) = permit.into_parts();
    let id = owner.id();
    let ids = snapshots.iter().map(|snapshot| snapshot.id).collect();
    if matches!(ground, Ground::Thinned | Ground::OverBudget) {
        return unlist(project, id, &ids, lock).map(|()| Remains::default());
    }
    let mut stored = HashSet::new();
    let mut blobs = BTreeSet::new();
    if ground == Ground::Confirmed {
        for snapshot in &snapshots {
            let going = files_that_go(project, snapshot, &part);
            let keys: HashSet<StoreKey> = going.iter().map(|(_, key)| *key).collect();
            let all = snapshot.blobs(&project.store()).into_iter();
            blobs.extend(
                all.filter(|(_, key)| keys.contains(key))
                    .map(|(blob, _)| blob),
            );
            stored.extend(going);
        }
    }
    let mut commits = BTreeSet::from_iter(crate::vault::pins::of(&project.repo, id)?);
    commits.extend(snapshots.iter().flat_map(Snapshot::git_objects));
    let erasure = Erasure {
        ground,
        part,
        snapshots: ids,
        branches: snapshots
            .iter()
            .filter_map(|snapshot| snapshot.head.branch.clone())
            .collect(),
        commits: commits.into_iter().collect(),
        blobs: blobs.into_iter().collect(),
        objects: Vec::new(),
    };
    let left = erasure.carry_out(project, id, lock)?;
    Ok(Remains { stored, ..left })
}

/// As far as the snapshot can be read.
fn files_that_go(
    project: &Project,
    snapshot: &Snapshot,
    part: &ForgetPart,
) -> Vec<(RepoPath, StoreKey)> {
    let found = match part {
        ForgetPart::Versions(versions) => versions.in_snapshot(project, snapshot),
        _ => Versions::everywhere().in_snapshot(project, snapshot),
    };
    let found = found.unwrap_or_default().into_iter();
    found.filter_map(|(file, key)| Some((file, key?))).collect()
}

pub fn cut_off_erasures(project: &Project) -> Result<Vec<TreeId>> {
    project.ids_with(NOTE)
}

/// It is tried once, so that a failure does not stop all later saves.
pub fn finish_erasure(project: &Project, id: TreeId, lock: &Lock) -> Result<()> {
    let note = project.file_of(id, NOTE);
    let Some(content) = files::read(&note)? else {
        return Ok(());
    };
    let finished = serde_json::from_slice::<Erasure>(&content)
        .map(|erasure| erasure.carry_out(project, id, lock));
    files::remove_file(&note)?;
    finished??;
    sweep::sweep_if_due(project)
}

/// The branch of a tree that is gone, if wt's commit is still its tip.
pub fn abandoned_wip(project: &Project, record: &Record) -> Result<Option<(BranchName, OwnWip)>> {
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
    fn carry_out(mut self, project: &Project, id: TreeId, lock: &Lock) -> Result<Remains> {
        let is_confirmed = self.ground == Ground::Confirmed;
        let store_lock = is_confirmed.then(|| project.lock("store")).transpose()?;
        if let Some(store) = &store_lock {
            self.prepare(project, id, store)?;
        }
        let note = project.file_of(id, NOTE);
        let record = project.record(id)?;
        self.write_note(&note)?;
        let dropped = self
            .drop_parked(project, record.as_ref())
            .and_then(|entries| Ok([entries, self.drop_from_vault(project, id, lock)?].concat()));
        // The snapshots are still there, and after an error no later command is to drop them unasked.
        if dropped.is_err() {
            files::remove_file(&note)?;
        }
        let parked = dropped?;
        fingerprints::forget(project, id)?;
        let mut left = Remains::default();
        if let Some(record) = &record {
            erase_trash::erase(project, record, &self.part)
                .unwrap_or_else(|error| ::log::warn!("part of the trash is left: {error:#}"));
            erase_trash::unlog(project, record, &parked)
                .or_log("the tree's reflog names a commit that is gone");
            if !self.is_of_versions() {
                left.set_aside = TrashDir::of(project, record).set_aside_folders();
            }
            left.wip = self.wip_that_stays(project, record)?;
            left.is_registered = project
                .worktree_with(id)?
                .is_some_and(|tree| tree.is_absent());
        }
        if let Some(store) = &store_lock {
            if self.objects.is_empty() {
                self.objects = prune::objects_only_in(&project.repo, &parked)?;
                self.write_note(&note)?;
            }
            drop_commits(
                project,
                id,
                &[self.commits.as_slice(), &parked].concat(),
                store,
            )
            .or_log("a pack of the vault stays whole");
            if !self.is_of_versions() {
                let going = (self.part == ForgetPart::Output).then_some((id, &ForgetPart::Output));
                let permit = judge_store(project, going, u64::MAX, store)?;
                sweep::sweep(project, &permit, store)?;
            }
            left.blobs = self.shred(project)?;
        }
        self.update_record(project, id, record, lock)?;
        files::remove_file(&note).map(|()| left)
    }

    fn is_of_versions(&self) -> bool {
        matches!(self.part, ForgetPart::Versions(_))
    }

    /// All that could fail for another tree's sake comes before the first change.
    fn prepare(&self, project: &Project, id: TreeId, store_lock: &Lock) -> Result<()> {
        if self.is_of_versions() {
            sweep::note_as_due(project)?;
        } else {
            judge_store(project, Some((id, &self.part)), u64::MAX, store_lock)?;
        }
        if self.part != ForgetPart::Output {
            unsent::note_forgetting(project).or_log("the next backup may still hold it");
        }
        Ok(())
    }

    /// It may be a secret, so its bytes go now, and not with some later `git gc`. Returns how many files stay.
    fn shred(&self, project: &Project) -> Result<usize> {
        let repo = &project.repo;
        let mut doomed = [self.objects.as_slice(), &self.blobs].concat();
        if commits::at_hand(repo, &doomed)?.is_empty() {
            return Ok(0);
        }
        // The vault gives back a commit that git has lost, but not one file of it.
        let built_on = HashSet::<Oid>::from_iter(prune::objects_only_in(
            repo,
            &commits::all_in_use(project)?,
        )?);
        doomed.retain(|id| !built_on.contains(id));
        prune::prune(repo, &doomed, Time::now())?;
        let counted = if self.is_of_versions() && !self.blobs.is_empty() {
            &self.blobs
        } else {
            &self.objects
        };
        let names: Vec<String> = counted.iter().map(Oid::to_string).collect();
        let found = repo.git.look_up(&names)?;
        Ok(found
            .iter()
            .flatten()
            .filter(|(_, kind)| kind == "blob")
            .count())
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
        let repo = &project.repo;
        let is_all = self.part == ForgetPart::Everything;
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
            stash::drop_entry(repo, stash.entry())?;
            entries.push(stash.entry());
        }
        Ok(entries)
    }

    /// Returns the `wip:` commits that were let go.
    fn drop_from_vault(&self, project: &Project, id: TreeId, lock: &Lock) -> Result<Vec<Oid>> {
        let wips = self.unlog_wips(project, id)?;
        match &self.part {
            ForgetPart::Everything => {
                conversation::reword_prompts(&project.repo.common, String::clear)?;
                log::delete(&project.repo, id)?;
            }
            ForgetPart::Output => {}
            ForgetPart::Snapshots(_) => {
                count_successors_as_work(project, id, &self.snapshots)?;
                unlist(project, id, &self.snapshots, lock)?;
            }
            ForgetPart::Versions(versions) => {
                let blot_out = |words: &mut String| versions.blot_out(words);
                conversation::reword_prompts(&project.repo.common, blot_out)?;
                labels::reword(project, id, blot_out, lock)?;
                let mut history = snapshot::history(project, id)?;
                history.retain(|snapshot| self.snapshots.contains(&snapshot.id));
                versions.take_out_of(project, id, &history)?;
            }
        }
        Ok(wips)
    }

    /// Takes the undone `wip:` commits of the snapshots out of the reflogs and pins, and returns them.
    fn unlog_wips(&self, project: &Project, id: TreeId) -> Result<Vec<Oid>> {
        let repo = &project.repo;
        let mut logs = Vec::new();
        let mut branches = self.branches.clone();
        if let Some(tree) = project.worktree_with(id)? {
            let head = repo.head_of(&tree.git_dir)?;
            logs.push((
                repo.git.with_git_dir(&tree.git_dir),
                head.commit,
                "HEAD".into(),
            ));
            // A branch that was renamed took its reflog along.
            branches.extend(head.branch);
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
            let wips: BTreeSet<Oid> = git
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

    fn update_record(
        &self,
        project: &Project,
        id: TreeId,
        record: Option<Record>,
        lock: &Lock,
    ) -> Result<()> {
        let Some(mut record) = record else {
            return if self.part == ForgetPart::Everything {
                project.delete_owner(id)
            } else {
                Ok(())
            };
        };
        if self.part == ForgetPart::Everything
            && matches!(project.whereabouts(&record)?, Whereabouts::Gone)
        {
            return project.delete_owner(id);
        }
        record
            .stashes
            .retain(|stash| !self.snapshots.contains(&stash.snapshot));
        if let ForgetPart::Versions(versions) = &self.part {
            for turn in &mut record.turns {
                versions.blot_out(&mut turn.prompt);
            }
        } else {
            record
                .wips
                .retain(|wip| !self.snapshots.contains(&wip.snapshot));
            record.forget_claims(&self.snapshots);
        }
        if self.part == ForgetPart::Everything {
            record.noted = None;
            record.turns.clear();
        }
        if let Life::Trashed(mut removal) = record.life().clone() {
            removal.size = None;
            // The index in the trash may name a file that has gone, so a restore makes it anew.
            if self.is_of_versions() && removal.head == removal.base && removal.read_at.is_some() {
                let newest = snapshot::latest(project, id)?.map(|newest| newest.id);
                removal.rebuilds_from = newest
                    .filter(|id| self.snapshots.contains(id))
                    .or(removal.rebuilds_from);
            }
            record.reach_trash(removal);
        }
        project.save_record(&record, lock)
    }
}

/// Finding out what the packs need reads every owner's log, so this owner's own is asked first.
fn drop_commits(
    project: &Project,
    id: TreeId,
    commits: &[Oid],
    exclusive_store: &Lock,
) -> Result<()> {
    let history = snapshot::history(project, id)?;
    let mut in_use: HashSet<Oid> = history.iter().flat_map(Snapshot::git_objects).collect();
    in_use.extend(crate::vault::pins::of(&project.repo, id)?);
    if commits.iter().all(|commit| in_use.contains(commit)) {
        return Ok(());
    }
    commits::drop_from_packs(project, commits, exclusive_store)
}

/// That a snapshot only deleted files was said of the way from the one before it. Without that one, a restore
/// that passed over the deletion would take back earlier ones too.
fn count_successors_as_work(project: &Project, id: TreeId, dropped: &HashSet<Oid>) -> Result<()> {
    let entries = log::all(&project.repo, id)?;
    let pairs = entries
        .windows(2)
        .filter(|pair| dropped.contains(&pair[0].id));
    let successors: HashSet<Oid> = pairs.map(|pair| pair[1].id).collect();
    log::rewrite(&project.repo, id, |mut entry| {
        if successors.contains(&entry.id) {
            entry.change = if entry.change.is_a_loss() {
                ChangeKind::Lost
            } else {
                ChangeKind::Grew
            };
        }
        Some(entry)
    })
}

/// Takes snapshots out of a tree's log.
fn unlist(project: &Project, id: TreeId, dropped: &HashSet<Oid>, lock: &Lock) -> Result<()> {
    let repo = &project.repo;
    log::rewrite(repo, id, |entry| {
        (!dropped.contains(&entry.id)).then_some(entry)
    })?;
    let left: Vec<_> = log::all(repo, id)?
        .iter()
        .map(|entry| entry.stamp)
        .collect();
    labels::drop_unneeded(project, id, &left, lock)
}
