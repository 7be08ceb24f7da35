//! What the vault takes, without reading again what cannot have changed.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::support::vault::Vault;

/// The files of the removed trees' last states, which stay for good and are outside the budget.
#[derive(Default)]
pub struct Room {
    logs: HashSet<PathBuf>,
    keys: HashSet<String>,
}

impl Room {
    /// Of the store, apart from each tree's last state. All trees but the `living` have been removed.
    pub fn of_history(&mut self, vault: &Vault, living: &[&str]) -> Result<u64> {
        let mut of_the_living = HashSet::new();
        for log in vault.logs() {
            if self.logs.contains(&log) {
                continue;
            }
            for last in Vault::newest_in(&log, 1) {
                let keys = vault.keys_of(&last)?;
                if living.iter().any(|name| last["name"] == *name) {
                    of_the_living.extend(keys);
                } else {
                    self.keys.extend(keys);
                    self.logs.insert(log.clone());
                }
            }
        }
        let mut room = 0;
        for file in fs::read_dir(vault.0.join("store"))? {
            let file = file?;
            let name = file.file_name();
            let key = name.to_str().unwrap_or_default();
            if !self.keys.contains(key)
                && !of_the_living.contains(key)
                && file.file_type()?.is_file()
            {
                room += file.metadata()?.len();
            }
        }
        Ok(room)
    }
}
