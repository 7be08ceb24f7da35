//! Making the index, HEAD, branches and an operation under way just as a saved state has them.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use bstr::BString;

use crate::git::index::Index;
use crate::git::index_edit::IndexEdit;
use crate::git::refs::{Transaction, branch_ref};
use crate::git::trees::SUBMODULE;
use crate::os::{files, path};
use crate::snapshot::manifest::{Held, Manifest};
use crate::snapshot::{Contents, compare};
use crate::state::{LockedTree, Move};
use crate::tree::apply::materialise::{self, GitFolder};

/// `now` is the state that the snapshot of a moment ago holds.
pub fn write(tree: &LockedTree, now: &Contents, wanted: &Contents, moves: &[Move]) -> Result<()> {
    let (checkout, repo, index) = (
        &tree.checkout,
        &tree.project.repo,
        Index::of(&tree.checkout)?,
    );
    let edit = index_edit(tree, &index, wanted)?;
    let is_as_wanted =
        edit.changes_nothing() && moves.is_empty() && checkout.head()? == wanted.head;
    if is_as_wanted && !has_a_file_become_clean(&index, now, wanted) {
        return replace_operation(tree, now, wanted);
    }
    // Git takes a submodule without a folder for deleted.
    for (folder, _) in edit
        .entries
        .iter()
        .filter(|(_, entry)| entry.is_some_and(|entry| entry.mode == SUBMODULE))
    {
        if !files::exists(&checkout.file(folder)) {
            files::make_folders(&files::make_room(tree.path(), folder)?)?;
        }
    }
    checkout.swap_index(&index, &edit, wanted.head.commit, || {
        let mut refs = Transaction::default();
        for moved in moves {
            if repo.branch_tip(&moved.branch)? != moved.to {
                refs = refs.swap(branch_ref(&moved.branch), moved.from, moved.to);
            }
        }
        refs.commit(&checkout.git, "wt: undo")?;
        if checkout.head()? == wanted.head {
            return Ok(());
        }
        checkout.git.point_head(
            wanted.head.branch.as_ref().map(|branch| branch.as_slice()),
            wanted.head.commit,
        )
    })?;
    // `swap_index` checks only HEAD's commit, so the branch is checked here.
    anyhow::ensure!(checkout.head()? == wanted.head, "git would not move HEAD");
    replace_operation(tree, now, wanted)
}

/// Until the index is refreshed, some git commands take such a file for changed.
fn has_a_file_become_clean(index: &Index, now: &Contents, wanted: &Contents) -> bool {
    let is_unstaged =
        |state: &Contents, file: &BString| state.files.get(file) != state.staged.get(file);
    let changed = now
        .files
        .keys()
        .chain(now.staged.keys())
        .filter(|file| is_unstaged(now, file));
    let stored = now
        .manifest
        .0
        .iter()
        .chain(&wanted.manifest.0)
        .map(|line| &line.path);
    changed
        .chain(stored)
        .any(|file| index.get(file).is_some() && !is_unstaged(wanted, file))
}

fn index_edit(tree: &LockedTree, index: &Index, wanted: &Contents) -> Result<IndexEdit> {
    let (repo, mut edit) = (&tree.project.repo, wanted.manifest.index_edit());
    let staged = index.staged_since(repo, repo.tree_of(wanted.head.commit)?)?;
    let differs = |file: &&BString| staged.get(*file) != wanted.staged.get(*file);
    let mut paths: BTreeSet<BString> = staged
        .keys()
        .chain(wanted.staged.keys())
        .filter(differs)
        .cloned()
        .collect();
    // A new entry has no flags, and ends a conflict.
    let (assumed, skipped): (HashSet<_>, HashSet<_>) = (
        edit.assume_unchanged.iter().collect(),
        edit.skip_worktree.iter().collect(),
    );
    for tracked in index.flagged() {
        let has_unwanted_flag = tracked.is_assumed_unchanged()
            && !assumed.contains(&tracked.path().to_owned())
            || tracked.skips_worktree() && !skipped.contains(&tracked.path().to_owned());
        if tracked.stage() > 0 || tracked.is_intent_to_add() || has_unwanted_flag {
            paths.insert(tracked.path().to_owned());
        }
    }
    for file in edit
        .conflicts
        .iter()
        .map(|(file, ..)| file)
        .chain(edit.intents_to_add.iter().map(|(file, _)| file))
    {
        paths.remove(file);
    }
    let mut view = wanted.view(repo)?;
    for file in paths {
        let entry = view.in_index(&file)?;
        edit.entries.insert(file, entry);
    }
    Ok(IndexEdit {
        refreshes: true,
        ..edit
    })
}

fn replace_operation(tree: &LockedTree, now: &Contents, wanted: &Contents) -> Result<()> {
    let (old, new) = (compare::operation_of(now), compare::operation_of(wanted));
    if old == new {
        return Ok(());
    }
    let mut refs = Transaction::default();
    for line in old {
        match line.held {
            Held::Ref => refs = refs.set(&line.path, None),
            _ => files::remove_all(&path::under(tree.git_dir(), &line.path))?,
        }
    }
    refs.commit(&tree.checkout.git, "wt: undo")?;
    let manifest = Manifest(new.into_iter().cloned().collect());
    let operation = Contents {
        manifest,
        ..Contents::clean(wanted.head.clone())
    };
    materialise::git_folder(&tree.checkout, tree.project, &operation, GitFolder::InUse)
}
