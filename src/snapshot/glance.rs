//! What a snapshot would hold now. Nothing is written.

use std::collections::HashMap;

use anyhow::Result;

use super::capture::Capture;
use super::fingerprints::Memory;
use super::large::{Chooser, Unread};
use super::manifest::Held;
use super::reading::{self, Reading};
use super::things::LargePart;
use super::{Contents, Output, Reason, Snapshot, latest};
use crate::git::Checkout;
use crate::git::objects::pack::Writes;
use crate::inspect::{self, Class, Inspection, Item, Options};
use crate::name::RepoPath;
use crate::state::{FileKind, LockedTree, Occasion, Project, Record};

/// A larger file is not read just to tell whether it is saved.
const LARGEST_READ: u64 = 16 << 20;

/// What the newest snapshot has read already, and what is not to be read.
fn recall(
    project: &Project,
    checkout: &Checkout,
    record: &Record,
    newest: Option<&Snapshot>,
    now: &Inspection,
) -> (Memory, Unread) {
    let mut memory = Memory::load(project, record.id, newest.map(|newest| newest.id));
    memory.blobs = newest
        .map(|newest| newest.blobs(&project.store()))
        .unwrap_or_default();
    let saved = newest
        .and_then(|newest| newest.outputs(project).ok())
        .unwrap_or_default();
    let unchanged = memory.recall_output(project, record.id, now, &saved);
    let chooser = Chooser {
        project,
        checkout,
        options: &Options::default(),
        inspection: now,
        memory: &memory,
        previous: newest,
        pieces: &saved,
        unchanged,
    };
    let (unread, _) = chooser.choose();
    (memory, unread)
}

fn read(
    project: &Project,
    checkout: &Checkout,
    now: &Inspection,
    memory: &Memory,
    unread: Unread,
) -> Result<Reading> {
    let mut capture = Capture::new(project, checkout, now, &memory.files, Writes::Nothing)?;
    capture.blobs = memory.blobs.clone();
    capture.unread = unread;
    let reading = reading::read(&mut capture, checkout, now)?;
    capture.reader.problems.ensure_none().map(|()| reading)
}

/// Inspects the tree, and recalls what need not be read.
fn survey(tree: &LockedTree, options: Options) -> Result<(Inspection, Memory, Unread)> {
    let project = tree.project;
    let options = Options {
        occasion: Occasion::Look,
        ..options
    };
    let now = inspect::inspect(&tree.checkout, &project.settings, &options)?;
    let newest = latest(project, tree.record.id)?;
    let (memory, unread) = recall(project, &tree.checkout, &tree.record, newest.as_ref(), &now);
    Ok((now, memory, unread))
}

/// The present, file by file: those of its pieces are in its manifest too, and small data is no piece.
pub fn glance(tree: &LockedTree) -> Result<(Inspection, Contents)> {
    let project = tree.project;
    let (now, memory, mut unread) = survey(tree, reading::options_for(tree, Reason::Restore))?;
    let mut unread_files = Vec::new();
    unread.pieces.retain(|piece| {
        if piece.is_left_out() {
            return true;
        }
        let Some(files) = piece.stored_files(&project.store()) else {
            return false;
        };
        unread_files.extend(files.0);
        true
    });
    let Reading {
        mut contents,
        output_files,
        ..
    } = read(project, &tree.checkout, now.complete()?, &memory, unread)?;
    contents
        .manifest
        .0
        .extend(unread_files.into_iter().chain(output_files.0));
    contents
        .outputs
        .retain(|piece| !piece.is_small_data() || piece.is_left_out());
    Ok((now, contents))
}

/// The present in the form that a snapshot has, to compare it with those.
pub fn look(tree: &LockedTree) -> Result<Contents> {
    let mut options = reading::options_for(tree, Reason::Restore);
    options.asks_the_keeper = true;
    let (now, memory, unread) = survey(tree, options)?;
    let reading = read(
        tree.project,
        &tree.checkout,
        now.complete()?,
        &memory,
        unread,
    )?;
    Ok(reading.contents)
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
    let (memory, unread) = recall(project, checkout, record, Some(&newest), now);
    let is_large_and_new = |item: &Item| {
        let Some(stat) = item
            .stat
            .filter(|stat| stat.is_file() && stat.size > LARGEST_READ)
        else {
            return false;
        };
        item.class != Class::Cache
            && !unread.has(item)
            && memory
                .files
                .get(&item.path)
                .is_none_or(|fingerprint| fingerprint.stat != stat)
    };
    if !now.problems.is_empty() || now.items.iter().any(is_large_and_new) {
        return Ok(false);
    }
    // What is left out of a tree would go with it.
    let is_disposable = project.policy(&checkout.worktree).is_disposable;
    let is_stored = |piece: &Output| {
        if piece.is_left_out() {
            !is_disposable
        } else {
            piece.is_in(&project.store())
        }
    };
    Ok(
        read(project, checkout, now, &memory, unread).is_ok_and(|found| {
            found.contents.head == newest.head
                && found.lists == newest.lists
                && found.contents.outputs.iter().all(is_stored)
        }),
    )
}

/// The ignored source and data of which that snapshot does not know as they are now. It goes by their times.
pub fn ignored_since(
    project: &Project,
    newest: Option<&Snapshot>,
    now: &Inspection,
) -> Vec<RepoPath> {
    // What a damaged list names is not saved.
    let pieces = newest
        .and_then(|it| it.outputs(project).ok())
        .unwrap_or_default();
    let manifest = newest
        .and_then(|it| it.manifest(project).ok())
        .unwrap_or_default();
    let times: HashMap<&RepoPath, _> = manifest
        .0
        .iter()
        .filter(|line| line.held != Held::CaughtUp)
        .map(|line| (&line.path, line.modified))
        .collect();
    let mut changed = Vec::new();
    for (root, items) in now.outputs() {
        let piece = LargePart::of(root, items).describe();
        let is_known = Output::find(&pieces, root).is_some_and(|saved| {
            if piece.is_uncounted {
                newest.is_some_and(|newest| piece.modified <= newest.taken_at)
            } else {
                saved.is_as(&piece)
            }
        });
        if !is_known && piece.kind != FileKind::Output {
            changed.push(piece.root);
        }
    }
    for item in now.items.iter().filter(|item| !item.is_in_a_piece) {
        let is_ignored = item.is_ignored() || item.class == Class::IgnoredRepository;
        let is_known = match times.get(&item.path) {
            Some(time) => time.is_none() || *time == item.stat.map(|stat| stat.modified),
            None => Output::find(&pieces, item.root()).is_some(),
        };
        if is_ignored && !is_known && item.kind != FileKind::Output {
            changed.push(item.path.clone());
        }
    }
    changed.sort();
    changed
}
