//! Stash mode. The entry is the snapshot itself, and is found by its id: all trees share one stash.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::BString;

use super::put_in::{Part, drop_stash_entry, put_in};
use crate::error::{OrLog, is_refusal};

use crate::git::refs::Transaction;

use crate::snapshot::manifest::Held;
use crate::snapshot::{Contents, PARKED, Snapshot, Taken};
use crate::state::{About, Label, LockedTree, Stash};
use crate::text::show;
use crate::write::{self, Extent, Newer, Request};
use crate::{history, snapshot};

/// What becomes of a tree once it is parked.
#[derive(Clone, Copy, PartialEq)]
pub enum Afterwards {
    TreeStays,
    /// A stash then leaves the files in it, for the trash to keep.
    TreeGoes,
}

/// The paths that a stash takes out of the tree or puts back as HEAD has them.
pub fn paths_of(contents: &Contents) -> BTreeSet<&BString> {
    contents
        .changed_paths()
        .into_iter()
        .chain(
            contents
                .manifest
                .all(Held::IntentToAdd)
                .map(|line| &line.path),
        )
        .collect()
}

/// Lists the snapshot in git's stash, and leaves a tree that stays as HEAD has it.
pub fn push(tree: &mut LockedTree, taken: &Taken, afterwards: Afterwards) -> Result<()> {
    let _parking = tree.project.begin_parking()?;
    if afterwards == Afterwards::TreeGoes {
        return add_entry(tree, taken, false);
    }
    let request = Request {
        now: &taken.contents,
        wanted: &Contents::clean(taken.contents.head.clone()),
        paths: paths_of(&taken.contents).into_iter().cloned().collect(),
        newer: Newer::Replace,
        extent: Extent::WithEntries,
    };
    let staged = write::plan(tree, &request)?.stage(tree, taken.inspection.began)?;
    add_entry(tree, taken, true)?;
    staged.write(tree).map(drop)
}

fn add_entry(tree: &mut LockedTree, taken: &Taken, is_taken_out: bool) -> Result<()> {
    let repo = &tree.project.repo;
    let snapshot = taken.snapshot.id;
    tree.record.stashes = history::stashes(tree.project, &tree.record)?;
    tree.record
        .stashes
        .retain(|stash| stash.snapshot != snapshot);
    tree.record.stashes.push(Stash {
        snapshot,
        is_taken_out,
    });
    tree.save_record()?;
    let _lock = tree.project.lock("stash")?;
    Transaction::default()
        .set(tree.record.id.ref_name(PARKED), Some(snapshot))
        .commit(&repo.git, "wt")?;
    if repo.stash_entries()?.contains(&snapshot) {
        return Ok(());
    }
    let branch = taken
        .contents
        .head
        .branch
        .as_ref()
        .map(show)
        .unwrap_or_default();
    repo.add_stash_entry(snapshot, &format!("On {branch}: wt: {}", tree.name()))
}

/// Puts the tree's entries back, newest first, and drops them. Returns their snapshots.
pub fn pop(tree: &mut LockedTree) -> Result<Vec<Snapshot>> {
    let mut popped = Vec::new();
    for stash in history::stashes(tree.project, &tree.record)?
        .into_iter()
        .rev()
    {
        let snapshot = Snapshot::load(&tree.project.repo, stash.snapshot)?;
        if stash.is_taken_out {
            put_in(
                tree,
                snapshot.id,
                &snapshot.contents(tree.project)?,
                Part::WhatGitHolds,
            )?;
            label_the_return(tree, &snapshot).or_log("an undo will take the stash for a step");
        } else {
            drop_stash_entry(tree, snapshot.id)?;
        }
        popped.push(snapshot);
    }
    if !tree.record.stashes.is_empty() || !popped.is_empty() {
        tree.record.stashes.clear();
        tree.save_record()?;
    }
    Ok(popped)
}

/// Parking and resuming are no steps of the user's.
fn label_the_return(tree: &LockedTree, stashed: &Snapshot) -> Result<()> {
    match snapshot::latest(tree.project, tree.record.id)? {
        Some(now) if now.has_the_state_of(stashed) => {
            tree.add_label(Label::at(now.stamp, About::Resume { to: stashed.stamp }))
        }
        _ => Ok(()),
    }
}

/// Like [`pop`], but an entry that newer work stands in the way of just stays.
pub fn pop_if_possible(tree: &mut LockedTree) -> Result<()> {
    match pop(tree) {
        Err(error) if is_refusal(&error) => log::info!("the stash entry stays: {error:#}"),
        other => drop(other?),
    }
    Ok(())
}
