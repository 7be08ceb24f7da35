//! Reading the index, without its lock.

use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};
use bstr::{BStr, BString, ByteSlice};
use gix_index::entry::Flags;
use gix_index::extension::Tree as CachedTree;

use super::scratch::{Scratch, copy_index};
use super::trees::{self, Edits, Entry};
use super::{Algorithm, Checkout, Oid, Repo};
use crate::os::files::{self, Stat};
use crate::os::path;
use crate::text::show_path;

pub struct Index {
    state: gix_index::State,
    /// Of the index file when it was read; none if there was none.
    pub stat: Option<Stat>,
    /// The places of the few entries that have a flag or a conflict, or are attribute files.
    unusual: OnceLock<Vec<usize>>,
}

const FLAGS_AND_STAGES: Flags = Flags::STAGE_MASK
    .union(Flags::INTENT_TO_ADD)
    .union(Flags::ASSUME_VALID)
    .union(Flags::SKIP_WORKTREE);

/// One line of `git ls-files --stage`.
#[derive(Clone, Copy)]
pub struct Tracked<'i> {
    index: &'i Index,
    raw: &'i gix_index::Entry,
}

impl<'i> Tracked<'i> {
    pub fn path(&self) -> &'i BStr {
        self.raw.path(&self.index.state)
    }

    pub fn entry(&self) -> Entry {
        Entry {
            mode: self.raw.mode.bits(),
            id: Oid(self.raw.id),
        }
    }

    /// 1 to 3 in a conflict, else 0.
    pub fn stage(&self) -> u32 {
        self.raw.stage_raw()
    }

    pub fn is_intent_to_add(&self) -> bool {
        self.raw.flags.contains(Flags::INTENT_TO_ADD)
    }

    pub fn is_assumed_unchanged(&self) -> bool {
        self.raw.flags.contains(Flags::ASSUME_VALID)
    }

    pub fn skips_worktree(&self) -> bool {
        self.raw.flags.contains(Flags::SKIP_WORKTREE)
    }

    /// As of when git last read the file.
    pub fn was_changed_since(&self, moment: (i64, u32)) -> bool {
        (
            i64::from(self.raw.stat.ctime.secs),
            self.raw.stat.ctime.nsecs,
        ) >= moment
    }

    /// Zero also stands for "unknown".
    pub fn has_other_size_than(&self, stat: &Stat) -> bool {
        self.raw.stat.size != 0 && self.raw.stat.size != stat.size as u32
    }

    pub fn has_the_times_of(&self, stat: &Stat) -> bool {
        let known = &self.raw.stat;
        (known.mtime.secs, known.mtime.nsecs) == (stat.modified.0 as u32, stat.modified.1)
            && known.size == stat.size as u32
    }

    /// Whether the file is untouched since git read it. Stricter than git: to the nanosecond, with
    /// the change time, and whatever the config or the entry's flags say.
    pub fn is_untouched(&self, stat: &Stat) -> bool {
        let known = &self.raw.stat;
        let same = |known: gix_index::entry::stat::Time, time: (i64, u32)| {
            (known.secs, known.nsecs) == (time.0 as u32, time.1)
        };
        // A write in the clock tick in which the index was written leaves no trace in the times.
        let is_settled = self
            .index
            .stat
            .is_some_and(|index| stat.changed < index.modified);
        is_settled
            && same(known.mtime, stat.modified)
            && same(known.ctime, stat.changed)
            && (known.size, known.ino) == (stat.size as u32, stat.inode as u32)
    }
}

/// The entries below one folder.
#[derive(Clone, Copy)]
pub struct Span<'i> {
    index: &'i Index,
    entries: &'i [gix_index::Entry],
    /// The length of the folder's path with its slash.
    depth: usize,
}

