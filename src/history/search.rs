//! Finding the changes at some paths, or in which a text came or went.

use std::collections::HashMap;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::git::Oid;
use crate::snapshot::Version;
use crate::snapshot::compare::Changed;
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

    pub fn matches(&mut self, project: &Project, changed: &Changed) -> Result<bool> {
        let [before, after] = changed.as_stored();
        Ok(self.count(project, before)? != self.count(project, after)?)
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
