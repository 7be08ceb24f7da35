//! Git's stash, which all worktrees share. Its entries are known by their ids, not their places.

use std::path::PathBuf;

use anyhow::Result;
use bstr::ByteSlice;

use super::Transaction;
use crate::git::{Oid, Repo};
use crate::os::{durable, files};

pub const STASH: &str = "refs/stash";

/// Newest first. Every snapshot asks, so the log is read without a process where it is a file.
pub fn entries(repo: &Repo) -> Result<Vec<Oid>> {
    if repo.resolve(STASH)?.is_none() {
        return Ok(Vec::new());
    }
    if repo.has_reftable() {
        return repo.git.reflog(STASH);
    }
    let (log, _) = stash_log(repo)?;
    let mut entries = Vec::new();
    for id in log.lines().rev().filter_map(new_id) {
        if repo.has_object(id)? {
            entries.push(id);
        }
    }
    Ok(entries)
}

/// Git writes an entry's line before it moves the ref. This is the log without a last line that the ref
/// has not followed, and that line's entry.
fn stash_log(repo: &Repo) -> Result<(Vec<u8>, Option<Oid>)> {
    let mut log = files::read(&stash_log_file(repo))?.unwrap_or_default();
    let tip = repo.resolve(STASH)?.unwrap_or(Oid::null(repo.algorithm));
    let last = log.lines_with_terminator().next_back().unwrap_or_default();
    let starts_at_the_tip = last.starts_with(tip.to_string().as_bytes());
    let unfinished = new_id(last).filter(|id| starts_at_the_tip && *id != tip);
    if unfinished.is_some() {
        log.truncate(log.len() - last.len());
    }
    Ok((log, unfinished))
}

fn stash_log_file(repo: &Repo) -> PathBuf {
    repo.common.join("logs").join(STASH)
}

pub fn add_entry(repo: &Repo, id: Oid, message: &str) -> Result<()> {
    let (log, unfinished) = stash_log(repo)?;
    if unfinished == Some(id) {
        // An earlier try was killed.
        durable::rewrite(&stash_log_file(repo), &log)?;
    }
    Transaction::default()
        .set(STASH, Some(id))
        .commit_logged(&repo.git, message)
}

pub fn drop_entry(repo: &Repo, id: Oid) -> Result<()> {
    let git = repo.git.with_work_tree(repo.anchor());
    while let Some(position) = entries(repo)?.iter().position(|entry| *entry == id) {
        let _note = git.note_locks(&[STASH.as_bytes(), b"packed-refs"]);
        let said = git
            .call(["stash", "drop", &format!("stash@{{{position}}}")])
            .output()?;
        let dropped = said
            .split(|byte| !byte.is_ascii_hexdigit())
            .find_map(|word| Oid::parse(word).ok());
        // The user's own `git stash` can shift the positions between the look and the drop.
        if let Some(other) = dropped.filter(|dropped| *dropped != id) {
            add_entry(repo, other, &repo.commit(other)?.subject().to_str_lossy())?;
        }
    }
    // A `git stash drop` that was killed has emptied the reflog, and left the ref.
    if repo.resolve(STASH)? == Some(id) && entries(repo)?.is_empty() {
        Transaction::default()
            .swap(STASH, Some(id), None)
            .commit(&repo.git, "wt")?;
    }
    Ok(())
}

fn new_id(line: &[u8]) -> Option<Oid> {
    Oid::parse(line.fields().nth(1)?).ok()
}
