//! A snapshot as git holds it: a commit shaped like a stash entry.

use anyhow::{Result, bail};
use bstr::{BString, ByteSlice};

use super::manifest::Manifest;
use super::{Change, Contents, Output};
use crate::error::{Hint, failure};
use crate::git::trees::{Edits, Lookup};
use crate::git::{Head, Oid, Repo};
use crate::state::{Project, Record, Rename, Stamp, StoreKey, TreeId};
use crate::text::{show, some_of};

/// The newest snapshot format. A snapshot that has no output and no list in parts is still written as 1.
pub(super) const FORMAT: u32 = 2;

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
    pub time: u64,
    pub stamp: Stamp,
    /// False where the main checkout's ignored files were not looked at.
    pub has_ignored_files: bool,
    pub reason: String,
    pub tree_id: TreeId,
    pub head: Head,
    pub change: Change,
    /// Equal for equal states.
    pub(super) state: BString,
    pub manifest_key: Option<StoreKey>,
    /// Of the list of its outputs.
    pub output_key: Option<StoreKey>,
    /// Of its tracked files.
    tree: Oid,
    parents: Vec<Oid>,
}

pub(super) const CHANGES: [(Change, &str); 3] = [
    (Change::Lost, "lost-files"),
    (Change::OnlyDeleted, "only-deleted"),
    (Change::OnlyLogs, "only-logs"),
];

impl Snapshot {
    pub fn load(repo: &Repo, id: Oid) -> Result<Self> {
        let commit = repo.commit(id)?;
        let trailers: Vec<_> = commit.trailers().collect();
        let trailer = |name: &str| {
            trailers
                .iter()
                .rfind(|(found, _)| *found == name.as_bytes())
                .map(|(_, it)| *it)
        };
        let number = |name| trailer(name)?.to_str().ok()?.parse::<u64>().ok();
        let (format, tree_id) = (
            number("Wt-Format"),
            trailer("Wt-Tree").and_then(|id| TreeId::parse(id)),
        );
        if format > Some(FORMAT.into()) {
            let cause = format!("snapshot {} was written by a newer wt", id.short());
            return Err(failure(cause, "upgrade wt; nothing was changed"));
        }
        let (Some(_), Some(tree_id), [base, _, ..]) = (format, tree_id, &commit.parents[..]) else {
            bail!("{} is not a snapshot", id.short());
        };
        let base = if trailer("Wt-Unborn").is_some() {
            None
        } else {
            Some(*base)
        };
        Ok(Self {
            id,
            time: commit.time,
            // Format 1 has only the time.
            stamp: Stamp(number("Wt-Stamp").unwrap_or(commit.time.saturating_mul(1000))),
            has_ignored_files: tree_id != TreeId::Main || trailer("Wt-Ignored").is_some(),
            reason: trailer("Wt-Reason").map(show).unwrap_or_default(),
            tree_id,
            head: Head {
                commit: base,
                branch: trailer("Wt-Branch").map(BString::from),
            },
            change: CHANGES
                .iter()
                .find(|(_, name)| trailer("Wt-Change").is_some_and(|found| found == name))
                .map_or(Change::Grew, |(change, _)| *change),
            state: trailer("Wt-State").unwrap_or_default().into(),
            manifest_key: trailer("Wt-Manifest")
                .map(|key| StoreKey::parse(key))
                .transpose()?,
            output_key: trailer("Wt-Output")
                .map(|key| StoreKey::parse(key))
                .transpose()?,
            tree: commit.tree,
            parents: commit.parents,
        })
    }

    /// With the name that its branch has now.
    pub(super) fn after(mut self, renames: &[Rename]) -> Self {
        for rename in renames {
            if self.stamp <= rename.upto && self.head.branch.as_ref() == Some(&rename.from.0) {
                self.head.branch = Some(rename.to.0.clone());
            }
        }
        self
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
        self.state == other.state
    }

