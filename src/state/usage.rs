//! What snapshots have added since the room that they take was last measured. It only decides when to
//! measure again, so the file can be deleted at any time.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Project;
use crate::os::{durable, files};

const FILE: &str = "usage.json";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Bytes that count against the budget: the last measure, and at most what has joined them since.
    pub history: u64,
    /// Bytes of stored files that have been replaced since the last sweep.
    pub replaced: u64,
}

pub fn read(project: &Project) -> Result<Usage> {
    let content = files::read(&project.state().join(FILE))?.unwrap_or_default();
    Ok(serde_json::from_slice(&content).unwrap_or_default())
}

pub fn change(project: &Project, change: impl FnOnce(&mut Usage)) -> Result<()> {
    let _lock = project.lock("usage")?;
    let mut usage = read(project)?;
    change(&mut usage);
    durable::write_unsynced(&project.state().join(FILE), &serde_json::to_vec(&usage)?)
}
