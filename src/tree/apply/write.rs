//! Putting a snapshot's work into a tree that is there, as a [`Plan`] says.

use anyhow::Result;
use bstr::{BStr, ByteSlice};

use super::{Plan, materialise};
use crate::git::Oid;
use crate::git::index::Index;
use crate::git::refs::Transaction;
use crate::os::files::{self, Stat, is_file_at};
use crate::os::{durable, path};
use crate::snapshot::{self, Contents, Reason, Version};
use crate::state::{LockedTree, TrashDir};

/// It can be cut off anywhere and run again: each path is either as it was or as it should be. The
/// record stays in transit, for the caller to end.
pub fn carry_out(
    tree: &mut LockedTree,
    snapshot: Oid,
    saved: &Contents,
    plan: &Plan,
) -> Result<()> {
    if plan.has_changes && !tree.record.is_in_transit() || plan.moves_head {
        snapshot::take(tree, Reason::Restore)?.complete()?;
    }
    tree.record.begin_applying(snapshot);
    tree.save_record()?;
    write_files(tree, snapshot, saved, plan)?;
    materialise::keep_folders_private(saved, tree.path())?;
    write_index_and_head(tree, saved, plan)?;
    if plan.brings_operation {
        materialise::git_folder(
            &tree.checkout,
            tree.project,
            saved,
            materialise::GitFolder::InUse,
        )?;
    }
    // The newest snapshot is to be what the tree now holds.
    snapshot::take(tree, Reason::Restore).map(drop)
}

fn write_files(tree: &LockedTree, snapshot: Oid, saved: &Contents, plan: &Plan) -> Result<()> {
    let (root, trash) = (tree.path(), TrashDir::of(tree.project, &tree.record));
    let (staging, stashed, replaced) = (
        trash.staging()?,
        trash.stashed(snapshot),
        trash.unused_name("replaced"),
    );
    // What a stash took out comes back itself, with any late write.
    let is_stashed = |file: &[u8]| is_file_at(&stashed, file).unwrap_or(false);
    let missing: Vec<&BStr> = plan
        .writes
        .iter()
        .map(|(file, _)| file.as_bstr())
        .filter(|file| !is_stashed(file))
        .collect();
    materialise::some(&tree.checkout, tree.project, saved, &missing, &staging)?;
    for (file, expected) in &plan.writes {
        if is_file_at(root, file)? {
            files::make_folders(&replaced)?;
            let aside = files::make_room(&replaced, file)?;
            durable::rename(&path::under(root, file), &aside)?;
            // It stays in the trash unless it is what git has.
            let found = Stat::of(&aside)?
                .map(|stat| Oid::of_file(tree.project.repo.algorithm, &aside, &stat))
                .transpose()?;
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
            durable::move_between(
                if is_stashed(file) { &stashed } else { &staging },
                root,
                file,
            )?;
        }
    }
    // A file that was only staged went out with the others, and HEAD's version is the same.
    for file in saved.staged.keys().filter(|file| is_stashed(file)) {
        if files::same_content(&path::under(&stashed, file), &path::under(root, file))
            .unwrap_or(false)
        {
            files::remove_file(&path::under(&stashed, file))?;
        }
    }
    files::remove_all(&staging)?;
    trash.remove_empty_folders(&[stashed, replaced]);
    Ok(())
}

fn write_index_and_head(tree: &LockedTree, saved: &Contents, plan: &Plan) -> Result<()> {
    let (checkout, index) = (&tree.checkout, Index::of(&tree.checkout)?);
    let now = checkout.head()?;
    let head = if plan.moves_head { &saved.head } else { &now };
    checkout.swap_index(
        &index,
        &plan.index.clone().keeping_flags_of(&index),
        head.commit,
        || match head.commit {
            _ if !plan.moves_head => Ok(()),
            Some(commit) if head.branch == now.branch => {
                checkout.move_head(&now, commit, Transaction::default(), "wt: restore")
            }
            commit => checkout
                .git
                .point_head(head.branch.as_ref().map(|branch| branch.as_slice()), commit),
        },
    )
}
