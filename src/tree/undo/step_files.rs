//! Taking back what one step did to source: a file that is as the step left it gets its earlier version, and
//! one that has changed since is merged by line.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::merge::{self, File};
use super::plan::{Spared, Stays, Why};
use super::{spared, submodule_files};
use crate::git::Oid;
use crate::git::objects::trees::{self, Lookup, TreeEntry};
use crate::inspect::database;
use crate::os::{files, path, process};
use crate::snapshot::compare::Changed;
use crate::snapshot::manifest::{Held, ManifestLine};
use crate::snapshot::{Contents, Version, View};
use crate::state::LockedTree;
use crate::steps::{self, Change, Part, submodules};
use crate::vault::StoreKey;
use crate::write::materialise;

/// What becomes of a file that has changed since. For a redo, that is a conflict.
#[derive(Clone, Copy, PartialEq)]
pub enum Merging {
    ByLine,
    No,
}

pub struct Conflict {
    pub path: BString,
    pub kind: merge::Conflict,
}

/// What a file is to become, as far as the parts have been taken back.
enum Outcome<'p> {
    /// As it was before this part.
    Earlier(&'p Part),
    Merged(Option<File>),
    Stays,
}

pub struct Files<'a> {
    pub tree: &'a LockedTree<'a>,
    pub now: &'a Contents,
    pub merging: Merging,
    pub wanted: Contents,
    pub changes: BTreeMap<BString, Changed>,
    pub merged: Vec<Vec<u8>>,
    pub conflicts: Vec<Conflict>,
    pub stays: Vec<Stays>,
    pub spared: Spared,
    open: OnceCell<BTreeSet<BString>>,
}

impl<'a> Files<'a> {
    /// `wanted` has HEAD and the index already.
    pub fn new(
        tree: &'a LockedTree,
        now: &'a Contents,
        wanted: Contents,
        merging: Merging,
    ) -> Self {
        Self {
            tree,
            now,
            merging,
            wanted,
            changes: BTreeMap::new(),
            merged: Vec::new(),
            conflicts: Vec::new(),
            stays: Vec::new(),
            spared: Spared::default(),
            open: OnceCell::new(),
        }
    }

    /// The files that programs have open for writing, and the databases of such side files.
    pub fn open(&self) -> &BTreeSet<BString> {
        self.open.get_or_init(|| {
            let root = self.tree.path();
            let written = process::written_under(root);
            let written = written
                .iter()
                .filter_map(|file| file.strip_prefix(root).ok());
            let mut open = BTreeSet::new();
            for file in written.map(path::bytes) {
                open.insert(BString::from(file));
                open.insert(database::unit_of(file).into());
            }
            open
        })
    }

    /// `saved_before` is the part whose start has an earlier version.
    pub fn leave(&mut self, path: &BString, why: Why, saved_before: Option<&Part>) {
        self.stays.retain(|it| it.path != *path);
        self.stays.push(Stays {
            path: path.clone(),
            why,
            saved_in: saved_before.and_then(|part| part.start.as_ref()?.id()),
        });
    }

    /// The same for source, which the step may have made.
    fn leave_source(&mut self, path: &BString, why: Why, part: &Part) -> Result<()> {
        let earlier = part.before.view(&self.tree.project.repo)?.version(path)?;
        self.leave(path, why, earlier.and(Some(part)));
        Ok(())
    }

    pub fn take_back_source(&mut self, change: &Change) -> Result<()> {
        for file in &change.in_caches {
            self.leave(file, Why::NoCopy, None);
        }
        let mut outcomes: BTreeMap<BString, Outcome> = BTreeMap::new();
        for part in &change.parts {
            for file in &part.unread {
                self.leave_source(file, Why::NoCopy, part)?;
                outcomes.insert(file.clone(), Outcome::Stays);
            }
        }
        for part in change.parts.iter().filter(|part| !part.files.is_empty()) {
            let start = part.start.as_ref().and_then(|start| start.snapshot());
            let mut reversed: Vec<Changed> = part.files.iter().map(Changed::reversed).collect();
            submodule_files::open(self.tree, self.now, &part.before, &mut reversed)?;
            let allowed = spared::sort_out(
                self.tree,
                self.now,
                &part.before,
                start,
                reversed,
                &mut self.spared,
            )?;
            let since = steps::changed_files(self.tree.project, &part.after, self.now)?;
            let since: BTreeSet<BString> = since.into_iter().map(|it| it.path).collect();
            for Changed { path, .. } in allowed {
                let outcome = match outcomes.remove(&path) {
                    _ if change.shared.contains(database::unit_of(&path).as_bstr()) => {
                        self.leave_source(&path, Why::Shared, part)?;
                        Outcome::Stays
                    }
                    None if self.is_part_of_a_changed_database(&path, &since) => {
                        self.leave_source(&path, Why::ChangedSince, part)?;
                        Outcome::Stays
                    }
                    _ if self.now.output_at(&path).is_some_and(|it| it.is_left_out()) => {
                        self.leave_source(&path, Why::Unsaved, part)?;
                        Outcome::Stays
                    }
                    // What a job has appended since must not be a conflict that stops all the rest.
                    _ if self.open().contains(database::unit_of(&path).as_bstr()) => {
                        self.leave_source(&path, Why::Open, part)?;
                        Outcome::Stays
                    }
                    None if !since.contains(&path) => Outcome::Earlier(part),
                    so_far => self.merge(&path, so_far, part)?,
                };
                outcomes.insert(path, outcome);
            }
        }
        self.write_down(&outcomes, change)
    }

