//! Taking a `wip:` commit off its branch, wherever that is checked out, before git builds on it.

use anyhow::Result;

use super::park::{self, Lifted, ParkError, Resumed, stray};
use super::reconcile;
use crate::error::{Explained, OrLog, is_refusal};
use crate::git::{Head, Oid, Worktree};
use crate::git_hooks::{GitHooks, Hindrance};
use crate::inspect::operation;
use crate::name::{BranchName, RepoPath};
use crate::snapshot::wip::{self, OwnWip, own_wip, own_wip_on};
use crate::state::Project;
use crate::state::parking;

/// Which parked work a command in that very tree makes wt resume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resumes {
    /// What the end of a session parked. The user may not even know of it.
    Automatic,
    /// A `wip:` commit of `wt save` too.
    AnyCommit,
}

pub fn resume_for_git(
    project: &Project,
    tree: &Worktree,
    which: Resumes,
) -> Result<Option<Resumed>> {
    let record = project.record_of(tree)?.unwrap_or_default();
    // A tree that awaits parking may be in the middle of it, and the lock waits for that.
    let is_unsettled =
        record.awaits_parking || project.repo.checkout(tree)?.has_unfinished_index_swap();
    if !is_unsettled && !park::is_parked(project, tree)? {
        return Ok(None);
    }
    let mut tree = reconcile::lock(project, tree)?;
    let has_wip = park::wip::undoable(&tree.checkout)?.is_some();
    if tree.record.is_parked_on_request && !(has_wip && which == Resumes::AnyCommit) {
        return Ok(None);
    }
    match park::resume(&mut tree) {
        // A stash gets into nobody's history, so git may as well go on.
        Err(error) if is_refusal(&error) && park::wip::undoable(&tree.checkout)?.is_none() => {
            log::warn!("the earlier work stays in the stash, since {error:#}");
            Ok(None)
        }
        other => other,
    }
}

/// Takes off the tip of a branch, if that is wt's own commit.
pub fn take_off(project: &Project, branch: &BranchName) -> Result<Option<Lifted>> {
    let head = Head {
        commit: project.repo.branch_tip(branch)?,
        branch: Some(branch.clone()),
    };
    let Some(wip) = own_wip(&project.repo, &head)? else {
        return Ok(None);
    };
    lift_one(project, branch, wip.commit)
}

/// What wt has put on a branch unasked, and whose push would no longer be stopped.
pub struct Unchecked {
    pub branch: BranchName,
    pub hindrance: Hindrance,
    pub exposed: Exposed,
}

pub enum Exposed {
    /// A `wip:` commit, and what came of taking it off.
    Wip(Result<Lifted>),
    /// Never-added files in a commit of the user's, which is not wt's to rewrite.
    Strays {
        commit: Oid,
        files: Vec<RepoPath>,
        /// The tree that has the branch, and its tip.
        home: Option<(Worktree, Oid)>,
    },
}

/// Takes off each such `wip:` commit, as when `npm install` has set up husky, and finds the files that
/// other commits have from one.
pub fn take_off_unchecked(project: &Project) -> Vec<Unchecked> {
    if !parking::may_have_parked_work(project)
        || project.settings.insists_on_commits
        || may_lack_the_check(project).or_log("the wip: commits stay") != Some(true)
    {
        return Vec::new();
    }
    let found = unchecked_wips(project).or_log("the wip: commits stay");
    let mut outcomes = Vec::new();
    for (branch, hindrance) in found.unwrap_or_default() {
        if let Some(lifted) = take_off(project, &branch).transpose() {
            outcomes.push(Unchecked {
                branch,
                hindrance,
                exposed: Exposed::Wip(lifted),
            });
        }
    }
    let strays = unchecked_strays(project).or_log("never-added files go unmentioned");
    outcomes.extend(strays.unwrap_or_default());
    outcomes
}

fn may_lack_the_check(project: &Project) -> Result<bool> {
    let repo = &project.repo;
    // Without a trace of one, wt has made no commit here, and is not to install hooks for it.
    let records = project.records()?;
    if records.iter().all(|record| record.wips.is_empty()) && !stray::holds_any(repo) {
        return Ok(false);
    }
    let anchor = repo.checkout_at(repo.anchor())?;
    Ok(
        repo.config.varies_by_worktree()
            || GitHooks::ensure_push_check(project, &anchor)?.is_some(),
    )
}

