//! Stash mode. The entry is the snapshot itself, and is found by its id: all trees share one stash.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::plan::Extent;
use super::{apply, materialise, trash};
use crate::git::Oid;
use crate::git::convert::Converter;
use crate::git::index_edit::IndexEdit;
use crate::git::refs::Transaction;
use crate::git::trees::{Lookup, SUBMODULE};
use crate::inspect::{Class, Kind};
use crate::os::{durable, files, path};
use crate::snapshot::manifest::Held;
use crate::snapshot::{Contents, PARKED, Snapshot, Taken};
use crate::state::{Project, Stash, Step, Tree};
use crate::text::show;

/// The tree's entries that the user has not popped or dropped, oldest first.
pub fn listed(project: &Project, stashes: &[Stash]) -> Result<Vec<Stash>> {
    let entries = if stashes.is_empty() { Vec::new() } else { project.repo.stash_entries()? };
    Ok(stashes.iter().filter(|stash| entries.contains(&stash.snapshot)).copied().collect())
}

pub fn drop_entry(project: &Project, id: Oid) -> Result<()> {
    let _lock = project.lock("stash")?;
    project.repo.drop_stash_entry(id)
}

/// The paths that a stash takes out of the tree or puts back as HEAD has them.
fn paths_of(contents: &Contents) -> BTreeSet<&BString> {
    contents
        .changed_paths()
        .into_iter()
        .chain(contents.manifest.all(Held::IntentToAdd).map(|line| &line.path))
        .collect()
}

/// Why taking the files out would do harm, if it would.
pub fn harm(tree: &Tree, taken: &Taken) -> Result<Option<&'static str>> {
    let (paths, inspection) = (paths_of(&taken.contents), &taken.inspection);
    let staying: Vec<_> =
        inspection.items.iter().filter(|item| !item.belongs_in_git() && item.class != Class::Unconverted).collect();
    let has_ignored =
        staying.iter().any(|item| matches!(item.class, Class::Cache | Class::Shared | Class::Work(Kind::Ignored)));
    let mut committed = Lookup::new(&tree.project.repo, tree.project.repo.tree_of(taken.contents.head.commit)?);
    let mut is_tangled = staying.iter().any(|item| {
        paths.contains(&item.path)
            || path::folders_above(&item.path).any(|folder| paths.contains(&BString::from(folder)))
    });
    let staying_paths: std::collections::HashSet<&[u8]> = staying.iter().map(|item| item.path.as_slice()).collect();
    for path in &paths {
        let entries = [committed.get(path)?, committed.after(&taken.contents.files, path)?];
        is_tangled |= entries.iter().flatten().any(|entry| entry.mode == SUBMODULE)
            || path::folders_above(path).any(|folder| staying_paths.contains(folder));
    }
    let needs_filter = || -> Result<bool> {
        let rules = Converter::new(&tree.checkout, inspection.index.attribute_files())
            .rules(&paths.iter().map(|path| path.as_bstr()).collect::<Vec<_>>())?;
        Ok(rules.iter().any(|rule| rule.filter.is_some()))
    };
    Ok(if has_ignored && paths.iter().any(|path| path::last_part(path) == b".gitignore") {
        Some("stashing .gitignore would expose ignored files")
    } else if is_tangled {
        Some("a stash cannot hold all of these changes")
    } else if !tree.project.is_trusted() && needs_filter()? {
        Some("a stash would need this repository's filters")
    } else {
        None
    })
}

