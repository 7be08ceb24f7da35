//! Reading and writing a project's records, one file for each tree.

use std::path::PathBuf;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::ids::{is_id, random_hex};
use super::project::from_a_newer_wt;
use super::{FORMAT, Project, Raw, Record};
use crate::error::failure;
use crate::git::Worktree;
use crate::os::{self, durable, files, path};
use crate::text::show_path;

impl Project {
    pub fn new_record(&self, name: &[u8]) -> Record {
        Record {
            format: FORMAT,
            id: random_hex(),
            name: Raw::of(name),
            path: Raw::default(),
            git_name: Raw::default(),
            created: os::now(),
            slot: None,
            wips: Vec::new(),
            stashes: Vec::new(),
            claimed: Vec::new(),
            step: None,
            awaits_parking: false,
            watched_since: None,
            removal: None,
        }
    }

    fn record_file(&self, id: &str) -> PathBuf {
        self.state().join("trees").join(format!("{id}.json"))
    }

    pub fn record(&self, id: &str) -> Result<Option<Record>> {
        #[derive(serde::Deserialize)]
        struct Version {
            format: u32,
        }
        let file = self.record_file(id);
        let Some(content) = files::read(&file)?.filter(|_| is_id(id.as_bytes())) else { return Ok(None) };
        match serde_json::from_slice::<Record>(&content) {
            Ok(record) if record.format == FORMAT && record.id == id => Ok(Some(record)),
            _ if serde_json::from_slice::<Version>(&content).is_ok_and(|version| version.format > FORMAT) => {
                Err(from_a_newer_wt(&file))
            }
            _ => {
                let hint = format!("move that file away; the tree's snapshots stay under refs/wt/{id}/");
                Err(failure(format!("{} is damaged", show_path(&file)), hint))
            }
        }
    }

    pub fn record_of(&self, tree: &Worktree) -> Result<Option<Record>> {
        self.id_of(tree)?.map_or(Ok(None), |id| self.record(&id))
    }

    fn ids_in(&self, folder: &str, ending: &str) -> Result<Vec<String>> {
        let names = files::names_in(&self.state().join(folder))?;
        let ids = names.iter().filter_map(|name| name.strip_suffix(ending.as_bytes())).filter(|id| is_id(id));
        Ok(ids.map(|id| id.to_str_lossy().into()).collect())
    }

    /// Every record, with an error in place of each damaged one.
    pub fn records_or_errors(&self) -> Result<Vec<Result<Record>>> {
        Ok(self.ids_in("trees", ".json")?.iter().filter_map(|id| self.record(id).transpose()).collect())
    }

    /// Every record that can be read, of removed trees too.
    pub fn records(&self) -> Result<Vec<Record>> {
        Ok(self.records_or_errors()?.into_iter().flatten().collect())
    }

    /// The records for which a keeper has something to do.
    pub fn pending_records(&self) -> Result<Vec<Record>> {
        let records = self.ids_in("pending", "")?.into_iter().filter_map(|id| self.record(&id).ok()?);
        Ok(records.filter(Record::is_pending).collect())
    }

    /// Only for the holder of the record's lock.
    pub fn save_record(&self, record: &Record) -> Result<()> {
        self.folder("trees")?;
        let marker = self.folder("pending")?.join(&record.id);
        let mark = || std::fs::write(&marker, "").with_context(|| files::cannot_write(&marker));
        if record.is_pending() {
            mark()?;
        }
        durable::write(&self.record_file(&record.id), &serde_json::to_vec_pretty(record)?)?;
        // Marking again wakes a keeper that looked before the record was there.
        if record.is_pending() { mark() } else { files::remove_file(&marker) }
    }

    pub fn delete_record(&self, record: &Record) -> Result<()> {
        files::remove_file(&self.fingerprints_file(record))?;
        files::remove_file(&self.record_file(&record.id))?;
        files::remove_file(&self.state().join("pending").join(&record.id))
    }

    pub fn fingerprints_file(&self, record: &Record) -> PathBuf {
        self.record_file(&record.id).with_extension("seen")
    }

    /// Where a record's tree is or was.
    pub fn path_of(&self, record: &Record) -> PathBuf {
        path::resolve(&path::under(self.repo.anchor(), &record.path))
    }

    /// The name that wt gave a tree, or else its folder's.
    pub fn name_of(&self, tree: &Worktree) -> BString {
        let record = self.record_of(tree).ok().flatten().filter(|record| tree.path.ends_with(path::os(&record.name)));
        record.map_or_else(|| path::file_name(&tree.path).into(), |record| record.name.0)
    }
}
