//! A snapshot as the vault holds it: a line of a log, and the lists that it names.

use anyhow::Result;
use bstr::ByteSlice;

use super::error::SnapshotError;
use super::manifest::Manifest;
use super::{Blobs, ChangeKind, Contents, Output, edits};
use crate::error::{Explained, Hint, OrLog};
use crate::git::objects::trees::Edits;
use crate::git::{Head, Oid, Repo};
use crate::os::time::Time;
use crate::state::{Project, Record, Rename, Stamp, TreeId};
use crate::vault::log::{self, Lists, LogEntry};
use crate::vault::store::Store;
use crate::vault::{StoreKey, commits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Save,
    SessionEnd,
    Autosave,
    Remove,
    Guard,
    /// The start or the end of a turn.
    Agent,
    AgentCommand,
    Restore,
    Undo,
    BranchDelete,
    StashDrop,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Save => "save",
            Self::SessionEnd => "session-end",
            Self::Autosave => "autosave",
            Self::Remove => "remove",
            Self::Guard => "guard",
            Self::Agent => "agent",
            Self::AgentCommand => "agent-command",
            Self::Restore => "restore",
            Self::Undo => "undo",
            Self::StashDrop => "stash-drop",
            Self::BranchDelete => "branch-delete",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub id: Oid,
    pub time: Time,
    pub stamp: Stamp,
    /// False where the main checkout's ignored files were not looked at.
    pub has_ignored_files: bool,
    /// Git was at work in the checkout.
    pub is_amid_git: bool,
    pub reason: String,
    pub tree_id: TreeId,
    pub head: Head,
    pub change: ChangeKind,
    /// To the millisecond.
    pub taken_at: Stamp,
    pub lists: Lists,
    /// What an operation under way names.
    pub objects: Vec<Oid>,
}

impl Snapshot {
    pub fn of(tree_id: TreeId, entry: LogEntry) -> Self {
        Self {
            id: entry.id,
            time: entry.time.time(),
            stamp: entry.stamp,
            has_ignored_files: entry.has_ignored_files,
            is_amid_git: entry.is_amid_git,
            reason: entry.reason,
            tree_id,
            head: Head {
                commit: entry.commit,
                branch: entry.branch,
            },
            change: entry.change,
            taken_at: entry.time,
            lists: entry.lists,
            objects: entry.objects,
        }
    }

    /// None once it has been dropped.
    pub fn with_id(repo: &Repo, id: Oid) -> Result<Option<Self>> {
        let found = log::find(repo, &id.to_string())?.pop();
        Ok(found.map(|(owner, entry)| Self::of(owner, entry)))
    }

    pub fn load(repo: &Repo, id: Oid) -> Result<Self> {
        Self::with_id(repo, id)?.ok_or_else(|| SnapshotError::NotFound(id).failed())
    }

    /// With the name that its branch has now.
    fn after(mut self, renames: &[Rename]) -> Self {
        for rename in renames {
            if self.stamp <= rename.upto && self.head.branch.as_ref() == Some(&rename.from) {
                self.head.branch = Some(rename.to.clone());
            }
        }
        self
    }

    /// By the clock, and not by its stamp, which one wrong clock pushes ahead for all that follow.
    pub fn was_taken_by(&self, moment: Stamp) -> bool {
        self.taken_at.min(Stamp::now()) <= moment
    }

    /// Whether it is an autosave that nothing has counted on since.
    pub fn is_autosave_of(&self, record: &Record) -> bool {
        self.reason == Reason::Autosave.name()
            && !self.was_asked_for(record)
            && !self.is_the_guards(record)
    }

    /// Whether a guarded git or a restore began in just this state.
    pub fn is_the_guards(&self, record: &Record) -> bool {
        self.reason == Reason::Guard.name() || record.guarded.contains(&self.id)
    }

    pub fn has_the_state_of(&self, other: &Self) -> bool {
        self.head == other.head && self.lists == other.lists
    }

    /// Whether git would show the same changed files for both.
    pub fn has_the_files_of(&self, other: &Self) -> bool {
        self.head.commit == other.head.commit && self.lists.files == other.lists.files
    }

    pub fn differs_only_in_output_from(&self, other: &Self) -> bool {
        let with_its_output = Lists {
            output: other.lists.output,
            ..self.lists
        };
        self.head == other.head && self.lists != other.lists && with_its_output == other.lists
    }

    /// Whether the user saved or removed the tree in just this state, or reached it by an undo.
    pub fn was_asked_for(&self, record: &Record) -> bool {
        [
            Reason::Save.name(),
            Reason::Remove.name(),
            Reason::Undo.name(),
        ]
        .contains(&self.reason.as_str())
            || record.claimed.contains(&self.id)
    }

    /// Whether it has any change that `git status` would show.
    pub fn has_changes(&self) -> bool {
        self.lists.files.is_some() || self.lists.index.is_some()
    }

    /// From HEAD to the index.
    pub fn staged(&self, repo: &Repo) -> Result<Edits> {
        edits::read(&Store::of(repo), self.lists.index, &mut Blobs::new())
            .or_explain(SnapshotError::Damaged)
    }

    /// From HEAD to the files that git would show, untracked ones included.
    pub fn files(&self, repo: &Repo) -> Result<Edits> {
        edits::read(&Store::of(repo), self.lists.files, &mut Blobs::new())
            .or_explain(SnapshotError::Damaged)
    }

    /// Those that can be read.
    pub fn blobs(&self, store: &Store) -> Blobs {
        let mut blobs = Blobs::new();
        for list in [self.lists.files, self.lists.index] {
            drop(edits::read(store, list, &mut blobs));
        }
        blobs
    }

