//! Writing a state's lists and its line of the log.

use anyhow::Result;

use super::{ChangeKind, Contents, Output, Snapshot, edits, lists};
use crate::git::objects::pack::Writes;
use crate::git::{Head, Oid, Repo};
use crate::os::lock::Lock;
use crate::state::{Owner, Project, Stamp};
use crate::vault::StoreKey;
use crate::vault::log::{Lists, LogEntry};
use crate::vault::store::StoreWriter;

/// All of a snapshot but its files.
pub struct Draft<'a> {
    pub owner: &'a Owner,
    pub reason: &'a str,
    pub change: ChangeKind,
    pub time: Stamp,
    pub stamp: Stamp,
    pub objects: Vec<Oid>,
    pub has_ignored_files: bool,
    pub is_amid_git: bool,
}

impl<'a> Draft<'a> {
    pub fn new(owner: &'a Owner, reason: &'a str) -> Self {
        let now = Stamp::now();
        Self {
            owner,
            reason,
            change: ChangeKind::Grew,
            time: now,
            stamp: now,
            objects: Vec::new(),
            has_ignored_files: true,
            is_amid_git: false,
        }
    }

    /// For a copy of a snapshot.
    pub fn like(original: &'a Snapshot, owner: &'a Owner) -> Self {
        Self {
            owner,
            reason: &original.reason,
            change: original.change,
            time: original.taken_at,
            stamp: original.stamp,
            objects: original.objects.clone(),
            has_ignored_files: original.has_ignored_files,
            is_amid_git: original.is_amid_git,
        }
    }

    /// The same input always gives the same id.
    pub fn entry(self, repo: &Repo, head: &Head, lists: Lists) -> Result<LogEntry> {
        let mut entry = LogEntry {
            id: Oid::null(repo.algorithm),
            time: self.time,
            stamp: self.stamp,
            reason: self.reason.into(),
            change: self.change,
            commit: head.commit,
            branch: head.branch.clone(),
            lists,
            objects: self.objects,
            has_ignored_files: self.has_ignored_files,
            is_amid_git: self.is_amid_git,
            name: self.owner.name().clone(),
            path: self
                .owner
                .record()
                .map(|record| record.path.clone())
                .unwrap_or_default(),
        };
        let content = serde_json::to_vec(&(self.owner.id(), &entry))?;
        entry.id = Oid::of_object(repo.algorithm, "snapshot", &content);
        Ok(entry)
    }
}

/// The keys of the lists, of their parts and of the files that they name are added to `keys`.
pub fn write_lists(
    writer: &mut StoreWriter,
    contents: &Contents,
    keys: &mut Vec<StoreKey>,
) -> Result<Lists> {
    keys.extend(contents.blobs.values());
    keys.extend(contents.manifest.keys());
    let files = edits::records(&contents.files, &[], &contents.blobs);
    let index = edits::records(
        &contents.staged,
        &contents.conflict_blobs(),
        &contents.blobs,
    );
    let outputs = contents.outputs.iter().map(Output::encode).collect();
    Ok(Lists {
        files: lists::write(writer, files, keys)?,
        index: lists::write(writer, index, keys)?,
        manifest: lists::write(writer, contents.manifest.records(), keys)?,
        output: lists::write(writer, outputs, keys)?,
    })
}

/// Stores a state that was read from no checkout, with the blobs that only `source` has. The entry is
/// for the caller to log, and its commit to keep.
pub fn save(
    project: &Project,
    source: &Repo,
    contents: &Contents,
    draft: Draft,
    _store: &Lock,
) -> Result<LogEntry> {
    let mut writer = project.store_writer(Writes::ToDisk)?;
    let mut contents = contents.clone();
    contents.store_blobs(source, &mut writer, &project.store())?;
    let mut keys = Vec::new();
    let lists = write_lists(&mut writer, &contents, &mut keys)?;
    writer.finish(&keys.into_iter().collect())?;
    draft.entry(&project.repo, &contents.head, lists)
}
