//! A tree's state as differences from its HEAD.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use std::io::Write;

use anyhow::{Result, ensure};
use bstr::{BStr, ByteSlice};
use serde::{Deserialize, Serialize};

use super::error::SnapshotError;
use super::manifest::{Held, Manifest, ManifestLine, STAGES};
use super::{Blobs, Output};
use crate::error::Explained;
use crate::git::objects::pack::Pack;
use crate::git::objects::trees::{self, Edits, Lookup, SUBMODULE, TreeEntry};
use crate::git::{Head, Oid, Repo};
use crate::inspect::{EVERYWHERE, LARGE, database, kind};
use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::path;
use crate::state::{FileKind, Project, Stamp};
use crate::text::show_path;
use crate::vault::StoreKey;
use crate::vault::store::{Store, StoreWriter};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contents {
    /// Past wt's own `wip:` commit.
    pub head: Head,
    pub staged: Edits,
    /// The changed files that git would show, by the ids of their plain bytes.
    pub files: Edits,
    /// Without the files of the output, until [`Self::add_stored_output`].
    pub manifest: Manifest,
    pub outputs: Vec<Output>,
    /// For `files`, `staged` and the sides of conflicts.
    pub blobs: Blobs,
}

/// What is at one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Version {
    Git(TreeEntry),
    Stored {
        key: StoreKey,
        is_link: bool,
        is_executable: bool,
    },
}

impl Version {
    /// As git would have it.
    pub fn mode(self) -> u32 {
        match self {
            Self::Git(entry) => entry.mode,
            Self::Stored { is_link: true, .. } => trees::LINK,
            Self::Stored {
                is_executable: true,
                ..
            } => trees::EXECUTABLE,
            Self::Stored { .. } => trees::FILE,
        }
    }
}

impl ManifestLine {
    /// None unless it is a stored file or link.
    pub fn version(&self) -> Option<Version> {
        self.key.map(|key| Version::Stored {
            key,
            is_link: self.held == Held::Link,
            is_executable: self.mode & 0o100 != 0,
        })
    }
}

impl Contents {
    /// A fresh checkout.
    pub fn clean(head: Head) -> Self {
        Self {
            head,
            staged: Edits::new(),
            files: Edits::new(),
            manifest: Manifest::default(),
            outputs: Vec::new(),
            blobs: Blobs::new(),
        }
    }

    pub(super) fn conflict_blobs(&self) -> Vec<Oid> {
        let stages = STAGES.into_iter().flat_map(|held| self.manifest.all(held));
        stages
            .filter(|line| line.mode != SUBMODULE)
            .filter_map(|line| line.id)
            .collect()
    }

    /// Makes `blobs` name just the blobs of this state, and has the writer take those that it lacks:
    /// from `store`, or else from git. A partial clone may have neither.
    pub fn store_blobs(
        &mut self,
        repo: &Repo,
        writer: &mut StoreWriter,
        store: &Store,
    ) -> Result<()> {
        let entries = self.files.values().chain(self.staged.values()).flatten();
        let mut ids: BTreeSet<Oid> = entries
            .filter(|entry| entry.mode != SUBMODULE)
            .map(|entry| entry.id)
            .collect();
        ids.extend(self.conflict_blobs());
        let known = std::mem::take(&mut self.blobs);
        for id in ids {
            let key = match known.get(&id) {
                Some(key) if writer.is_waiting(*key) || writer.add_from(store, *key).is_ok() => {
                    *key
                }
                _ if repo.has_object(id)? => writer.add_blob(repo, id)?,
                Some(key) => *key,
                None => continue,
            };
            self.blobs.insert(id, key);
        }
        Ok(())
    }

    /// None for one that only git has.
    pub fn key_of(&self, version: Version) -> Option<StoreKey> {
        match version {
            Version::Git(entry) => self.blobs.get(&entry.id).copied(),
            Version::Stored { key, .. } => Some(key),
        }
    }

    /// Writes a blob's bytes, whether the store or git has them.
    pub fn stream(&self, project: &Project, id: Oid, out: &mut dyn Write) -> Result<()> {
        let store = project.store();
        match self.blobs.get(&id) {
            Some(key) if store.verify(*key).is_ok() || !project.repo.has_object(id)? => {
                store.stream(*key, out)
            }
            _ => project.repo.stream(id, out),
        }
    }

    /// Adds a blob to `pack`, unless it is not in `blobs`.
    pub fn add_blob(&self, pack: &mut Pack, store: &Store, id: Oid) -> Result<()> {
        let Some(key) = self.blobs.get(&id) else {
            return Ok(());
        };
        store.verify(*key)?;
        let file = store.file(*key);
        let stat = Stat::of_open(&files::open(&file)?)?;
        ensure!(
            pack.add_file(&file, &stat)? == id,
            "the stored file {} is damaged",
            show_path(&file)
        );
        Ok(())
    }

