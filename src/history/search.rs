//! Finding the changes at some paths, or in which a text came or went.

use std::collections::HashMap;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::git::Oid;
use crate::git::trees::{Entry, SUBMODULE};
use crate::os::path;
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
        Self { text: text.into(), in_git: HashMap::new(), in_store: HashMap::new() }
    }

    pub fn matches(&mut self, project: &Project, changed: &Changed) -> Result<bool> {
        Ok(self.count(project, changed.before)? != self.count(project, changed.after)?)
    }

    /// Whether it comes or goes between two entries of git's.
    fn may_match(&mut self, project: &Project, entries: [Option<Entry>; 2]) -> Result<bool> {
        let [before, after] = entries.map(|entry| entry.map(Version::Git));
        let has_a_submodule = entries.iter().flatten().any(|entry| entry.mode == SUBMODULE);
        Ok(has_a_submodule || self.count(project, before)? != self.count(project, after)?)
    }

    fn count(&mut self, project: &Project, version: Option<Version>) -> Result<usize> {
        let count = |content: Vec<u8>| content.find_iter(&self.text).count();
        Ok(match version {
            Some(Version::Git(entry)) => match self.in_git.get(&entry.id) {
                Some(known) => *known,
                None => *self.in_git.entry(entry.id).or_insert(count(project.repo.read(entry.id)?)),
            },
            Some(Version::Stored { key, .. }) => match self.in_store.get(&key) {
                Some(known) => *known,
                None if project.store().size_of(key).is_none_or(|size| size > LARGEST) => 0,
                None => *self.in_store.entry(key).or_insert(count(project.store().read(key)?)),
            },
            None => 0,
        })
    }
}

/// False if surely no such change lies between two snapshots. Most are ruled out by a few of git's trees.
pub fn may_lie_between(
    project: &Project,
    [older, newer]: [&Snapshot; 2],
    places: &[BString],
    search: Option<&mut Search>,
) -> Result<bool> {
    if (older.manifest_key, older.output_key) != (newer.manifest_key, newer.output_key) {
        return Ok(true);
    }
    let is_near = |file: &BString| {
        places.is_empty() || places.iter().any(|place| path::is_within(place, file) || path::is_within(file, place))
    };
    let (repo, mut changes) = (&project.repo, Vec::new());
    for (old, new) in older.file_trees(repo)?.into_iter().zip(newer.file_trees(repo)?) {
        repo.visit_differences(b"", [Some(old), Some(new)], &is_near, &mut |_, entries| changes.push(entries))?;
    }
    let Some(search) = search else { return Ok(!changes.is_empty()) };
    for entries in changes {
        if search.may_match(project, entries)? {
            return Ok(true);
        }
    }
    Ok(false)
}
