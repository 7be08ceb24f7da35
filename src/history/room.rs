//! Where the room goes, by tree and kind.

use anyhow::Result;

use super::holdings::{self, lists_of};
use super::select;
use crate::os::{files, path};
use crate::snapshot::{Holder, Keys, Output, Snapshot};
use crate::state::{FileKind, Owner, Project, Record, TrashDir};

/// What several trees share counts for one of them.
pub struct Room {
    pub owner: Owner,
    /// Copies of output, and the output in the trash.
    pub output: u64,
    /// The snapshots, with their source and data.
    pub snapshots: u64,
    /// The rest of its trash.
    pub trash: u64,
}

pub fn by_tree(project: &Project) -> Result<Vec<Room>> {
    let store = project.store();
    let mut rooms = Vec::new();
    let mut keys = Keys::default();
    for holding in holdings::all(project)? {
        let Ok(Some(owner)) = project.owner(holding.id) else {
            continue;
        };
        let copies = holding.all_copies(project)?.into_iter();
        let (output, data): (Vec<_>, Vec<_>) =
            copies.partition(|(kind, _)| *kind == FileKind::Output);
        let mut snapshots = keys.add(&store, lists_of(&holding.history))?;
        snapshots += keys.add(&store, data.into_iter().map(|(_, copy)| copy))?;
        let mut output = keys.add(&store, output.into_iter().map(|(_, copy)| copy))?;
        let mut trash = 0;
        if let Some(record) = owner.record() {
            let in_trash = output_in_trash(project, record, holding.history.first())?;
            output += in_trash;
            trash = TrashDir::of(project, record)
                .size()
                .saturating_sub(in_trash);
        }
        rooms.push(Room {
            owner,
            output,
            snapshots,
            trash,
        });
    }
    Ok(rooms)
}

fn output_in_trash(project: &Project, record: &Record, newest: Option<&Snapshot>) -> Result<u64> {
    let (Some(trash), Some(newest)) = (select::trash_of(project, record), newest) else {
        return Ok(0);
    };
    let outputs = newest.outputs(project)?;
    let roots = outputs
        .iter()
        .filter(|output| output.holder == Holder::Trash && output.kind == FileKind::Output)
        .flat_map(Output::paths);
    Ok(roots
        .map(|root| files::disk_usage(&path::under(&trash, &root)))
        .sum())
}

/// What the removed trees take, if that is more than the budget and has not been so before.
pub fn removed_trees_newly_over_budget(project: &Project) -> Result<Option<u64>> {
    let size = |record: &Record| {
        Some(
            record
                .removal()?
                .size
                .unwrap_or_else(|| TrashDir::of(project, record).size()),
        )
    };
    let total = project.records()?.iter().filter_map(size).sum();
    let marker = project.state().join("over-budget");
    if total <= project.settings.autosave_budget {
        return files::remove_file(&marker).map(|()| None);
    }
    Ok(std::fs::File::create_new(marker).ok().map(|_| total))
}
