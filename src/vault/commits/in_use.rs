//! Which commits saved work names.

use anyhow::Result;

use crate::git::Oid;
use crate::state::{Project, TreeId};
use crate::vault::notes::Notes;
use crate::vault::{About, labels, log, pins};

/// All that a snapshot, an undo, a pin or a note names.
pub fn all_in_use(project: &Project) -> Result<Vec<Oid>> {
    let repo = &project.repo;
    let mut ids = Vec::new();
    for owner in log::owners(repo)? {
        for entry in log::all(repo, owner)? {
            ids.extend(entry.commit);
            ids.extend(entry.objects);
        }
        ids.extend(moved_by_undos(project, owner)?);
    }
    for owner in log::owners_with(repo, pins::PINS)? {
        ids.extend(pins::of(repo, owner)?);
    }
    for vault in project.vaults() {
        ids.extend(Notes::read(&vault)?.unwrap_or_default().commits());
    }
    ids.sort();
    ids.dedup();
    Ok(ids)
}

/// Where the branches were and went that a checkout's undos have moved. A deleted branch that one only brought
/// back is kept by itself, so that `wt forget` of it leaves no copy.
pub fn moved_by_undos(project: &Project, owner: TreeId) -> Result<Vec<Oid>> {
    let mut moved = Vec::new();
    for label in labels::of_undos(project, owner)? {
        match label.about {
            About::Undo { moves, .. } => {
                moved.extend(moves.into_iter().filter(|it| it.from.is_some()))
            }
            About::Redo { moves, .. } => {
                moved.extend(moves.into_iter().filter(|it| it.to.is_some()))
            }
            _ => {}
        }
    }
    Ok(moved
        .iter()
        .flat_map(|it| [it.from, it.to])
        .flatten()
        .collect())
}
