//! A tree's state as differences from its HEAD.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};

use super::Output;
use super::manifest::{Held, Line, Manifest};
use crate::git::pack::Pack;
use crate::git::trees::{Edits, Entry, Lookup};
use crate::git::{Head, Oid, Repo};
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Git(Entry),
    Stored { key: StoreKey, is_link: bool, is_executable: bool },
}

impl Contents {
    /// A fresh checkout.
    pub fn clean(head: Head) -> Self {
        Self { head, staged: Edits::new(), files: Edits::new(), manifest: Manifest::default(), outputs: Vec::new() }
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
        let mut roots = [path, database::main_of(path)].into_iter().chain(path::folders_above(path));
        roots.any(|root| Output::find(&self.outputs, root).is_some())
    }

    /// The paths that git shows as changed.
    pub fn changed_paths(&self) -> BTreeSet<&BString> {
        self.files.keys().chain(self.staged.keys()).collect()
    }

    /// Writes the tree of a commit of everything.
    pub fn whole_tree(&self, repo: &Repo) -> Result<Oid> {
        let mut pack = Pack::new(repo);
        let tree = pack.edit_tree(repo.tree_of(self.head.commit)?, &self.files)?;
        pack.write().map(|_| tree)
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
        let lines = self.manifest.stored_files().chain(self.manifest.all(Held::Absent));
        let overlay = lines.map(|line| (line.path.as_bstr(), line)).collect();
        Ok(View { contents: self, committed: Lookup::new(repo, repo.tree_of(self.head.commit)?), overlay })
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
            None => Ok(self.committed.after(&self.contents.files, path)?.map(Version::Git)),
        }
    }

    pub fn at_head(&mut self, path: &[u8]) -> Result<Option<Version>> {
        Ok(self.committed.get(path)?.map(Version::Git))
    }

    pub fn in_index(&mut self, path: &[u8]) -> Result<Option<Entry>> {
        self.committed.after(&self.contents.staged, path)
    }

    /// Every path at which the files may differ from HEAD's.
    pub fn paths(&self) -> BTreeSet<&'a BStr> {
        self.contents.files.keys().map(|path| path.as_bstr()).chain(self.overlay.keys().copied()).collect()
    }
}
