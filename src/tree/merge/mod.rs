//! `wt merge`: merging a tree's commits into a branch.
//!
//! Git makes the commits in the tree, with its uncommitted work out of the way, and `wt.check` runs on
//! them. Whatever comes of that, the tree then goes back to how it was. Only then does the target move.

mod commits;
mod error;
mod fast_forward;
mod plan;

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};
use bstr::BString;

use super::remove::{self, RemoveOptions};
use super::{Lifted, park, reconcile, setup, way_back};
use crate::error::{Explained, Hint};
use crate::git::{Oid, Worktree};
use crate::inspect::operation;
use crate::name::{BranchName, RepoPath};
use crate::os::child;
use crate::os::lock::Lock;
use crate::state::Project;
use crate::text::{show, some_of, word};
pub use error::MergeError;
use fast_forward::first_complaint;
use plan::{MergePlan, TargetBranch};

#[derive(Clone, Default)]
pub struct MergeOptions {
    /// The default branch if none.
    pub into: Option<BranchName>,
    pub squash: bool,
    pub message: Option<BString>,
    pub keep: bool,
}

impl MergeOptions {
    fn squashes(&self) -> bool {
        self.squash || self.message.is_some()
    }
}

pub struct Merged {
    pub branch: BranchName,
    pub tip: Oid,
    pub commits: usize,
    /// What the branch has gained from its remote.
    pub fetched: usize,
    /// Why the remote could not be asked.
    pub not_fetched: Option<anyhow::Error>,
    /// The remote has commits that the branch lacks, and the other way round.
    pub has_diverged: bool,
    /// Repositories in the tree whose changes `wt.check` saw too.
    pub checked_beside: Vec<RepoPath>,
    /// Why a tree that is kept is still at its old commits.
    pub stays_behind: Option<anyhow::Error>,
}

/// The removal is left to the caller. `on_lifted` is told if a `wip:` commit comes off the target.
pub fn merge(
    project: &Project,
    tree: &Worktree,
    options: &MergeOptions,
    on_lifted: impl FnOnce(&Lifted),
) -> Result<Merged> {
    let repo = &project.repo;
    let target = TargetBranch::of(repo, options)?;
    let _turn = Lock::in_turn(&project.lock_file("merge")?)?;
    refuse_early(project, tree, options)?;
    let not_fetched = if project.settings.sync {
        target.fetch(repo).err()
    } else {
        None
    };
    let plan = MergePlan::of(project, &repo.checkout(tree)?, &target, options)?;

    // From here on, Ctrl-C must leave wt the time to go back.
    child::pass_signals_on();
    let mut checked_beside = Vec::new();
    let mut tip = plan.own;
    if !commits::are_ready(project, &plan, options)? {
        let incoming = commits::files_to_write(repo, &plan, options)?;
        tip = with_work_set_aside(project, tree, &incoming, |repositories| {
            if !project.settings.check.is_empty() {
                checked_beside = repositories;
            }
            commits::make_and_check(project, &repo.checkout(tree)?, &target, &plan, options)
        })?;
    }
    if child::was_interrupted() {
        return Err(MergeError::Interrupted.refused());
    }
    let command = format!("wt merge {}", word(project.name_of(tree)));
    fast_forward::to(project, &target, &plan, tip, command, on_lifted)?;

    let must_follow = options.keep && tip != plan.own;
    Ok(Merged {
        tip,
        commits: repo.git.count_between(Some(tip), Some(plan.onto))?,
        fetched: repo
            .git
            .count_between(plan.from.and(Some(plan.onto)), plan.from)?,
        has_diverged: repo
            .git
            .count_between(target.remote_tip(repo)?, Some(tip))?
            > 0,
        stays_behind: if must_follow {
            follow(project, tree, tip).err()
        } else {
            None
        },
        branch: target.branch,
        not_fetched,
        checked_beside,
    })
}

/// Does `work` with the tree's uncommitted work out of the way, and then makes the tree as it was. The tree
/// is not locked meanwhile, so that a hook or a check may call wt.
fn with_work_set_aside(
    project: &Project,
    tree: &Worktree,
    incoming: &BTreeSet<RepoPath>,
    work: impl FnOnce(Vec<RepoPath>) -> Result<Oid>,
) -> Result<Oid> {
    let set_aside = way_back::set_work_aside(&mut reconcile::lock(project, tree)?, incoming);
    let outcome = set_aside.and_then(work);
    let went_back =
        reconcile::lock(project, tree).and_then(|mut tree| way_back::go_back(&mut tree));
    let went_back = went_back
        .context("nothing was merged, and the tree is not yet as it was")
        .or_explain(MergeError::CannotGoBack)?;
    if let Some(went_back) = went_back {
        if went_back.has_leftovers {
            log::warn!(
                "files were written during the merge, and are now only in a snapshot: wt diff {}",
                went_back.found.short()
            );
        }
        if !went_back.left.is_empty() {
            log::warn!(
                "{} is being written, and stays as it is",
                some_of(went_back.left.iter().map(show))
            );
        }
    }
    outcome
}

fn refuse_early(project: &Project, worktree: &Worktree, options: &MergeOptions) -> Result<()> {
    if worktree.is_main {
        return Err(MergeError::MainCheckout.refused());
    }
    let tree = reconcile::lock(project, worktree)?;
    tree.ensure_present()?;
    if let Some(operation) = operation::State::of(&tree.checkout)?.name {
        let name = tree.record.name.0.clone();
        return Err(MergeError::OperationUnderWay { name, operation }.refused());
    }
    setup::refuse_unless_checks_may_run(project, worktree)?;
    if options.keep {
        return Ok(());
    }
    let may_go = remove::refuse_early(project, worktree, RemoveOptions::default())
        .and_then(|()| remove::refuse_if_in_use(&tree));
    let name = tree.record.name.0.clone();
    may_go.map_err(|cause| MergeError::CannotRemove { name, cause }.refused())
}

/// Takes a tree that is kept to the new commits, with its uncommitted work.
fn follow(project: &Project, worktree: &Worktree, tip: Oid) -> Result<()> {
    let mut tree = reconcile::lock(project, worktree)?;
    park::resume(&mut tree)?;
    way_back::before_fast_forward(&mut tree, tip)?;
    let head = tree.checkout.head()?;
    let moved = tree.checkout.move_branch_to(head.branch.as_ref(), tip);
    way_back::go_back(&mut tree)?;
    moved.map_err(|error| {
        anyhow!(
            "its uncommitted work is in the way: {}",
            first_complaint(&error)
        )
    })
}
