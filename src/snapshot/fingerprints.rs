//! What the last snapshot made of each changed file, so that the next one reads only what was
//! written since. It can be deleted at any time.

use std::collections::HashMap;

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::error::OrLog;
use crate::git::Oid;
use crate::os::durable;
use crate::os::files::{self, Stat};
use crate::state::{Project, Raw, StoreKey, TreeId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub stat: Stat,
    /// False if it was written so shortly before it was read that a later write could have the same times.
    pub is_settled: bool,
    /// How git converted it.
    pub rule: String,
    pub blob: Option<Oid>,
    pub key: Option<StoreKey>,
    pub saved_at: u64,
    /// How many saves in a row found it changed.
    pub churn: u32,
}

impl Fingerprint {
    pub fn holds_for(&self, stat: &Stat) -> bool {
        self.is_settled && self.stat == *stat
    }
}

/// How the name of a tree's file of fingerprints ends.
pub const ENDING: &str = ".seen";

pub type Fingerprints = HashMap<BString, Fingerprint>;

#[derive(Serialize, Deserialize)]
struct File {
    /// Only this snapshot's blobs are sure to exist.
    snapshot: Oid,
    files: Vec<(Raw, Fingerprint)>,
}

pub fn load(project: &Project, id: TreeId, newest: Option<Oid>) -> Fingerprints {
    let file = files::read(&project.file_of(id, ENDING))
        .ok()
        .flatten()
        .and_then(|content| serde_json::from_slice::<File>(&content).ok());
    let files = file.filter(|file| Some(file.snapshot) == newest).into_iter().flat_map(|file| file.files);
    files.map(|(path, fingerprint)| (path.0, fingerprint)).collect()
}

pub fn save(project: &Project, id: TreeId, snapshot: Oid, fingerprints: Fingerprints) {
    let file = File {
        snapshot,
        files: fingerprints.into_iter().map(|(path, fingerprint)| (Raw(path), fingerprint)).collect(),
    };
    if let Ok(content) = serde_json::to_vec(&file) {
        durable::write_unsynced(&project.file_of(id, ENDING), &content).or_log("the next save reads more");
    }
}
