//! Telling output, of which only the newest copy matters, from precious files, of which every version does.
//!
//! Each piece of output has a root: a folder, a single file, or a database with its side files.

use std::collections::{HashMap, HashSet};

use bstr::{BString, ByteSlice};

use super::patterns::Patterns;
use super::{Class, Item, Kind, database};
use crate::git::Checkout;
use crate::git::index::Index;
use crate::os::path;
use crate::state::Settings;

const WELL_KNOWN: [&str; 12] = [
    "dist",
    "build",
    "out",
    "coverage",
    "htmlcov",
    ".nyc_output",
    "test-results",
    "playwright-report",
    "storybook-static",
    "_site",
    "log",
    "logs",
];
pub const MANY_FILES: usize = 100;
pub const LARGE: u64 = 1 << 20;

/// Whether programs write such a file or folder by themselves, so that it is no sign of anybody at work.
pub fn is_log(path: &[u8]) -> bool {
    has_the_name_of_a_log(path)
        || path
            .split_str("/")
            .any(|part| matches!(part, b"log" | b"logs"))
}

fn has_the_name_of_a_log(path: &[u8]) -> bool {
    path::last_part(path)
        .split_str(".")
        .skip(1)
        .any(|ending| matches!(ending, b"log" | b"out" | b"pid"))
}

/// What the folders above a file say of it. A folder is given by the length of its path.
#[derive(Clone, Copy, Default)]
struct Place {
    is_precious: bool,
    /// The topmost one that is output by its name.
    root: Option<usize>,
    /// The one that is output if it has many files.
    ignored_folder: Option<usize>,
}

struct Rules<'a> {
    output: Patterns,
    precious: Patterns,
    index: &'a Index,
    ignored: HashSet<&'a [u8]>,
}

impl Rules<'_> {
    fn place_of(&self, file: &[u8]) -> Place {
        let mut place = Place::default();
        let mut is_exempt = false;
        // A rule such as `reports/*` ignores the files, and not their folder.
        if !path::parent(file).is_empty() && !self.index.has_files_in(path::parent(file)) {
            place.ignored_folder = Some(path::parent(file).len());
        }
        for folder in path::folders_above(file) {
            let is_well_known = WELL_KNOWN
                .iter()
                .any(|name| name.as_bytes() == path::last_part(folder));
            let verdict = self.output.verdict(folder, true);
            if verdict.unwrap_or_else(|| is_well_known && !self.index.has_files_in(folder)) {
                place.root = Some(folder.len());
            }
            if self.ignored.contains(folder) {
                place.ignored_folder = Some(folder.len());
            }
            is_exempt |= verdict == Some(false);
            place.is_precious |= self.precious.matches(folder, true);
        }
        if is_exempt {
            Place {
                ignored_folder: None,
                ..place
            }
        } else {
            place
        }
    }

    /// The length of an ignored file's root. `neighbours` counts the ignored files of its ignored folder.
    fn root_of(&self, file: &[u8], size: u64, place: Place, neighbours: usize) -> Option<usize> {
        let folder = place.root.or(if neighbours >= MANY_FILES {
            place.ignored_folder
        } else {
            None
        });
        match self.output.verdict(file, false) {
            _ if place.is_precious || self.precious.matches(file, false) => None,
            Some(true) => folder.or(Some(file.len())),
            Some(false) => None,
            None if path::last_part(file).starts_with(b".env") => None,
            None if folder.is_some() => folder,
            None if size >= LARGE
                || has_the_name_of_a_log(file)
                || database::is_named_like_one(file) =>
            {
                Some(file.len())
            }
            None => None,
        }
    }
}

/// `items` are in order, and `ignored` are the paths that an ignore rule matches.
pub(super) fn mark(
    checkout: &Checkout,
    settings: &Settings,
    index: &Index,
    ignored: &[BString],
    items: &mut [Item],
) {
    let rules = Rules {
        output: Patterns::new(settings.output.clone()),
        precious: Patterns::new(settings.precious.clone()),
        index,
        ignored: ignored.iter().map(|path| path.as_slice()).collect(),
    };
    let (mut places, mut counts) = (HashMap::new(), HashMap::new());
    for file in items
        .iter()
        .filter(|item| item.is_ignored())
        .map(|item| item.path.as_slice())
    {
        let place = *places
            .entry(path::parent(file))
            .or_insert_with(|| rules.place_of(file));
        *counts
            .entry(place.ignored_folder.map(|length| &file[..length]))
            .or_insert(0) += 1;
    }
    let root_of = |item: &Item| {
        let file = item.path.as_slice();
        if item.is_left_out {
            return item.output_root_length;
        }
        if item.is_ignored() {
            let place = *places.get(path::parent(file))?;
            let neighbours = *counts.get(&place.ignored_folder.map(|length| &file[..length]))?;
            return rules.root_of(file, item.stat?.size, place, neighbours);
        }
        // Too large for git, it is data whether or not anybody has written a rule for it.
        let is_data = item.class == Class::Work(Kind::Large) && index.get(file).is_none();
        if is_data && !rules.place_of(file).is_precious && !rules.precious.matches(file, false) {
            return Some(file.len());
        }
        None
    };
    let roots: Vec<Option<usize>> = items.iter().map(root_of).collect();
    for (item, root) in items.iter_mut().zip(roots) {
        item.output_root_length = root;
    }
    join_side_files(checkout, items);
}

/// A side file is of its database's kind, whatever the ignore rules say.
fn join_side_files(checkout: &Checkout, items: &mut [Item]) {
    for n in 0..items.len() {
        let main = database::main_of(&items[n].path);
        if main != items[n].path
            && !items[n].is_left_out
            && items[n].stat.is_some()
            && database::is_at(&checkout.worktree.path, main)
        {
            let found = items.binary_search_by(|item| item.path.as_slice().cmp(main));
            items[n].output_root_length =
                found.ok().and_then(|main| items[main].output_root_length);
        }
    }
}
