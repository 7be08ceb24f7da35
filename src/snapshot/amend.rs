//! Changing what snapshots hold, while they keep their ids.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::manifest::{Manifest, ManifestLine};
use super::{Contents, Holder, Output, Snapshot, write_lists};
use crate::git::Oid;
use crate::git::objects::pack::Writes;
use crate::name::RepoPath;
use crate::os::files::Stat;
use crate::os::path;
use crate::state::{Project, TreeId};
use crate::vault::StoreKey;
use crate::vault::log::{self, Lists, LogEntry};
use crate::vault::store::StoreWriter;

/// Nothing changes before [`Self::finish`]. Only for the holder of the owner's lock and the store's.
pub struct Amendment<'p> {
    project: &'p Project,
    owner: TreeId,
    writer: StoreWriter,
    keys: Vec<StoreKey>,
    lists: HashMap<Oid, Lists>,
}

impl<'p> Amendment<'p> {
    pub fn new(project: &'p Project, owner: TreeId) -> Result<Self> {
        let mut writer = project.store_writer(Writes::ToDisk)?;
        writer.verifies = true;
        Ok(Self {
            project,
            owner,
            writer,
            keys: Vec::new(),
            lists: HashMap::new(),
        })
    }

    /// Stores the files of a piece, which are under `top`. None if there are none.
    pub fn copy_output(
        &mut self,
        piece: &Output,
        top: &Path,
        files: &[(RepoPath, Stat)],
    ) -> Result<Option<Output>> {
        let mut lines = Manifest::default();
        for (file, stat) in files {
            let key = self.writer.add_file(&path::under(top, file), stat)?;
            lines.0.push(ManifestLine::of_ignored_file(file, stat, key));
        }
        lines.0.sort();
        self.list_output(piece, &lines)
    }

    /// The same for files that the store has already.
    pub fn list_output(&mut self, piece: &Output, lines: &Manifest) -> Result<Option<Output>> {
        self.keys.extend(lines.keys());
        let holder = Holder::of(&piece.root, lines, &mut self.writer, &mut self.keys)?;
        Ok((holder != Holder::Nobody).then(|| Output {
            holder,
            ..piece.clone()
        }))
    }

    pub fn replace(&mut self, snapshot: &Snapshot, contents: &Contents) -> Result<()> {
        let lists = write_lists(&mut self.writer, contents, &mut self.keys)?;
        self.lists.insert(snapshot.id, lists);
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        self.writer.finish(&self.keys.into_iter().collect())?;
        log::rewrite(&self.project.repo, self.owner, |entry| {
            let lists = self.lists.get(&entry.id).copied().unwrap_or(entry.lists);
            Some(LogEntry { lists, ..entry })
        })
    }
}
