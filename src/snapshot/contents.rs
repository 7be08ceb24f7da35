//! A tree's state as differences from its HEAD.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::Output;
use super::manifest::{Held, Line, Manifest};
use crate::git::trees::{Edits, Entry, Lookup, SUBMODULE};
use crate::git::{Head, Repo, trees};
use crate::inspect::database;
use crate::os::path;
use crate::state::StoreKey;
use crate::state::store::Store;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contents {
    /// Past wt's own `wip:` commit.
    pub head: Head,
    pub staged: Edits,
    /// The files as a commit of everything would have them.
    pub files: Edits,
    /// Without the files of the output, until [`Self::add_stored_output`].
    pub manifest: Manifest,
    pub outputs: Vec<Output>,
}

/// What is at one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Version {
    Git(Entry),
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

impl Contents {
    /// A fresh checkout.
    pub fn clean(head: Head) -> Self {
        Self {
            head,
            staged: Edits::new(),
            files: Edits::new(),
            manifest: Manifest::default(),
            outputs: Vec::new(),
        }
    }

    /// Adds to the manifest the files of the output that the store still has. Returns the other output.
    pub fn add_stored_output(&mut self, store: &Store) -> Vec<Output> {
        let mut others = Vec::new();
        for output in &self.outputs {
            match output.stored_files(store) {
                Some(files) => self.manifest.0.extend(files.0),
                None => others.push(output.clone()),
            }
        }
        others
    }

    /// Whether a path is a root of its output, or part of one.
    pub fn has_output_at(&self, path: &[u8]) -> bool {
        let mut roots = [path, database::main_of(path)]
            .into_iter()
            .chain(path::folders_above(path));
        roots.any(|root| Output::find(&self.outputs, root).is_some())
    }

    /// The paths that git shows as changed.
    pub fn changed_paths(&self) -> BTreeSet<&BString> {
        self.files.keys().chain(self.staged.keys()).collect()
    }

    /// The path of every file, link and submodule, changed or not.
    pub fn all_paths(&self, repo: &Repo) -> Result<BTreeSet<BString>> {
        let committed = repo.all_entries(repo.tree_of(self.head.commit)?)?;
        let mut paths: BTreeSet<BString> = committed.into_iter().map(|(path, _)| path).collect();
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
        let lines = self
            .manifest
            .stored_files()
            .chain(self.manifest.all(Held::Absent));
        let overlay = lines.map(|line| (line.path.as_bstr(), line)).collect();
        Ok(View {
            contents: self,
            committed: Lookup::new(repo, repo.tree_of(self.head.commit)?),
            overlay,
        })
    }
}

pub struct View<'a> {
    pub contents: &'a Contents,
    pub committed: Lookup<'a>,
    /// Where the manifest overrules git's trees.
    pub overlay: BTreeMap<&'a BStr, &'a Line>,
}

impl<'a> View<'a> {
    pub fn version(&mut self, path: &[u8]) -> Result<Option<Version>> {
        match self.overlay.get(path.as_bstr()) {
            Some(line) => Ok(line.key.map(|key| Version::Stored {
                key,
                is_link: line.held == Held::Link,
                is_executable: line.mode & 0o100 != 0,
            })),
            None => Ok(self
                .committed
                .after(&self.contents.files, path)?
                .map(Version::Git)),
        }
    }

    pub fn at_head(&mut self, path: &[u8]) -> Result<Option<Version>> {
        Ok(self.committed.get(path)?.map(Version::Git))
    }

    pub fn in_index(&mut self, path: &[u8]) -> Result<Option<Entry>> {
        self.committed.after(&self.contents.staged, path)
    }

    /// Whether it is one of [`Self::paths`].
    pub fn has_its_own(&self, path: &[u8]) -> bool {
        self.contents.files.contains_key(path.as_bstr())
            || self.overlay.contains_key(path.as_bstr())
    }

    /// The file at a path, or all files below it. The empty path is the top folder.
    pub fn files_at(&mut self, place: &[u8]) -> Result<BTreeMap<BString, Version>> {
        let mut candidates = self.committed.paths_below(place)?;
        candidates.push(place.into());
        candidates.extend(
            self.paths()
                .into_iter()
                .filter(|file| path::is_within(place, file))
                .map(BStr::to_owned),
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