    pub fn manifest(&self, project: &Project) -> Result<Manifest> {
        self.manifest_in(&project.store())
    }

    fn manifest_in(&self, store: &Store) -> Result<Manifest> {
        let read = |key| Manifest::read(store, key);
        self.lists
            .manifest
            .map_or(Ok(Manifest::default()), read)
            .or_explain(SnapshotError::Damaged)
    }

    /// In the order of their roots. The store may no longer have their files.
    pub fn outputs(&self, project: &Project) -> Result<Vec<Output>> {
        self.outputs_in(&project.store())
    }

    fn outputs_in(&self, store: &Store) -> Result<Vec<Output>> {
        let read = |key| Output::read_all(store, key);
        self.lists
            .output
            .map_or(Ok(Vec::new()), read)
            .or_explain(SnapshotError::Damaged)
    }

    /// Makes do without the lists that cannot be read. True if there were any.
    pub fn do_without_damaged_lists(&mut self, store: &Store) -> bool {
        let whole = self.lists;
        let is_unreadable =
            |key: &mut StoreKey| edits::read(store, Some(*key), &mut Blobs::new()).is_err();
        let lists = &mut self.lists;
        lists.files.take_if(is_unreadable);
        lists.index.take_if(is_unreadable);
        lists
            .manifest
            .take_if(|key| Manifest::read(store, *key).is_err());
        lists
            .output
            .take_if(|key| Output::read_all(store, *key).is_err());
        self.lists != whole
    }

    /// Its commit, and what its operation names.
    pub fn git_objects(&self) -> Vec<Oid> {
        self.head
            .commit
            .iter()
            .chain(&self.objects)
            .copied()
            .collect()
    }

    /// Its commit, if neither git nor the vault has all of that.
    pub fn lost_base(&self, project: &Project) -> Result<Option<Oid>> {
        let Some(commit) = self.head.commit else {
            return Ok(None);
        };
        commits::bring_in_whole(project, &self.git_objects()).or_log("git may have the commit");
        Ok((!project.repo.has_all_under(&[commit])?).then_some(commit))
    }

    pub fn ensure_base(&self, project: &Project) -> Result<()> {
        let Some(commit) = self.lost_base(project)? else {
            return Ok(());
        };
        let error = SnapshotError::BaseIncomplete {
            snapshot: self.id,
            commit,
            free_folder: project.folder_for_copy(self.id),
        };
        Err(error.failed())
    }

    /// Git gets back the commits that it builds on, if it has lost them.
    pub fn contents(&self, project: &Project) -> Result<Contents> {
        commits::bring_in(project, &self.git_objects()).or_log("the saved files can still be read");
        self.contents_in(&project.store())
    }

    pub fn contents_in(&self, store: &Store) -> Result<Contents> {
        let mut blobs = Blobs::new();
        Ok(Contents {
            head: self.head.clone(),
            staged: edits::read(store, self.lists.index, &mut blobs)
                .or_explain(SnapshotError::Damaged)?,
            files: edits::read(store, self.lists.files, &mut blobs)
                .or_explain(SnapshotError::Damaged)?,
            manifest: self.manifest_in(store)?,
            outputs: self.outputs_in(store)?,
            blobs,
        })
    }
}

pub fn latest(project: &Project, id: TreeId) -> Result<Option<Snapshot>> {
    let newest = log::newest(&project.repo, id)?;
    Ok(newest.map(|entry| Snapshot::of(id, entry).after(&renames_of(project, id))))
}

/// Newest first.
pub fn history_ids(project: &Project, id: TreeId) -> Result<Vec<Oid>> {
    Ok(log::all(&project.repo, id)?
        .iter()
        .rev()
        .map(|entry| entry.id)
        .collect())
}

/// A tree's snapshots, newest first.
pub fn history(project: &Project, id: TreeId) -> Result<Vec<Snapshot>> {
    Ok(history_of(project, id, log::all(&project.repo, id)?))
}

/// The same for some of its entries, which are oldest first.
pub fn history_of(project: &Project, id: TreeId, entries: Vec<LogEntry>) -> Vec<Snapshot> {
    let renames = renames_of(project, id);
    let entries = entries.into_iter().rev();
    entries
        .map(|entry| Snapshot::of(id, entry).after(&renames))
        .collect()
}

/// The snapshot whose id starts with `prefix`, if that is four or more hex digits.
pub fn find(project: &Project, prefix: &[u8]) -> Result<Option<Snapshot>> {
    let Some(prefix) = prefix
        .to_str()
        .ok()
        .filter(|text| text.len() >= 4 && text.bytes().all(|byte| byte.is_ascii_hexdigit()))
    else {
        return Ok(None);
    };
    let entries = log::find(&project.repo, &prefix.to_ascii_lowercase())?;
    let mut found: Vec<Snapshot> = entries
        .into_iter()
        .map(|(owner, entry)| Snapshot::of(owner, entry))
        .collect();
    if found.len() > 1 {
        let error = SnapshotError::Ambiguous {
            prefix: prefix.into(),
            ids: found.iter().map(|snapshot| snapshot.id).collect(),
        };
        return Err(error.failed());
    }
    Ok(found.pop().map(|found| {
        let renames = renames_of(project, found.tree_id);
        found.after(&renames)
    }))
}

/// A damaged record must not hide a snapshot.
fn renames_of(project: &Project, id: TreeId) -> Vec<Rename> {
    project
        .record(id)
        .ok()
        .flatten()
        .map(|record| record.renames)
        .unwrap_or_default()
}
