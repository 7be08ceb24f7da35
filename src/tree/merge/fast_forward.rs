//! Moving the target to the commit that was checked, together with its checkout.

use anyhow::Result;

use super::MergeError;
use super::plan::{MergePlan, TargetBranch};
use crate::error::{Explained, OrLog};
use crate::git::GitFailed;
use crate::git::objects::trees::SUBMODULE;
use crate::git::refs::{Transaction, branch_ref};
use crate::git::{Checkout, Oid};
use crate::inspect::operation;
use crate::os::files;
use crate::snapshot::{self, Reason};
use crate::state::Project;
use crate::tree::{Lifted, reconcile, take_off, way_back};
use crate::vault::{About, Label};

/// Where the target is checked out, that is one step for `wt undo`, which is named `command`. A `wip:`
/// commit has to come off first, and stays off whatever follows, so `on_lifted` hears of that at once.
pub fn to(
    project: &Project,
    target: &TargetBranch,
    plan: &MergePlan,
    tip: Oid,
    command: String,
    on_lifted: impl FnOnce(&Lifted),
) -> Result<()> {
    let repo = &project.repo;
    if target.tip(repo)? != plan.from {
        let target = target.branch.clone();
        return Err(MergeError::TargetMoved { target }.refused());
    }
    if let Some(lifted) = take_off(project, &target.branch)? {
        on_lifted(&lifted);
    }

    let Some(home) = repo.worktree_on(&target.branch)? else {
        return Transaction::default()
            .swap(branch_ref(&target.branch), plan.from, Some(tip))
            .commit(&repo.git, &command);
    };
    let checkout = repo.checkout(&home)?;
    if !home.is_present() || operation::State::of(&checkout)?.name.is_some() {
        let error = MergeError::TargetIsBusy {
            target: target.branch.clone(),
            folder: home.path.clone(),
        };
        return Err(error.refused());
    }

    let before = {
        let mut locked = reconcile::lock(project, &home)?;
        ensure_room(&checkout, plan.from, tip)?;
        way_back::before_fast_forward(&mut locked, tip)?
    };
    // It is not locked meanwhile, so that a hook may call wt.
    let outcome = checkout.fast_forward(tip, &command);
    let has_moved = repo.branch_tip(&target.branch)? == Some(tip);
    if !has_moved && let Err(error) = outcome {
        way_back::go_back(&mut reconcile::lock(project, &home)?)?;
        let complaint = first_complaint(&error);
        let error = MergeError::CannotFastForward {
            folder: home.path.clone(),
            is_work_in_the_way: complaint.contains("overwritten"),
            complaint,
        };
        return Err(error.refused());
    }
    let label = || -> Result<()> {
        let mut locked = reconcile::lock(project, &home)?;
        way_back::end(&mut locked)?;
        let upto = snapshot::take(&mut locked, Reason::Autosave)?
            .snapshot
            .stamp;
        locked.add_label(Label {
            after: before.stamp,
            upto,
            about: About::Git(command),
        })
    };
    label().or_log("the merge is a step without a name");
    Ok(())
}

/// On a disk that git has filled, there would be no room for the way back.
fn ensure_room(checkout: &Checkout, from: Option<Oid>, to: Oid) -> Result<()> {
    const FOR_GIT_AND_WT: u64 = 256 << 10;
    let repo = checkout.repo;
    let mut needed = FOR_GIT_AND_WT;
    let changes = repo.diff(repo.tree_of(from)?, repo.tree_of(Some(to))?)?;
    for entry in changes.into_values().flatten() {
        if entry.mode != SUBMODULE {
            needed += files::in_blocks(repo.size_of(entry.id).unwrap_or(0));
        }
    }
    match files::disk_space(&checkout.worktree.path) {
        Some((free, _)) if free < needed => {
            let folder = checkout.worktree.path.clone();
            Err(MergeError::NoSpace { folder, needed }.failed())
        }
        _ => Ok(()),
    }
}

/// Git's complaint, without its advice.
pub fn first_complaint(error: &anyhow::Error) -> String {
    let causes = error.chain().map(|it| GitFailed::words_of("merge", it));
    let cause = causes.collect::<Vec<_>>().join(": ").replace("; \\t", " ");
    cause
        .split("; Please")
        .next()
        .unwrap_or_default()
        .to_owned()
}