/// Lists the snapshot in git's stash, and with `takes_out` leaves the tree as HEAD has it.
pub fn push(tree: &mut Tree, taken: &Taken, takes_out: bool) -> Result<()> {
    let (project, snapshot) = (tree.project, taken.snapshot.id);
    tree.record.stashes = listed(project, &tree.record.stashes)?;
    let is_listed = tree.record.stashes.iter().any(|stash| stash.snapshot == snapshot);
    tree.record.stashes.retain(|stash| stash.snapshot != snapshot);
    tree.record.stashes.push(Stash { snapshot, is_taken_out: takes_out });
    // If this is cut off, the next command puts the files back.
    tree.record.step = takes_out.then_some(Step::Applying(snapshot));
    tree.save_record()?;
    let push = |tree: &Tree| -> Result<()> {
        let lock = project.lock("stash")?;
        Transaction::default().set(tree.record.ref_name(PARKED), Some(snapshot)).commit(&project.repo.git, "wt")?;
        if !is_listed {
            let branch = taken.contents.head.branch.as_ref().map(show).unwrap_or_default();
            project.repo.add_stash_entry(snapshot, &format!("On {branch}: wt: {}", tree.name()))?;
        }
        drop(lock);
        if takes_out { take_out(tree, taken) } else { Ok(()) }
    };
    if let Err(error) = push(tree) {
        super::recover::finish_step(tree)?;
        return Err(error);
    }
    tree.record.step = None;
    tree.save_record()
}

fn take_out(tree: &Tree, taken: &Taken) -> Result<()> {
    let (repo, root, paths) = (&tree.project.repo, &tree.checkout.tree.path, paths_of(&taken.contents));
    let (clean, area) = (Contents::clean(taken.contents.head.clone()), trash::Area::of(tree.project, &tree.record));
    let staging = area.staging()?;
    materialise::some(
        &tree.checkout,
        tree.project,
        &clean,
        &paths.iter().map(|path| path.as_bstr()).collect::<Vec<_>>(),
        &staging,
    )?;
    let mut committed = Lookup::new(repo, repo.tree_of(clean.head.commit)?);
    let entries = paths.iter().map(|path| Ok(((*path).clone(), committed.get(path)?))).collect::<Result<_>>()?;
    let edit = IndexEdit { entries, ..IndexEdit::default() }.keeping_flags_of(&taken.inspection.index);
    tree.checkout.swap_index(&taken.inspection.index, &edit, clean.head.commit, || Ok(()))?;
    let aside = area.stashed(taken.snapshot.id);
    area.set_aside(&aside)?;
    files::make_folders(&aside)?;
    for path in &paths {
        // A rename, in case something still writes to the file.
        if files::is_file_at(root, path)? && taken.contents.files.get(*path) != Some(&None) {
            durable::rename(&path::under(root, path), &files::make_room(&aside, path)?)?;
            files::remove_empty_folders_above(root, path);
        }
    }
    for path in paths.iter().filter(|path| files::is_file_at(&staging, path).unwrap_or(false)) {
        durable::move_between(&staging, root, path)?;
    }
    files::remove_all(&staging)
}

/// Puts the tree's entries back, newest first, and drops them. Returns how many files they held.
pub fn pop(tree: &mut Tree) -> Result<Option<usize>> {
    let mut changed = None;
    for stash in listed(tree.project, &tree.record.stashes)?.into_iter().rev() {
        let snapshot = Snapshot::load(&tree.project.repo, stash.snapshot)?;
        if stash.is_taken_out {
            apply::apply(tree, &snapshot, Extent::WhatGitHolds)?;
        }
        forget_entry(tree, snapshot.id)?;
        *changed.get_or_insert(0) += snapshot.contents(tree.project)?.changed_paths().len();
    }
    if tree.record.stashes.is_empty() && changed.is_none() {
        return Ok(None);
    }
    tree.record.stashes.clear();
    tree.save_record().map(|()| changed)
}

/// Once its work is back in the tree.
pub fn forget_entry(tree: &mut Tree, snapshot: Oid) -> Result<()> {
    if tree.record.stashes.iter().any(|stash| stash.snapshot == snapshot) {
        drop_entry(tree.project, snapshot)?;
        tree.record.stashes.retain(|stash| stash.snapshot != snapshot);
        tree.save_record()?;
    }
    Ok(())
}
