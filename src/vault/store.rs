//! The plain bytes of files, each named by its SHA-256.

use std::collections::{BTreeMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::place;
use crate::error::OrLog;
use crate::git::objects::pack::Writes;
use crate::git::{Algorithm, Hasher, Oid, Repo};
use crate::os::files::{self, Stat};
use crate::os::lock::Lock;
use crate::os::{durable, path};
use crate::state::Project;
use crate::text::{show, show_path};

/// The name of a file in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StoreKey(Oid);

impl StoreKey {
    pub fn parse(hex: &[u8]) -> Result<Self> {
        ensure!(hex.len() == 64, "`{}` names no stored file", show(hex));
        Oid::parse(hex).map(Self)
    }

    pub fn of(content: &[u8]) -> Self {
        Self(Hasher::digest(content))
    }

    pub fn of_file(file: &Path) -> Result<Self> {
        Hasher::digest_file(file).map(Self)
    }

    pub fn first_byte(self) -> u8 {
        self.0.as_bytes().first().copied().unwrap_or(0)
    }

    pub fn hex(self) -> String {
        self.0.to_string()
    }
}

/// The stores of all vaults that are read, as one.
pub struct Store {
    folders: Vec<PathBuf>,
    /// Those of earlier repositories, which are never swept.
    earlier: Vec<PathBuf>,
}

const FOLDER: &str = "store";
/// In the store, for the files that are on their way there.
const DRAFTS: &str = "tmp-drafts";

impl Project {
    pub fn store(&self) -> Store {
        Store::of(&self.repo)
    }

    /// Keeps the sweep away until a snapshot names what was added or counted on.
    pub fn hold_store(&self) -> Result<Lock> {
        self.sweep_drafts()
            .or_log("what a kill has left waits for the next sweep");
        Lock::shared(&self.lock_file("store")?)
    }

    /// Whoever writes a draft holds the store, so with nobody there they are all from a kill.
    fn sweep_drafts(&self) -> Result<()> {
        for drafts in self.store().folders.iter().map(|store| store.join(DRAFTS)) {
            if !files::names_in(&drafts)?.is_empty()
                && let Some(_alone) = Lock::within(&self.lock_file("store")?, Duration::ZERO)?
            {
                files::remove_all(&drafts)?;
            }
        }
        Ok(())
    }

    pub fn store_writer(&self, writes: Writes) -> Result<StoreWriter> {
        let folder = match writes {
            Writes::ToDisk => self.vault_folder(FOLDER)?,
            Writes::Nothing => PathBuf::new(),
        };
        Ok(StoreWriter::new(folder, writes))
    }
}

impl Store {
    pub fn of(repo: &Repo) -> Self {
        Self {
            earlier: Self::in_vaults(place::earlier(repo)).folders,
            ..Self::in_vaults(&place::to_read(repo))
        }
    }

    pub fn in_vaults(vaults: &[PathBuf]) -> Self {
        Self {
            folders: vaults.iter().map(|vault| vault.join(FOLDER)).collect(),
            earlier: Vec::new(),
        }
    }

    pub fn exists(&self) -> bool {
        self.folders.iter().any(|folder| files::exists(folder))
    }

    /// Where it is, or else where it should be.
    pub fn file(&self, key: StoreKey) -> PathBuf {
        let folders = self.folders.iter().chain(&self.earlier);
        let mut places = folders.map(|folder| folder.join(key.hex()));
        let first = places.next().unwrap_or_default();
        match places.find(|other| files::exists(other)) {
            Some(other) if !files::exists(&first) => other,
            _ => first,
        }
    }

    pub fn size_of(&self, key: StoreKey) -> Option<u64> {
        Stat::of(&self.file(key)).ok()?.map(|stat| stat.size)
    }

    /// Also true if that cannot be found out.
    pub fn has(&self, key: StoreKey) -> bool {
        files::exists(&self.file(key))
    }

    /// What these files take on disk.
    pub fn room_of<'k>(&self, keys: impl IntoIterator<Item = &'k StoreKey>) -> u64 {
        keys.into_iter()
            .filter_map(|key| self.size_of(*key))
            .map(files::in_blocks)
            .sum()
    }

    fn damaged(&self, key: StoreKey) -> String {
        format!(
            "the stored file {} is missing or damaged",
            show_path(&self.file(key))
        )
    }

    pub fn read(&self, key: StoreKey) -> Result<Vec<u8>> {
        files::read(&self.file(key))?
            .filter(|content| StoreKey::of(content) == key)
            .with_context(|| self.damaged(key))
    }

    /// Does not check the bytes, so nothing may be deleted or written on the strength of them.
    pub fn skim(&self, key: StoreKey) -> Result<Vec<u8>> {
        let name = key.hex();
        let mut folders = self.folders.iter().chain(&self.earlier);
        let found = folders.find_map(|folder| files::open(&folder.join(&name)).ok());
        let mut file = found.with_context(|| self.damaged(key))?;
        let mut content = vec![0; Stat::of_open(&file)?.size as usize];
        file.read_exact(&mut content)?;
        Ok(content)
    }

    pub fn copy_out(&self, key: StoreKey, to: &Path) -> Result<()> {
        ensure!(self.size_of(key).is_some(), self.damaged(key));
        files::copy(&self.file(key), to)?;
        ensure!(StoreKey::of_file(to)? == key, self.damaged(key));
        Ok(())
    }

    /// Fails if what was written turns out not to be the stored file.
    pub fn stream(&self, key: StoreKey, out: &mut dyn std::io::Write) -> Result<()> {
        let mut file = files::open(&self.file(key)).with_context(|| self.damaged(key))?;
        let mut hasher = Hasher::new(Algorithm::Sha256);
        std::io::copy(&mut file, &mut hasher.tee(out))?;
        ensure!(hasher.finish() == key.0, self.damaged(key));
        Ok(())
    }

    /// Reads all of it.
    pub fn verify(&self, key: StoreKey) -> Result<()> {
        self.stream(key, &mut std::io::sink())
    }

    /// Deletes all but `kept`.
    pub fn sweep(&self, kept: &HashSet<StoreKey>, _exclusive_store: &Lock) -> Result<()> {
        let is_unused = |name: &[u8]| {
            StoreKey::parse(name).map_or(name.starts_with(b"tmp-"), |key| !kept.contains(&key))
        };
        for folder in &self.folders {
            for name in files::names_in(folder)?
                .iter()
                .filter(|name| is_unused(name))
            {
                files::remove_all(&path::under(folder, name))?;
            }
        }
        Ok(())
    }
}

