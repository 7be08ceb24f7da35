//! What is too large for the snapshots of the main checkout. People keep data sets and whole clones there,
//! and a mere `cd` must not copy those.

use std::collections::BTreeMap;
use std::path::Path;

use bstr::{BString, ByteSlice};

use super::finding::{Class, Item, Kind};
use super::output::MANY_FILES;
use crate::git::Checkout;
use crate::git::index::Index;
use crate::os::files::{self, Stat};
use crate::os::path;
use crate::state::Settings;
use crate::vault::place;

/// However small they are, more files than this take too long to look at after each change.
const MOST_FILES: usize = 20_000;
const MOST_UNTRACKED: u64 = 1 << 30;

/// What a snapshot is to have although it is large.
#[derive(Clone, Debug, Default)]
pub enum Exception {
    #[default]
    None,
    /// All that git does not ignore, for a save that the user asks for.
    Work,
    /// These files and folders, which are about to be deleted, as far as the budget holds them.
    AtStake(Vec<BString>),
}

/// How much of one folder may be saved.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    bytes: u64,
    files: usize,
    seen_bytes: u64,
    seen_files: usize,
}

impl Exception {
    fn names(&self, root: &[u8]) -> bool {
        let Self::AtStake(paths) = self else {
            return false;
        };
        path::Footprint::of(paths.iter().map(|path| path.as_slice())).touches(root)
    }

    pub(super) fn allowance(&self, settings: &Settings, largest: u64, root: &[u8]) -> Allowance {
        let (bytes, files) = if self.names(root) {
            (room_in_budget(settings), usize::MAX)
        } else {
            (0, MOST_FILES)
        };
        Allowance {
            bytes: bytes.max(largest),
            files,
            seen_bytes: 0,
            seen_files: 0,
        }
    }
}

/// Nine tenths of the budget. The rest is for the snapshots of source.
fn room_in_budget(settings: &Settings) -> u64 {
    settings.autosave_budget / 10 * 9
}

impl Allowance {
    pub fn count(&mut self, file: &Stat) {
        self.seen_bytes += file.size;
        self.seen_files += 1;
    }

    fn is_exceeded(&self) -> bool {
        self.seen_bytes > self.bytes || self.seen_files > self.files
    }

    /// An ignored folder with few files is no output, and each of those is judged by itself.
    pub fn is_exceeded_by_output(&self) -> bool {
        self.is_exceeded() && self.seen_files >= MANY_FILES
    }

    /// Stops reading as soon as the answer is known.
    pub fn holds(mut self, folder: &Path) -> bool {
        let mut queue = vec![folder.to_owned()];
        while !self.is_exceeded()
            && let Some(next) = queue.pop()
        {
            match Stat::of(&next) {
                Ok(Some(stat)) if stat.is_folder() => queue.extend(
                    files::names_in(&next)
                        .unwrap_or_default()
                        .iter()
                        .map(|name| path::under(&next, name)),
                ),
                Ok(Some(stat)) => self.count(&stat),
                _ => {}
            }
        }
        !self.is_exceeded()
    }
}

/// Marks the output that is larger than `largest`, and untracked files beyond what any disk should hold twice.
pub(super) fn mark(
    checkout: &Checkout,
    settings: &Settings,
    index: &Index,
    largest: u64,
    exception: &Exception,
    items: &mut [Item],
) {
    let is_exempt = |item: &Item| matches!(exception, Exception::Work) && !item.is_ignored();
    let mut room = room_in_budget(settings);
    let output_root = |item: &Item| {
        if is_exempt(item) {
            None
        } else {
            item.output_root_length
        }
    };
    for (root, size, members) in groups(items, output_root) {
        if size > largest && size <= room && exception.names(&root) {
            room -= size;
        } else if size > largest {
            for n in members {
                items[n].leave_out(root.len());
            }
        }
    }

    let untracked_root = |item: &Item| {
        let is_plain = item.class == Class::Work(Kind::Untracked)
            && item.output_root().is_none()
            && !is_exempt(item);
        if !is_plain || index.get(&item.path).is_some() {
            return None;
        }
        let new_folders =
            path::folders_above(&item.path).take_while(|folder| !index.has_files_in(folder));
        Some(new_folders.last().map_or(item.path.len(), <[u8]>::len))
    };
    let vault = place::outer(checkout.repo);
    let disk = vault.as_ref().unwrap_or(&checkout.repo.common);
    let mut room = MOST_UNTRACKED
        .max(settings.autosave_budget)
        .min(files::spare_room(disk) / 2);
    for (root, size, members) in groups(items, untracked_root) {
        if size > largest && size > room {
            for n in members {
                items[n].leave_out(root.len());
            }
        } else {
            room = room.saturating_sub(size);
        }
    }
}

/// Each root with its size and the places of its items, the smallest first.
fn groups(
    items: &[Item],
    root_length: impl Fn(&Item) -> Option<usize>,
) -> Vec<(BString, u64, Vec<usize>)> {
    let mut by_root: BTreeMap<&[u8], (u64, Vec<usize>)> = BTreeMap::new();
    for (n, item) in items.iter().enumerate() {
        if let Some(length) = root_length(item) {
            let (size, members) = by_root.entry(item.path[..length].as_bytes()).or_default();
            *size += item.stat.map_or(0, |stat| stat.size);
            members.push(n);
        }
    }
    let mut groups: Vec<_> = by_root
        .into_iter()
        .map(|(root, (size, members))| (root.into(), size, members))
        .collect();
    groups.sort_by_key(|(_, size, _)| *size);
    groups
}
