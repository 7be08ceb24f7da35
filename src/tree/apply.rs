//! Putting a snapshot's work into a tree that is there, as a [`Plan`] says.

use anyhow::Result;
use bstr::{BStr, ByteSlice};

use super::materialise::{self};
use super::plan::{Extent, Plan, plan};
use super::{stash, trash, wip};
use crate::git::Oid;
use crate::git::index::Index;
use crate::git::refs::Transaction;
use crate::os::files::{self, Stat, is_file_at};
use crate::os::{durable, path};
use crate::snapshot::{self, Contents, Reason, Snapshot, Version};
use crate::state::{Step, Tree};

/// It can be cut off anywhere and run again: each path is either as it was or as it should be.
pub fn apply(tree: &mut Tree, snapshot: &Snapshot, extent: Extent) -> Result<Plan> {
    let saved = snapshot.contents(tree.project)?;
    let (plan, now) = plan(tree, snapshot, &saved, extent)?;
    if !plan.changes_nothing() {
        if !now.changed_paths().is_empty() && tree.record.step.is_none() || plan.moves_head {
            snapshot::take(tree, Reason::Restore)?.complete()?;
        }
        tree.record.step = Some(Step::Applying(snapshot.id));
        tree.save_record()?;
        wip::undo(tree)?;
        write_files(tree, snapshot.id, &saved, &plan)?;
        materialise::keep_folders_private(&saved, &tree.checkout.tree.path)?;
        write_index_and_head(tree, &saved, &plan)?;
        if plan.brings_operation {
            materialise::git_folder(&tree.checkout, tree.project, &saved, false)?;
        }
        // The newest snapshot is to be what the tree now holds.
        snapshot::take(tree, Reason::Restore)?;
    }
    if extent != Extent::WhatGitHolds {
        materialise::empties(&saved, &tree.checkout.tree.path)?;
    }
    stash::forget_entry(tree, snapshot.id)?;
    if tree.record.step.take().is_some() {
        tree.save_record()?;
    }
    Ok(plan)
}

fn write_files(tree: &Tree, snapshot: Oid, saved: &Contents, plan: &Plan) -> Result<()> {
    let (root, area) = (&tree.checkout.tree.path, trash::Area::of(tree.project, &tree.record));
    let (staging, stashed, replaced) = (area.staging()?, area.stashed(snapshot), area.unused_name("replaced"));
    // What a stash took out comes back itself, with any late write.
    let is_stashed = |file: &[u8]| is_file_at(&stashed, file).unwrap_or(false);
    let missing: Vec<&BStr> =
        plan.writes.iter().map(|(file, _)| file.as_bstr()).filter(|file| !is_stashed(file)).collect();
    materialise::some(&tree.checkout, tree.project, saved, &missing, &staging)?;
    for (file, expected) in &plan.writes {
        if is_file_at(root, file)? {
            files::make_folders(&replaced)?;
            let aside = files::make_room(&replaced, file)?;
            durable::rename(&path::under(root, file), &aside)?;
            // It stays in the trash unless it is what git has.
            let found =
                Stat::of(&aside)?.map(|stat| Oid::of_file(tree.project.repo.algorithm, &aside, &stat)).transpose()?;
            if matches!(expected, Some(Version::Git(entry)) if Some(entry.id) == found) {
                files::remove_file(&aside)?;
            }
            if !is_stashed(file) && !is_file_at(&staging, file)? {
                files::remove_empty_folders_above(root, file);
            }
        }
    }
    for (file, _) in &plan.writes {
        if is_stashed(file) || is_file_at(&staging, file)? {
            durable::move_between(if is_stashed(file) { &stashed } else { &staging }, root, file)?;
        }
    }
    // A file that was only staged went out with the others, and HEAD's version is the same.
    for file in saved.staged.keys().filter(|file| is_stashed(file)) {
        if files::same_content(&path::under(&stashed, file), &path::under(root, file)).unwrap_or(false) {
            files::remove_file(&path::under(&stashed, file))?;
        }
    }
    files::remove_all(&staging)?;
    area.remove_empty_folders(&[stashed, replaced]);
    Ok(())
}

fn write_index_and_head(tree: &Tree, saved: &Contents, plan: &Plan) -> Result<()> {
    let (checkout, index) = (&tree.checkout, Index::of(&tree.checkout)?);
    let now = checkout.head()?;
    let head = if plan.moves_head { &saved.head } else { &now };
    checkout.swap_index(&index, &plan.index.clone().keeping_flags_of(&index), head.commit, || match head.commit {
        _ if !plan.moves_head => Ok(()),
        Some(commit) if head.branch == now.branch => {
            wip::move_head(tree, &now, commit, Transaction::default(), "wt: restore")
        }
        commit => checkout.git.point_head(head.branch.as_ref().map(|branch| branch.as_slice()), commit),
    })
}
