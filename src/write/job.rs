//! All that the writer is to do. It is put on disk first, so that a crash changes nothing about it.

use std::collections::BTreeSet;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::git::objects::trees::TreeEntry;
use crate::git::{Head, Oid};
use crate::name::{BranchName, RepoPath};
use crate::snapshot::Version;
use crate::snapshot::manifest::Manifest;
use crate::state::Move;

/// Files that stay as they are: something else was found there, a program has them open for writing,
/// or they cannot be written.
pub type Left = BTreeSet<RepoPath>;

#[derive(Default, Serialize, Deserialize)]
pub struct Job {
    pub files: Vec<FileChange>,
    /// When the reading of what `files` replace began.
    pub read_at: Option<SystemTime>,
    /// The wanted state's folders and pipes.
    pub folders: Manifest,
    /// Empty folders that are to go. If this is set, the wanted ones that are missing are made.
    pub old_folders: Option<Manifest>,
    pub index: IndexChange,
    /// Where HEAD is beforehand.
    pub start: Option<Oid>,
    pub head: Option<HeadChange>,
    /// Files and refs of the git folder that go, and those that come where nothing is.
    pub old_git_files: Manifest,
    pub new_git_files: Manifest,
}

#[derive(Serialize, Deserialize)]
pub struct FileChange {
    pub path: RepoPath,
    /// Anything else that is found there stays.
    pub before: Option<Version>,
    pub is_deletion: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct IndexChange {
    pub entries: Vec<(RepoPath, Option<TreeEntry>)>,
    /// Conflicts, intents to add, and flags.
    pub marks: Manifest,
    /// Whether an entry that is replaced loses the flags that `marks` does not give it.
    pub resets_flags: bool,
    /// Until the index is refreshed, some git commands take a rewritten file for changed.
    pub refreshes: bool,
}

#[derive(Serialize, Deserialize)]
pub struct HeadChange {
    pub commit: Option<Oid>,
    pub branch: Option<BranchName>,
    pub moves: Vec<Move>,
}

impl HeadChange {
    pub fn head(&self) -> Head {
        Head {
            commit: self.commit,
            branch: self.branch.clone(),
        }
    }
}

impl Job {
    /// Whether HEAD is where this job could have left it.
    pub fn is_on_its_way(&self, head: Option<Oid>) -> bool {
        let leads_there = |change: &HeadChange| {
            change.commit == head || change.moves.iter().any(|moved| moved.to == head)
        };
        self.start == head || self.head.as_ref().is_some_and(leads_there)
    }
}
