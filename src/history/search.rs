//! Finding the changes at some paths, or in which a text came or went.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::timeline::{Point, Timeline};
use crate::git::{Oid, Repo};
use crate::snapshot::compare::Changed;
use crate::snapshot::{Snapshot, Version};
use crate::state::{Project, StoreKey};

/// A larger stored file is data, and is not read into memory.
const LARGEST: u64 = 64 << 20;

pub struct Search {
    text: BString,
    /// How often each version has it. Most are the end of one change and the start of the next.
    in_git: HashMap<Oid, usize>,
    in_store: HashMap<StoreKey, usize>,
}

impl Search {
    pub fn new(text: impl Into<BString>) -> Self {
        Self {
            text: text.into(),
            in_git: HashMap::new(),
            in_store: HashMap::new(),
        }
    }

    pub fn matches(&mut self, project: &Project, changed: &Changed) -> Result<bool> {
        Ok(self.count(project, changed.before)? != self.count(project, changed.after)?)
    }

    fn count(&mut self, project: &Project, version: Option<Version>) -> Result<usize> {
        let count = |content: Vec<u8>| content.find_iter(&self.text).count();
        Ok(match version {
            Some(Version::Git(entry)) => match self.in_git.get(&entry.id) {
                Some(known) => *known,
                None => *self
                    .in_git
                    .entry(entry.id)
                    .or_insert(count(project.repo.read(entry.id)?)),
            },
            Some(Version::Stored { key, .. }) => match self.in_store.get(&key) {
                Some(known) => *known,
                None if project
                    .store()
                    .size_of(key)
                    .is_none_or(|size| size > LARGEST) =>
                {
                    0
                }
                None => *self
                    .in_store
                    .entry(key)
                    .or_insert(count(project.store().read(key)?)),
            },
            None => 0,
        })
    }
}

/// The snapshots that surely have no such change since the one before. Git's trees alone show that for most.
pub fn ruled_out<'t>(
    repo: &Repo,
    timelines: impl Iterator<Item = &'t Timeline>,
    places: &[BString],
    text: Option<&[u8]>,
) -> Result<HashSet<Oid>> {
    // For each snapshot, its trees that are not those of the one before.
    let mut steps: Vec<(Oid, Vec<[Oid; 2]>)> = Vec::new();
    for timeline in timelines {
        let snapshots: Vec<&Snapshot> =
            timeline.points.iter().filter_map(Point::snapshot).collect();
        let trees = snapshots
            .iter()
            .map(|snapshot| snapshot.file_trees(repo))
            .collect::<Result<Vec<_>>>()?;
        for ([newer, older], [new_trees, old_trees]) in
            snapshots.array_windows().zip(trees.array_windows())
        {
            if (older.manifest_key, older.output_key) == (newer.manifest_key, newer.output_key) {
                let pairs = old_trees
                    .iter()
                    .zip(new_trees)
                    .filter(|(old, new)| old != new);
                steps.push((newer.id, pairs.map(|(old, new)| [*old, *new]).collect()));
            }
        }
    }
    let pairs: Vec<[Oid; 2]> = steps.iter().flat_map(|(_, pairs)| pairs).copied().collect();
    let alike = repo.git.alike_trees(&pairs, places, text)?;
    steps.retain(|(_, pairs)| pairs.iter().all(|pair| alike.contains(pair)));
    Ok(steps.into_iter().map(|(id, _)| id).collect())
}
