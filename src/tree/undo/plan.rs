//! What an undo or a redo is to do. Nothing is changed here.

use std::collections::BTreeSet;

use anyhow::Result;

use super::error::UndoError;
use crate::error::Explained;
use crate::git::{Head, Oid};
use crate::history::{Point, last_work};
use crate::name::RepoPath;
use crate::snapshot::compare::{self, Changed};
use crate::snapshot::{Contents, Output, Snapshot};
use crate::state::{LockedTree, Move, Stamp, StepKey, TreeId};
use crate::steps::Author;
use crate::vault::place;

#[derive(Clone)]
pub enum Goal {
    /// Takes back the newest step.
    LastStep,
    LastTurn,
    /// Takes back the step of this snapshot.
    StepOf(Box<Snapshot>),
    /// Everything goes back to this state.
    Snapshot(Box<Snapshot>),
    At(Stamp),
    Redo,
}

/// Whether a branch may lose commits that a remote has, or that were made elsewhere.
#[derive(Clone, Copy, PartialEq)]
pub enum Force {
    No,
    Yes,
}

pub struct UndoPlan {
    /// The state to go back to, or the one before the step.
    pub target: Point,
    /// For a step, it has only the files that are to be written.
    pub wanted: Contents,
    pub step: Option<TakenBack>,
    /// Where everything goes back: whose work goes.
    pub authors: Vec<Author>,
    pub files: Vec<Changed>,
    /// The contents of merged files, which the store does not have yet.
    pub merged: Vec<Vec<u8>>,
    pub stays: Vec<Stays>,
    pub spared: Spared,
    pub head_before: Head,
    pub changes_index: bool,
    pub moves: Vec<Move>,
    /// The entries that go back into git's stash, or with a redo out of it again.
    pub stashes: Vec<Oid>,
    pub commits_taken_off: usize,
    pub commits_put_back: usize,
    /// It writes nothing.
    pub is_empty: bool,
}

pub struct TakenBack {
    pub key: StepKey,
    pub author: Author,
    /// Whether an earlier undo has taken it back.
    pub was_undone: bool,
    /// What others changed between its start and its end.
    pub by_others: BTreeSet<RepoPath>,
    /// Whether it made commits that stay, under later ones.
    pub leaves_commits: bool,
    /// Whether HEAD or the index changed while another agent's command ran too, and stays.
    pub shares_git_state: bool,
}

/// Something that a step changed, and that does not go back.
pub struct Stays {
    /// A file or a folder. With [`Why::NoCommit`], the name of a branch or of a stash entry.
    pub path: RepoPath,
    pub why: Why,
    /// The snapshot that has an earlier version.
    pub saved_in: Option<Oid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Why {
    /// It is data, and cannot be merged.
    ChangedSince,
    /// Another agent's command ran at the same time.
    Shared,
    /// A program has it open for writing.
    Open,
    /// Of how it was before the step.
    NoCopy,
    /// No snapshot has it as it is now, so it may not be replaced.
    Unsaved,
    /// It was moved here or was in a cache, and wt has no copy of where it was.
    Older,
    NoCommit,
}

/// What an undo leaves as it is by rule.
#[derive(Default)]
pub struct Spared {
    /// Submodules and nested repositories that differ.
    pub repositories: BTreeSet<RepoPath>,
    /// Those of them in which the target has files.
    pub with_saved_files: Vec<RepoPath>,
    /// The submodules among them that stood on another commit, each with that.
    pub earlier_heads: Vec<(RepoPath, Oid)>,
    /// Those whose folder has been deleted, while the index still has them.
    pub deleted_submodules: Vec<RepoPath>,
    /// The rest is only for where everything goes back. Large data and databases that differ:
    pub data: Vec<RepoPath>,
    /// Output that is gone now, and of which the target has a copy.
    pub missing_output: Vec<RepoPath>,
    /// The same where it has none.
    pub lost_output: Vec<RepoPath>,
    /// Source and data that have changed since, and that the target left out.
    pub left_out: Vec<Output>,
}

impl UndoPlan {
    /// With all but its files.
    pub(super) fn new(
        tree: &LockedTree,
        now: &Contents,
        target: Point,
        wanted: Contents,
        moves: Vec<Move>,
    ) -> Result<Self> {
        let git = &tree.project.repo.git;
        let mut commits_taken_off = 0;
        let mut commits_put_back = 0;
        for moved in &moves {
            let is_heads = [now, &wanted]
                .iter()
                .all(|it| it.head.branch.as_ref() == Some(&moved.branch));
            if moved.from.is_some() && moved.to.is_some() || is_heads {
                commits_taken_off += git.count_between(moved.from, moved.to)?;
                commits_put_back += git.count_between(moved.to, moved.from)?;
            }
        }
        Ok(Self {
            target,
            step: None,
            authors: Vec::new(),
            files: Vec::new(),
            merged: Vec::new(),
            stays: Vec::new(),
            spared: Spared::default(),
            head_before: now.head.clone(),
            changes_index: compare::index_differs(now, &wanted),
            wanted,
            moves,
            stashes: Vec::new(),
            commits_taken_off,
            commits_put_back,
            is_empty: false,
        })
    }

    /// Whether nothing of a step can go back until a program has closed a file. Then it stays the next step.
    pub fn waits_for_a_program(&self) -> bool {
        self.is_empty && self.step.is_some() && self.stays.iter().any(|it| it.why == Why::Open)
    }

    /// Whether some of a step stays.
    pub fn leaves_something(&self) -> bool {
        let of_a_step =
            |step: &TakenBack| step.shares_git_state || !self.spared.repositories.is_empty();
        !self.stays.is_empty() || self.step.as_ref().is_some_and(of_a_step)
    }
}

pub fn nothing_to_undo(tree: &LockedTree) -> anyhow::Error {
    let error = UndoError::NothingToUndo {
        tree: tree.record.name.clone(),
        earlier_work: earlier_work(tree),
    };
    error.refused()
}

/// The last work of the main checkout that this one has replaced.
fn earlier_work(tree: &LockedTree) -> Option<Oid> {
    let project = tree.project;
    let vaults = place::earlier(&project.repo)
        .iter()
        .filter(|_| tree.checkout.worktree.is_main);
    let records =
        vaults.filter_map(|vault| project.record(place::alias(vault, TreeId::Main)).ok()?);
    let newest = records.max_by_key(|record| record.created)?;
    Some(last_work(project, &newest).ok()??.snapshot.id)
}
