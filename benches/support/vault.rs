//! Reading a repository's vault as `docs/format.md` describes it. Asking wt would wake its keeper.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

pub struct Vault(pub PathBuf);

/// One record of a list.
pub struct Record {
    pub kind: String,
    /// The name of a file in the store, where it has one.
    pub key: String,
    pub path: String,
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

impl Vault {
    /// Of the repository at `repository`, under the home in `root`. The inner one until it has another.
    pub fn of(root: &Path, repository: &Path) -> Self {
        let names = ["\"", "/.git\""].map(|end| format!("\"{}{end}", repository.display()));
        let is_its = |vault: &PathBuf| {
            let nameplate = fs::read_to_string(vault.join("repository.json")).unwrap_or_default();
            names.iter().any(|name| nameplate.contains(name))
        };
        let outer = files_in(&root.join("home/.local/share/wt")).find(is_its);
        Self(outer.unwrap_or_else(|| repository.join(".git/wt-state/vault")))
    }

    pub fn logs(&self) -> Vec<PathBuf> {
        let mut logs: Vec<PathBuf> = files_in(&self.0.join("logs")).collect();
        logs.retain(|file| file.extension().is_some_and(|ending| ending == "log"));
        logs.sort();
        logs
    }

    /// The last `count` snapshots of each checkout.
    pub fn newest(&self, count: usize) -> Vec<Value> {
        let mut found = Vec::new();
        for log in self.logs() {
            let lines = fs::read_to_string(log).unwrap_or_default();
            let entries = lines.lines().rev();
            found.extend(
                entries
                    .filter_map(|line| serde_json::from_str::<Value>(line).ok())
                    .take(count),
            );
        }
        found
    }

    pub fn file(&self, key: &str) -> PathBuf {
        self.0.join("store").join(key)
    }

    pub fn list(&self, key: &str) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for record in fs::read_to_string(self.file(key))?.split_terminator('\0') {
            let fields: Vec<&str> = record.splitn(4, ' ').collect();
            let [kind, _, ids, path] = fields[..].try_into().ok().context("a damaged list")?;
            let key = ids.split(',').next().unwrap_or_default();
            if kind == "part" {
                records.extend(self.list(key)?);
            } else {
                records.push(Record {
                    kind: kind.into(),
                    key: key.into(),
                    path: path.into(),
                });
            }
        }
        Ok(records)
    }

    /// Where the store has each of a snapshot's changed and untracked files.
    pub fn changed_files(&self, snapshot: &Value) -> Result<HashMap<String, PathBuf>> {
        let records = snapshot["files"]
            .as_str()
            .map_or(Ok(Vec::new()), |key| self.list(key))?;
        let changed = records
            .into_iter()
            .filter(|record| record.kind == "changed");
        Ok(changed
            .map(|record| (record.path, self.file(&record.key)))
            .collect())
    }
}
