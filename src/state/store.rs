//! Private copies of files, outside git's objects, each named by its SHA-256.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::Project;
use crate::git::{Hasher, Oid};
use crate::os::files::{self, Stat};
use crate::os::lock::Lock;
use crate::os::{durable, path};
use crate::text::show_path;

pub struct Store(PathBuf);

impl Project {
    pub fn store(&self) -> Store {
        Store(self.state().join("store"))
    }

    /// Keeps the sweep away until a snapshot names what was added or counted on.
    pub fn hold_store(&self) -> Result<Lock> {
        self.folder("store")?;
        Lock::shared(&self.lock_file("store")?)
    }
}

impl Store {
    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn file(&self, key: Oid) -> PathBuf {
        self.0.join(key.to_string())
    }

    pub fn size_of(&self, key: Oid) -> Option<u64> {
        Stat::of(&self.file(key)).ok()?.map(|stat| stat.size)
    }

    fn damaged(&self, key: Oid) -> String {
        format!("the stored file {} is missing or damaged", show_path(&self.file(key)))
    }

    pub fn read(&self, key: Oid) -> Result<Vec<u8>> {
        files::read(&self.file(key))?
            .filter(|content| Hasher::digest(content) == key)
            .with_context(|| self.damaged(key))
    }

    pub fn copy_out(&self, key: Oid, to: &Path) -> Result<()> {
        ensure!(self.size_of(key).is_some(), self.damaged(key));
        files::copy(&self.file(key), to)?;
        ensure!(Hasher::digest_file(to)? == key, self.damaged(key));
        Ok(())
    }

    /// Deletes all but `kept`. Only for the holder of the exclusive `store` lock.
    pub fn sweep(&self, kept: &HashSet<Oid>) -> Result<()> {
        let is_unused = |name: &[u8]| Oid::parse(name).map_or(name.starts_with(b"tmp-"), |key| !kept.contains(&key));
        files::names_in(&self.0)?
            .iter()
            .filter(|name| is_unused(name))
            .try_for_each(|name| files::remove_all(&path::under(&self.0, name)))
    }
}

/// Files on their way into the store. None is there until all are on disk.
pub struct Intake {
    store: Store,
    is_dry: bool,
    folder: Option<TempDir>,
    waiting: BTreeMap<Oid, PathBuf>,
    drafts: usize,
}

impl Intake {
    /// A dry one gives keys and writes nothing.
    pub fn new(store: Store, is_dry: bool) -> Self {
        Self { store, is_dry, folder: None, waiting: BTreeMap::new(), drafts: 0 }
    }

    pub fn has(&self, key: Oid, size: u64) -> bool {
        self.is_dry || self.waiting.contains_key(&key) || self.store.size_of(key) == Some(size)
    }

    pub fn add_bytes(&mut self, content: &[u8]) -> Result<Oid> {
        let key = Hasher::digest(content);
        if self.has(key, content.len() as u64) {
            return Ok(key);
        }
        let kept = self.add(|draft| std::fs::write(draft, content).with_context(|| files::cannot_write(draft)))?;
        ensure!(kept == key, "the store gave back other bytes than it was given");
        Ok(key)
    }

    /// Adds a file, or a link's target.
    pub fn add_file(&mut self, file: &Path, stat: &Stat) -> Result<Oid> {
        if stat.is_link() {
            return self.add_bytes(&files::link_target(file)?);
        }
        let key = Hasher::digest_file(file)?;
        if self.has(key, stat.size) { Ok(key) } else { self.add(|draft| files::copy(file, draft)) }
    }

    /// The key comes from reading the copy back.
    fn add(&mut self, write: impl FnOnce(&Path) -> Result<()>) -> Result<Oid> {
        let folder = match &mut self.folder {
            Some(folder) => folder,
            empty => empty.insert(
                TempDir::with_prefix_in("tmp-", &self.store.0).with_context(|| files::cannot_write(&self.store.0))?,
            ),
        };
        self.drafts += 1;
        let draft = folder.path().join(self.drafts.to_string());
        write(&draft).inspect_err(|_| drop(files::remove_file(&draft)))?;
        files::set_permissions(&draft, 0o600)?;
        let key = Hasher::digest_file(&draft)?;
        self.waiting.insert(key, draft);
        Ok(key)
    }

    /// Returns how many bytes were added.
    pub fn finish(self) -> Result<u64> {
        if self.waiting.is_empty() {
            return Ok(0);
        }
        durable::sync_all(&self.waiting.values().cloned().collect::<Vec<_>>())?;
        for (key, draft) in &self.waiting {
            std::fs::rename(draft, self.store.file(*key)).with_context(|| files::cannot_write(&self.store.0))?;
        }
        durable::sync(&self.store.0)?;
        Ok(self.waiting.keys().filter_map(|key| self.store.size_of(*key)).sum())
    }
}
