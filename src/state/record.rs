//! What wt knows of one tree, live or removed.

use std::ops::Deref;

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::git::Oid;

/// Bytes in JSON: a string where they are UTF-8, else an array of numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Spelling", into = "Spelling")]
pub struct Raw(pub BString);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelling {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<Spelling> for Raw {
    fn from(spelling: Spelling) -> Self {
        match spelling {
            Spelling::Text(text) => Self(text.into()),
            Spelling::Bytes(bytes) => Self(bytes.into()),
        }
    }
}

impl From<Raw> for Spelling {
    fn from(raw: Raw) -> Self {
        String::from_utf8(raw.0.into()).map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Text)
    }
}

impl Raw {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(bytes.as_ref().into())
    }
}

impl Deref for Raw {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl AsRef<[u8]> for Raw {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    /// Names and paths get reused; this does not.
    pub id: String,
    pub name: Raw,
    /// Relative to the main checkout where it is inside that. Empty for a deleted branch.
    pub path: Raw,
    /// The name of its folder under `.git/worktrees/`.
    pub git_name: Raw,
    pub created: u64,
    pub slot: Option<u32>,
    /// The `wip:` commit that wt wrote last, and the one that this replaces.
    pub wips: Vec<Wip>,
    pub stashes: Vec<Stash>,
    /// Autosaves that a save found unchanged. They count as that save's, and are not thinned.
    pub claimed: Vec<Oid>,
    pub step: Option<Step>,
    /// A session has ended here; the `wip:` commit or stash is due once the tree is empty of people.
    pub awaits_parking: bool,
    /// Since when the tree is autosaved without a session.
    pub watched_since: Option<u64>,
    pub removal: Option<Removal>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wip {
    pub commit: Oid,
    pub snapshot: Oid,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stash {
    pub snapshot: Oid,
    /// Whether its files were taken out of the tree. A removal leaves them in.
    pub is_taken_out: bool,
}

/// Work of several writes. It is recorded first, so that the next command can finish it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    /// The tree is to end up holding this snapshot's work.
    Applying(Oid),
    Removing,
    /// The tree is whole in the trash, and on its way back.
    Returning,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Removal {
    pub time: u64,
    pub head: Option<Oid>,
    /// The user's own last commit: `head`, or the parent of a `wip:` commit.
    pub base: Option<Oid>,
    pub branch: Option<Raw>,
    pub deletes_branch: bool,
    pub branch_config: Vec<(Raw, Raw)>,
    /// What the reaper may delete whole.
    pub caches: Vec<Raw>,
    pub clean_submodules: Vec<Raw>,
    /// When the proof began to read them.
    pub read_at: Option<std::time::SystemTime>,
    pub awaits_reaping: bool,
    /// `wt run` made the tree and nobody used it, so it is forgotten once its trash is empty.
    pub was_unused: bool,
    /// On the way back: the snapshot from which a lost git folder is filled.
    pub rebuilds_from: Option<Oid>,
}

impl Record {
    pub fn ref_name(&self, role: &str) -> String {
        format!("refs/wt/{}/{role}", self.id)
    }

    /// Whether a keeper has something to do for it.
    pub fn is_pending(&self) -> bool {
        let awaits_reaping = self.removal.as_ref().is_some_and(|removal| removal.awaits_reaping);
        self.step.is_some() || self.awaits_parking || self.watched_since.is_some() || awaits_reaping
    }

    /// Whether it stands for a branch that the guard saw deleted, and not for a tree.
    pub fn is_branch_only(&self) -> bool {
        self.path.is_empty()
    }
}
