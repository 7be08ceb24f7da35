//! What a checkout's newest snapshot lacks.

use anyhow::Result;

use crate::name::RepoPath;
use crate::snapshot::{self, Output};
use crate::state::{LockedTree, Project, TreeId};

/// What it has no copy of, or only an older one.
pub fn of(project: &Project, id: TreeId) -> Result<Vec<Output>> {
    let Some(newest) = snapshot::latest(project, id)? else {
        return Ok(Vec::new());
    };
    let mut pieces = newest.outputs(project)?;
    pieces.retain(Output::is_left_out);
    Ok(pieces)
}

/// The large things among those that the user has not yet been told of. They count as told from now on.
pub fn news(tree: &mut LockedTree) -> Result<Vec<Output>> {
    let mut pieces = of(tree.project, tree.record.id)?;
    // One that has been copied before and still fits is only waiting for a later snapshot.
    let room = tree.project.settings.autosave_budget / 2;
    let is_waiting = |piece: &Output| piece.copy().is_some() && piece.bytes <= room;
    let told = &mut tree.record.told_left_out;
    pieces.retain(|it| it.is_large() && !is_waiting(it) && !told.contains(&RepoPath::of(it.top())));
    if !pieces.is_empty() {
        told.extend(pieces.iter().map(|piece| RepoPath::of(piece.top())));
        told.dedup();
        tree.save_record()?;
    }
    Ok(pieces)
}