    /// Whether git holds the same files for both.
    pub fn has_the_files_of(&self, other: &Self, repo: &Repo) -> Result<bool> {
        Ok(self.file_trees(repo)? == other.file_trees(repo)?)
    }

    pub fn differs_only_in_output_from(&self, other: &Self, repo: &Repo) -> Result<bool> {
        Ok(self.output_key != other.output_key
            && (&self.head, self.manifest_key) == (&other.head, other.manifest_key)
            && self.has_the_files_of(other, repo)?
            && self.index_tree(repo)? == other.index_tree(repo)?)
    }

    /// Whether the user saved, removed or rewound the tree in just this state.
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
    pub fn has_changes(&self, repo: &Repo) -> Result<bool> {
        let base = repo.tree_of(self.head.commit)?;
        Ok(self.parent(2).is_some() || self.tree != base || self.index_tree(repo)? != base)
    }

    /// 0 is HEAD, 1 has the index, and 2 the untracked files.
    pub fn parent(&self, number: usize) -> Option<Oid> {
        self.parents.get(number).copied()
    }

    /// The trees of its tracked and of its untracked files.
    pub fn file_trees(&self, repo: &Repo) -> Result<[Oid; 2]> {
        Ok([self.tree, repo.tree_of(self.parent(2))?])
    }

    pub fn index_tree(&self, repo: &Repo) -> Result<Oid> {
        repo.tree_of(self.parent(1))
    }

    /// From HEAD to the index.
    pub fn staged(&self, repo: &Repo) -> Result<Edits> {
        repo.diff(repo.tree_of(self.head.commit)?, self.index_tree(repo)?)
    }

    /// From HEAD to the files that git holds, untracked ones included.
    pub fn files(&self, repo: &Repo) -> Result<Edits> {
        let base = repo.tree_of(self.head.commit)?;
        let mut files = repo.diff(base, self.tree)?;
        files.extend(repo.diff(
            Oid::empty_tree(repo.algorithm),
            repo.tree_of(self.parent(2))?,
        )?);
        Lookup::new(repo, base).effective(files)
    }

    pub fn manifest(&self, project: &Project) -> Result<Manifest> {
        self.manifest_key
            .map_or(Ok(Manifest::default()), |key| {
                Manifest::read(&project.store(), key)
            })
            .hint(self.way_round())
    }

    /// In the order of their roots. The store may no longer have their files.
    pub fn outputs(&self, project: &Project) -> Result<Vec<Output>> {
        self.output_key
            .map_or(Ok(Vec::new()), |key| {
                Output::read_all(&project.store(), key)
            })
            .hint(self.way_round())
    }

    fn way_round(&self) -> String {
        format!(
            "`git stash apply --index {}` still gives what git holds",
            self.id.short()
        )
    }

    pub fn contents(&self, project: &Project) -> Result<Contents> {
        let repo = &project.repo;
        let staged = self.staged(repo)?;
        Ok(Contents {
            head: self.head.clone(),
            staged,
            files: self.files(repo)?,
            manifest: self.manifest(project)?,
            outputs: self.outputs(project)?,
        })
    }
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
    let candidates = project.repo.git.objects_starting_with(prefix)?;
    let mut found: Vec<Snapshot> = candidates
        .into_iter()
        .filter_map(|id| Snapshot::load(&project.repo, id).ok())
        .collect();
    if found.len() > 1 {
        let cause = format!(
            "{prefix} could be {}",
            some_of(found.iter().map(|snapshot| snapshot.id.to_string()))
        );
        return Err(failure(cause, "give more of the id"));
    }
    Ok(found.pop().map(|found| {
        let renames = renames_of(project, found.tree_id);
        found.after(&renames)
    }))
}

/// A damaged record must not hide a snapshot.
pub(super) fn renames_of(project: &Project, id: TreeId) -> Vec<Rename> {
    project
        .record(id)
        .ok()
        .flatten()
        .map(|record| record.renames)
        .unwrap_or_default()
}
