//! `wt log -i`: a checkout's steps on one side, and their changes on the other.

use anyhow::Result;

use crate::commands::{restore, undo};
use crate::error::{failure, refusal};
use crate::history::Point;
use crate::snapshot::Snapshot;
use crate::state::{Access, Project};
use crate::text::{show, word};
use crate::tree::{Force, Goal, Target};
use crate::ui::browser::{Filter, Listing, Wish, browse};
use crate::ui::terminal;

pub fn run(project: &Project, target: &Target, filter: Filter) -> Result<u8> {
    if !terminal::can_ask() {
        return Err(failure("there is no terminal to browse on", "leave out -i"));
    }
    let mut steps = Listing::of(project, target, filter)?;
    steps.load(1)?;
    if steps.loaded.is_empty() {
        terminal::say(format!(
            "{} has no such steps yet.",
            show(target.name(project))
        ));
        return Ok(0);
    }
    let Some(wish) = browse(&mut steps)? else {
        return Ok(0);
    };

    let Target::Live(checkout) = target else {
        let name = target.name(project);
        return Err(refusal(
            format!("{} is gone", show(&name)),
            format!("bring it back first: wt restore {}", word(&name)),
        ));
    };
    let location = Project::locate_history(Some(&checkout.path))?;
    let project = Project::for_a_command(&location, Access::Trusting)?;
    crate::session::upgrade(&project);
    let goal_of = |point: Point| match point {
        Point::Snapshot(snapshot) => Goal::Snapshot(Snapshot::clone(&snapshot).into()),
        Point::Noted(noted) => Goal::At(noted.stamp),
    };
    match wish {
        Wish::GoBack(point) => undo::go_back(&project, checkout, &goal_of(point), Force::No),
        Wish::UndoStep(snapshot) => {
            undo::go_back(&project, checkout, &Goal::StepOf(snapshot), Force::No)
        }
        Wish::RestoreFile { from, file, .. } => {
            restore::some_files(&project, checkout, &goal_of(from), &[file])
        }
    }
}