/// Files on their way into the store. None is there until all are on disk.
pub struct StoreWriter {
    store: PathBuf,
    writes: Writes,
    /// Whether a stored copy is read before it is counted on.
    pub verifies: bool,
    /// Each with its number.
    waiting: BTreeMap<StoreKey, (usize, TempPath)>,
    drafts: usize,
}

impl StoreWriter {
    pub fn new(store: PathBuf, writes: Writes) -> Self {
        Self {
            store,
            writes,
            verifies: false,
            waiting: BTreeMap::new(),
            drafts: 0,
        }
    }

    pub fn has(&self, key: StoreKey, size: u64) -> bool {
        if self.is_waiting(key) {
            return true;
        }
        let file = self.location(key);
        let has_that_size =
            Stat::of(&file).is_ok_and(|stat| stat.is_some_and(|stat| stat.size == size));
        has_that_size
            && (!self.verifies || StoreKey::of_file(&file).is_ok_and(|found| found == key))
    }

    pub fn is_waiting(&self, key: StoreKey) -> bool {
        self.writes == Writes::Nothing || self.waiting.contains_key(&key)
    }

    /// Where the bytes of a file that was added are just now.
    pub fn location(&self, key: StoreKey) -> PathBuf {
        match self.waiting.get(&key) {
            Some((_, draft)) => draft.to_path_buf(),
            None => self.store.join(key.hex()),
        }
    }

    /// Adds a file of another vault's store.
    pub fn add_from(&mut self, other: &Store, key: StoreKey) -> Result<()> {
        let size = other.size_of(key).with_context(|| other.damaged(key))?;
        if !self.has(key, size) {
            let found = self.add(|draft| files::copy(&other.file(key), draft))?;
            ensure!(found == key, other.damaged(key));
        }
        Ok(())
    }

