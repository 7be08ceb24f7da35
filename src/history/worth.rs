//! Whether a tree has ever held work.

use std::collections::HashSet;

use anyhow::Result;

use crate::git::{Oid, Worktree};
use crate::inspect::kind;
use crate::name::BranchName;
use crate::os::path;
use crate::snapshot::manifest::{Held, ManifestLine};
use crate::snapshot::{self, Contents, pins};
use crate::state::{LockedTree, Project, Record, Whereabouts};
use crate::vault::{self, StoreKey};

/// The most that a tree's snapshots and its reflog show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Worth {
    Nothing,
    /// Files that only the store holds, such as ignored ones, and that are not the main checkout's.
    StoredFiles,
    /// Uncommitted changes, or commits of its own.
    Source,
}

pub fn worth(project: &Project, record: &Record) -> Result<Worth> {
    let history = snapshot::history(project, record.id)?;
    if history.iter().any(|snapshot| snapshot.has_changes()) || has_own_commits(project, record)? {
        return Ok(Worth::Source);
    }
    let is_the_main_checkouts = |line: &ManifestLine| {
        let file = path::under(project.repo.anchor(), &line.path);
        line.held == Held::File && StoreKey::of_file(&file).ok() == line.key
    };
    for snapshot in &history {
        let mut contents = snapshot.contents(project)?;
        let has_unknown_output = !contents.add_stored_output(&project.store()).is_empty();
        if has_unknown_output
            || contents
                .manifest
                .stored_files()
                .any(|line| !is_the_main_checkouts(line))
        {
            return Ok(Worth::StoredFiles);
        }
    }
    Ok(Worth::Nothing)
}

/// Whether the tree's reflog has a commit that it did not start with, and that no other branch has.
pub fn reflog_has_own_commits(project: &Project, tree: &Worktree) -> Result<bool> {
    Ok(!Trail::of(project, tree)?.own_commits(project)?.is_empty())
}

/// Where a tree's HEAD has been.
#[derive(Default)]
struct Trail {
    reached: Vec<Oid>,
    start: Option<Oid>,
    branch: Option<BranchName>,
}

impl Trail {
    fn of(project: &Project, tree: &Worktree) -> Result<Self> {
        let head = project.repo.head_of(&tree.git_dir)?;
        let git = project.repo.git.with_git_dir(&tree.git_dir);
        let mut reached = if head.commit.is_some() {
            git.reflog("HEAD")?
        } else {
            Vec::new()
        };
        let start = reached.pop();
        Ok(Self {
            reached,
            start,
            branch: head.branch,
        })
    }

    fn own_commits(mut self, project: &Project) -> Result<Vec<Oid>> {
        let git = &project.repo.git;
        let branch = self.branch.as_slice();
        self.reached.sort();
        self.reached.dedup();
        let mut own = git.commits_only_in(&self.reached, branch, &[])?;
        if !own.is_empty() {
            let inherited = git.commits_only_in(self.start.as_slice(), branch, &[])?;
            own.retain(|id| !inherited.contains(id));
        }
        Ok(own)
    }
}

/// As [`reflog_has_own_commits`], also for a tree whose reflog is gone.
fn has_own_commits(project: &Project, record: &Record) -> Result<bool> {
    let repo = &project.repo;
    let mut trail = Trail::default();
    if let Whereabouts::Listed(tree) = project.whereabouts(record)? {
        trail = Trail::of(project, &tree)?;
    } else if let Some(removal) = record.removal() {
        if removal.made_no_commit {
            return Ok(false);
        }
        trail.branch = removal.branch.clone();
    } else if let Some(newest) = snapshot::latest(project, record.id)? {
        trail.reached.extend(newest.head.commit);
        trail.branch = newest.head.branch;
    }
    // A removal pins all that the reflog reached.
    pins::bring_in(project, record.id)?;
    let pinned = vault::pins::of(repo, record.id)?;
    trail
        .reached
        .extend(pinned.into_iter().filter(|id| repo.commit(*id).is_ok()));
    let own = trail.own_commits(project)?;
    if own.is_empty() {
        return Ok(false);
    }
    // The reflog of a branch also has what an earlier tree parked on it.
    let others = project
        .records()?
        .into_iter()
        .filter(|other| other.id != record.id);
    let parked_by_others: HashSet<Oid> = others
        .flat_map(|other| other.wips)
        .map(|wip| wip.commit)
        .collect();
    Ok(own.iter().any(|id| !parked_by_others.contains(id)))
}

/// For a tree that looks as it did when `newest` was its newest snapshot: whether it was different meanwhile.
pub fn has_been_used_since(tree: &LockedTree, newest: Option<Oid>) -> Result<bool> {
    let project = tree.project;
    let mut later = snapshot::history(tree.project, tree.record.id)?;
    later.truncate(
        later
            .iter()
            .position(|snapshot| Some(snapshot.id) == newest)
            .unwrap_or(later.len()),
    );
    if !later.is_empty() {
        let (_, now) = snapshot::glance(tree)?;
        let stored: HashSet<StoreKey> = now.manifest.keys().collect();
        for snapshot in later {
            let mut contents = snapshot.contents(project)?;
            contents.open_small_data(&project.store(), |_| true);
            let Contents {
                staged,
                files,
                manifest,
                outputs,
                ..
            } = contents;
            let has_other_output = outputs.iter().any(|output| {
                !now.outputs.contains(output) && !kind::is_editor_state(&output.root)
            });
            if staged != now.staged
                || files != now.files
                || has_other_output
                || manifest.keys().any(|key| !stored.contains(&key))
            {
                return Ok(true);
            }
        }
    }
    has_own_commits(project, &tree.record)
}
