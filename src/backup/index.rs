//! What one push says of itself. It is encrypted, and so vouches for the pieces and the push before.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bstr::BString;
use serde::{Deserialize, Serialize};

use super::error::BackupError;
use crate::error::Explained;
use crate::git::Oid;
use crate::name::{BranchName, Raw};
use crate::state::{Stamp, TreeId};
use crate::vault::StoreKey;

/// The version of the backup format. An older one is always read, and a newer one never.
pub const FORMAT: u32 = 2;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PushIndex {
    pub format: u32,
    pub clone: String,
    pub machine: String,
    pub stamp: Stamp,
    /// None in a shallow clone, and before there is one.
    pub first_commit: Option<Oid>,
    pub parent: Option<Oid>,
    /// The pieces of the pack with git's objects, and of the pack with the store's files.
    pub object_pieces: Vec<Oid>,
    pub store_pieces: Vec<Oid>,
    /// The blob of each file in the second pack.
    pub files: BTreeMap<StoreKey, Oid>,
    /// Format 1 has the lists among those apart.
    #[serde(skip_serializing)]
    pub lists: BTreeMap<StoreKey, Oid>,
    /// The files, of any push, that the commits' LFS pointers name.
    pub lfs: Vec<StoreKey>,
    #[serde(flatten)]
    pub refs: Refs,
    /// Commits that the work builds on, and that a remote had.
    pub bases: Vec<Oid>,
    /// Those that have changed since the push before. None stands for "no longer in the backup".
    pub checkouts: BTreeMap<TreeId, Option<SentCheckout>>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Refs {
    /// Those with commits that a fresh clone lacks.
    pub branches: Vec<Branch>,
    /// Oldest first.
    pub stash: Vec<Oid>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    pub name: BranchName,
    pub tip: Oid,
}

/// What a backup holds, for the user.
pub struct Held {
    pub checkouts: Vec<BString>,
    pub branches: usize,
    pub stash_entries: usize,
}

/// The work of one checkout. A snapshot is given as the stored file with its log line; in format 1, as a commit.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SentCheckout {
    pub name: Raw,
    pub last_work: Oid,
    pub before_loss: Option<Oid>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_a_strangers: bool,
}

impl SentCheckout {
    /// Oldest first.
    pub fn snapshots(&self) -> impl Iterator<Item = Oid> {
        self.before_loss.into_iter().chain([self.last_work])
    }
}

impl PushIndex {
    pub fn decode(plain: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        if serde_json::from_slice::<Version>(plain)
            .ok()
            .context("its index is none")?
            .format
            > FORMAT
        {
            return Err(BackupError::NewerFormat.refused());
        }
        serde_json::from_slice(plain).context("its index cannot be read")
    }
}

/// The checkouts that a backup holds after these pushes, which are oldest first.
pub fn checkouts_after(pushes: &[PushIndex]) -> BTreeMap<TreeId, SentCheckout> {
    let latest: BTreeMap<_, _> = pushes
        .iter()
        .flat_map(|push| push.checkouts.clone())
        .collect();
    latest
        .into_iter()
        .filter_map(|(id, entry)| Some((id, entry?)))
        .collect()
}
