//! What a turn has changed in another checkout.

use std::path::Path;

use anyhow::Result;

use crate::git::Oid;
use crate::state::{Access, Project, StepKey};
use crate::steps::Steps;
use crate::ui::arguments::paths;

/// The snapshot that stands for the turn in that folder. None if it has no change there that is left to take back.
pub fn snapshot_of(folder: &Path, turn: StepKey) -> Result<Option<Oid>> {
    let Some(location) = paths::with_history_of(folder) else {
        return Ok(None);
    };
    let project = Project::open(&location, Access::Reading)?;
    let Some(checkout) = project.repo.worktree_at(&location) else {
        return Ok(None);
    };
    let Some(steps) = Steps::of_checkout(&project, &checkout)? else {
        return Ok(None);
    };
    match steps.with_key(turn) {
        Some(step) if !step.is_undone && !steps.change_of(step)?.is_empty() => {
            Ok(steps.snapshot_of(step)?.map(|snapshot| snapshot.id))
        }
        _ => Ok(None),
    }
}
