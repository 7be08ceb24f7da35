//! What is to change in the index.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::job::{FileChange, IndexChange};
use super::{Newer, WriteRequest};
use crate::git::Repo;
use crate::git::objects::trees::Edits;
use crate::name::RepoPath;
use crate::snapshot::manifest::{Held, IN_THE_INDEX, Manifest, ManifestLine};
use crate::snapshot::{Contents, compare};

/// `entries` are those of the request's paths that are to be written.
pub fn change(
    repo: &Repo,
    request: &WriteRequest,
    mut entries: Edits,
    files: &[FileChange],
) -> Result<IndexChange> {
    let mut change = IndexChange::default();
    if request.newer == Newer::Replace {
        change.marks = replace(repo, request, &mut entries)?;
        change.resets_flags = request.is_for_the_whole();
        change.refreshes =
            !entries.is_empty() || has_a_file_become_clean(repo, request.wanted, files)?;
    } else if request.is_same_start() {
        change.marks = marks_that_fit(repo, request, &entries)?;
    }
    change.entries = entries.into_iter().collect();
    Ok(change)
}

/// Adds the other entries that differ, and returns the wanted marks.
fn replace(repo: &Repo, request: &WriteRequest, entries: &mut Edits) -> Result<Manifest> {
    let WriteRequest { now, wanted, .. } = request;
    let is_whole = request.is_for_the_whole();
    let marks_of = |state: &Contents| {
        let mut marks = state.manifest.only(&IN_THE_INDEX);
        marks.0.retain(|line| {
            is_whole || !line.held.is_a_flag() && request.paths.contains(&line.path)
        });
        marks
    };
    let marks = marks_of(wanted);
    let mut old = now.view(repo)?;
    let mut new = wanted.view(repo)?;

    // A new entry has no flags, and ends a conflict.
    let staying: BTreeSet<&ManifestLine> = marks.0.iter().collect();
    for line in marks_of(now)
        .0
        .iter()
        .filter(|line| !staying.contains(line))
    {
        entries.insert(line.path.clone(), new.in_index(&line.path)?);
    }
    if is_whole {
        let moved = compare::commits(repo, &now.head, &wanted.head)?;
        for file in moved
            .keys()
            .chain(now.staged.keys())
            .chain(wanted.staged.keys())
        {
            let entry = new.in_index(file)?;
            if old.in_index(file)? != entry {
                entries.insert(file.clone(), entry);
            }
        }
    }
    for line in marks.0.iter().filter(|line| !line.held.is_a_flag()) {
        entries.remove(&line.path);
    }
    Ok(marks)
}

fn has_a_file_become_clean(repo: &Repo, wanted: &Contents, files: &[FileChange]) -> Result<bool> {
    let mut view = wanted.view(repo)?;
    for file in files.iter().map(|change| &change.path) {
        if wanted.files.get(file) == wanted.staged.get(file) && view.in_index(file)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Conflicts and flags come back on paths where nothing else was staged since.
fn marks_that_fit(repo: &Repo, request: &WriteRequest, entries: &Edits) -> Result<Manifest> {
    let WriteRequest { now, wanted, .. } = request;
    let paths = |state: &Contents, held| -> HashSet<RepoPath> {
        state
            .manifest
            .all(held)
            .map(|line| line.path.clone())
            .collect()
    };
    let intended = paths(wanted, Held::IntentToAdd);
    let intended_already = paths(now, Held::IntentToAdd);
    let has_conflicts = !now.manifest.index_edit().conflicts.is_empty();
    let mut view = now.view(repo)?;
    let mut marks = Manifest::default();
    for line in wanted.manifest.only(&IN_THE_INDEX).0 {
        let will_be_there = match entries.get(&line.path) {
            Some(entry) => entry.is_some(),
            None => view.in_index(&line.path)?.is_some() || intended_already.contains(&line.path),
        };
        let fits = match line.held {
            Held::IntentToAdd => !will_be_there,
            flag if flag.is_a_flag() => will_be_there || intended.contains(&line.path),
            _ => !has_conflicts && !now.staged.contains_key(&line.path),
        };
        if fits {
            marks.0.push(line);
        }
    }
    Ok(marks)
}
