//! When a backup is sent, and the snapshots that come first.

use std::time::Duration;

use anyhow::Result;

use super::destination::Destination;
use super::ledger::Attempt;
use super::payload::is_unpublished;
use super::push::{Recheck, Sent, note_outcome, push};
use crate::git::Worktree;
use crate::os::time::Time;
use crate::snapshot::{self, Reason};
use crate::state::unsent;
use crate::state::{Mode, Project, Urgency};
use crate::text::show;
use crate::tree;

/// None if nothing waits to be sent.
pub fn due_in(project: &Project) -> Option<Duration> {
    let urgency = unsent::urgency(project)?;
    let waited = Attempt::last(project).and_then(|last| Time::now().0.checked_sub(last.time.0));
    match waited {
        Some(waited) if urgency == Urgency::Routine && project.settings.backup.is_some() => {
            // Never at once, or a failure would be tried again without a pause.
            Some(Duration::from_secs(
                project.settings.backup_every.max(1).saturating_sub(waited),
            ))
        }
        _ => Some(Duration::ZERO),
    }
}

/// For the keeper.
pub fn send_unasked(project: &Project) -> Result<()> {
    if project.settings.backup.is_none() {
        return unsent::clear(project);
    }
    let destination =
        Destination::set_in(project).or_else(|error| note_outcome(project, Err(error)))?;
    // The end of a session saves its trees, and leaves the main checkout to an autosave that may come too late.
    let has_ended =
        unsent::urgency(project) == Some(Urgency::AtOnce) && project.settings.autosaves();
    let problems = save_each(project, |checkout| {
        if checkout.is_main && has_ended {
            save(project, checkout)
        } else {
            pin_unpushed_commits(project, checkout)
        }
    })?;
    for problem in problems {
        log::info!("{problem}");
    }
    push(project, &destination, Recheck::Nothing).map(drop)
}

/// For the user, who means the files as they are now.
pub fn save_and_push(project: &Project, destination: &Destination) -> Result<Sent> {
    let problems = save_each(project, |checkout| save(project, checkout))?;
    let mut sent = push(project, destination, Recheck::ReadBack)?;
    sent.problems.extend(problems);
    Ok(sent)
}

fn save(project: &Project, checkout: &Worktree) -> Result<()> {
    if let Some(taken) =
        snapshot::take_if_needed(&mut tree::lock(project, checkout)?, Reason::Autosave)?
    {
        taken.complete()?;
    }
    pin_unpushed_commits(project, checkout)
}

/// Returns what went wrong. One broken tree must not keep the others out of the backup.
fn save_each(project: &Project, save: impl Fn(&Worktree) -> Result<()>) -> Result<Vec<String>> {
    let mut checkouts = project.repo.worktrees()?;
    checkouts.retain(|checkout| {
        checkout.is_present() && project.protects(checkout) && project.settings.mode != Mode::Off
    });
    let problem = |checkout: &Worktree| {
        let error = save(checkout).err()?;
        Some(format!(
            "{} was not saved: {error:#}",
            show(tree::label(project, checkout))
        ))
    };
    Ok(checkouts.iter().filter_map(problem).collect())
}

/// A clean checkout needs no snapshot here, but only through one is it a checkout after a pull.
fn pin_unpushed_commits(project: &Project, checkout: &Worktree) -> Result<()> {
    let saved = project
        .id_of(checkout)?
        .map_or(Ok(None), |id| snapshot::latest(project, id))?;
    if saved.is_none()
        && is_unpublished(
            &project.repo,
            project.repo.head_of(&checkout.git_dir)?.commit,
        )?
    {
        snapshot::take(&mut tree::lock(project, checkout)?, Reason::Autosave)?;
    }
    Ok(())
}
