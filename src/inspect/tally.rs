//! A bound on the walk, so that a data set of a million files slows nobody.

use std::collections::HashMap;

use bstr::BString;

use super::{Class, Item, kind};
use crate::name::RepoPath;
use crate::os::files::Stat;

/// Counts the names below some topmost folders.
struct Tally {
    left: usize,
    is_exceeded: bool,
    /// They stand in for their files if those are too many.
    folders: Vec<Item>,
}

#[derive(Default)]
pub struct Tallies {
    all: Vec<Tally>,
    by_name: HashMap<RepoPath, TallyId>,
}

#[derive(Clone, Copy)]
pub struct TallyId(usize);

impl Tallies {
    /// Folders that are given the same `name` may have `most` files together.
    pub fn begin(
        &mut self,
        name: RepoPath,
        most: usize,
        folder: RepoPath,
        stat: Stat,
        class: Class,
    ) -> TallyId {
        let id = *self.by_name.entry(name).or_insert(TallyId(self.all.len()));
        if id.0 == self.all.len() {
            self.all.push(Tally {
                left: most,
                is_exceeded: false,
                folders: Vec::new(),
            });
        }
        self.all[id.0]
            .folders
            .push(Item::left_out(folder, Some(stat), class));
        id
    }

    /// How many names of a folder are worth reading. One more than may be shows that there are too many.
    pub fn worth_reading(&self, id: TallyId) -> usize {
        self.all[id.0].left.saturating_add(1)
    }

    pub fn count(&mut self, id: TallyId, names: usize) {
        let tally = &mut self.all[id.0];
        tally.is_exceeded |= names > tally.left;
        tally.left = tally.left.saturating_sub(names);
    }

    pub fn is_exceeded(&self, id: TallyId) -> bool {
        self.all[id.0].is_exceeded
    }

    /// An item for each folder that was not read to its end.
    pub fn into_unread(self) -> impl Iterator<Item = Item> {
        let exceeded = self.all.into_iter().filter(|tally| tally.is_exceeded);
        exceeded.flat_map(|tally| tally.folders)
    }
}

/// Of a folder with too many names: some that hint at its size, and the precious files, which may be among the unread.
pub fn keep_a_sample(names: &mut Vec<(BString, bool)>) {
    const SAMPLE: usize = 1000;
    let rest = names.split_off(SAMPLE.min(names.len()));
    names.extend(rest.into_iter().filter(|(name, _)| kind::is_precious(name)));
    for usual in [".env", ".env.local", ".envrc"] {
        if names.iter().all(|(name, _)| name != usual) {
            names.push((usual.into(), false));
        }
    }
}
