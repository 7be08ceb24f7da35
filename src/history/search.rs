//! Finding the changes at some paths, or in which a text came or went.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use anyhow::Result;
use bstr::{BString, ByteSlice};

use rayon::prelude::*;

use crate::git::Oid;
use crate::snapshot::compare::Changed;
use crate::snapshot::{self, Snapshot, Version};
use crate::state::Project;
use crate::vault::StoreKey;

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
            Some(Version::Stored { key, .. }) => self.count_in_store(project, key)?,
            None => 0,
        })
    }

    fn count_in_store(&mut self, project: &Project, key: StoreKey) -> Result<usize> {
        if let Some(known) = self.in_store.get(&key) {
            return Ok(*known);
        }
        let store = project.store();
        let count = match store.size_of(key) {
            Some(..=LARGEST) => store.read(key)?.find_iter(&self.text).count(),
            _ => 0,
        };
        self.in_store.insert(key, count);
        Ok(count)
    }
}

/// The snapshots that surely have no such change since the one before. Their lists of files alone show that for most.
pub fn ruled_out<'s>(
    project: &Project,
    pairs: impl Iterator<Item = [&'s Snapshot; 2]>,
    is_wanted: impl Fn(&BString) -> bool,
    mut search: Option<&mut Search>,
) -> Result<HashSet<Oid>> {
    let mut steps = Vec::new();
    for [older, newer] in pairs {
        let the_rest = |it: &Snapshot| (it.head.commit, it.lists.manifest, it.lists.output);
        if the_rest(newer) == the_rest(older) {
            steps.push((newer.id, [older.lists.files, newer.lists.files]));
        }
    }
    let store = project.store();
    let differences: Vec<_> = steps
        .par_iter()
        .map(|(_, lists)| snapshot::differences(&store, *lists))
        .collect();

    let mut ruled_out = HashSet::new();
    for ((id, _), paths) in steps.iter().zip(differences) {
        let mut may_match = false;
        for (_, versions) in paths?.into_iter().filter(|(path, _)| is_wanted(path)) {
            may_match |= match (&mut search, versions) {
                (Some(search), [Some(old), Some(new)]) => {
                    search.count_in_store(project, old)? != search.count_in_store(project, new)?
                }
                _ => true,
            };
        }
        if !may_match {
            ruled_out.insert(*id);
        }
    }
    Ok(ruled_out)
}