    /// Gives git those of these blobs that it lacks, before an index or a tree names them.
    pub fn give_to_git(&self, project: &Project, ids: impl IntoIterator<Item = Oid>) -> Result<()> {
        let store = project.store();
        let mut pack = Pack::new(&project.repo);
        for id in ids {
            // Git may have one that nothing reaches, and a `gc` be about to take it. Writing it again keeps it.
            let added = self.add_blob(&mut pack, &store, id);
            if added.is_err() && !project.repo.has_object(id)? {
                return added;
            }
        }
        pack.write()
    }

    /// The same for all that its index names.
    pub fn give_index_to_git(&self, project: &Project) -> Result<()> {
        let staged = self.staged.values().flatten().map(|entry| entry.id);
        self.give_to_git(project, staged.chain(self.conflict_blobs()))
    }

    /// Adds to the manifest the files of the output that the store still has. Returns the other output.
    pub fn add_stored_output(&mut self, store: &Store) -> Vec<Output> {
        self.add_output(|output| output.stored_files(store))
    }

    /// The same without older copies, for a state whose files may be written over.
    pub fn add_current_output(&mut self, store: &Store) -> Vec<Output> {
        self.add_output(|output| output.current_files(store))
    }

    fn add_output(&mut self, files_of: impl Fn(&Output) -> Option<Manifest>) -> Vec<Output> {
        let mut others = Vec::new();
        for output in &self.outputs {
            match files_of(output) {
                Some(files) => self.manifest.0.extend(files.0),
                None => others.push(output.clone()),
            }
        }
        others
    }

    /// What it has no copy of, or only an older one.
    pub fn left_out(&self) -> Vec<Output> {
        let pieces = self.outputs.iter().filter(|piece| piece.is_left_out());
        let outdated = self.manifest.all(Held::Outdated).map(|line| Output {
            older_copy: line.modified.map(Stamp::of_file),
            ..Output::empty(&line.path, FileKind::Source)
        });
        let mut all: Vec<Output> = pieces.cloned().chain(outdated).collect();
        all.sort_by(|a, b| a.root.cmp(&b.root));
        all
    }

    /// Whether this file, or its database, had changed and was not read.
    pub fn is_outdated(&self, file: &[u8]) -> bool {
        let mut marks = self.manifest.all(Held::Outdated);
        marks.any(|line| database::unit_of(&line.path) == database::unit_of(file))
    }

    /// Whether it has, as plain source, just the files that an earlier state left out as this piece.
    pub fn has_caught_up_with(&self, piece: &Output) -> bool {
        let mark = ManifestLine::caught_up(&piece.root, piece.digest);
        self.manifest.0.contains(&mark)
    }

    /// Takes a piece that it left out from a later state, if that has a copy of the very same files.
    pub fn fill_in(&mut self, piece: &Output, later: &Self, store: &Store) {
        let copy = Output::find(&later.outputs, &piece.root);
        if let Some(copy) = copy.filter(|it| it.is_as(piece) && !it.is_left_out()) {
            for own in self.outputs.iter_mut().filter(|it| it.root == piece.root) {
                *own = copy.clone();
            }
        } else if later.has_caught_up_with(piece) {
            // A large file in a folder is no part of that folder's piece.
            let is_its = |file: &RepoPath, key: Option<StoreKey>| {
                let is_small = key
                    .and_then(|key| store.size_of(key))
                    .is_none_or(|size| size <= LARGE);
                self.output_at(file) == Some(piece) && (*file == piece.root || is_small)
            };
            let mut files = later.files.clone();
            files.retain(|file, entry| {
                is_its(file, entry.and_then(|it| later.blobs.get(&it.id).copied()))
            });
            let mut lines = later
                .manifest
                .only(&[Held::File, Held::Link, Held::Permissions]);
            lines.0.retain(|line| is_its(&line.path, line.key));
            self.files.extend(files);
            self.blobs.extend(later.blobs.clone());
            self.manifest.0.extend(lines.0);
            self.manifest.0.sort();
            self.manifest.0.dedup();
            self.outputs.retain(|it| it.root != piece.root);
        }
    }

    /// Makes plain stored files of the pieces of small data for which `is_wanted` holds.
    pub fn open_small_data(&mut self, store: &Store, is_wanted: impl Fn(&Output) -> bool) {
        self.outputs.retain(|piece| {
            let Some(files) = is_wanted(piece).then(|| piece.small_data(store)).flatten() else {
                return true;
            };
            self.manifest.0.extend(files.0);
            false
        });
    }

