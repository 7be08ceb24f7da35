//! Git's index: its file format, edits to it, and swapping a new one in.
//!
//! This file reads it, without its lock.

pub mod edit;
pub mod file;
pub mod scratch;
pub mod swap;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use bstr::{BStr, ByteSlice};
use gix_index::extension::Tree as CachedTree;

use super::objects::trees::{self, Edits, TreeEntry};
use super::{Algorithm, Checkout, Oid, Repo};
use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::path;
use crate::text::show_path;
use file::{ASSUME_UNCHANGED, Field, INTENT_TO_ADD, IndexFile, SKIP_WORKTREE, STAGE, Slot};
use scratch::{Scratch, copy_index};

#[derive(Default)]
pub struct Index {
    file: IndexFile,
    /// Of the index file when it was read; none if there was none.
    pub stat: Option<Stat>,
    /// The few entries that have a flag or a conflict, or are attribute files.
    unusual: Vec<Slot>,
}

const FLAGS_AND_STAGES: u32 = STAGE | INTENT_TO_ADD | ASSUME_UNCHANGED | SKIP_WORKTREE;

/// One line of `git ls-files --stage`.
#[derive(Clone, Copy)]
pub struct Tracked<'i> {
    index: &'i Index,
    slot: &'i Slot,
}

impl<'i> Tracked<'i> {
    pub fn path(&self) -> &'i BStr {
        self.index.file.path(self.slot).as_bstr()
    }

    fn number(&self, field: Field) -> u32 {
        self.index.file.number(self.slot, field)
    }

    fn has(&self, flags: u32) -> bool {
        self.slot.flags & flags != 0
    }

    pub fn entry(&self) -> TreeEntry {
        TreeEntry {
            mode: self.number(Field::Mode),
            id: self.index.file.id(self.slot),
        }
    }

    /// 1 to 3 in a conflict, else 0.
    pub fn stage(&self) -> u32 {
        (self.slot.flags & STAGE) >> STAGE.trailing_zeros()
    }

    pub fn is_intent_to_add(&self) -> bool {
        self.has(INTENT_TO_ADD)
    }

    pub fn is_assumed_unchanged(&self) -> bool {
        self.has(ASSUME_UNCHANGED)
    }

    pub fn skips_worktree(&self) -> bool {
        self.has(SKIP_WORKTREE)
    }

    /// As of when git last read the file.
    pub fn was_changed_since(&self, moment: (i64, u32)) -> bool {
        let seconds = i64::from(self.number(Field::Changed));
        (seconds, self.number(Field::ChangedNanos)) >= moment
    }

    /// Zero also stands for "unknown".
    pub fn has_other_size_than(&self, stat: &Stat) -> bool {
        let size = self.number(Field::Size);
        size != 0 && size != stat.size as u32
    }

    pub fn has_the_times_of(&self, stat: &Stat) -> bool {
        self.number(Field::Modified) == stat.modified.0 as u32
            && self.number(Field::ModifiedNanos) == stat.modified.1
            && self.number(Field::Size) == stat.size as u32
    }

    /// Whether the file is untouched since git read it. Stricter than git: to the nanosecond, with
    /// the change time, and whatever the config or the entry's flags say.
    pub fn is_untouched(&self, stat: &Stat) -> bool {
        // A write in the clock tick in which the index was written leaves no trace in the times.
        let is_settled = self
            .index
            .stat
            .is_some_and(|index| stat.changed < index.modified);
        is_settled
            && self.has_the_times_of(stat)
            && self.number(Field::Changed) == stat.changed.0 as u32
            && self.number(Field::ChangedNanos) == stat.changed.1
            && self.number(Field::Inode) == stat.inode as u32
    }
}

/// The entries below one folder.
#[derive(Clone, Copy)]
pub struct Entries<'i> {
    index: &'i Index,
    entries: &'i [Slot],
    /// The length of the folder's path with its slash.
    depth: usize,
}

