//! What a snapshot holds beyond the changes that git would show.

use anyhow::Result;
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::lists::{self, ListRecord};
use crate::git::Oid;
use crate::git::index::edit::IndexEdit;
use crate::git::objects::trees::TreeEntry;
use crate::inspect::EVERYWHERE;
use crate::name::RepoPath;
use crate::os::files::Stat;
use crate::os::path;
use crate::os::time::Time;
use crate::vault::StoreKey;
use crate::vault::store::Store;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Held {
    File,
    Link,
    Folder,
    Fifo,
    /// In the index or named, and not on disk, in a way that git does not show.
    Absent,
    /// Unusual permissions of a file that git holds.
    Permissions,
    CleanSubmodule,
    /// In the tree's git folder.
    GitFile,
    GitFolder,
    Ref,
    Base,
    Ours,
    Theirs,
    IntentToAdd,
    AssumeUnchanged,
    SkipWorktree,
    /// A folder of which the snapshot knows only the tracked files and those that it lists, or a file that it could not read.
    Unseen,
    /// A file that had changed and was not read. The snapshot has an older copy of it, or none.
    Outdated,
    /// Large source that an earlier snapshot left out, and that has not changed since. This one has its files.
    CaughtUp,
    /// The commit of a submodule that is not clean.
    SubmoduleHead,
    /// A file in a submodule that is not as that commit has it.
    InSubmodule,
}

impl Held {
    /// Whether it is a flag of an entry in the index.
    pub fn is_a_flag(self) -> bool {
        matches!(self, Self::AssumeUnchanged | Self::SkipWorktree)
    }
}

const NAMES: [(Held, &str); 21] = [
    (Held::File, "file"),
    (Held::Link, "link"),
    (Held::Folder, "folder"),
    (Held::Fifo, "fifo"),
    (Held::Absent, "absent"),
    (Held::Permissions, "permissions"),
    (Held::CleanSubmodule, "submodule"),
    (Held::GitFile, "git-file"),
    (Held::GitFolder, "git-folder"),
    (Held::Ref, "ref"),
    (Held::Base, "stage-1"),
    (Held::Ours, "stage-2"),
    (Held::Theirs, "stage-3"),
    (Held::IntentToAdd, "intent-to-add"),
    (Held::AssumeUnchanged, "assume-unchanged"),
    (Held::SkipWorktree, "skip-worktree"),
    (Held::Unseen, "unseen"),
    (Held::Outdated, "outdated"),
    (Held::CaughtUp, "caught-up"),
    (Held::SubmoduleHead, "submodule-head"),
    (Held::InSubmodule, "in-submodule"),
];
/// What an index says beyond its entries.
pub const IN_THE_INDEX: [Held; 6] = [
    Held::Base,
    Held::Ours,
    Held::Theirs,
    Held::IntentToAdd,
    Held::AssumeUnchanged,
    Held::SkipWorktree,
];
pub(super) const STAGES: [Held; 3] = [Held::Base, Held::Ours, Held::Theirs];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ManifestLine {
    pub held: Held,
    pub path: RepoPath,
    pub mode: u32,
    /// Of a file or link.
    pub key: Option<StoreKey>,
    /// Of a ref or a conflict's stage.
    pub id: Option<Oid>,
    /// Of an ignored file, which comes back with this time. For an outdated one, when its copy was made.
    /// For one that is caught up, the digest of its piece.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modified: Option<(i64, u32)>,
}

/// The ID of a stored file's record.
pub(super) fn with_time(key: StoreKey, modified: Option<(i64, u32)>) -> String {
    match modified {
        Some((seconds, nanoseconds)) => format!("{},{seconds}.{nanoseconds:09}", key.hex()),
        None => key.hex(),
    }
}

pub(super) fn key_and_time(id: &[u8]) -> Option<(StoreKey, Option<(i64, u32)>)> {
    let Some((key, time)) = id.split_once_str(",") else {
        return Some((StoreKey::parse(id).ok()?, None));
    };
    let (seconds, nanoseconds) = time.to_str().ok()?.split_once('.')?;
    let modified = (seconds.parse().ok()?, nanoseconds.parse().ok()?);
    Some((StoreKey::parse(key).ok()?, Some(modified)))
}

impl ManifestLine {
    pub fn of_ignored_file(path: &[u8], stat: &Stat, key: StoreKey) -> Self {
        Self {
            held: if stat.is_link() {
                Held::Link
            } else {
                Held::File
            },
            path: path.into(),
            mode: stat.permissions(),
            key: Some(key),
            id: None,
            modified: stat.is_file().then_some(stat.modified),
        }
    }

    /// Says that a snapshot has the files of this piece as plain source.
    pub(super) fn caught_up(root: &[u8], digest: u64) -> Self {
        Self {
            held: Held::CaughtUp,
            path: root.into(),
            mode: 0,
            key: None,
            id: None,
            modified: Some((digest.cast_signed(), 0)),
        }
    }

