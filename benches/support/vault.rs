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

    pub fn newest(&self, count: usize) -> Vec<Value> {
        let logs = self.logs();
        logs.iter()
            .flat_map(|log| Self::newest_in(log, count))
            .collect()
    }

    pub fn newest_in(log: &Path, count: usize) -> Vec<Value> {
        let lines = fs::read_to_string(log).unwrap_or_default();
        let entries = lines
            .lines()
            .rev()
            .filter_map(|line| serde_json::from_str(line).ok());
        entries.take(count).collect()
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

    /// All that a snapshot has in the store, apart from the parts of long lists.
    pub fn keys_of(&self, snapshot: &Value) -> Result<Vec<String>> {
        let named = ["files", "index", "manifest", "output"].map(|list| snapshot[list].as_str());
        let mut lists: Vec<String> = named.into_iter().flatten().map(String::from).collect();
        let mut keys = Vec::new();
        while let Some(list) = lists.pop() {
            for record in self.list(&list)? {
                match record.kind.as_str() {
                    _ if record.key == "-" => {}
                    "output" => lists.push(record.key),
                    _ => keys.push(record.key),
                }
            }
            keys.push(list);
        }
        Ok(keys)
    }

    /// Where the store has each of a snapshot's changed, untracked and precious files.
    pub fn changed_files(&self, snapshot: &Value) -> Result<HashMap<String, PathBuf>> {
        let mut records = Vec::new();
        for list in ["files", "manifest"] {
            if let Some(key) = snapshot[list].as_str() {
                records.extend(self.list(key)?);
            }
        }
        let changed = records
            .into_iter()
            .filter(|record| record.kind == "changed" || record.kind == "file");
        Ok(changed
            .map(|record| (record.path, self.file(&record.key)))
            .collect())
    }
}