pub enum Child<'i> {
    Leaf(Tracked<'i>),
    Folder(Entries<'i>),
}

impl<'i> Entries<'i> {
    pub fn iter(self) -> impl Iterator<Item = Tracked<'i>> {
        self.entries.iter().map(move |slot| Tracked {
            index: self.index,
            slot,
        })
    }

    pub fn folder(&self) -> &'i [u8] {
        self.iter().next().map_or(b"", |first| {
            &first.path().as_bytes()[..self.depth.saturating_sub(1)]
        })
    }

    /// What is directly in the folder, by name. A conflict gives one leaf for each stage.
    pub fn children(mut self) -> impl Iterator<Item = (&'i [u8], Child<'i>)> {
        std::iter::from_fn(move || {
            let first = self.iter().next()?;
            let path = first.path().as_bytes();
            let Some(slash) = path[self.depth..].find_byte(b'/') else {
                self.entries = &self.entries[1..];
                return Some((&path[self.depth..], Child::Leaf(first)));
            };
            let depth = self.depth + slash + 1;
            let length = self
                .entries
                .partition_point(|entry| self.index.file.path(entry).starts_with(&path[..depth]));
            let (entries, rest) = self.entries.split_at(length);
            self.entries = rest;
            Some((
                &path[self.depth..depth - 1],
                Child::Folder(Entries {
                    entries,
                    depth,
                    ..self
                }),
            ))
        })
    }
}

impl Index {
    pub fn of(checkout: &Checkout) -> Result<Self> {
        let file = checkout.worktree.git_dir.join("index");
        let damaged = || format!("the index {} is damaged", show_path(&file));
        let mut index = Self::read(&file, checkout.repo.algorithm).with_context(damaged)?;
        if !index.is_whole() {
            let scratch = files::temporary_folder()?;
            let copy = scratch.path().join("index");
            copy_index(&file, &copy)?;
            let call = checkout
                .git
                .call(["update-index", "--no-split-index", "--force-write-index"])
                .index(&copy);
            call.set("index.sparse", "false")
                .set("core.splitIndex", "false")
                .run()?;
            index = Self {
                stat: index.stat,
                ..Self::read(&copy, checkout.repo.algorithm).with_context(damaged)?
            };
            ensure!(index.is_whole(), "git would not expand the index");
        }
        Ok(index)
    }

    /// An index that holds just a tree, to stand in for a damaged one.
    pub fn of_tree(checkout: &Checkout, tree: Oid) -> Result<Self> {
        let scratch = Scratch::with_tree(&checkout.git, tree)?;
        Ok(Self {
            stat: None,
            ..Self::read(&scratch.file(), checkout.repo.algorithm)?
        })
    }

    pub fn read(file: &Path, algorithm: Algorithm) -> Result<Self> {
        let Some(opened) = files::optional(std::fs::File::open(file))? else {
            return Ok(Self::default());
        };
        let stat = Stat::of_open(&opened)?;
        ensure!(stat.is_file(), "it is not a file");
        let mut index = Self {
            file: IndexFile::read(&opened, algorithm)?,
            stat: Some(stat),
            unusual: Vec::new(),
        };
        if index.is_whole() {
            index.unusual = check_entries(&index.file)?;
        }
        Ok(index)
    }

    /// A split or sparse one does not list every file itself.
    pub fn is_whole(&self) -> bool {
        !self.file.is_partial
    }

    pub fn all(&self) -> Entries<'_> {
        Entries {
            index: self,
            entries: &self.file.slots,
            depth: 0,
        }
    }

    /// The entries from this path on.
    fn starting_at(&self, path: &[u8]) -> impl Iterator<Item = Tracked<'_>> {
        let slots = &self.file.slots;
        let first = slots.partition_point(|slot| self.file.path(slot) < path);
        slots[first..]
            .iter()
            .map(|slot| Tracked { index: self, slot })
    }

    /// The entry of a path that is not in conflict.
    pub fn get(&self, path: &[u8]) -> Option<Tracked<'_>> {
        let first = self.starting_at(path).next()?;
        (first.path() == path && first.stage() == 0).then_some(first)
    }

    /// Whether a folder has tracked files, other than the likes of `.gitkeep`.
    pub fn has_files_in(&self, folder: &[u8]) -> bool {
        let start = [folder, b"/"].concat();
        self.starting_at(&start)
            .take_while(|tracked| tracked.path().starts_with(&start))
            .any(|tracked| !path::last_part(tracked.path()).starts_with(b"."))
    }

    fn unusual(&self) -> impl Iterator<Item = Tracked<'_>> {
        self.unusual
            .iter()
            .map(|slot| Tracked { index: self, slot })
    }

    /// The entries that say what a tree cannot: a flag, or a stage of a conflict.
    pub fn flagged(&self) -> impl Iterator<Item = Tracked<'_>> {
        self.unusual()
            .filter(|tracked| tracked.has(FLAGS_AND_STAGES))
    }

    pub fn has_flags_or_conflicts(&self) -> bool {
        self.flagged().next().is_some()
    }

    pub fn has_conflicts(&self) -> bool {
        self.flagged().any(|tracked| tracked.stage() > 0)
    }

    pub fn attribute_files(&self) -> Vec<(RepoPath, TreeEntry)> {
        let found = self
            .unusual()
            .filter(|tracked| trees::is_attribute_file(tracked.path()) && tracked.stage() == 0);
        found
            .map(|tracked| (tracked.path().into(), tracked.entry()))
            .collect()
    }

    /// The edits that turn a tree into what is staged. Conflicts are left out, and a path that is
    /// only intended to be added counts as not there.
    pub fn staged_since(&self, repo: &Repo, tree: Oid) -> Result<Edits> {
        let mut edits = Edits::new();
        compare(
            repo,
            self.all(),
            self.file.cached_tree.as_ref(),
            Some(tree),
            &mut edits,
        )?;
        Ok(edits)
    }
}

