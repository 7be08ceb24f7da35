//! Writing a state's lists and its line of the log.

use anyhow::Result;

use super::{Change, Contents, Output, Snapshot, edits, lists};
use crate::git::pack::Writes;
use crate::git::{Head, Oid, Repo};
use crate::state::{Owner, Project, Raw, Stamp};
use crate::vault::StoreKey;
use crate::vault::log::{Entry, Lists};
use crate::vault::store::Intake;

/// All of a snapshot but its files.
pub struct Draft<'a> {
    pub owner: &'a Owner,
    pub reason: &'a str,
    pub change: Change,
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
            change: Change::Grew,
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
    pub fn entry(self, repo: &Repo, head: &Head, lists: Lists) -> Result<Entry> {
        let mut entry = Entry {
            id: Oid::null(repo.algorithm),
            time: self.time,
            stamp: self.stamp,
            reason: self.reason.into(),
            change: self.change,
            commit: head.commit,
            branch: head.branch.clone().map(Raw),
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
    intake: &mut Intake,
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
        files: lists::write(intake, files, keys)?,
        index: lists::write(intake, index, keys)?,
        manifest: lists::write(intake, contents.manifest.records(), keys)?,
        output: lists::write(intake, outputs, keys)?,
    })
}

/// Stores a state that was read from no checkout, with the blobs that only `source` has. The entry is
/// for the caller to log, and its commit to keep. Only for a holder of the store's lock.
pub fn save(project: &Project, source: &Repo, contents: &Contents, draft: Draft) -> Result<Entry> {
    let mut intake = project.intake(Writes::ToDisk)?;
    let mut contents = contents.clone();
    contents.store_blobs(source, &mut intake, &project.store())?;
    let mut keys = Vec::new();
    let lists = write_lists(&mut intake, &contents, &mut keys)?;
    intake.finish(&keys.into_iter().collect())?;
    draft.entry(&project.repo, &contents.head, lists)
}
