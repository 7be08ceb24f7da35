//! What a snapshot holds beyond git's trees. It lives in the store, so that not even the name of
//! an ignored file is a git object.

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use crate::git::Oid;
use crate::git::index_edit::IndexEdit;
use crate::git::trees::Entry;
use crate::os::path;
use crate::state::StoreKey;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Held {
    File,
    Link,
    Folder,
    Fifo,
    /// In the index and not on disk, in a way that git does not show.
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
}

const NAMES: [(Held, &str); 16] = [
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
];
pub(super) const STAGES: [Held; 3] = [Held::Base, Held::Ours, Held::Theirs];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub held: Held,
    pub path: BString,
    pub mode: u32,
    /// Of a file or link.
    pub key: Option<StoreKey>,
    /// Of a ref or a conflict's stage.
    pub id: Option<Oid>,
}

impl Line {
    fn decode(record: &[u8]) -> Option<Self> {
        let mut fields = record.splitn_str(4, " ");
        let name = fields.next()?;
        let held = NAMES.iter().find(|(_, known)| known.as_bytes() == name)?.0;
        let mode = u32::from_str_radix(fields.next()?.to_str().ok()?, 8).ok()?;
        let (key, id) = match held {
            Held::File | Held::Link | Held::GitFile => (Some(StoreKey::parse(fields.next()?).ok()?), None),
            _ => (None, Oid::parse(fields.next()?).ok()),
        };
        Some(Self { held, mode, key, id, path: fields.next().filter(|path| path::is_confined(path))?.into() })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest(pub Vec<Line>);

impl Manifest {
    pub(super) fn add(&mut self, held: Held, path: impl AsRef<[u8]>, mode: u32, id: Option<Oid>) {
        self.0.push(Line { held, path: path.as_ref().into(), mode, key: None, id });
    }

    pub(super) fn add_stored(&mut self, held: Held, path: impl AsRef<[u8]>, mode: u32, key: Option<StoreKey>) {
        self.0.push(Line { held, path: path.as_ref().into(), mode, key, id: None });
    }

    pub fn keys(&self) -> impl Iterator<Item = StoreKey> {
        self.0.iter().filter_map(|line| line.key)
    }

    pub fn all(&self, held: Held) -> impl Iterator<Item = &Line> {
        self.0.iter().filter(move |line| line.held == held)
    }

    /// The tree's files and links whose bytes are in the store.
    pub fn stored_files(&self) -> impl Iterator<Item = &Line> {
        self.all(Held::File).chain(self.all(Held::Link))
    }

    /// The index's conflicts and flags.
    pub fn index_edit(&self) -> IndexEdit {
        let paths = |held| self.all(held).map(|line| line.path.clone()).collect();
        let stages = (1..).zip(STAGES).flat_map(|(stage, held)| self.all(held).map(move |line| (stage, line)));
        IndexEdit {
            entries: Default::default(),
            conflicts: stages
                .filter_map(|(stage, line)| Some((line.path.clone(), stage, Entry { mode: line.mode, id: line.id? })))
                .collect(),
            intents_to_add: self.all(Held::IntentToAdd).map(|line| (line.path.clone(), line.mode)).collect(),
            assume_unchanged: paths(Held::AssumeUnchanged),
            skip_worktree: paths(Held::SkipWorktree),
            refreshes: false,
        }
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut encoded = Vec::new();
        for line in &self.0 {
            let name = NAMES.iter().find(|(held, _)| *held == line.held).map_or("", |(_, name)| name);
            let id = line.key.map(StoreKey::hex).or(line.id.map(String::from)).unwrap_or("-".into());
            encoded.extend([format!("{name} {:o} {id} ", line.mode).as_bytes(), &line.path, b"\0"].concat());
        }
        encoded
    }

    pub(super) fn decode(encoded: &[u8]) -> Result<Self> {
        let records = encoded.split_str("\0").filter(|record| !record.is_empty());
        records
            .map(|record| Line::decode(record).context("the snapshot's manifest has a line that wt cannot read"))
            .collect::<Result<_>>()
            .map(Self)
    }
}
