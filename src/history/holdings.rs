//! The snapshots of all trees together, and the room that they take.

use std::collections::HashSet;

use anyhow::Result;

use super::copies::{self, Copies};
use super::retention::{self, Term};
use crate::git::Oid;
use crate::snapshot::{self, CopyKey, Keys, Snapshot};
use crate::state::{FileKind, Project, Record, TreeId};
use crate::vault::{StoreKey, commits, log};

/// What one owner has saved.
pub struct Holding {
    pub id: TreeId,
    /// None for a deleted branch, and where it is damaged.
    pub record: Option<Record>,
    pub history: Vec<Snapshot>,
}

/// They are found by their logs, so that a damaged record hides none.
pub fn all(project: &Project) -> Result<Vec<Holding>> {
    let owners = log::owners(&project.repo)?;
    owners
        .into_iter()
        .map(|id| Holding::of(project, id))
        .collect()
}

impl Holding {
    pub fn of(project: &Project, id: TreeId) -> Result<Self> {
        Ok(Self {
            id,
            record: project.record(id).ok().flatten(),
            history: snapshot::history(project, id)?,
        })
    }

    pub fn copies(&self, project: &Project) -> Result<Copies> {
        match &self.record {
            Some(record) => copies::of(project, record, &self.history),
            None => Ok(Copies {
                needed: self.all_copies(project)?,
                ..Copies::default()
            }),
        }
    }

    /// Of all data and output that it has ever had.
    pub fn all_copies(&self, project: &Project) -> Result<Vec<(FileKind, CopyKey)>> {
        let mut lists = Vec::new();
        let mut seen = HashSet::new();
        for snapshot in &self.history {
            if snapshot
                .lists
                .output
                .is_some_and(|key| seen.insert(key) && project.store().has(key))
            {
                let pieces = snapshot.outputs(project)?;
                lists.extend(pieces.iter().filter_map(|it| Some((it.kind, it.copy()?))));
            }
        }
        Ok(lists)
    }
}

/// The lists of these snapshots, without those of their output's files.
pub fn lists_of<'s>(
    snapshots: impl IntoIterator<Item = &'s Snapshot>,
) -> impl Iterator<Item = StoreKey> {
    snapshots
        .into_iter()
        .flat_map(|snapshot| snapshot.lists.keys())
}

/// What the snapshots that count against the budget take, beyond what the others hold.
pub fn room_of_history(project: &Project) -> Result<u64> {
    let holdings = all(project)?;
    let store = project.store();
    let mut keys = Keys::default();
    let mut counted = Vec::new();
    let mut exempt = Vec::new();
    for holding in &holdings {
        let needed = holding.copies(project)?.needed;
        keys.add(&store, needed.into_iter().map(|(_, copy)| copy))?;
        let terms = holding
            .record
            .as_ref()
            .map(|record| retention::terms(project, record, &holding.history));
        let terms = terms.transpose()?.unwrap_or_default();
        for (n, snapshot) in holding.history.iter().enumerate() {
            let counts = terms.get(n).is_some_and(|kept| kept.term > Term::AskedFor);
            if counts {
                counted.push(snapshot)
            } else {
                exempt.push(snapshot)
            }
        }
    }
    if counted.is_empty() {
        return Ok(0);
    }
    let commits = room_of_commits(project, &counted, &exempt)?;
    keys.add(&store, lists_of(exempt))?;
    Ok(commits + keys.add(&store, lists_of(counted))?)
}

/// Of those that only the `counted` snapshots need, with their LFS files.
fn room_of_commits(project: &Project, counted: &[&Snapshot], exempt: &[&Snapshot]) -> Result<u64> {
    let named_by = |snapshots: &[&Snapshot]| -> HashSet<Oid> {
        snapshots.iter().flat_map(|one| one.git_objects()).collect()
    };
    let only_counted = &named_by(counted) - &named_by(exempt);
    if only_counted.is_empty() {
        return Ok(0);
    }
    let mut in_use = commits::all_in_use(project)?;
    let for_all = commits::needed(project, &in_use)?;
    in_use.retain(|id| !only_counted.contains(id));
    let for_the_rest = commits::needed(project, &in_use)?;
    let large_files = for_all
        .files
        .iter()
        .filter(|key| !for_the_rest.files.contains(key));
    Ok(for_all.room_beyond(&for_the_rest) + project.store().room_of(large_files))
}
