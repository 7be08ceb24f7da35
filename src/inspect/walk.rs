//! One parallel walk of the tracked folders, with one `lstat` for each file.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use rayon::prelude::*;

use super::problems::FileProblem;
use super::tally::keep_a_sample;
use super::{Depth, Options};
use crate::git::Checkout;
use crate::git::index::{Child, Entries, Index, Tracked};
use crate::git::objects::trees::{self, SUBMODULE};
use crate::name::RepoPath;
use crate::os::files::{self, Folder, Stat};
use crate::os::path;
use crate::os::spelling::{composed, folded};
use crate::state::{FileKind, Policy};
use crate::text::show_path;

/// The part of a tree that may have changed.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    paths: HashSet<RepoPath>,
    /// These two are folded, since an event has the spelling on disk, which may not be the index's.
    places: HashSet<RepoPath>,
    folders_above: HashSet<RepoPath>,
}

impl Scope {
    /// Each path, relative to the tree, stands for all below it too.
    pub fn of(paths: impl IntoIterator<Item = RepoPath>) -> Self {
        let paths: HashSet<RepoPath> = paths.into_iter().collect();
        let places: HashSet<RepoPath> = paths.iter().map(|path| folded(path)).collect();
        let folders_above = places
            .iter()
            .flat_map(|path| path::folders_above(path))
            .map(RepoPath::from)
            .collect();
        Self {
            paths,
            places,
            folders_above,
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.paths.iter()
    }

    /// The empty path is the whole tree.
    pub(super) fn leads_into(&self, folder: &[u8]) -> bool {
        self.folders_above.contains(&folded(folder)) || self.paths.contains(b"".as_bstr())
    }

    fn covers(&self, folder: &[u8]) -> bool {
        let own = folded(folder);
        self.leads_into(folder)
            || std::iter::once(own.as_slice())
                .chain(path::folders_above(&own))
                .any(|path| self.places.contains(path.as_bstr()))
    }
}

#[derive(Default)]
pub struct Walked<'i> {
    /// Entries that may differ from their file, which may be missing.
    pub tracked: Vec<(Tracked<'i>, Option<Stat>)>,
    /// What the index does not know. Folders are not entered.
    pub untracked: Vec<(RepoPath, Stat)>,
    /// Gitlinks that have a folder.
    pub submodules: Vec<Tracked<'i>>,
    /// Folders with too many untracked names, of which only a sample is among those.
    pub unread: Vec<RepoPath>,
    pub has_hard_links: bool,
    pub problems: Vec<FileProblem>,
}

struct Walker<'a, 'i> {
    checkout: &'a Checkout<'a>,
    options: &'a Options<'a>,
    policy: &'a Policy,
    scope: Option<&'a Scope>,
    ignores_case: bool,
    walked: Mutex<Walked<'i>>,
}

pub fn walk<'i>(
    checkout: &Checkout,
    index: &'i Index,
    options: &Options,
    policy: &Policy,
    scope: Option<&Scope>,
) -> Result<Walked<'i>> {
    let ignores_case = checkout.config.flag("core.ignorecase") == Some(true);
    let walker = Walker {
        checkout,
        options,
        policy,
        scope,
        ignores_case,
        walked: Mutex::default(),
    };
    rayon::scope(|tasks| walker.folder(tasks, index.all()))?;
    let mut walked = walker
        .walked
        .into_inner()
        .unwrap_or_else(|poisoned| poisoned.into_inner());
    if ignores_case && !walked.untracked.is_empty() {
        drop_other_spellings(checkout, index, &mut walked.untracked);
    }
    Ok(walked)
}

/// A folder that is tracked as both `src` and `Src` is one on disk, and was read twice.
fn drop_other_spellings(checkout: &Checkout, index: &Index, untracked: &mut Vec<(RepoPath, Stat)>) {
    let mut same_files: HashMap<RepoPath, Vec<Stat>> = untracked
        .iter()
        .map(|(path, _)| (folded(path), Vec::new()))
        .collect();
    let mut folder = &b""[..];
    for file in index.all().iter().map(|tracked| tracked.path().as_bytes()) {
        let is_in_a_new_folder =
            std::mem::replace(&mut folder, path::parent(file)) != path::parent(file);
        for place in path::folders_above(file)
            .take_while(|_| is_in_a_new_folder)
            .chain([file])
        {
            let Some(stats) = same_files.get_mut(&folded(place)) else {
                continue;
            };
            // A file in the place of a tracked folder, or the other way round, is untracked.
            let stat = Stat::of(&checkout.file(place)).unwrap_or(None);
            stats.extend(stat.filter(|stat| {
                if place == file {
                    stat.has_content()
                } else {
                    stat.is_folder()
                }
            }));
        }
    }
    untracked.sort_by(|a, b| b.0.cmp(&a.0));
    untracked.retain(|(path, stat)| {
        let known = same_files.entry(folded(path)).or_default();
        let is_new = !known.contains(stat);
        known.push(*stat);
        is_new
    });
}

/// A name from a listing, as git would spell it.
pub(super) fn as_git_spells(checkout: &Checkout, folder: &Folder, name: &BString) -> BString {
    if name.is_ascii() || checkout.config.flag("core.precomposeunicode") != Some(true) {
        return name.clone();
    }
    // The setting may have come along with a repository that was copied from a Mac.
    let spelled = composed(name);
    let stat = |name: &[u8]| folder.stat(name).unwrap_or(None);
    if stat(&spelled).is_some() && stat(&spelled) == stat(name) {
        spelled
    } else {
        name.clone()
    }
}

