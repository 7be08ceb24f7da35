//! Telling wt's own `wip:` commit from the user's.

use anyhow::Result;

use super::Snapshot;
use crate::git::commit::Commit;
use crate::git::{Head, Oid, Repo};
use crate::state::Record;

pub const TRAILER: &str = "Wt-Snapshot";

/// The snapshot that a commit's trailer names.
pub fn snapshot_of(commit: &Commit) -> Option<Oid> {
    Oid::parse(commit.trailer(TRAILER)?).ok()
}

/// A `wip:` commit that wt may still replace or undo.
pub struct OwnWip {
    pub commit: Oid,
    pub parent: Oid,
    pub snapshot: Snapshot,
}

/// It must be the tip, have the id that wt recorded, and be on no other branch, tag or remote.
pub fn own_wip(repo: &Repo, record: &Record, head: &Head) -> Result<Option<OwnWip>> {
    let Some(wip) = record.wips.iter().find(|wip| Some(wip.commit) == head.commit) else { return Ok(None) };
    let is_only_here = repo.git.commits_only_in(&[wip.commit], head.branch.as_slice(), &[])?.contains(&wip.commit);
    if !is_only_here || !repo.has_object(wip.snapshot)? {
        return Ok(None);
    }
    let snapshot = Snapshot::load(repo, wip.snapshot)?;
    Ok(snapshot.head.commit.map(|parent| OwnWip { commit: wip.commit, parent, snapshot }))
}

/// The user's own last commit: HEAD, or the one under wt's `wip:` commit.
pub fn users_commit(repo: &Repo, record: &Record, head: &Head) -> Result<Option<Oid>> {
    Ok(own_wip(repo, record, head)?.map(|wip| wip.parent).or(head.commit))
}