/// The walk depends on their order, and must never be led out of the tree. Returns the unusual ones.
fn check_entries(file: &IndexFile) -> Result<Vec<Slot>> {
    let mut unusual = Vec::new();
    let mut previous = &b""[..];
    let mut previous_stage = 0;
    let mut name_start = 0;
    for slot in &file.slots {
        let path = file.path(slot);
        let stage = slot.flags & STAGE;
        let shared = length_of_shared_start(previous, path);
        let is_in_order = (previous.get(shared), previous_stage) < (path.get(shared), stage);
        // Most entries share a folder that has been checked already.
        let is_a_neighbour = shared >= name_start && path[shared..].iter().all(|it| *it != b'/');
        if !is_a_neighbour {
            ensure!(path::is_confined(path), "it has a bad entry");
            name_start = path.len() - path::last_part(path).len();
        }
        let name = &path[name_start..];
        let is_a_name = !matches!(name, [] | [b'.'] | [b'.', b'.']);
        ensure!(is_in_order && is_a_name, "it has a bad entry");
        if slot.flags & FLAGS_AND_STAGES != 0 || name[0] == b'.' && trees::is_attribute_file(name) {
            unusual.push(*slot);
        }
        previous = path;
        previous_stage = stage;
    }
    Ok(unusual)
}

/// Eight bytes at a time, since this is most of the time that reading an index takes.
fn length_of_shared_start(one: &[u8], other: &[u8]) -> usize {
    let words = one.as_chunks::<8>().0.iter().zip(other.as_chunks::<8>().0);
    let mut length = 0;
    for (word, other_word) in words {
        if u64::from_ne_bytes(*word) != u64::from_ne_bytes(*other_word) {
            break;
        }
        length += 8;
    }
    while length < one.len().min(other.len()) && one[length] == other[length] {
        length += 1;
    }
    length
}

fn compare(
    repo: &Repo,
    span: Entries,
    cached: Option<&CachedTree>,
    tree: Option<Oid>,
    edits: &mut Edits,
) -> Result<()> {
    if cached.is_some_and(|cached| {
        cached.num_entries == Some(span.entries.len() as u32) && Some(Oid(cached.id)) == tree
    }) {
        return Ok(());
    }
    let mut leaves = repo.listing(tree)?;
    let mut folders = trees::Listing::new();
    folders.extend(leaves.extract_if(.., |_, entry| entry.mode == trees::FOLDER));
    let cached_below: std::collections::HashMap<&[u8], _> = cached
        .iter()
        .flat_map(|cached| &cached.children)
        .map(|child| (child.name.as_slice(), child))
        .collect();
    for (name, child) in span.children() {
        match child {
            Child::Leaf(tracked) if tracked.is_intent_to_add() => {}
            Child::Leaf(tracked) => {
                if leaves.remove(name.as_bstr()) != Some(tracked.entry()) && tracked.stage() == 0 {
                    edits.insert(tracked.path().into(), Some(tracked.entry()));
                }
            }
            Child::Folder(below) => {
                let subtree = folders.remove(name.as_bstr()).map(|entry| entry.id);
                compare(repo, below, cached_below.get(name).copied(), subtree, edits)?;
            }
        }
    }
    edits.extend(
        leaves
            .keys()
            .map(|name| (path::join(span.folder(), name), None)),
    );
    folders.iter().try_for_each(|(name, entry)| {
        repo.diff_below(
            &path::join(span.folder(), name),
            Some(entry.id),
            None,
            edits,
        )
    })
}
