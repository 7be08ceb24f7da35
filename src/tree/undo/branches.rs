//! Which branches an undo or a redo moves, and whether it may.

use std::collections::BTreeMap;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::error::{MoveObjection, UndoCommand, UndoError};
use super::plan::{Stays, UndoPlan, Why};
use crate::error::{Explained, OrLog};
use crate::git::refs::stash;
use crate::git::{Head, Oid};
use crate::name::{BranchName, RepoPath};
use crate::snapshot::Contents;
use crate::snapshot::manifest::Held;
use crate::state::{LockedTree, Move, Project};
use crate::vault::commits;
use crate::vault::notes::Deleted;

/// `undone` are the moves of the undo that a redo takes back.
pub fn moves(
    tree: &LockedTree,
    now: &Head,
    wanted: &Contents,
    undone: &[Move],
) -> Result<Vec<Move>> {
    let repo = &tree.project.repo;
    let mut tips = BTreeMap::new();
    for earlier in undone.iter().filter(|earlier| earlier.from.is_some()) {
        let is_free = repo
            .other_worktree_on(&earlier.branch, tree.git_dir())?
            .is_none();
        if is_free && repo.branch_tip(&earlier.branch)? == earlier.to {
            tips.insert(earlier.branch.clone(), earlier.from);
        }
    }
    let own = wanted
        .head
        .branch
        .clone()
        .map(|branch| (branch, wanted.head.commit));
    for (branch, tip) in own.into_iter().chain(rebased_branch(tree.project, wanted)?) {
        if let Some(other) = repo.other_worktree_on(&branch, tree.git_dir())? {
            let checkout = other.path;
            return Err(UndoError::BranchInUse { branch, checkout }.refused());
        }
        tips.insert(branch, tip);
    }
    let mut moves = Vec::new();
    for (branch, to) in tips {
        // A `wip:` commit is taken off first.
        let from = if now.branch.as_ref() == Some(&branch) {
            now.commit
        } else {
            repo.branch_tip(&branch)?
        };
        if from != to {
            moves.push(Move { branch, from, to });
        }
    }
    Ok(moves)
}

/// A rebase can only end if its branch is still where it began.
fn rebased_branch(
    project: &Project,
    saved: &Contents,
) -> Result<Option<(BranchName, Option<Oid>)>> {
    let read = |name: &str| {
        let is_it = |file: &BString| {
            ["rebase-merge", "rebase-apply"]
                .iter()
                .any(|state| *file == format!("{state}/{name}"))
        };
        let key = saved
            .manifest
            .all(Held::GitFile)
            .find(|line| is_it(&line.path))
            .and_then(|line| line.key);
        key.map(|key| project.store().read(key)).transpose()
    };
    let (Some(name), Some(tip)) = (read("head-name")?, read("orig-head")?) else {
        return Ok(None);
    };
    let tip = Oid::parse(tip.trim())?;
    Ok(name
        .trim()
        .strip_prefix(b"refs/heads/")
        .map(|branch| (branch.into(), Some(tip))))
}

/// Refuses to take commits off a branch that others may count on. `command` would do just this plan, and
/// `undone` are the moves of the undo that a redo takes back.
pub fn check(
    tree: &LockedTree,
    plan: &UndoPlan,
    command: UndoCommand,
    undone: &[Move],
) -> Result<()> {
    for moved in &plan.moves {
        let is_a_redo = |it: &Move| it.branch == moved.branch && it.to == moved.from;
        if !undone.iter().any(is_a_redo)
            && let Some(objection) = objection(tree, moved)?
        {
            let error = UndoError::NeedsForce {
                objection,
                command,
                target: plan.target.id(),
            };
            return Err(error.refused());
        }
    }
    Ok(())
}

fn objection(tree: &LockedTree, moved: &Move) -> Result<Option<MoveObjection>> {
    let git = &tree.project.repo.git;
    let branch = moved.branch.clone();
    let commits = git.published_between(moved.from, moved.to)?;
    if commits > 0 {
        return Ok(Some(MoveObjection::Published { branch, commits }));
    }

    let head = tree.checkout.head()?;
    let Some(tip) = moved.from else {
        return Ok(None);
    };
    let has_been_here = head.branch.as_ref() == Some(&moved.branch)
        || head.commit == Some(tip)
        || head.commit.is_some() && tree.checkout.git.reflog("HEAD")?.contains(&tip);
    Ok((!has_been_here).then_some(MoveObjection::MovedElsewhere { branch }))
}

/// Adds to a plan the branches and stash entries that its step deleted, where they are still missing.
pub fn bring_back(tree: &LockedTree, deleted: &[Deleted], plan: &mut UndoPlan) -> Result<()> {
    let repo = &tree.project.repo;
    for Deleted { branch, commit, .. } in deleted {
        let is_there = match branch {
            Some(branch) => {
                repo.branch_tip(branch)?.is_some()
                    || plan.moves.iter().any(|it| it.branch == *branch)
            }
            None => stash::entries(repo)?.contains(commit) || plan.stashes.contains(commit),
        };
        if is_there {
            continue;
        }
        commits::bring_in(tree.project, &[*commit]).or_log("git may still have it");
        match branch {
            _ if !repo.has_all_under(&[*commit])? => plan.stays.push(Stays {
                path: branch.as_ref().map_or("a stash entry".into(), RepoPath::of),
                why: Why::NoCommit,
                saved_in: None,
            }),
            Some(branch) => plan.moves.push(Move {
                branch: branch.clone(),
                from: None,
                to: Some(*commit),
            }),
            None => plan.stashes.push(*commit),
        }
    }
    Ok(())
}

/// For a redo: the branches that its undo brought back, where nothing has happened to them since.
pub fn deleted_again(tree: &LockedTree, plan: &UndoPlan, undone: &[Move]) -> Result<Vec<Move>> {
    let repo = &tree.project.repo;
    let mut moves = Vec::new();
    for moved in undone.iter().filter(|moved| moved.from.is_none()) {
        if plan.wanted.head.branch.as_ref() != Some(&moved.branch)
            && repo.branch_tip(&moved.branch)? == moved.to
            && repo
                .other_worktree_on(&moved.branch, tree.git_dir())?
                .is_none()
        {
            moves.push(Move {
                branch: moved.branch.clone(),
                from: moved.to,
                to: None,
            });
        }
    }
    Ok(moves)
}