    /// Adds a blob of git's.
    pub fn add_blob(&mut self, repo: &Repo, id: Oid) -> Result<StoreKey> {
        const IN_MEMORY: u64 = 1 << 20;
        let size = repo.size_of(id)?;
        if size <= IN_MEMORY {
            return self.add_bytes(&repo.read(id)?);
        }
        let mut hasher = Hasher::new(Algorithm::Sha256);
        repo.stream(id, &mut hasher.tee(std::io::sink()))?;
        let key = StoreKey(hasher.finish());
        if self.has(key, size) {
            return Ok(key);
        }
        self.add(|draft| {
            let mut file =
                std::fs::File::create(draft).with_context(|| files::cannot_write(draft))?;
            repo.stream(id, &mut file)
        })
    }

    pub fn add_bytes(&mut self, content: &[u8]) -> Result<StoreKey> {
        let key = StoreKey::of(content);
        if self.has(key, content.len() as u64) {
            return Ok(key);
        }
        let kept = self.add(|draft| {
            std::fs::write(draft, content).with_context(|| files::cannot_write(draft))
        })?;
        ensure!(
            kept == key,
            "the store gave back other bytes than it was given"
        );
        Ok(key)
    }

    /// Adds a file, or a link's target.
    pub fn add_file(&mut self, file: &Path, stat: &Stat) -> Result<StoreKey> {
        if stat.is_link() {
            return self.add_bytes(&files::link_target(file)?);
        }
        let key = StoreKey::of_file(file)?;
        if self.has(key, stat.size) {
            Ok(key)
        } else {
            self.add(|draft| files::copy(file, draft))
        }
    }

    /// The same for a file that the store is unlikely to have. Only its copy is hashed, while that goes to the disk.
    pub fn add_new_file(&mut self, file: &Path) -> Result<StoreKey> {
        if self.writes == Writes::Nothing {
            return StoreKey::of_file(file);
        }
        std::thread::scope(|threads| {
            self.add(|draft| {
                files::copy(file, draft)?;
                let copy = files::open(draft)?;
                // `finish` flushes it in any case, and reports what goes wrong.
                let flush = move || drop(copy.sync_data());
                drop(std::thread::Builder::new().spawn_scoped(threads, flush));
                Ok(())
            })
        })
    }

    /// Adds the file that `write` makes. The key comes from reading that back.
    pub fn add(&mut self, write: impl FnOnce(&Path) -> Result<()>) -> Result<StoreKey> {
        let folder = self.store.join(DRAFTS);
        durable::private_folder(&folder)?;
        self.drafts += 1;
        let draft = folder.join(format!("{:032x}", fastrand::u128(..)));
        let draft = TempPath::try_from_path(draft)?;
        write(&draft)?;
        files::set_permissions(&draft, 0o600)?;
        let key = StoreKey::of_file(&draft)?;
        self.waiting.entry(key).or_insert((self.drafts, draft));
        Ok(key)
    }

    /// How many files have been added.
    pub fn drafts(&self) -> usize {
        self.drafts
    }

    /// Frees the room of those that were added later.
    pub fn keep_only_first(&mut self, count: usize) {
        self.waiting.retain(|_, (number, _)| *number <= count);
    }

    /// Adds those that are `wanted` after all.
    pub fn finish(mut self, wanted: &HashSet<StoreKey>) -> Result<()> {
        self.waiting.retain(|key, _| wanted.contains(key));
        if self.waiting.is_empty() {
            return Ok(());
        }
        let drafts = self.waiting.values().map(|(_, draft)| draft.to_path_buf());
        durable::sync_all(&drafts.collect::<Vec<_>>())?;
        for (key, (_, draft)) in self.waiting {
            let stored = draft.persist(self.store.join(key.hex()));
            stored
                .map_err(std::io::Error::from)
                .with_context(|| files::cannot_write(&self.store))?;
        }
        durable::sync(&self.store)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_that_is_given_up_takes_no_room_and_spares_an_earlier_twin() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = StoreWriter::new(folder.path().into(), Writes::ToDisk);
        let first = writer.add_bytes(b"first").unwrap();
        let mut torn = PathBuf::new();
        writer
            .add(|draft| Ok(std::fs::write(draft, "first")?))
            .unwrap();
        let second = writer.add(|draft| {
            torn = draft.into();
            Ok(std::fs::write(draft, "torn")?)
        });

        writer.keep_only_first(1);

        assert!(writer.has(first, 5) && !writer.has(second.unwrap(), 4) && !torn.exists());
    }
}