/// The branches that have the commit, and whose push is not checked.
fn unchecked_branches_with(project: &Project, commit: Oid) -> Result<Vec<(BranchName, Hindrance)>> {
    let repo = &project.repo;
    let mut found = Vec::new();
    for branch in repo.git.branches_with(commit)? {
        let checkout = match repo.worktree_on(&branch)? {
            Some(tree) => repo.checkout(&tree)?,
            None => repo.checkout_at(repo.anchor())?,
        };
        let hindrance = GitHooks::ensure_push_check(project, &checkout)?;
        found.extend(hindrance.map(|hindrance| (branch, hindrance)));
    }
    Ok(found)
}

fn unchecked_wips(project: &Project) -> Result<Vec<(BranchName, Hindrance)>> {
    let repo = &project.repo;
    let mut found = Vec::new();
    for commit in wip::wips_in_play(repo)? {
        if !OwnWip::load(repo, commit)?.map_or(Ok(true), |wip| wip.was_asked_for(project))? {
            found.extend(unchecked_branches_with(project, commit)?);
        }
    }
    Ok(found)
}

fn unchecked_strays(project: &Project) -> Result<Vec<Unchecked>> {
    let repo = &project.repo;
    let mut found = Vec::new();
    for (commit, files) in stray::held_in_commits(repo)? {
        for (branch, hindrance) in unchecked_branches_with(project, commit)? {
            let tree = repo.worktree_on(&branch)?.filter(Worktree::is_present);
            let exposed = Exposed::Strays {
                commit,
                files: files.clone(),
                home: tree.zip(repo.branch_tip(&branch)?),
            };
            found.push(Unchecked {
                branch,
                hindrance,
                exposed,
            });
        }
    }
    Ok(found)
}

/// Takes out the newest `wip:` commit of a branch that has not been published, wherever it is.
pub fn lift_newest(project: &Project, branch: &BranchName) -> Result<Option<Lifted>> {
    let repo = &project.repo;
    // Locking the tree finishes a lift that was cut off.
    if let Some(tree) = repo.worktree_on(branch)? {
        reconcile::lock(project, &tree)?;
    }
    let except = if repo.default_branch().is(branch) {
        wip::published()
    } else {
        wip::adopted(repo)
    };
    let Some(tip) = repo.branch_tip(branch)? else {
        return Ok(None);
    };
    let wips = wip::search(repo, &[], &[String::from(tip)], &except)?;
    wips.first()
        .map_or(Ok(None), |newest| lift_one(project, branch, *newest))
}

/// None if another wt was quicker.
fn lift_one(project: &Project, branch: &BranchName, wip: Oid) -> Result<Option<Lifted>> {
    let repo = &project.repo;
    let tree = repo
        .worktree_on(branch)?
        .map(|tree| reconcile::lock(project, &tree))
        .transpose()?;
    let Some(tip) = repo.branch_tip(branch)? else {
        return Ok(None);
    };
    if !repo.is_ancestor(wip, tip)? {
        return Ok(None);
    }
    let lifted = match tree {
        Some(mut tree) => {
            park::refuse_under_git(&tree)?;
            if tree.checkout.head()?.branch.as_ref() != Some(branch) {
                let error = ParkError::BranchIsBusy {
                    name: tree.record.name.0.clone(),
                    branch: branch.clone(),
                };
                return Err(error.refused());
            }
            park::lift_in(&mut tree, wip)?
        }
        None => park::lift_from(project, branch, tip, wip)?,
    };
    park::note_if_none_is_parked(project);
    Ok(Some(lifted))
}

/// The `wip:` commit that the commit just made in a checkout stands on, unless that is part of a rebase or the like.
pub fn just_buried(project: &Project, tree: &Worktree) -> Result<Option<Oid>> {
    let repo = &project.repo;
    let checkout = repo.checkout(tree)?;
    let Head {
        commit: Some(tip),
        branch,
    } = checkout.head()?
    else {
        return Ok(None);
    };
    let Some(parent) = repo.commit(tip)?.parents.first().copied() else {
        return Ok(None);
    };
    if own_wip_on(repo, parent, branch.as_ref())?.is_none() {
        return Ok(None);
    }
    Ok(operation::State::of(&checkout)?
        .name
        .is_none()
        .then_some(parent))
}

/// For the `post-commit` hook, whose own git is the one that is running there.
pub fn lift_after_commit(project: &Project, tree: &Worktree, wip: Oid) -> Result<Lifted> {
    park::lift_in(&mut reconcile::lock(project, tree)?, wip)
}
