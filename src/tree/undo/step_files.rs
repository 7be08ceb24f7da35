//! What taking back one step makes of the files. `step_source` and `step_ignored` decide, and note it here.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::merge::{FileConflict, FileContent};
use super::plan::{Spared, Stays, Why};
use super::submodule_files;
use crate::git::Oid;
use crate::git::objects::trees::{self, Lookup, TreeEntry};
use crate::inspect::database;
use crate::name::RepoPath;
use crate::os::{files, path, process};
use crate::snapshot::compare::Changed;
use crate::snapshot::manifest::{Held, ManifestLine};
use crate::snapshot::{Contents, Version, View};
use crate::state::LockedTree;
use crate::steps::{StepChange, StepPart, submodules};
use crate::vault::StoreKey;
use crate::write;

/// What becomes of a file that has changed since. For a redo, that is a conflict.
#[derive(Clone, Copy, PartialEq)]
pub enum MergeMode {
    ByLine,
    No,
}

pub struct FilePlan<'a> {
    pub tree: &'a LockedTree<'a>,
    pub now: &'a Contents,
    pub merging: MergeMode,
    pub wanted: Contents,
    pub changes: BTreeMap<RepoPath, Changed>,
    pub merged: Vec<Vec<u8>>,
    pub conflicts: Vec<FileConflict>,
    pub stays: Vec<Stays>,
    pub spared: Spared,
    open: OnceCell<BTreeSet<RepoPath>>,
}

impl<'a> FilePlan<'a> {
    /// `wanted` has HEAD and the index already.
    pub fn new(
        tree: &'a LockedTree,
        now: &'a Contents,
        wanted: Contents,
        merging: MergeMode,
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
    pub fn open(&self) -> &BTreeSet<RepoPath> {
        self.open.get_or_init(|| {
            let root = self.tree.path();
            let written = process::written_under(root);
            let written = written
                .iter()
                .filter_map(|file| file.strip_prefix(root).ok());
            let mut open = BTreeSet::new();
            for file in written.map(path::bytes) {
                open.insert(RepoPath::from(file));
                open.insert(database::unit_of(file).into());
            }
            open
        })
    }

    /// `saved_before` is the part whose start has an earlier version.
    pub fn leave(&mut self, path: &RepoPath, why: Why, saved_before: Option<&StepPart>) {
        self.stays.retain(|it| it.path != *path);
        self.stays.push(Stays {
            path: path.clone(),
            why,
            saved_in: saved_before.and_then(|part| part.start.as_ref()?.id()),
        });
    }

    /// Gives these files the versions that an earlier state has.
    pub fn adopt(
        &mut self,
        paths: &BTreeSet<&RepoPath>,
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
                        // No permissions are saved of a file that was as its commit has it.
                        if write::is_private(&self.tree.checkout.file(path)) {
                            let manifest = &mut self.wanted.manifest;
                            manifest.add(Held::Permissions, path, entry.mode & 0o700, None);
                        }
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

    fn adopt_from_submodule(&mut self, path: &RepoPath, present: &mut View) -> Result<()> {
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

    pub fn add_merged(
        &mut self,
        path: &RepoPath,
        file: Option<&FileContent>,
        present: &mut View,
    ) -> Result<()> {
        let Some(FileContent::Text {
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

    pub fn note(&mut self, path: &RepoPath, now: Option<Version>, wanted: Option<Version>) {
        let change = Changed::new(path.clone(), now, wanted);
        self.changes.insert(path.clone(), change);
    }

    /// The empty ones, and those with unusual permissions.
    pub fn take_back_folders(&mut self, change: &StepChange) {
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
