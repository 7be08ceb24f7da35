//! The snapshots of all trees together, and the room that they take.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use bstr::ByteSlice;

use super::copies::{self, Copies};
use super::retention::{self, Term};
use crate::git::Oid;
use crate::snapshot::refs::{SHELF, shelf};
use crate::snapshot::{self, Keys, NEWEST, Output, Snapshot};
use crate::state::{Project, Record, StoreKey, TreeId};

/// What one owner has saved.
pub struct Holding {
    pub id: TreeId,
    /// None for a deleted branch, and where it is damaged.
    pub record: Option<Record>,
    pub history: Vec<Snapshot>,
}

pub fn owners_with_refs(project: &Project) -> Result<BTreeSet<TreeId>> {
    let refs = project.repo.git.refs(&["refs/wt/"])?;
    let mut ids: BTreeSet<_> = refs
        .iter()
        .filter_map(|(name, _)| TreeId::parse(name.split_str("/").nth(2)?))
        .collect();
    for id in project.ids_with(SHELF)? {
        if shelf(project, id)?.contains_key(NEWEST) {
            ids.insert(id);
        }
    }
    Ok(ids)
}

/// They are found by their refs, so that a damaged record hides none.
pub fn all(project: &Project) -> Result<Vec<Holding>> {
    let of = |id| {
        Ok(Holding {
            id,
            record: project.record(id).ok().flatten(),
            history: snapshot::history(project, id)?,
        })
    };
    owners_with_refs(project)?.into_iter().map(of).collect()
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
                .output_key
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
        .flat_map(|snapshot| [snapshot.manifest_key, snapshot.output_key])
        .flatten()
}

pub fn ids_of<'s>(snapshots: impl IntoIterator<Item = &'s Snapshot>) -> Vec<Oid> {
    snapshots.into_iter().map(|snapshot| snapshot.id).collect()
}

/// What the snapshots that count against the budget take, beyond what the others and the branches hold.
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
    keys.add(&store, lists_of(exempt.clone()))?;
    let exempt_objects: HashSet<Oid> = project
        .repo
        .objects_only_in(&ids_of(exempt))?
        .into_iter()
        .collect();
    let mut objects = project.repo.objects_only_in(&ids_of(counted.clone()))?;
    objects.retain(|id| !exempt_objects.contains(id));
    Ok(keys.add(&store, lists_of(counted))? + project.repo.disk_usage(&objects)?)
}