    /// Two states with their small data opened, apart from what cannot differ.
    pub fn with_small_data<'c>(store: &Store, states: [&'c Self; 2]) -> [Cow<'c, Self>; 2] {
        let stored = states
            .iter()
            .flat_map(|state| state.manifest.stored_files());
        let stored = path::Footprint::of(stored.map(|line| line.path.as_slice()));
        let may_differ = |piece: &Output| {
            piece.is_small_data()
                && (stored.touches(&piece.root)
                    || states
                        .iter()
                        .any(|state| Output::find(&state.outputs, &piece.root) != Some(piece)))
        };
        states.map(|state| {
            if !state.outputs.iter().any(may_differ) {
                return Cow::Borrowed(state);
            }
            let mut opened = state.clone();
            opened.open_small_data(store, may_differ);
            Cow::Owned(opened)
        })
    }

    /// The piece that a path is the root of, or else the nearest one that it is part of.
    pub fn output_at(&self, path: &[u8]) -> Option<&Output> {
        let folders = path::folders_above(path).filter(|_| !kind::is_precious(path));
        let mut roots = [path, database::main_of(path)].into_iter().chain(folders);
        roots.find_map(|root| Output::find(&self.outputs, root))
    }

    pub fn has_output_at(&self, path: &[u8]) -> bool {
        self.output_at(path).is_some()
    }

    /// The paths that git shows as changed.
    pub fn changed_paths(&self) -> BTreeSet<&RepoPath> {
        self.files.keys().chain(self.staged.keys()).collect()
    }

    /// The path of every file, link and submodule, changed or not.
    pub fn all_paths(&self, repo: &Repo) -> Result<BTreeSet<RepoPath>> {
        let committed = repo.all_entries(repo.tree_of(self.head.commit)?)?;
        let mut paths: BTreeSet<RepoPath> = committed.into_iter().map(|(path, _)| path).collect();
        let mut view = self.view(repo)?;
        for path in view.paths() {
            match view.version(path)? {
                Some(_) => paths.insert(path.into()),
                None => paths.remove(path),
            };
        }
        Ok(paths)
    }

    pub fn view<'a>(&'a self, repo: &'a Repo) -> Result<View<'a>> {
        if let Some(commit) = self.head.commit
            && !repo.has_object(commit)?
        {
            return Err(SnapshotError::BaseMissing(commit).failed());
        }
        let lines = self
            .manifest
            .stored_files()
            .chain(self.manifest.all(Held::Absent));
        let overlay = lines.map(|line| (line.path.as_bstr(), line)).collect();
        Ok(View {
            contents: self,
            committed: Lookup::new(repo, repo.tree_of(self.head.commit)?),
            overlay,
            unseen: self
                .manifest
                .all(Held::Unseen)
                .map(|line| line.path.as_bstr())
                .collect(),
        })
    }
}

pub struct View<'a> {
    pub contents: &'a Contents,
    pub committed: Lookup<'a>,
    /// Where the manifest overrules git's trees.
    pub overlay: BTreeMap<&'a BStr, &'a ManifestLine>,
    unseen: Vec<&'a BStr>,
}

impl<'a> View<'a> {
    pub fn version(&mut self, path: &[u8]) -> Result<Option<Version>> {
        match self.overlay.get(path.as_bstr()) {
            Some(line) => Ok(line.version()),
            None => Ok(self
                .committed
                .after(&self.contents.files, path)?
                .map(Version::Git)),
        }
    }

    pub fn at_head(&mut self, path: &[u8]) -> Result<Option<Version>> {
        Ok(self.committed.get(path)?.map(Version::Git))
    }

    pub fn in_index(&mut self, path: &[u8]) -> Result<Option<TreeEntry>> {
        self.committed.after(&self.contents.staged, path)
    }

    /// Whether it is one of [`Self::paths`].
    pub fn has_its_own(&self, path: &[u8]) -> bool {
        self.contents.files.contains_key(path.as_bstr())
            || self.overlay.contains_key(path.as_bstr())
    }

    /// False where it cannot tell whether a file was there, since nobody looked.
    pub fn has_seen(&mut self, path: &[u8]) -> Result<bool> {
        let holds_it = |folder: &&BStr| *folder == EVERYWHERE || path::is_within(folder, path);
        Ok(!self.unseen.iter().any(holds_it)
            || self.has_its_own(path)
            || self.contents.has_output_at(path)
            || self.at_head(path)?.is_some())
    }

    /// The file at a path, or all files below it. The empty path is the top folder.
    pub fn files_at(&mut self, place: &[u8]) -> Result<BTreeMap<RepoPath, Version>> {
        let mut candidates = self.committed.paths_below(place)?;
        candidates.push(place.into());
        candidates.extend(
            self.paths()
                .into_iter()
                .filter(|file| path::is_within(place, file))
                .map(RepoPath::from),
        );
        let mut found = BTreeMap::new();
        for file in candidates.into_iter().filter(|file| !file.is_empty()) {
            match self.version(&file)? {
                Some(Version::Git(entry)) if entry.mode == SUBMODULE => {}
                version => found.extend(version.map(|version| (file, version))),
            }
        }
        Ok(found)
    }

    /// Every path at which the files may differ from HEAD's.
    pub fn paths(&self) -> BTreeSet<&'a BStr> {
        self.contents
            .files
            .keys()
            .map(|path| path.as_bstr())
            .chain(self.overlay.keys().copied())
            .collect()
    }
}