pub enum Child<'i> {
    Leaf(Tracked<'i>),
    Folder(Span<'i>),
}

impl<'i> Span<'i> {
    pub fn iter(self) -> impl Iterator<Item = Tracked<'i>> {
        self.entries.iter().map(move |raw| Tracked {
            index: self.index,
            raw,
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
                .partition_point(|entry| entry.path(&self.index.state).starts_with(&path[..depth]));
            let (entries, rest) = self.entries.split_at(length);
            self.entries = rest;
            Some((
                &path[self.depth..depth - 1],
                Child::Folder(Span {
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
            index.state = Self::read(&copy, checkout.repo.algorithm)?.state;
            ensure!(index.is_whole(), "git would not expand the index");
        }
        index.ensure_order().with_context(damaged)?;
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
            return Ok(Self {
                state: gix_index::State::new(algorithm),
                stat: None,
                unusual: OnceLock::new(),
            });
        };
        let stat = Stat::of_open(&opened)?;
        ensure!(stat.is_file(), "it is not a file");
        // SAFETY: git never writes to an index, but replaces it, and maps it in the same way.
        let content = unsafe {
            memmap2::MmapOptions::new()
                .populate()
                .map_copy_read_only(&opened)?
        };
        let limit = Some(content.len().saturating_mul(16).max(1 << 20));
        let options = gix_index::decode::Options {
            thread_limit: Some(1),
            alloc_limit_bytes: limit,
            ..Default::default()
        };
        let decoded = gix_index::State::from_bytes(
            &content,
            std::time::UNIX_EPOCH.into(),
            algorithm,
            options,
        );
        Ok(Self {
            state: decoded.map_err(|error| anyhow!("{error}"))?.0,
            stat: Some(stat),
            unusual: OnceLock::new(),
        })
    }

    /// A split or sparse one does not list every file itself.
    pub fn is_whole(&self) -> bool {
        self.state.link().is_none() && !self.state.is_sparse()
    }

    /// The walk depends on the order, and must never be led out of the tree.
    fn ensure_order(&self) -> Result<()> {
        let (mut previous, mut folder) = ((&b""[..], 0), &b""[..]);
        for tracked in self.all().iter() {
            let current = (tracked.path().as_bytes(), tracked.stage());
            // Most entries share a folder that has been checked already.
            let name = current
                .0
                .strip_prefix(folder)
                .filter(|name| !name.contains(&b'/'));
            let is_confined = name.map_or_else(
                || path::is_confined(current.0),
                |name| !matches!(name, b"" | b"." | b".."),
            );
            ensure!(previous < current && is_confined, "it has a bad entry");
            if name.is_none() {
                folder = &current.0[..current.0.len() - path::last_part(current.0).len()];
            }
            previous = current;
        }
        Ok(())
    }

    pub fn all(&self) -> Span<'_> {
        Span {
            index: self,
            entries: self.state.entries(),
            depth: 0,
        }
    }

    /// The entry of a path that is not in conflict.
    pub fn get(&self, path: &[u8]) -> Option<Tracked<'_>> {
        let raw = self
            .state
            .entry_by_path_and_stage(path.as_bstr(), gix_index::entry::Stage::Unconflicted)?;
        Some(Tracked { index: self, raw })
    }

    /// Whether a folder has tracked files, other than the likes of `.gitkeep`.
    pub fn has_files_in(&self, folder: &[u8]) -> bool {
        let inside = self
            .state
            .prefixed_entries([folder, b"/"].concat().as_bstr())
            .unwrap_or_default();
        inside
            .iter()
            .any(|entry| !path::last_part(entry.path(&self.state)).starts_with(b"."))
    }

    fn unusual(&self) -> impl Iterator<Item = Tracked<'_>> {
        let places = self.unusual.get_or_init(|| {
            let is_unusual = |it: &Tracked| {
                it.raw.flags.intersects(FLAGS_AND_STAGES) || trees::is_attribute_file(it.path())
            };
            self.all()
                .iter()
                .enumerate()
                .filter(|(_, tracked)| is_unusual(tracked))
                .map(|(place, _)| place)
                .collect()
        });
        places.iter().map(|place| Tracked {
            index: self,
            raw: self.state.entry(*place),
        })
    }

    /// The entries that say what a tree cannot: a flag, or a stage of a conflict.
    pub fn flagged(&self) -> impl Iterator<Item = Tracked<'_>> {
        self.unusual()
            .filter(|tracked| tracked.raw.flags.intersects(FLAGS_AND_STAGES))
    }

    pub fn has_flags_or_conflicts(&self) -> bool {
        self.flagged().next().is_some()
    }

    pub fn has_conflicts(&self) -> bool {
        self.flagged().any(|tracked| tracked.stage() > 0)
    }

    pub fn attribute_files(&self) -> Vec<(BString, Entry)> {
        let found = self
            .unusual()
            .filter(|tracked| trees::is_attribute_file(tracked.path()) && tracked.stage() == 0);
        found
            .map(|tracked| (tracked.path().to_owned(), tracked.entry()))
            .collect()
    }

    /// The edits that turn a tree into what is staged. Conflicts are left out, and a path that is
    /// only intended to be added counts as not there.
    pub fn staged_since(&self, repo: &Repo, tree: Oid) -> Result<Edits> {
        let mut edits = Edits::new();
        compare(repo, self.all(), self.state.tree(), Some(tree), &mut edits)?;
        Ok(edits)
    }
}

fn compare(
    repo: &Repo,
    span: Span,
    cached: Option<&CachedTree>,
    tree: Option<Oid>,
    edits: &mut Edits,
) -> Result<()> {
    if cached.is_some_and(|cached| {
        cached.num_entries == Some(span.entries.len() as u32) && Some(Oid(cached.id)) == tree
    }) {
        return Ok(());
    }
    let (mut leaves, mut folders) = (repo.listing(tree)?, trees::Listing::new());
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
                    edits.insert(tracked.path().to_owned(), Some(tracked.entry()));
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
