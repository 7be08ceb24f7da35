//! Stash mode. An entry is found by its id: all trees share one stash.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::as_commit;
use super::put_in::{PutInScope, drop_stash_entry, put_in};
use crate::error::{OrLog, is_refusal};
use crate::git::Oid;
use crate::git::objects::commit::Commit;
use crate::git::objects::pack::Pack;
use crate::git::objects::trees::Edits;
use crate::git::refs::stash;
use crate::history;
use crate::name::RepoPath;
use crate::snapshot::manifest::Held;
use crate::snapshot::{self, Contents, Snapshot, Taken};
use crate::state::parking;
use crate::state::{LockedTree, Stash};
use crate::text::show;
use crate::vault::{About, Label};
use crate::write::{self, Extent, Newer, WriteRequest};

/// What becomes of a tree once it is parked.
#[derive(Clone, Copy, PartialEq)]
pub enum Afterwards {
    TreeStays,
    /// A stash then leaves the files in it, for the trash to keep.
    TreeGoes,
}

/// The paths that a stash takes out of the tree or puts back as HEAD has them.
pub fn paths_of(contents: &Contents) -> BTreeSet<&RepoPath> {
    let mut paths: BTreeSet<&RepoPath> = contents.changed_paths().into_iter().collect();
    let intents = contents.manifest.all(Held::IntentToAdd);
    paths.extend(intents.map(|line| &line.path));
    paths
}

/// Lists the snapshot in git's stash, and leaves a tree that stays as HEAD has it.
pub fn push(tree: &mut LockedTree, taken: &Taken, afterwards: Afterwards) -> Result<()> {
    let _parking = parking::begin(tree.project)?;
    if afterwards == Afterwards::TreeGoes {
        return add_entry(tree, taken, false);
    }
    let request = WriteRequest {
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
    let branch = taken
        .contents
        .head
        .branch
        .as_ref()
        .map(show)
        .unwrap_or_default();
    let subject = format!("On {branch}: wt: {}", tree.name());
    tree.record.stashes = history::stashes(tree.project, &tree.record)?;
    let earlier = tree
        .record
        .stashes
        .extract_if(.., |stash| stash.snapshot == snapshot)
        .last();
    let entry = match earlier {
        Some(earlier) => earlier.entry(),
        None => write_entry(tree, taken, &subject)?,
    };
    tree.record.stashes.push(Stash {
        snapshot,
        is_taken_out,
        entry: Some(entry),
    });
    tree.record.parked = Some(snapshot);
    tree.save_record()?;
    let _lock = tree.project.lock("stash")?;
    if stash::entries(repo)?.contains(&entry) {
        return Ok(());
    }
    stash::add_entry(repo, entry, &subject)
}

/// The commits that `git stash -u` would make.
fn write_entry(tree: &LockedTree, taken: &Taken, subject: &str) -> Result<Oid> {
    let repo = &tree.project.repo;
    let contents = &taken.contents;
    let head = contents.head.commit.context("the branch has no commit")?;
    let base = repo.tree_of(Some(head))?;
    contents.give_index_to_git(tree.project)?;
    let files = as_commit::add_all(tree, taken)?.files;
    let mut view = contents.view(repo)?;
    let mut tracked = Edits::new();
    let mut untracked = Edits::new();
    for path in contents.changed_paths() {
        let file = view.committed.after(&files, path)?;
        if view.in_index(path)?.is_some() {
            tracked.insert(path.clone(), file);
        } else {
            tracked.insert(path.clone(), None);
            untracked.extend(file.map(|file| (path.clone(), Some(file))));
        }
    }

    let mut pack = Pack::new(repo);
    let mut commit = |base: Oid, edits: &Edits, parents: Vec<Oid>, message: String| {
        let tree = pack.edit_tree(base, edits)?;
        pack.add_commit(&Commit {
            tree,
            parents,
            time: taken.snapshot.time,
            message: message.into(),
        })
    };
    let index = commit(base, &contents.staged, vec![head], "wt: index\n".into())?;
    let mut parents = vec![head, index];
    if !untracked.is_empty() {
        let empty = Oid::empty_tree(repo.algorithm);
        let message = "wt: untracked files\n".into();
        parents.push(commit(empty, &untracked, Vec::new(), message)?);
    }
    let message = format!("{subject}\n\nWt-Saved-As: {}\n", taken.snapshot.id);
    let entry = commit(base, &tracked, parents, message)?;
    pack.write()?;
    Ok(entry)
}

/// Puts the tree's entries back, newest first, and drops them. Returns their snapshots.
pub fn pop(tree: &mut LockedTree) -> Result<Vec<Snapshot>> {
    let mut popped = Vec::new();
    let stashes = history::stashes(tree.project, &tree.record)?;
    for stash in stashes.into_iter().rev() {
        let snapshot = Snapshot::load(&tree.project.repo, stash.snapshot)?;
        if stash.is_taken_out {
            let contents = snapshot.contents(tree.project)?;
            put_in(tree, snapshot.id, &contents, PutInScope::WhatGitHolds)?;
            label_as_resumed(tree, &snapshot).or_log("an undo will take the stash for a step");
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
fn label_as_resumed(tree: &LockedTree, stashed: &Snapshot) -> Result<()> {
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