impl<'i> Walker<'_, 'i> {
    fn note(&self, add: impl FnOnce(&mut Walked<'i>)) {
        add(&mut self
            .walked
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner()));
    }

    fn or_note(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.note(|walked| walked.problems.push(error.into()));
        }
    }

    /// Each folder below becomes a task, so depth costs neither stack nor open files.
    fn folder<'t>(&'t self, tasks: &rayon::Scope<'t>, span: Entries<'i>) -> Result<()> {
        let full = self.checkout.file(span.folder());
        self.options.on_folder.inspect(|on_folder| on_folder(&full));
        let most = self.most_names_in(span);
        let Some(mut folder) = Folder::read_at_most(&full, most.saturating_add(1))? else {
            anyhow::ensure!(!span.folder().is_empty(), "{} is gone", show_path(&full));
            self.note(|walked| {
                walked
                    .tracked
                    .extend(span.iter().map(|tracked| (tracked, None)))
            });
            return Ok(());
        };
        if folder.names.len() > most {
            keep_a_sample(&mut folder.names);
            self.note(|walked| walked.unread.push(span.folder().into()));
        }
        let mut leaves = Vec::with_capacity(folder.names.len());
        let mut folders = Vec::new();
        let mut known = Vec::with_capacity(folder.names.len());
        for (name, child) in span.children() {
            known.push(name);
            match child {
                Child::Leaf(tracked) => leaves.push((name, tracked)),
                Child::Folder(below) => folders.push((name, below)),
            }
        }
        // All but sorted already: git orders a folder as if its name ended in a slash.
        known.sort();
        // A conflict has several entries for one file.
        leaves.dedup_by_key(|(name, _)| *name);
        let stat = |name: &[u8]| -> Result<Option<Stat>> {
            let found = folder
                .stat_and_links(name)
                .with_context(|| files::cannot_read(&path::under(&full, name)))?;
            if found.is_some_and(|(_, has_links)| has_links) {
                self.note(|walked| walked.has_hard_links = true);
            }
            Ok(found.map(|(stat, _)| stat))
        };
        let others = folder.names.iter().filter(|(name, _)| {
            known.binary_search(&name.as_slice()).is_err()
                && (name != ".git" || !span.folder().is_empty())
        });
        // Where case does not count, a tracked file can be listed under another spelling.
        let respelled: LazyCell<HashSet<Stat>, _> = LazyCell::new(|| {
            let listed: HashSet<&[u8]> = folder
                .names
                .iter()
                .map(|(name, _)| name.as_slice())
                .collect();
            known
                .iter()
                .filter(|name| !listed.contains(*name))
                .filter_map(|name| stat(name).ok()?)
                .collect()
        });
        for name in others.map(|(name, _)| as_git_spells(self.checkout, &folder, name)) {
            if known.binary_search(&name.as_slice()).is_ok() {
                continue;
            }
            let name = &name;
            self.or_note(stat(name).map(|found| {
                let found = found.filter(|found| !(self.ignores_case && respelled.contains(found)));
                self.untracked(path::join(span.folder(), name), found);
            }));
        }
        for &(name, below) in &folders {
            self.or_note(stat(name).map(|found| {
                if !found.is_some_and(|found| found.is_folder()) {
                    if found.is_some() && !leaves.iter().any(|(leaf, _)| *leaf == name) {
                        self.untracked(below.folder().into(), found);
                    }
                } else if self
                    .scope
                    .is_some_and(|scope| !scope.covers(below.folder()))
                {
                    return;
                }
                tasks.spawn(move |tasks| self.or_note(self.folder(tasks, below)));
            }));
        }
        leaves
            .par_iter()
            .with_min_len(1000)
            .for_each(|(name, tracked)| {
                let is_also_a_folder = || folders.iter().any(|(folder, _)| folder == name);
                self.or_note(stat(name).map(|found| self.leaf(*tracked, found, is_also_a_folder)));
            });
        Ok(())
    }

    /// A folder that has only a `.gitkeep` or the like in git may hold a data set.
    fn most_names_in(&self, span: Entries) -> usize {
        let is_a_placeholder = |tracked: Tracked| path::last_part(tracked.path()).starts_with(b".");
        if span.folder().is_empty() || !span.iter().all(is_a_placeholder) {
            return usize::MAX;
        }
        self.options
            .most_files(self.policy, span.folder(), FileKind::Source)
    }

    fn untracked(&self, path: RepoPath, stat: Option<Stat>) {
        if let Some(stat) = stat {
            self.note(|walked| walked.untracked.push((path, stat)));
        }
    }

    fn leaf(&self, tracked: Tracked<'i>, stat: Option<Stat>, is_also_a_folder: impl Fn() -> bool) {
        match stat {
            Some(stat) if stat.is_folder() && tracked.entry().mode == SUBMODULE => {
                self.note(|walked| walked.submodules.push(tracked))
            }
            Some(stat) if !stat.has_content() => {
                self.note(|walked| walked.tracked.push((tracked, None)));
                if !is_also_a_folder() {
                    self.untracked(tracked.path().into(), Some(stat));
                }
            }
            Some(stat) if self.is_unchanged(tracked, &stat) => {}
            _ => self.note(|walked| walked.tracked.push((tracked, stat))),
        }
    }

    fn is_unchanged(&self, tracked: Tracked, stat: &Stat) -> bool {
        self.options.depth == Depth::Times
            && tracked.is_untouched(stat)
            && tracked.entry().mode == trees::mode_of(stat)
            && self
                .options
                .reread_since
                .is_none_or(|since| stat.changed < since)
            && tracked.stage() == 0
            && !tracked.is_intent_to_add()
            && (self.options.reread.is_empty() || !self.options.reread.contains(tracked.path()))
    }
}
