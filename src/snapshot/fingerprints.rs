//! What the last snapshot made of each changed file, so that the next one reads only what was
//! written since. It can be deleted at any time.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Blobs, Output};
use crate::git::Oid;
use crate::inspect::{Inspection, Item};
use crate::name::RepoPath;
use crate::os::durable;
use crate::os::files::{self, Stat};
use crate::os::time::Time;
use crate::state::{Project, TreeId};
use crate::vault::StoreKey;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub stat: Stat,
    /// False if it was written so shortly before it was read that a later write could have the same times.
    pub is_settled: bool,
    /// How git would convert it.
    pub rule: String,
    pub blob: Option<Oid>,
    pub key: Option<StoreKey>,
    /// Whether git would make a blob of other bytes.
    pub is_converted: bool,
    pub saved_at: Time,
    /// How many saves in a row found it changed.
    pub churn: u32,
}

impl Fingerprint {
    pub fn holds_for(&self, stat: &Stat) -> bool {
        self.is_settled && self.stat == *stat
    }
}

/// How the name of a tree's file of fingerprints ends.
const ENDING: &str = ".read";
/// The same for its folder with one more file for each output of many files.
const FOLDERS_ENDING: &str = ".read-output";

const MANY_FILES: usize = 100;

pub type Fingerprints = HashMap<RepoPath, Fingerprint>;

#[derive(Serialize, Deserialize)]
struct StoredMemory {
    /// Only this snapshot's files are sure to exist.
    snapshot: Oid,
    files: Vec<(RepoPath, Fingerprint)>,
    /// Each output of many files, with a hash of their names and times if all were settled.
    #[serde(default)]
    folders: Vec<(RepoPath, Option<u64>)>,
    #[serde(default)]
    copied_in_turn: BTreeSet<RepoPath>,
}

/// An output of many files that is as it was costs one hash: its fingerprints are neither read nor written.
#[derive(Default)]
pub struct Memory {
    pub files: Fingerprints,
    /// Those of the newest snapshot.
    pub blobs: Blobs,
    /// The large things that an agent's hooks have copied since a turn began.
    pub copied_in_turn: BTreeSet<RepoPath>,
    folders: Vec<(RepoPath, Option<u64>)>,
    /// Those that [`Self::recall_output`] found unchanged.
    unchanged: Vec<(RepoPath, Option<u64>)>,
}

fn hash_of(items: &[&Item]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for item in items {
        (&item.path, item.stat, item.kind, item.top_length).hash(&mut hasher);
    }
    hasher.finish()
}

fn folder_file(project: &Project, id: TreeId, root: &[u8]) -> PathBuf {
    project
        .file_of(id, FOLDERS_ENDING)
        .join(StoreKey::of(root).hex())
}

fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&files::read(file).ok()??).ok()
}

impl Memory {
    pub fn load(project: &Project, id: TreeId, newest: Option<Oid>) -> Self {
        let file = read::<StoredMemory>(&project.file_of(id, ENDING))
            .filter(|file| Some(file.snapshot) == newest);
        let Some(StoredMemory {
            files,
            folders,
            copied_in_turn,
            ..
        }) = file
        else {
            return Self::default();
        };
        let files = files.into_iter().collect();
        Self {
            files,
            folders,
            copied_in_turn,
            ..Self::default()
        }
    }

    /// Returns those of the newest snapshot's outputs that need no reading, and loads the fingerprints of the rest.
    pub fn recall_output(
        &mut self,
        project: &Project,
        id: TreeId,
        now: &Inspection,
        saved: &[Output],
    ) -> Vec<Output> {
        let found = now.outputs();
        let mut unchanged = Vec::new();
        for (root, hash) in &self.folders {
            let is_stored =
                |output: &&Output| output.is_in(&project.store()) && !output.is_left_out();
            let is_the_same = found
                .get(root.0.as_bstr())
                .is_some_and(|items| Some(hash_of(items)) == *hash);
            if is_the_same && let Some(output) = Output::find(saved, root).filter(is_stored) {
                unchanged.push(output.clone());
                self.unchanged.push((root.clone(), *hash));
            } else {
                let files: Vec<(RepoPath, Fingerprint)> =
                    read(&folder_file(project, id, root)).unwrap_or_default();
                self.files.extend(files);
            }
        }
        unchanged
    }

    /// The room of the versions that `seen` no longer has.
    pub fn replaced_by(&self, seen: &Fingerprints) -> u64 {
        let is_replaced = |(path, old): &(&RepoPath, &Fingerprint)| {
            seen.get(*path).is_none_or(|new| new.key != old.key)
        };
        self.files
            .iter()
            .filter(is_replaced)
            .map(|(_, old)| files::in_blocks(old.stat.size))
            .sum()
    }

    pub fn save(
        self,
        project: &Project,
        id: TreeId,
        snapshot: Oid,
        now: &Inspection,
        mut seen: Fingerprints,
    ) -> Result<()> {
        let mut folders = self.unchanged;
        for (root, items) in now
            .outputs()
            .into_iter()
            .filter(|(_, items)| items.len() >= MANY_FILES)
        {
            let holds = |item: &&Item| {
                seen.get(&item.path)
                    .zip(item.stat)
                    .is_some_and(|(one, stat)| one.holds_for(&stat))
            };
            let hash = items.iter().all(holds).then(|| hash_of(&items));
            let files = items
                .iter()
                .filter_map(|item| Some((RepoPath::of(&item.path), seen.remove(&item.path)?)));
            let files: Vec<_> = files.collect();
            if !files.is_empty() {
                durable::private_folder(&project.file_of(id, FOLDERS_ENDING))?;
                durable::write_unsynced(
                    &folder_file(project, id, root),
                    &serde_json::to_vec(&files)?,
                )?;
                folders.push((RepoPath::of(root), hash));
            }
        }
        for (gone, _) in self
            .folders
            .iter()
            .filter(|(old, _)| folders.iter().all(|(root, _)| root != old))
        {
            files::remove_file(&folder_file(project, id, gone))?;
        }
        let files = seen.into_iter().collect();
        durable::write_unsynced(
            &project.file_of(id, ENDING),
            &serde_json::to_vec(&StoredMemory {
                snapshot,
                files,
                folders,
                copied_in_turn: self.copied_in_turn,
            })?,
        )
    }
}

pub fn forget(project: &Project, id: TreeId) -> Result<()> {
    files::remove_file(&project.file_of(id, ENDING))?;
    files::remove_all(&project.file_of(id, FOLDERS_ENDING))
}
