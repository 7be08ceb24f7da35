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

impl Project {
    pub fn usage(&self) -> Result<Usage> {
        let content = files::read(&self.state().join(FILE))?.unwrap_or_default();
        Ok(serde_json::from_slice(&content).unwrap_or_default())
    }

    pub fn change_usage(&self, change: impl FnOnce(&mut Usage)) -> Result<()> {
        let _lock = self.lock("usage")?;
        let mut usage = self.usage()?;
        change(&mut usage);
        durable::write_unsynced(&self.state().join(FILE), &serde_json::to_vec(&usage)?)
    }
}