    pub fn is_a_stored_file(&self) -> bool {
        matches!(self.held, Held::File | Held::Link)
    }

    fn decode(record: ListRecord) -> Option<Self> {
        let held = NAMES
            .iter()
            .find(|(_, name)| name.as_bytes() == record.kind)?
            .0;
        let (key, modified, id) = match held {
            Held::File | Held::Link | Held::GitFile => {
                let (key, modified) = key_and_time(record.id)?;
                (Some(key), modified, None)
            }
            Held::Outdated | Held::CaughtUp => {
                let seconds = record.id.to_str().ok()?.parse().ok();
                (None, seconds.map(|seconds| (seconds, 0)), None)
            }
            _ => (None, None, Oid::parse(record.id).ok()),
        };
        let mode = u32::from_str_radix(record.number, 8).ok()?;
        let is_the_top = held == Held::Unseen && record.path == EVERYWHERE.as_bytes();
        (is_the_top || path::is_confined(record.path)).then(|| Self {
            held,
            mode,
            key,
            id,
            modified,
            path: record.path.into(),
        })
    }

    fn encode(&self) -> Vec<u8> {
        let name = NAMES
            .iter()
            .find(|(held, _)| *held == self.held)
            .map_or("", |(_, name)| name);
        let id = self
            .key
            .map(|key| with_time(key, self.modified))
            .or(self.id.map(String::from))
            .or(self.modified.map(|(seconds, _)| seconds.to_string()))
            .unwrap_or("-".into());
        ListRecord {
            kind: name.as_bytes(),
            number: &format!("{:o}", self.mode),
            id: id.as_bytes(),
            path: &self.path,
        }
        .encode()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest(pub Vec<ManifestLine>);

impl Manifest {
    pub fn add(&mut self, held: Held, path: impl AsRef<[u8]>, mode: u32, id: Option<Oid>) {
        self.0.push(ManifestLine {
            held,
            path: path.as_ref().into(),
            mode,
            key: None,
            id,
            modified: None,
        });
    }

    pub(super) fn add_stored(
        &mut self,
        held: Held,
        path: impl AsRef<[u8]>,
        mode: u32,
        key: Option<StoreKey>,
    ) {
        self.0.push(ManifestLine {
            held,
            path: path.as_ref().into(),
            mode,
            key,
            id: None,
            modified: None,
        });
    }

    /// `saved_at` is in seconds.
    pub(super) fn add_outdated(&mut self, path: &[u8], saved_at: Option<Time>) {
        self.0.push(ManifestLine {
            held: Held::Outdated,
            path: path.into(),
            mode: 0,
            key: None,
            id: None,
            modified: saved_at.map(|time| (time.0 as i64, 0)),
        });
    }

    pub fn keys(&self) -> impl Iterator<Item = StoreKey> {
        self.0.iter().filter_map(|line| line.key)
    }

    pub fn all(&self, held: Held) -> impl Iterator<Item = &ManifestLine> {
        self.0.iter().filter(move |line| line.held == held)
    }

    pub fn only(&self, kinds: &[Held]) -> Self {
        Self(
            self.0
                .iter()
                .filter(|line| kinds.contains(&line.held))
                .cloned()
                .collect(),
        )
    }

    /// The tree's files and links whose bytes are in the store.
    pub fn stored_files(&self) -> impl Iterator<Item = &ManifestLine> {
        self.0.iter().filter(|line| line.is_a_stored_file())
    }

    /// The index's conflicts and flags.
    pub fn index_edit(&self) -> IndexEdit {
        let paths = |held| self.all(held).map(|line| line.path.clone()).collect();
        let stages = (1..)
            .zip(STAGES)
            .flat_map(|(stage, held)| self.all(held).map(move |line| (stage, line)));
        IndexEdit {
            entries: Default::default(),
            conflicts: stages
                .filter_map(|(stage, line)| {
                    Some((
                        line.path.clone(),
                        stage,
                        TreeEntry {
                            mode: line.mode,
                            id: line.id?,
                        },
                    ))
                })
                .collect(),
            intents_to_add: self
                .all(Held::IntentToAdd)
                .map(|line| (line.path.clone(), line.mode))
                .collect(),
            assume_unchanged: paths(Held::AssumeUnchanged),
            skip_worktree: paths(Held::SkipWorktree),
            refreshes: false,
        }
    }

    pub(super) fn records(&self) -> Vec<Vec<u8>> {
        self.0.iter().map(ManifestLine::encode).collect()
    }

    pub fn read(store: &Store, key: StoreKey) -> Result<Self> {
        lists::read(store, key, ManifestLine::decode).map(Self)
    }
}
