//! What a command overwrites or deletes although git does not track it. Git spares untracked files, but not ignored ones.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::Query;
use super::risk::Rebase;
use crate::git::index::Index;
use crate::git::{Checkout, Oid, Worktree};
use crate::name::RepoPath;
use crate::os::files::Stat;
use crate::os::path;
use crate::state::Project;

pub fn revision(word: &[u8]) -> &[u8] {
    if word == b"-" { b"@{-1}" } else { word }
}

pub fn of_switch(project: &Project, tree: &Worktree, word: &[u8]) -> Result<Vec<PathBuf>> {
    let checkout = project.repo.checkout(tree)?;
    displaced_by(&checkout, &files_changed_in(&checkout, word)?)
}

pub fn of_rebase(
    query: &Query,
    project: &Project,
    tree: &Worktree,
    rebase: &Rebase,
) -> Result<Vec<PathBuf>> {
    let checkout = project.repo.checkout(tree)?;
    let mut written = files_replayed(query, rebase)?;
    if let Some(base) = rebase.onto.as_ref().or(rebase.upstream.as_ref()) {
        written.extend(files_changed_in(&checkout, base)?);
    }
    if rebase.branch != "HEAD" {
        written.extend(files_changed_in(&checkout, &rebase.branch)?);
    }
    displaced_by(&checkout, &written)
}

pub fn of_move(query: &Query, sources: &[BString], destination: &[u8]) -> Vec<PathBuf> {
    let destination = query.resolve(destination);
    if !destination.is_dir() {
        return vec![destination];
    }
    let names = sources
        .iter()
        .map(|source| path::last_part(source.trim_end_with(|c| c == '/')));
    names.map(|name| path::under(&destination, name)).collect()
}

/// The topmost folders with tracked files, since git deletes one that leaves the cone with all that is ignored in it.
pub fn of_sparse_checkout(
    query: &Query,
    project: &Project,
    tree: &Worktree,
    kept: &[BString],
) -> Result<Vec<PathBuf>> {
    let checkout = project.repo.checkout(tree)?;
    let index = Index::of(&checkout)?;
    let kept: Vec<PathBuf> = kept.iter().map(|folder| query.resolve(folder)).collect();
    let mut folders = BTreeSet::new();
    for tracked in index.all().iter() {
        folders.extend(path::folders_above(tracked.path()).last());
    }
    let folders = folders.into_iter().map(|folder| checkout.file(folder));
    Ok(folders.filter(|folder| !kept.contains(folder)).collect())
}

/// A file that one commit adds and a later one takes out is in neither end of the rebase, and is written all the same.
fn files_replayed(query: &Query, rebase: &Rebase) -> Result<Vec<RepoPath>> {
    const LIST: &str = "log --format= --name-only -z --root --no-renames --no-relative --no-show-signature --end-of-options";
    let range = match &rebase.upstream {
        Some(upstream) => [revision(upstream), b"..", &rebase.branch].concat(),
        None => rebase.branch.to_vec(),
    };
    let options = LIST.split(' ').map(str::as_bytes);
    let args = options.chain([range.as_slice(), b"--"]).map(path::os);
    let listing = query.ask(args)?.unwrap_or_default();
    let files = listing.split_str("\0").filter(|file| !file.is_empty());
    Ok(files.map(RepoPath::from).collect())
}

/// The files that a commit has, and HEAD has not in that version.
fn files_changed_in(checkout: &Checkout, word: &[u8]) -> Result<Vec<RepoPath>> {
    let repo = checkout.repo;
    let current = repo.tree_of(checkout.head()?.commit)?;
    let mut files = Vec::new();
    for target in targets(checkout, word)? {
        let changes = repo.diff(current, repo.tree_of(Some(target))?)?;
        let written = changes.iter().filter(|(_, entry)| entry.is_some());
        files.extend(written.map(|(file, _)| file.clone()));
    }
    Ok(files)
}

/// What is not tracked, and stands where one of these files or a folder above it belongs.
fn displaced_by(checkout: &Checkout, files: &[RepoPath]) -> Result<Vec<PathBuf>> {
    let index = Index::of(checkout)?;
    let mut displaced = Vec::new();
    for file in files.iter().filter(|file| index.get(file).is_none()) {
        let places = path::folders_above(file).chain([file.as_slice()]);
        for place in places.filter(|place| index.get(place).is_none()) {
            let found = Stat::of(&checkout.file(place))?;
            if found.is_some_and(|stat| place == file || !stat.is_folder()) {
                displaced.push(checkout.file(place));
            }
        }
    }
    Ok(displaced)
}

/// The commits that git may take the word for: it prefers a branch, and last tries the remotes'.
fn targets(checkout: &Checkout, word: &[u8]) -> Result<Vec<Oid>> {
    if let Some(tip) = checkout.repo.branch_tip(word).ok().flatten() {
        return Ok(vec![tip]);
    }
    if let Some(commit) = checkout.git.commit_named(revision(word))? {
        return Ok(vec![commit]);
    }
    let ending = [b"/", word].concat();
    let remote_branches = checkout.git.refs(&["refs/remotes"])?.into_iter();
    Ok(remote_branches
        .filter(|(name, _)| name.ends_with(&ending))
        .map(|(_, tip)| tip)
        .collect())
}
