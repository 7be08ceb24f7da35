//! Taking back what one step did to HEAD, the index and an operation. Each goes back if it is as the step left it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::branches;
use crate::git::objects::trees::{Lookup, TreeEntry};
use crate::git::{Head, Repo};
use crate::inspect::operation;
use crate::name::{BranchName, RepoPath};
use crate::snapshot::manifest::{IN_THE_INDEX, ManifestLine};
use crate::snapshot::{Blobs, Contents, View, compare};
use crate::state::{LockedTree, Move};
use crate::steps::{StepChange, StepPart};

/// All that an index says of one path.
#[derive(Clone, PartialEq)]
struct StagedPath {
    entry: Option<TreeEntry>,
    marks: Vec<ManifestLine>,
}

struct IndexView<'a> {
    view: View<'a>,
    marks: BTreeMap<RepoPath, Vec<ManifestLine>>,
}

impl<'a> IndexView<'a> {
    fn of(repo: &'a Repo, state: &'a Contents) -> Result<Self> {
        let mut marks: BTreeMap<RepoPath, Vec<ManifestLine>> = BTreeMap::new();
        for line in state.manifest.only(&IN_THE_INDEX).0 {
            marks.entry(line.path.clone()).or_default().push(line);
        }
        Ok(Self {
            view: state.view(repo)?,
            marks,
        })
    }

    fn at(&mut self, path: &RepoPath) -> Result<StagedPath> {
        Ok(StagedPath {
            entry: self.view.in_index(path)?,
            marks: self.marks.get(path).cloned().unwrap_or_default(),
        })
    }

    /// Where it may differ from the files of another commit.
    fn paths_beside(&self, repo: &Repo, other: &Head) -> Result<BTreeSet<RepoPath>> {
        let state = self.view.contents;
        let moved = compare::commits(repo, &state.head, other)?;
        let own = state.staged.keys().chain(self.marks.keys()).cloned();
        Ok(moved.into_keys().chain(own).collect())
    }
}

pub struct GitState {
    head: Head,
    operation: Vec<ManifestLine>,
    /// Where the index is to differ from the present one.
    staged: BTreeMap<RepoPath, StagedPath>,
    blobs: Blobs,
    /// Whether the step's commits stay, under later ones.
    pub leaves_commits: bool,
}

fn operation_of(state: &Contents) -> Vec<ManifestLine> {
    compare::operation_of(state).into_iter().cloned().collect()
}

fn is_the_same_operation(one: &[ManifestLine], other: &[ManifestLine]) -> bool {
    let counts = |line: &&ManifestLine| !operation::may_be_left_over(&line.path);
    one.iter().filter(counts).eq(other.iter().filter(counts))
}

fn parts(change: &StepChange) -> impl Iterator<Item = &StepPart> {
    change
        .parts
        .iter()
        .filter(|part| part.in_git && !change.shares_git_state)
}

impl GitState {
    /// The present, without the change.
    pub fn without(tree: &LockedTree, now: &Contents, change: &StepChange) -> Result<Self> {
        let mut state = Self {
            head: now.head.clone(),
            operation: operation_of(now),
            staged: BTreeMap::new(),
            blobs: Blobs::new(),
            leaves_commits: false,
        };
        for part in parts(change) {
            if state.head == part.after.head {
                if let Some(start) = part.start.as_ref().and_then(|start| start.snapshot())
                    && start.head.commit != now.head.commit
                {
                    start.ensure_base(tree.project)?;
                }
                state.head = part.before.head.clone();
            } else if state.head.branch == part.after.head.branch {
                state.leaves_commits |= part.before.head.commit != part.after.head.commit;
            }
            if is_the_same_operation(&state.operation, &operation_of(&part.after)) {
                state.operation = operation_of(&part.before);
            }
        }
        for part in parts(change) {
            state.take_back_index(&tree.project.repo, now, part)?;
        }
        Ok(state)
    }

    fn take_back_index(&mut self, repo: &Repo, now: &Contents, part: &StepPart) -> Result<()> {
        let mut before = IndexView::of(repo, &part.before)?;
        let mut after = IndexView::of(repo, &part.after)?;
        let mut present = IndexView::of(repo, now)?;
        let mut committed = Lookup::new(repo, repo.tree_of(self.head.commit)?);
        let mut paths = before.paths_beside(repo, &part.before.head)?;
        paths.extend(after.paths_beside(repo, &part.before.head)?);
        for path in paths {
            let is = match self.staged.get(&path) {
                Some(staged) => staged.clone(),
                None => present.at(&path)?,
            };
            // Once a commit that stays has the change, it is undone in the file alone.
            let has_the_same_base = committed.get(&path)? == before.view.committed.get(&path)?;
            if is == after.at(&path)? && has_the_same_base {
                self.staged.insert(path.clone(), before.at(&path)?);
            }
        }
        let entries = self.staged.values().flat_map(|staged| {
            let sides = staged.marks.iter().filter_map(|line| line.id);
            staged.entry.map(|entry| entry.id).into_iter().chain(sides)
        });
        let stored = entries.filter_map(|id| Some((id, *part.before.blobs.get(&id)?)));
        self.blobs.extend(stored);
        Ok(())
    }

    /// `undone` are the moves of the undo that a redo takes back.
    pub fn moves(
        &self,
        tree: &LockedTree,
        now: &Contents,
        change: &StepChange,
        undone: &[Move],
    ) -> Result<Vec<Move>> {
        let repo = &tree.project.repo;
        let mut wanted = Contents::clean(self.head.clone());
        if self.operation != operation_of(now) {
            wanted.manifest.0 = self.operation.clone();
        }
        let mut moves = Vec::new();
        if wanted != Contents::clean(now.head.clone()) || !undone.is_empty() {
            moves = branches::moves(tree, &now.head, &wanted, undone)?;
        }
        // HEAD may have left the branch since.
        for part in parts(change) {
            let before = &part.before.head;
            let after = &part.after.head;
            if let Some(branch) = &after.branch
                && before.branch == after.branch
                && before.commit != after.commit
                && moves.iter().all(|moved| moved.branch != *branch)
                && repo.branch_tip(branch)? == after.commit
                && repo.worktree_on(branch)?.is_none()
            {
                moves.push(Move {
                    branch: BranchName::of(branch),
                    from: after.commit,
                    to: before.commit,
                });
            }
        }
        Ok(moves)
    }

    /// A state with no files of its own yet.
    pub fn into_state(self, tree: &LockedTree, now: &Contents) -> Result<Contents> {
        let repo = &tree.project.repo;
        let mut present = IndexView::of(repo, now)?;
        let mut committed = Lookup::new(repo, repo.tree_of(self.head.commit)?);
        let mut paths = present.paths_beside(repo, &self.head)?;
        paths.extend(self.staged.keys().cloned());
        let mut state = Contents::clean(self.head);
        for path in paths {
            let staged = match self.staged.get(&path) {
                Some(staged) => staged.clone(),
                None => present.at(&path)?,
            };
            state.manifest.0.extend(staged.marks);
            if staged.entry != committed.get(&path)? {
                state.staged.insert(path, staged.entry);
            }
        }
        state.manifest.0.extend(self.operation);
        state.manifest.0.sort();
        state.blobs = self.blobs;
        Ok(state)
    }
}
