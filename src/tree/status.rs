//! The status of each tree: what `list`, `prune` and `doctor` report, from the one inspection.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::{BString, ByteSlice};
use rayon::prelude::*;

use super::activity::Activity;
use super::{label, park};
use crate::error::OrLog;
use crate::git::locate::working_folder;
use crate::git::objects::merged;
use crate::git::refs::reflog;
use crate::git::{Head, Oid, Repo, Worktree};
use crate::history;
use crate::inspect::{self, Finding, WorkKind};
use crate::name::{BranchName, RepoPath};
use crate::os::process::{self, Process};
use crate::os::time::Time;
use crate::os::{self, files};
use crate::snapshot::wip::own_wip;
use crate::snapshot::{self, Output};
use crate::state::{Occasion, Project, Record};
use crate::text::show;

pub struct TreeStatus {
    pub tree: Worktree,
    pub name: BString,
    pub branch: Option<BranchName>,
    /// The tree that this command was run in.
    pub is_current: bool,
    /// Without the command's own shell.
    pub processes: Vec<Process>,
    /// Or why it could not be read.
    pub work: Result<Work, String>,
    /// A `wip:` commit under later commits of its branch.
    pub buried_wip: Option<Oid>,
}

pub struct Work {
    pub findings: Vec<Finding>,
    pub operation: Option<&'static str>,
    /// Whether a snapshot would now be the same as the newest.
    pub is_saved: bool,
    /// What that snapshot has no copy of, or only an older one.
    pub left_out: Vec<Output>,
    /// In the main checkout, whose ignored files are no findings: those that have changed since that snapshot.
    pub changed_ignored: Vec<RepoPath>,
    /// The size of all large data and output that it names, and of the source that it left out.
    pub large_bytes: u64,
    pub parked: Option<Parked>,
    pub last_save: Option<Time>,
    pub activity: Activity,
    /// The user's own last commit, under any `wip:` commit.
    base: Option<Oid>,
    is_detached: bool,
}

/// Where a save has put work that `git status` no longer shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parked {
    Commit,
    Stash,
}

/// How a tree's commits compare with the default branch.
#[derive(Clone, Copy, Default)]
pub struct Commits {
    pub ahead: usize,
    pub behind: usize,
    pub stage: Stage,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Open,
    /// Still at the commit that it started from.
    Untouched,
    Merged,
    /// The default branch itself.
    Default,
}

/// Every worktree, the main checkout first. `processes` is one scan for any number of repositories.
pub fn survey(
    project: &Project,
    processes: &[Process],
    options: &inspect::Options,
) -> Result<Vec<TreeStatus>> {
    let repo = &project.repo;
    // Only the first call can set this.
    let _ = rayon::ThreadPoolBuilder::new()
        .stack_size(os::DEEP_STACK)
        .build_global();
    let trees = repo.worktrees()?;
    // Trees lie inside the main checkout, and so does the git folder, where a keeper has files open.
    let roots: HashSet<&Path> = trees
        .iter()
        .map(|tree| tree.path.as_path())
        .chain([repo.common.as_path()])
        .collect();
    let holder_of = |path: &PathBuf| path.ancestors().find_map(|above| roots.get(above).copied());
    let current = working_folder().ok().as_ref().and_then(holder_of);
    let mut users: HashMap<&Path, Vec<Process>> = HashMap::new();
    for other in processes {
        for root in other
            .folders
            .iter()
            .chain(&other.writing)
            .filter_map(holder_of)
            .collect::<HashSet<_>>()
        {
            if root != repo.common && !process::is_part_of_this_command(other.pid) {
                users.entry(root).or_default().push(other.clone());
            }
        }
    }
    let buried = park::buried_wips(project)
        .or_log("no buried wip: commit is shown")
        .unwrap_or_default();
    let branch_of = |tree: &Worktree| repo.branch_of(&tree.git_dir).ok().flatten();
    let status_of = |tree: &Worktree| TreeStatus {
        tree: tree.clone(),
        name: label(project, tree),
        branch: branch_of(tree),
        buried_wip: branch_of(tree).and_then(|branch| buried.get(&branch).copied()),
        is_current: current == Some(&tree.path),
        processes: users.get(tree.path.as_path()).cloned().unwrap_or_default(),
        work: Work::of(project, tree, options).map_err(|error| show(format!("{error:#}"))),
    };
    let mut statuses: Vec<TreeStatus> = trees.par_iter().map(status_of).collect();
    statuses.sort_by(|a, b| {
        (!a.tree.is_main, &a.name, &a.tree.path).cmp(&(!b.tree.is_main, &b.name, &b.tree.path))
    });
    Ok(statuses)
}

