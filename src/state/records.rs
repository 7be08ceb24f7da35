//! Reading and writing a project's records, one file for each tree.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::BString;

use super::clock;
use super::owner::OwnerFile;
use super::unsent;
use super::{
    DeletedBranch, FORMAT, Life, Owner, Project, Record, StateError, TreeId, Urgency, ignored,
};
use crate::error::Explained;
use crate::git::{Oid, Worktree};
use crate::os::lock::Lock;
use crate::os::{durable, files, path};

/// How the name of the file ends whose time says when the keeper last looked at all of a checkout.
pub const LOOKED: &str = ".looked";

pub(super) fn ids_in(folder: &Path, ending: &str) -> Result<Vec<TreeId>> {
    let names = files::names_in(folder)?;
    Ok(names
        .iter()
        .filter_map(|name| TreeId::parse(name.strip_suffix(ending.as_bytes())?))
        .collect())
}

/// `state` is the folder of a project's state.
pub(super) fn read(state: &Path, id: TreeId) -> Result<Option<Owner>> {
    #[derive(serde::Deserialize)]
    struct Version {
        format: u32,
    }
    let file = state.join(format!("trees/{id}.json"));
    let Some(content) = files::read(&file)? else {
        return Ok(None);
    };
    if serde_json::from_slice::<Version>(&content).is_ok_and(|version| version.format > FORMAT) {
        return Err(StateError::NewerFormat(file).failed());
    }
    match serde_json::from_slice(&content)
        .ok()
        .and_then(OwnerFile::into_owner)
    {
        Some(owner) if owner.id() == id => Ok(Some(owner)),
        _ => Err(StateError::DamagedRecord(file).failed()),
    }
}

impl Project {
    /// One of a tree's files, which differ in their ending.
    pub fn file_of(&self, id: TreeId, ending: &str) -> PathBuf {
        self.state().join(format!("trees/{id}{ending}"))
    }

    /// The trees that have such a file.
    pub fn ids_with(&self, ending: &str) -> Result<Vec<TreeId>> {
        ids_in(&self.state().join("trees"), ending)
    }

    pub fn owner(&self, id: TreeId) -> Result<Option<Owner>> {
        read(&self.state(), id)
    }

    pub fn record(&self, id: TreeId) -> Result<Option<Record>> {
        Ok(self.owner(id)?.and_then(|owner| owner.record().cloned()))
    }

    pub fn record_of(&self, tree: &Worktree) -> Result<Option<Record>> {
        self.id_of(tree)?.map_or(Ok(None), |id| self.record(id))
    }

    /// Every owner, with an error in place of each damaged one.
    pub fn owners_or_errors(&self) -> Result<Vec<Result<Owner>>> {
        Ok(self
            .ids_with(".json")?
            .into_iter()
            .filter_map(|id| self.owner(id).transpose())
            .collect())
    }

    /// Every owner that can be read.
    pub fn owners(&self) -> Result<Vec<Owner>> {
        Ok(self.owners_or_errors()?.into_iter().flatten().collect())
    }

    /// Every record that can be read, of removed trees too.
    pub fn records(&self) -> Result<Vec<Record>> {
        Ok(self
            .owners()?
            .iter()
            .filter_map(Owner::record)
            .cloned()
            .collect())
    }

    /// The commits of the entries that wt has made in git's stash.
    pub fn own_stash_entries(&self) -> Result<Vec<Oid>> {
        let records = self.records()?;
        let stashes = records.iter().flat_map(|record| &record.stashes);
        Ok(stashes.map(|stash| stash.entry()).collect())
    }

    /// The records for which a keeper has something to do.
    pub fn pending_records(&self) -> Result<Vec<Record>> {
        let records = ids_in(&self.state().join("pending"), "")?
            .into_iter()
            .filter_map(|id| self.record(id).ok()?);
        Ok(records.filter(Record::is_pending).collect())
    }

    pub fn save_record(&self, record: &Record, _lock: &Lock) -> Result<()> {
        let marker = self.folder("pending")?.join(record.id.to_string());
        let mark = || std::fs::write(&marker, "").with_context(|| files::cannot_write(&marker));
        if record.is_pending() {
            mark()?;
        }
        self.write(record.id, &OwnerFile::of_tree(record))?;
        if matches!(record.life(), Life::Trashed(_) | Life::Vanished(_))
            && record.elsewhere().is_none()
        {
            unsent::note(self, Urgency::AtOnce);
        }
        // Marking again wakes a keeper that looked before the record was there.
        if record.is_pending() {
            mark()
        } else {
            files::remove_file(&marker)
        }
    }

    pub fn save_branch(&self, branch: &DeletedBranch) -> Result<()> {
        self.write(branch.id, &OwnerFile::of_branch(branch))
    }

    fn write(&self, id: TreeId, file: &OwnerFile) -> Result<()> {
        self.folder("trees")?;
        clock::read(self);
        durable::write(
            &self.file_of(id, ".json"),
            &serde_json::to_vec_pretty(file)?,
        )
    }

    pub fn delete_owner(&self, id: TreeId) -> Result<()> {
        files::remove_file(&self.state().join(format!("pending/{id}")))?;
        unsent::note(self, Urgency::Routine);
        files::remove_file(&self.file_of(id, ignored::ENDING))?;

        files::remove_file(&self.file_of(id, LOOKED))?;
        files::remove_file(&self.file_of(id, ".json"))
    }

    /// Where a record's tree is or was.
    pub fn path_of(&self, record: &Record) -> PathBuf {
        path::resolve(&path::under(self.repo.anchor(), &record.path))
    }

    /// The name that wt gave a tree, or else its folder's.
    pub fn name_of(&self, tree: &Worktree) -> BString {
        let record = self
            .record_of(tree)
            .ok()
            .flatten()
            .filter(|record| tree.path.ends_with(path::os(&record.name)));
        record.map_or_else(
            || path::file_name(&tree.path).into(),
            |record| record.name.0,
        )
    }
}
