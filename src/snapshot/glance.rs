//! What a snapshot would hold now. Nothing is written.

use anyhow::Result;

use super::capture::Capture;
use super::fingerprints::Memory;
use super::reading::{self, Reading};
use super::{Contents, Holder, Output, Reason, Snapshot, latest};
use crate::git::Checkout;
use crate::git::pack::Writes;
use crate::inspect::{self, Class, Inspection, Item};
use crate::state::{LockedTree, Project, Record};

/// A larger file is not read just to tell whether it is saved.
const LARGEST_READ: u64 = 16 << 20;

/// What the newest snapshot has read already.
fn recall(
    project: &Project,
    record: &Record,
    newest: Option<&Snapshot>,
    now: &Inspection,
) -> (Memory, Vec<Output>) {
    let mut memory = Memory::load(project, record.id, newest.map(|newest| newest.id));
    memory.blobs = newest
        .map(|newest| newest.blobs(&project.store()))
        .unwrap_or_default();
    let saved = newest
        .and_then(|newest| newest.outputs(project).ok())
        .unwrap_or_default();
    let unchanged = memory.recall_output(project, record.id, now, &saved);
    (memory, unchanged)
}

fn read(
    project: &Project,
    checkout: &Checkout,
    now: &Inspection,
    memory: &Memory,
    unread: &[Output],
) -> Result<Reading> {
    let mut capture = Capture::new(project, checkout, now, &memory.files, Writes::Nothing)?;
    capture.blobs = memory.blobs.clone();
    capture.unread = unread.to_vec();
    let reading = reading::read(&mut capture, checkout, now)?;
    capture.reader.problems.ensure_none().map(|()| reading)
}

/// The files of the output are in its manifest too.
pub fn glance(tree: &LockedTree) -> Result<(Inspection, Contents)> {
    let project = tree.project;
    let now = inspect::inspect(
        &tree.checkout,
        &project.settings,
        &reading::options_for(tree, Reason::Restore),
    )?;
    let (memory, mut unchanged) = recall(
        project,
        &tree.record,
        latest(project, tree.record.id)?.as_ref(),
        &now,
    );
    let mut unread_files = Vec::new();
    unchanged.retain(|output| {
        let Some(files) = output.stored_files(&project.store()) else {
            return false;
        };
        unread_files.extend(files.0);
        true
    });
    let Reading {
        mut contents,
        output_files,
        ..
    } = read(
        project,
        &tree.checkout,
        now.complete()?,
        &memory,
        &unchanged,
    )?;
    contents
        .manifest
        .0
        .extend(unread_files.into_iter().chain(output_files.0));
    Ok((now, contents))
}

/// Whether the tree's newest snapshot holds just this state. A large file that was written since counts as changed.
pub fn is_saved(
    project: &Project,
    checkout: &Checkout,
    record: &Record,
    now: &Inspection,
) -> Result<bool> {
    let Some(newest) = latest(project, record.id)? else {
        return Ok(false);
    };
    let (memory, unchanged) = recall(project, record, Some(&newest), now);
    let is_large_and_new = |item: &Item| {
        let Some(stat) = item
            .stat
            .filter(|stat| stat.is_file() && stat.size > LARGEST_READ)
        else {
            return false;
        };
        item.class != Class::Cache
            && !item.is_left_out
            && item
                .output_root()
                .is_none_or(|root| Output::find(&unchanged, root).is_none())
            && memory
                .files
                .get(&item.path)
                .is_none_or(|fingerprint| fingerprint.stat != stat)
    };
    if !now.problems.is_empty() || now.items.iter().any(is_large_and_new) {
        return Ok(false);
    }
    let is_stored =
        |output: &Output| output.holder == Holder::Nobody || output.is_in(&project.store());
    Ok(
        read(project, checkout, now, &memory, &unchanged).is_ok_and(|found| {
            found.contents.head == newest.head
                && found.lists == newest.lists
                && found.contents.outputs.iter().all(is_stored)
        }),
    )
}