impl Work {
    fn of(project: &Project, tree: &Worktree, options: &inspect::Options) -> Result<Self> {
        let checkout = project.repo.checkout(tree)?;
        let inspection = inspect::inspect(&checkout, &project.settings, options)?;
        let Head { commit, branch } = &inspection.complete()?.head;
        let mut work = Self {
            findings: inspection.findings(),
            operation: inspection.operation.name,
            is_saved: false,
            left_out: Vec::new(),
            changed_ignored: Vec::new(),
            large_bytes: 0,
            parked: None,
            last_save: None,
            activity: Activity::default(),
            base: rebased_commit(tree).or(*commit),
            is_detached: branch.is_none(),
        };
        if let Some(wip) = own_wip(&project.repo, &inspection.head)? {
            work.parked = Some(Parked::Commit);
            work.base = Some(wip.parent);
        }
        let first = reflog::first_commit(&project.repo, &tree.git_dir, branch.as_ref())?;
        let is_on_default = || {
            project
                .repo
                .default_branch()
                .tips(&project.repo)
                .is_ok_and(|tips| work.base.is_some_and(|it| tips.contains(&it)))
        };
        let has_own_commit =
            tree.is_main || first != work.base || !is_on_default() && work.has(WorkKind::Unpushed);
        let own = if has_own_commit { work.base } else { None };
        let record = project.record_of(tree)?;
        if tree.is_main {
            let newest = record
                .as_ref()
                .map_or(Ok(None), |record| snapshot::latest(project, record.id))?;
            work.changed_ignored = snapshot::ignored_since(project, newest.as_ref(), &inspection);
        }
        let Some(record) = record else {
            let made = files::Stat::of(&tree.git_dir.join("commondir"))?
                .map_or(Time(0), |file| file.modified_at());
            work.activity = Activity::of(
                project,
                &Record::unknown_since(made),
                &inspection,
                own,
                None,
            )?;
            return Ok(work);
        };
        if work.parked.is_none()
            && history::stashes(project, &record)?
                .iter()
                .any(|stash| stash.is_taken_out)
        {
            work.parked = Some(Parked::Stash);
        }
        let saved = if tree.is_present() {
            snapshot::latest(project, record.id)?
        } else {
            history::last_work(project, &record)?.map(|work| work.snapshot)
        };
        work.last_save = saved.as_ref().map(|snapshot| snapshot.time);
        if let Some(snapshot) = &saved {
            // A damaged list shows as unsaved work below.
            work.note_left_out(tree, snapshot.outputs(project).unwrap_or_default());
        }
        let holds_work = work.parked.is_some() || work.changed_files() > 0 || !tree.is_present();
        let saved_work = if holds_work { saved.as_ref() } else { None };
        work.activity = Activity::of(project, &record, &inspection, own, saved_work)?;
        work.is_saved = work.last_save.is_some()
            && work.needs_saving()
            && snapshot::is_saved(project, &checkout, &record, &inspection)?;
        let has_unread_folders = inspection.items.iter().any(|item| item.is_unread);
        let were_saved_whole =
            work.last_save.is_some() && !work.left_out.iter().any(|it| it.is_uncounted);
        if work.has_changed_since_its_snapshot() && has_unread_folders && were_saved_whole {
            // `wt save` takes those in too.
            let options = inspect::Options {
                occasion: Occasion::Save,
                ..options.clone()
            };
            let whole = inspect::inspect(&checkout, &project.settings, &options)?;
            work.is_saved = snapshot::is_saved(project, &checkout, &record, &whole)?;
        }
        Ok(work)
    }

