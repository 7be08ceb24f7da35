//! The snapshots of all trees together, and the room that they take.

use std::collections::HashSet;

use anyhow::Result;

use super::copies::{self, Copies};
use super::retention::{self, Term};

use crate::snapshot::{self, Keys, Output, Snapshot};
use crate::state::{Project, Record, TreeId};
use crate::vault::StoreKey;
use crate::vault::log;

/// What one owner has saved.
pub struct Holding {
    pub id: TreeId,
    /// None for a deleted branch, and where it is damaged.
    pub record: Option<Record>,
    pub history: Vec<Snapshot>,
}

/// They are found by their logs, so that a damaged record hides none.
pub fn all(project: &Project) -> Result<Vec<Holding>> {
    let of = |id| {
        Ok(Holding {
            id,
            record: project.record(id).ok().flatten(),
            history: snapshot::history(project, id)?,
        })
    };
    log::owners(&project.repo)?.into_iter().map(of).collect()
}

impl Holding {
    pub fn copies(&self, project: &Project) -> Result<Copies> {
        match &self.record {
            Some(record) => copies::of(project, record, &self.history),
            None => Ok(Copies {
                needed: self.all_copies(project)?,
                spare: Vec::new(),
            }),
        }
    }

    /// The list of each output that it has ever had.
    pub fn all_copies(&self, project: &Project) -> Result<Vec<StoreKey>> {
        let (mut lists, mut seen) = (Vec::new(), HashSet::new());
        for snapshot in &self.history {
            if snapshot
                .lists
                .output
                .is_some_and(|key| seen.insert(key) && project.store().has(key))
            {
                lists.extend(snapshot.outputs(project)?.iter().filter_map(Output::list));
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
    let (holdings, store, mut keys) = (all(project)?, project.store(), Keys::default());
    let (mut counted, mut exempt) = (Vec::new(), Vec::new());
    for holding in &holdings {
        keys.add(&store, holding.copies(project)?.needed)?;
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
    keys.add(&store, lists_of(exempt))?;
    keys.add(&store, lists_of(counted))
}
