//! Changing what snapshots hold, while they keep their ids.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use bstr::BString;

use super::manifest::{Held, Manifest};
use super::{Contents, Holder, Output, Snapshot, lists, write_lists};
use crate::git::Oid;
use crate::git::pack::Writes;
use crate::os::files::Stat;
use crate::os::path;
use crate::state::{Project, TreeId};
use crate::vault::StoreKey;
use crate::vault::log::{self, Entry, Lists};
use crate::vault::store::Intake;

/// Nothing changes before [`Self::finish`]. Only for the holder of the owner's lock and the store's.
pub struct Amendment<'p> {
    project: &'p Project,
    owner: TreeId,
    intake: Intake,
    keys: Vec<StoreKey>,
    lists: HashMap<Oid, Lists>,
}

impl<'p> Amendment<'p> {
    pub fn new(project: &'p Project, owner: TreeId) -> Result<Self> {
        let mut intake = project.intake(Writes::ToDisk)?;
        intake.verifies = true;
        Ok(Self {
            project,
            owner,
            intake,
            keys: Vec::new(),
            lists: HashMap::new(),
        })
    }

    /// Stores the files of one output, which are under `top`. None if there are none.
    pub fn copy_output(
        &mut self,
        root: &[u8],
        top: &Path,
        files: &[(BString, Stat)],
    ) -> Result<Option<Output>> {
        let mut lines = Manifest::default();
        for (file, stat) in files {
            let key = self.intake.add_file(&path::under(top, file), stat)?;
            let held = if stat.is_link() {
                Held::Link
            } else {
                Held::File
            };
            lines.add_stored(held, file, stat.permissions(), Some(key));
        }
        lines.0.sort();
        let sizes = files.iter().map(|(file, stat)| (file, stat.size));
        let holder = self.write_list(&lines)?;
        Ok(holder.map(|holder| Output::new(root, sizes, holder)))
    }

    /// The same for files that the store has already.
    pub fn list_output(&mut self, root: &[u8], lines: &Manifest) -> Result<Option<Output>> {
        let store = self.project.store();
        let size_of = |key: Option<StoreKey>| key.and_then(|key| store.size_of(key)).unwrap_or(0);
        let sizes = lines.0.iter().map(|line| (&line.path, size_of(line.key)));
        let holder = self.write_list(lines)?;
        Ok(holder.map(|holder| Output::new(root, sizes, holder)))
    }

    fn write_list(&mut self, lines: &Manifest) -> Result<Option<Holder>> {
        self.keys.extend(lines.keys());
        let list = lists::write(&mut self.intake, lines.records(), &mut self.keys)?;
        Ok(list.map(Holder::Store))
    }

    pub fn replace(&mut self, snapshot: &Snapshot, contents: &Contents) -> Result<()> {
        let lists = write_lists(&mut self.intake, contents, &mut self.keys)?;
        self.lists.insert(snapshot.id, lists);
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        self.intake.finish(&self.keys.into_iter().collect())?;
        log::rewrite(&self.project.repo, self.owner, |entry| {
            let lists = self.lists.get(&entry.id).copied().unwrap_or(entry.lists);
            Some(Entry { lists, ..entry })
        })
    }
}
