//! What the prompt says after an agent's turn.

use std::path::Path;

use anyhow::Result;

use super::undone::step_in_words;
use crate::history::Timeline;
use crate::state::{Access, Owner, Project, Stamp};
use crate::steps::{Step, Steps};
use crate::text::show;
use crate::tree;

/// A turn that changed nothing is passed over. A prompt must not wait for a search of all history.
const TURNS_SEARCHED: usize = 3;

/// None if the last turn in that folder has been taken back, or if no snapshot stands for it.
pub fn news(folder: &Path) -> Result<Option<String>> {
    let location = Project::locate_history(Some(folder))?;
    let project = Project::open(&location, Access::Reading)?;
    let checkout = project.repo.worktree_at(&location);
    let Some(checkout) = checkout.filter(|checkout| checkout.path == folder) else {
        return Ok(None);
    };
    let Some(owner) = project.record_of(&checkout)?.map(Owner::from) else {
        return Ok(None);
    };
    let recent = Timeline::recent(&project, &owner, Stamp::NEVER, Timeline::A_FEW_STEPS)?;
    let mut steps = Steps::of(&project, owner.id(), &recent, None)?;
    let turns = steps.newest_first().filter(|step| step.is_a_turn()).count();
    if recent.cut.is_some() && turns < TURNS_SEARCHED && last_with_a_change(&steps)?.is_none() {
        steps = Steps::of(&project, owner.id(), &Timeline::of(&project, &owner)?, None)?;
    }
    let Some(turn) = last_with_a_change(&steps)?.filter(|turn| !turn.is_undone) else {
        return Ok(None);
    };
    let Some(snapshot) = steps.snapshot_of(turn)? else {
        return Ok(None);
    };
    // Unlike `wt undo --turn`, this still means the same turn after the next.
    Ok(Some(format!(
        "{} changed {}. To take it back: wt undo --only {}",
        step_in_words(&turn.author),
        show(tree::label(&project, &checkout)),
        snapshot.id.short()
    )))
}

fn last_with_a_change<'s>(steps: &'s Steps) -> Result<Option<&'s Step>> {
    let turns = steps.newest_first().filter(|step| step.is_a_turn());
    for turn in turns.take(TURNS_SEARCHED) {
        if !steps.change_of(turn)?.is_empty() {
            return Ok(Some(turn));
        }
    }
    Ok(None)
}