    fn note_left_out(&mut self, tree: &Worktree, mut pieces: Vec<Output>) {
        pieces.retain(|piece| piece.is_large() || piece.is_left_out());
        pieces.retain(|piece| files::exists(&os::path::under(&tree.path, &piece.root)));
        self.large_bytes = pieces.iter().map(|piece| piece.bytes).sum();
        pieces.retain(Output::is_left_out);
        self.left_out = pieces;
    }

    /// Commits on a branch outlive the tree; all else goes with it.
    fn needs_saving(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.kind != WorkKind::Unpushed || self.is_detached)
    }

    pub fn has_changed_since_its_snapshot(&self) -> bool {
        self.needs_saving() && !self.is_saved
    }

    pub fn is_unsaved(&self) -> bool {
        self.has_changed_since_its_snapshot()
            || !self.left_out.is_empty()
            || !self.changed_ignored.is_empty()
    }

    pub fn has(&self, kind: WorkKind) -> bool {
        self.findings.iter().any(|finding| finding.kind == kind)
    }

    /// The number of paths with findings, other than ignored files.
    pub fn changed_files(&self) -> usize {
        let changes = self
            .findings
            .iter()
            .filter(|finding| finding.kind != WorkKind::Ignored);
        changes
            .filter_map(|finding| finding.path.as_ref())
            .collect::<HashSet<_>>()
            .len()
    }

    pub fn ignored_files(&self) -> usize {
        self.findings
            .iter()
            .filter(|finding| finding.kind == WorkKind::Ignored)
            .count()
    }
}

/// During a rebase, HEAD is on its way from the upstream, and says nothing of the branch.
fn rebased_commit(tree: &Worktree) -> Option<Oid> {
    let read = |file| Oid::parse(files::read(&tree.git_dir.join(file)).ok()??.trim()).ok();
    ["rebase-merge/orig-head", "rebase-apply/orig-head"]
        .into_iter()
        .find_map(read)
}

impl TreeStatus {
    pub fn commits(&self, repo: &Repo) -> Result<Commits> {
        let Ok(
            work @ Work {
                base: Some(tip), ..
            },
        ) = &self.work
        else {
            return Ok(Commits::default());
        };
        let (tip, default) = (*tip, repo.default_branch());
        let targets = default.tips(repo)?;
        let is_default = self
            .branch
            .as_ref()
            .is_some_and(|branch| default.is(branch));
        let target = match targets[..] {
            [] => return Ok(Commits::default()),
            [remote, local] if !is_default && repo.is_ancestor(remote, local)? => local,
            [first, ..] => first,
        };
        let (ahead, behind) = repo.ahead_behind(tip, target)?;
        // With no reflog, a new tree cannot be told from a merged one. Guess new, which `wt prune` keeps longer.
        let is_untouched = reflog::first_commit(repo, &self.tree.git_dir, self.branch.as_ref())?
            .map_or(ahead == 0, |first| first == tip);
        let stage = if is_default {
            Stage::Default
        } else if work.operation.is_some() {
            Stage::Open
        } else if is_untouched
            && (ahead == 0 || repo.is_ancestor(tip, *targets.last().unwrap_or(&target))?)
        {
            Stage::Untouched
        } else if ahead == 0 || merged::is_merged(repo, tip)? {
            Stage::Merged
        } else if is_untouched && !work.has(WorkKind::Unpushed) {
            Stage::Untouched
        } else {
            Stage::Open
        };
        Ok(Commits {
            ahead,
            behind,
            stage,
        })
    }
}