    fn is_part_of_a_changed_database(&self, path: &[u8], since: &BTreeSet<BString>) -> bool {
        let main = database::main_of(path);
        database::family(main).iter().any(|it| since.contains(it))
            && database::is_at(self.tree.path(), main)
    }

    fn merge<'p>(
        &mut self,
        path: &BString,
        so_far: Option<Outcome>,
        part: &'p Part,
    ) -> Result<Outcome<'p>> {
        let ours = match so_far {
            Some(Outcome::Stays) => return Ok(Outcome::Stays),
            Some(Outcome::Earlier(later)) => self.read(&later.before, path)?,
            Some(Outcome::Merged(file)) => file,
            None => File::read(self.tree.path(), path)?,
        };
        let left = self.read(&part.after, path)?;
        if ours == left {
            return Ok(Outcome::Earlier(part));
        }
        let earlier = self.read(&part.before, path)?;
        let merged = match self.merging {
            Merging::No if ours != earlier => Err(merge::Conflict::SameLines),
            _ => merge::take_back(earlier, left, ours)?,
        };
        Ok(merged.map(Outcome::Merged).unwrap_or_else(|kind| {
            let path = path.clone();
            self.conflicts.push(Conflict { path, kind });
            Outcome::Stays
        }))
    }

    /// As it would be on disk.
    fn read(&self, state: &Contents, path: &BString) -> Result<Option<File>> {
        let project = self.tree.project;
        let folder = files::temporary_folder()?;
        if submodule_files::is_committed(self.tree, state, path)? {
            let inner = submodule_files::check_out(self.tree, path, folder.path())?;
            return File::read(folder.path(), &inner);
        }
        let state = with_output_at(self.tree, state, [path]);
        materialise::some(
            &self.tree.checkout,
            project,
            &state,
            &[path.as_bstr()],
            folder.path(),
        )?;
        File::read(folder.path(), path)
    }

    fn write_down(&mut self, outcomes: &BTreeMap<BString, Outcome>, change: &Change) -> Result<()> {
        let tree = self.tree;
        let repo = &tree.project.repo;
        let now = with_output_at(tree, self.now, outcomes.keys());
        let mut present = now.view(repo)?;
        for part in &change.parts {
            let is_its = |outcome: &Outcome| matches!(outcome, Outcome::Earlier(it) if std::ptr::eq(*it, part));
            let paths = outcomes
                .iter()
                .filter(|(_, it)| is_its(it))
                .map(|(path, _)| path);
            let paths: BTreeSet<&BString> = paths.collect();
            let earlier = with_output_at(tree, &part.before, paths.iter().copied());
            self.adopt(&paths, &earlier, &mut present)?;
        }
        for (path, outcome) in outcomes {
            if let Outcome::Merged(file) = outcome
                && *file != File::read(tree.path(), path)?
            {
                self.add_merged(path, file.as_ref(), &mut present)?;
            }
        }
        Ok(())
    }

    /// Has these files be as an earlier state has them.
    fn adopt(
        &mut self,
        paths: &BTreeSet<&BString>,
        earlier: &Contents,
        present: &mut View,
    ) -> Result<()> {
        let repo = &self.tree.project.repo;
        let mut view = earlier.view(repo)?;
        let mut committed = Lookup::new(repo, repo.tree_of(self.wanted.head.commit)?);
        for &path in paths {
            if submodules::around(&mut view, path)?.is_some()
                && submodules::saved(&view, path.as_bstr()).is_none()
            {
                self.adopt_from_submodule(path, present)?;
                continue;
            }
            let version = view.version(path)?;
            match version {
                None => self.wanted.manifest.add(Held::Absent, path, 0, None),
                Some(Version::Git(entry)) if !view.has_its_own(path) => {
                    if committed.get(path)? != Some(entry) {
                        self.wanted.files.insert(path.clone(), Some(entry));
                        self.keep_private(path, entry);
                    }
                }
                Some(Version::Git(entry)) => {
                    self.wanted.files.insert(path.clone(), Some(entry));
                    let stored = earlier.blobs.get(&entry.id);
                    self.wanted.blobs.extend(stored.map(|key| (entry.id, *key)));
                }
                Some(Version::Stored { .. }) => {}
            }
            self.note(path, present.version(path)?, version);
        }
        let lines = earlier
            .manifest
            .only(&[Held::File, Held::Link, Held::Permissions])
            .0;
        let own = lines.into_iter().filter(|line| paths.contains(&line.path));
        self.wanted.manifest.0.extend(own);
        Ok(())
    }

    /// Of a file that was as its commit has it, no permissions are saved.
    fn keep_private(&mut self, path: &BString, entry: TreeEntry) {
        let is_private = |stat: files::Stat| stat.is_file() && stat.permissions() & 0o077 == 0;
        let on_disk = files::Stat::of(&self.tree.checkout.file(path)).unwrap_or(None);
        if on_disk.is_some_and(is_private) {
            let manifest = &mut self.wanted.manifest;
            manifest.add(Held::Permissions, path, entry.mode & 0o700, None);
        }
    }

    fn adopt_from_submodule(&mut self, path: &BString, present: &mut View) -> Result<()> {
        let folder = files::temporary_folder()?;
        let inner = submodule_files::check_out(self.tree, path, folder.path())?;
        let file = path::under(folder.path(), &inner);
        let Some(stat) = files::Stat::of(&file)? else {
            self.wanted.manifest.add(Held::Absent, path, 0, None);
            self.note(path, present.version(path)?, None);
            return Ok(());
        };
        let content = if stat.is_link() {
            files::link_target(&file)?.into()
        } else {
            files::read(&file)?.unwrap_or_default()
        };
        let line = ManifestLine {
            modified: None,
            ..ManifestLine::of_ignored_file(path, &stat, StoreKey::of(&content))
        };
        self.note(path, present.version(path)?, line.version());
        self.wanted.manifest.0.push(line);
        self.merged.push(content);
        Ok(())
    }

    fn add_merged(
        &mut self,
        path: &BString,
        file: Option<&File>,
        present: &mut View,
    ) -> Result<()> {
        let Some(File::Text {
            content,
            permissions,
        }) = file
        else {
            // Only text is ever merged into something new.
            return Ok(());
        };
        let entry = TreeEntry {
            mode: if permissions & 0o100 == 0 {
                trees::FILE
            } else {
                trees::EXECUTABLE
            },
            id: Oid::of_object(self.tree.project.repo.algorithm, "blob", content),
        };
        self.wanted.files.insert(path.clone(), Some(entry));
        self.wanted.blobs.insert(entry.id, StoreKey::of(content));
        self.wanted
            .manifest
            .add(Held::Permissions, path, *permissions, None);
        self.merged.push(content.clone());
        self.note(path, present.version(path)?, Some(Version::Git(entry)));
        Ok(())
    }

    pub fn note(&mut self, path: &BString, now: Option<Version>, wanted: Option<Version>) {
        let change = Changed::new(path.clone(), now, wanted);
        self.changes.insert(path.clone(), change);
    }

    /// The empty ones, and those with unusual permissions.
    pub fn take_back_folders(&mut self, change: &Change) {
        let folders = |state: &Contents| -> BTreeSet<ManifestLine> {
            state
                .manifest
                .only(&[Held::Folder, Held::Fifo])
                .0
                .into_iter()
                .collect()
        };
        let written = path::Footprint::of(self.changes.keys().map(|it| it.as_slice()));
        let mut wanted = folders(self.now);
        for part in &change.parts {
            let before = folders(&part.before);
            let after = folders(&part.after);
            // A snapshot lists a submodule's folders only while it is not clean.
            let dirty = part
                .before
                .manifest
                .all(Held::SubmoduleHead)
                .chain(part.after.manifest.all(Held::SubmoduleHead));
            let dirty = path::Footprint::of(dirty.map(|line| line.path.as_slice()));
            let is_the_steps = |line: &&ManifestLine| {
                part.in_folders && !dirty.touches(&line.path) || written.touches(&line.path)
            };
            for made in after.difference(&before).filter(is_the_steps) {
                wanted.remove(made);
            }
            wanted.extend(before.difference(&after).filter(is_the_steps).cloned());
        }
        self.wanted.manifest.0.extend(wanted);
        self.wanted.manifest.0.sort();
    }
}

/// A file of source may be output in another state.
fn with_output_at<'c, 'p>(
    tree: &LockedTree,
    state: &'c Contents,
    paths: impl IntoIterator<Item = &'p BString>,
) -> Cow<'c, Contents> {
    let mut state = Cow::Borrowed(state);
    if paths.into_iter().any(|path| state.has_output_at(path)) {
        state.to_mut().add_current_output(&tree.project.store());
        state.to_mut().manifest.0.sort();
    }
    state
}
