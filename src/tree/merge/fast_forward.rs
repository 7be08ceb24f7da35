//! Moving the target to the commit that was checked, together with its checkout.

use anyhow::Result;

use super::plan::{MergePlan, Target};
use crate::error::{OrLog, failure, refusal};
use crate::git::objects::trees::SUBMODULE;
use crate::git::refs::{Transaction, branch_ref};
use crate::git::{Checkout, Oid};
use crate::inspect::operation;
use crate::os::files;
use crate::snapshot::{self, Reason};
use crate::state::Project;
use crate::text::{show, show_path, size};
use crate::tree::{Lifted, reconcile, take_off, way_back};
use crate::vault::{About, Label};

/// Where the target is checked out, that is one step for `wt undo`, which is named `command`. A `wip:`
/// commit has to come off first, and stays off whatever follows, so `on_lifted` hears of that at once.
pub fn to(
    project: &Project,
    target: &Target,
    plan: &MergePlan,
    tip: Oid,
    command: String,
    on_lifted: impl FnOnce(&Lifted),
) -> Result<()> {
    if target.tip(&project.repo)? != plan.from {
        let cause = format!(
            "{} has moved meanwhile, so what was checked is not what would land",
            show(&target.branch)
        );
        return Err(refusal(cause, "nothing was merged; run the command again"));
    }
    if let Some(lifted) = take_off(project, &target.branch)? {
        on_lifted(&lifted);
    }
    land(project, target, plan, tip, command)
}

fn land(
    project: &Project,
    target: &Target,
    plan: &MergePlan,
    tip: Oid,
    command: String,
) -> Result<()> {
    let repo = &project.repo;
    let Some(home) = repo.worktree_on(&target.branch)? else {
        return Transaction::default()
            .swap(branch_ref(&target.branch), plan.from, Some(tip))
            .commit(&repo.git, &command);
    };
    let checkout = repo.checkout(&home)?;
    let place = show_path(&home.path);
    if !home.is_present() || operation::State::of(&checkout)?.name.is_some() {
        let cause = format!(
            "{} is checked out in {place}, which is missing or in the middle of an operation",
            show(&target.branch)
        );
        return Err(refusal(cause, "nothing was merged; finish that first"));
    }

    let before = {
        let mut locked = reconcile::lock(project, &home)?;
        ensure_room(&checkout, plan.from, tip)?;
        way_back::before_landing(&mut locked, tip)?
    };
    // It is not locked meanwhile, so that a hook may call wt.
    let outcome = checkout.fast_forward(tip, &command);
    let has_landed = repo.branch_tip(&target.branch)? == Some(tip);
    if let (Err(error), false) = (outcome, has_landed) {
        way_back::go_back(&mut reconcile::lock(project, &home)?)?;
        let cause = format!("cannot update {place}: {}", first_complaint(&error));
        let hint = if cause.contains("overwritten") {
            "nothing was merged; commit or move that work, and run the command again"
        } else {
            "nothing was merged; mend that, and run the command again"
        };
        return Err(refusal(cause, hint));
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
    for entry in repo
        .diff(repo.tree_of(from)?, repo.tree_of(Some(to))?)?
        .into_values()
        .flatten()
    {
        if entry.mode != SUBMODULE {
            needed += files::in_blocks(repo.size_of(entry.id).unwrap_or(0));
        }
    }
    match files::disk_space(&checkout.worktree.path) {
        Some((free, _)) if free < needed => {
            let cause = format!(
                "there is no space for {} in {}",
                size(needed),
                show_path(&checkout.worktree.path)
            );
            Err(failure(
                cause,
                "nothing was merged; make room, and run the command again",
            ))
        }
        _ => Ok(()),
    }
}

/// Git's complaint, without its advice.
pub fn first_complaint(error: &anyhow::Error) -> String {
    let cause = format!("{error:#}")
        .replace("git merge failed: ", "")
        .replace("; \\t", " ");
    cause
        .split("; Please")
        .next()
        .unwrap_or_default()
        .to_owned()
}
