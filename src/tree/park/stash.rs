//! Stash mode. The entry is the snapshot itself, and is found by its id: all trees share one stash.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::put_in::{drop_stash_entry, finish_applying, put_in};
use crate::error::{OrLog, is_refusal};
use crate::git::index_edit::IndexEdit;
use crate::git::refs::Transaction;
use crate::git::trees::Lookup;
use crate::os::{durable, files, path};
use crate::snapshot::manifest::Held;
use crate::snapshot::{Contents, PARKED, Snapshot, Taken};
use crate::state::{About, Label, LockedTree, Stash, TrashDir};
use crate::text::show;
use crate::tree::apply::{Extent, materialise};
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
    let (snapshot, is_taken_out) = (taken.snapshot.id, afterwards == Afterwards::TreeStays);
    let _parking = tree.project.begin_parking()?;
    tree.record.stashes = history::stashes(tree.project, &tree.record)?;
    tree.record
        .stashes
        .retain(|stash| stash.snapshot != snapshot);
    tree.record.stashes.push(Stash {
        snapshot,
        is_taken_out,
    });
    if is_taken_out {
        tree.record.begin_applying(snapshot);
    }
    tree.save_record()?;
    let pushed = add_entry(tree, taken).and_then(|()| {
        if is_taken_out {
            take_out(tree, taken)
        } else {
            Ok(())
        }
    });
    if let Err(error) = pushed {
        finish_applying(tree)?;
        return Err(error);
    }
    tree.record.become_live();
    tree.save_record()
}

fn add_entry(tree: &LockedTree, taken: &Taken) -> Result<()> {
    let (repo, snapshot, _lock) = (
        &tree.project.repo,
        taken.snapshot.id,
        tree.project.lock("stash")?,
    );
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

fn take_out(tree: &LockedTree, taken: &Taken) -> Result<()> {
    let (repo, root, paths) = (&tree.project.repo, tree.path(), paths_of(&taken.contents));
    let (clean, trash) = (
        Contents::clean(taken.contents.head.clone()),
        TrashDir::of(tree.project, &tree.record),
    );
    let staging = trash.staging()?;
    materialise::some(
        &tree.checkout,
        tree.project,
        &clean,
        &paths.iter().map(|path| path.as_bstr()).collect::<Vec<_>>(),
        &staging,
    )?;
    let mut committed = Lookup::new(repo, repo.tree_of(clean.head.commit)?);
    let entries = paths
        .iter()
        .map(|path| Ok(((*path).clone(), committed.get(path)?)))
        .collect::<Result<_>>()?;
    let edit = IndexEdit {
        entries,
        ..IndexEdit::default()
    }
    .keeping_flags_of(&taken.inspection.index);
    tree.checkout
        .swap_index(&taken.inspection.index, &edit, clean.head.commit, || Ok(()))?;
    let aside = trash.stashed(taken.snapshot.id);
    trash.set_aside(&aside)?;
    files::make_folders(&aside)?;
    for path in &paths {
        // A rename, in case something still writes to the file.
        if files::is_file_at(root, path)? && taken.contents.files.get(*path) != Some(&None) {
            durable::rename(&path::under(root, path), &files::make_room(&aside, path)?)?;
            files::remove_empty_folders_above(root, path);
        }
    }
    for path in paths
        .iter()
        .filter(|path| files::is_file_at(&staging, path).unwrap_or(false))
    {
        durable::move_between(&staging, root, path)?;
    }
    files::remove_all(&staging)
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
                Extent::WhatGitHolds,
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
