//! Finding the changes at some paths, or in which a text came or went.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use anyhow::Result;
use bstr::{BString, ByteSlice};
use rayon::prelude::*;

use crate::git::Oid;
use crate::name::RepoPath;
use crate::snapshot::compare::Changed;
use crate::snapshot::{Differ, Snapshot, Version};
use crate::state::Project;
use crate::vault::StoreKey;
use crate::vault::store::Store;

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

    /// Greater if the text came, and less if it went.
    pub fn compare(&mut self, project: &Project, changed: &Changed) -> Result<Ordering> {
        let [before, after] = changed.as_stored();
        Ok(self
            .count(project, after)?
            .cmp(&self.count(project, before)?))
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
            Some(Version::Stored { key, .. }) => self.count_in_store(&project.store(), key)?,
            None => 0,
        })
    }

    fn count_in_store(&mut self, store: &Store, key: StoreKey) -> Result<usize> {
        if let Some(known) = self.in_store.get(&key) {
            return Ok(*known);
        }
        let count = match store.size_of(key) {
            Some(..=LARGEST) => store.read(key)?.find_iter(&self.text).count(),
            _ => 0,
        };
        self.in_store.insert(key, count);
        Ok(count)
    }
}

/// The snapshots that surely have no such change since the one before. Their lists of files alone show that for most.
/// `pairs` are newest first.
pub fn ruled_out<'s>(
    project: &Project,
    pairs: impl Iterator<Item = [&'s Snapshot; 2]>,
    places: &[RepoPath],
    search: Option<&Search>,
) -> HashSet<Oid> {
    let the_rest = |it: &Snapshot| (it.head.commit, it.lists.manifest, it.lists.output);
    let pairs: Vec<_> = pairs
        .filter(|[older, newer]| the_rest(newer) == the_rest(older))
        .collect();
    let store = project.store();
    // In a long run, most of what one pair needs has been read for another.
    let length = pairs.len().div_ceil(rayon::current_num_threads()).max(1);
    let runs = pairs.par_chunks(length).flat_map_iter(|run| {
        let mut differ = Differ::new(&store, places);
        let mut search = search.map(|search| Search::new(search.text.clone()));
        let mut ids = Vec::new();
        for [older, newer] in run {
            let lists = [older.lists.files, newer.lists.files];
            if let Ok(false) = may_match(&store, &mut differ, lists, search.as_mut()) {
                ids.push(newer.id);
            }
        }
        ids
    });
    runs.collect()
}

fn may_match(
    store: &Store,
    differ: &mut Differ,
    lists: [Option<StoreKey>; 2],
    mut search: Option<&mut Search>,
) -> Result<bool> {
    for versions in differ.between(lists)?.into_values() {
        let (Some(search), [Some(old), Some(new)]) = (&mut search, versions) else {
            return Ok(true);
        };
        if search.count_in_store(store, old)? != search.count_in_store(store, new)? {
            return Ok(true);
        }
    }
    Ok(false)
}
