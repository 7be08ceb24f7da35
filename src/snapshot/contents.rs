//! A tree's state as differences from its HEAD, and comparing two such states.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};

use super::manifest::{Held, Line, Manifest};
use crate::git::trees::{Edits, Entry, Lookup};
use crate::git::{Head, Oid, Repo};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contents {
    /// Past wt's own `wip:` commit.
    pub head: Head,
    pub staged: Edits,
    /// The files as a commit of everything would have them.
    pub files: Edits,
    pub manifest: Manifest,
}

/// What is at one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Git(Entry),
    Stored { key: Oid, is_link: bool, is_executable: bool },
}

impl Contents {
    /// A fresh checkout.
    pub fn clean(head: Head) -> Self {
        Self { head, staged: Edits::new(), files: Edits::new(), manifest: Manifest::default() }
    }

    /// The paths that git shows as changed.
    pub fn changed_paths(&self) -> BTreeSet<&BString> {
        self.files.keys().chain(self.staged.keys()).collect()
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
            Some(line) => Ok(line.id.map(|key| Version::Stored {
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

/// How one state follows from the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Grew,
    /// Files were deleted or reverted, among other things.
    Lost,
    OnlyDeleted,
}

pub(super) fn change(repo: &Repo, before: &Contents, after: &Contents) -> Result<Change> {
    let (mut old, mut new) = (before.view(repo)?, after.view(repo)?);
    let (mut has_deleted, mut has_reverted, mut has_other) =
        (false, false, before.head != after.head || before.staged != after.staged);
    for path in old.paths().union(&new.paths()) {
        let (was, is, committed) = (old.version(path)?, new.version(path)?, new.at_head(path)?);
        let is_in_a_new_commit = committed != old.at_head(path)?;
        has_deleted |= was.is_some() && is.is_none() && !is_in_a_new_commit;
        has_reverted |= was.is_some() && was != is && is == committed && !is_in_a_new_commit;
        has_other |= is.is_some() && was != is;
    }
    Ok(match (has_deleted, has_other) {
        (true, false) => Change::OnlyDeleted,
        _ if has_deleted || has_reverted => Change::Lost,
        _ => Change::Grew,
    })
}
