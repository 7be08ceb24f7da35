//! `wt undo`: take a step back, or go back to a moment.

use std::ffi::OsString;

use anyhow::Result;

use super::{access_for, in_project_at, restore};
use crate::error::{failure, refusal};
use crate::git::Worktree;
use crate::snapshot;
use crate::state::Project;
use crate::text::{show, word};
use crate::tree::{self, Force, Goal, Target};
use crate::ui::Progress;
use crate::ui::arguments::subject::{self, Subject};
use crate::ui::arguments::time::{self, TypedTime};
use crate::ui::arguments::{Offer, offering, paths};
use crate::ui::terminal::say;
use crate::ui::words::undone;

/// Take back the last step: an agent's turn, a git command, or your own changes
///
/// What others have changed stays, also in the same files. Run again, it takes back the step before.
/// With an id or --at, everything goes back to that moment. It saves first, so `wt redo` takes it back.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wt undo\n  wt undo --turn --dry-run\n  wt undo --only 5c1e77d0\n  wt undo --at 20m\n  wt undo 3f9a1c0e"
)]
pub struct Args {
    /// A tree, or the id of the snapshot to go back to [default: the current checkout]
    #[arg(value_name = "TREE|ID", add = offering(&[Offer::Trees, Offer::Snapshots]))]
    subject: Option<OsString>,
    /// Go back to this time: 20m, '2 hours', yesterday, 14:30, 2026-03-01
    #[arg(long, value_name = "TIME", value_parser = time::parse, value_hint = clap::ValueHint::Other)]
    at: Option<TypedTime>,
    /// Take back the newest turn of an agent, whatever came after it
    #[arg(long, conflicts_with_all = ["at", "only"])]
    turn: bool,
    /// Take back only the step of this snapshot, and keep what came after it
    #[arg(long, value_name = "ID", conflicts_with = "at", add = offering(&[Offer::Snapshots]))]
    only: Option<OsString>,
    /// Only say what would change
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Even if that takes commits off the branch that a remote has
    #[arg(short, long)]
    force: bool,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let location = paths::locate(&self.subject, &[])?;
        in_project_at(&location, access_for(self.dry_run), |project| {
            let (subject, goal) = self.aim(project)?;
            let force = if self.force { Force::Yes } else { Force::No };
            let checkout = match subject.target(project)? {
                Target::Live(checkout) if !checkout.is_absent() => checkout,
                // The tree may have gone since a notice named the snapshot.
                _ if matches!(goal, Goal::Snapshot(_)) && !self.dry_run => {
                    return restore::whole(project, subject);
                }
                gone => {
                    let name = gone.name(project);
                    return Err(refusal(
                        format!("{} is gone", show(&name)),
                        format!("bring it back with: wt restore {}", word(&name)),
                    ));
                }
            };
            if !self.dry_run {
                return go_back(project, &checkout, &goal, force);
            }
            let rehearsed = tree::rehearse(&tree::lock(project, &checkout)?, &goal, force)?;
            Ok(undone::tell(project, &checkout, &goal, &rehearsed))
        })
    }

    /// The checkout, and what is to happen there.
    fn aim(&self, project: &Project) -> Result<(Subject, Goal)> {
        let subject = Subject::find(project, subject::bytes(&self.subject))?;
        if !self.turn && self.only.is_none() {
            let goal = subject.goal(self.at)?;
            return Ok((subject, goal));
        }
        if matches!(subject, Subject::Snapshot(_)) {
            let cause = "an id takes everything back, and --turn and --only one step";
            return Err(failure(cause, "leave one of them out"));
        }
        let Some(id) = subject::bytes(&self.only) else {
            return Ok((subject, Goal::LastTurn));
        };
        let unknown = || {
            failure(
                format!("there is no snapshot {}", show(id)),
                "`wt log` lists the steps",
            )
        };
        let snapshot = Box::new(snapshot::find(project, id)?.ok_or_else(unknown)?);
        let of_snapshot = Subject::Snapshot(snapshot.clone());
        if let Some(named) = subject::bytes(&self.subject) {
            let owner = subject.target(project)?.owner(project)?;
            if owner.map(|owner| owner.id()) != Some(snapshot.tree_id) {
                let cause = format!("snapshot {} is not one of {}", show(id), show(named));
                return Err(failure(
                    cause,
                    format!("`wt log {}` lists its steps", word(named)),
                ));
            }
        }
        Ok((of_snapshot, Goal::StepOf(snapshot)))
    }
}

pub fn go_back(project: &Project, checkout: &Worktree, goal: &Goal, force: Force) -> Result<u8> {
    let progress = Progress::start("Going back");
    // Run again after a crash, the command finishes the same step and takes no further one.
    if let Some(finished) = tree::finish_undo(project, checkout)?
        && (matches!(goal, Goal::LastStep | Goal::LastTurn | Goal::StepOf(_))
            && !finished.was_a_redo
            || matches!(goal, Goal::Redo) && finished.was_a_redo)
    {
        drop(progress);
        say("Finished the one that was cut off.");
        return Ok(undone::tell(project, checkout, goal, &finished));
    }
    let done = tree::undo(&mut tree::lock(project, checkout)?, goal, force)?;
    drop(progress);
    Ok(undone::tell(project, checkout, goal, &done))
}
