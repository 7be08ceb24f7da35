//! Making one checkout's work from a backup into saved work of this repository.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bstr::{BString, ByteSlice};

use super::index::{Entry, Index};
use super::vet;
use crate::git::pack::Writes;
use crate::git::refs::is_branch_name;
use crate::git::{Oid, SideRepo};
use crate::os::lock::Lock;
use crate::os::path;
use crate::snapshot::{self, Contents, Snapshot};
use crate::state::{Project, Pulled, Raw, Record, TreeId};
use crate::vault::StoreKey;

/// The store's lock comes after a tree's, so one who holds it must not wait long for that.
const PATIENCE: Duration = Duration::from_secs(1);

/// One clone's backup, decrypted.
pub struct Source<'a> {
    pub project: &'a Project,
    pub side: &'a SideRepo,
    pub newest: &'a Index,
    pub files: BTreeMap<StoreKey, Oid>,
    /// Those of its bases that this repository has.
    pub bases: Vec<Oid>,
}

pub struct Adopted {
    pub record: Record,
    pub is_new: bool,
    pub set_aside: Vec<BString>,
}

/// Only what is safe in a name and on a terminal.
fn machine_name(host: &str) -> String {
    let name: String = host
        .chars()
        .take_while(|c| *c != '.')
        .filter(|c| c.is_ascii_alphanumeric() || *c == '-')
        .take(40)
        .collect();
    if name.is_empty() {
        "elsewhere".into()
    } else {
        name
    }
}

impl Source<'_> {
    /// Puts those of these files into the store that it lacks.
    pub fn store(&self, wanted: impl IntoIterator<Item = (StoreKey, Option<Oid>)>) -> Result<()> {
        let (store, mut added) = (self.project.store(), HashSet::new());
        let mut intake = self.project.intake(Writes::ToDisk)?;
        for (key, blob) in wanted.into_iter().filter(|(key, _)| !store.has(*key)) {
            if added.insert(key) {
                let blob = blob.context("it lacks one of its files")?;
                let found =
                    intake.add(|draft| self.side.stream(blob, &mut File::create_new(draft)?))?;
                ensure!(
                    found == key,
                    "one of its files is not what it is said to be"
                );
            }
        }
        intake.finish(&added)
    }

    /// Under the store's lock.
    pub fn adopt(&self, tree: TreeId, entry: &Entry) -> Result<Adopted> {
        let project = self.project;
        let mut earlier = project.records()?;
        earlier.retain(|record| {
            record
                .pulled
                .as_ref()
                .is_some_and(|it| it.clone == self.newest.clone && it.tree == tree)
        });
        for record in &earlier {
            let is_the_same = record
                .pulled
                .as_ref()
                .is_some_and(|pulled| pulled.snapshot == entry.last_work);
            if is_the_same && snapshot::latest(project, record.id)?.is_some() {
                return Ok(Adopted {
                    record: record.clone(),
                    is_new: false,
                    set_aside: Vec::new(),
                });
            }
        }
        let (mut work, mut set_aside) = (Vec::new(), Vec::new());
        for id in entry.snapshots() {
            let (original, mut contents) = self.bring(id)?;
            set_aside = vet::make_harmless(project, &mut contents)?;
            work.push((original, contents));
        }

        // Work that the user has taken up here stays as it is, and the newer work gets a record of its own.
        let waiting = earlier
            .iter()
            .find(|record| record.elsewhere().is_some())
            .map(|record| record.id);
        let id = waiting.unwrap_or_else(TreeId::random);
        let _lock = Lock::within(&project.lock_file(id)?, PATIENCE)?
            .context("its earlier work is being restored")?;
        let mut record = project.record(id)?.unwrap_or_else(|| Record::new(id));
        ensure!(
            waiting.is_none() || record.elsewhere().is_some() && !record.is_in_transit(),
            "its earlier work is being restored"
        );
        record.created = work.last().map_or(0, |(original, _)| original.time);
        self.describe(&mut record, tree, entry)?;
        self.write(&mut record, &work, entry.last_work)?;
        Ok(Adopted {
            record,
            is_new: true,
            set_aside,
        })
    }

    /// Copies what a snapshot holds into the repository and its store. Nothing leads there yet.
    fn bring(&self, id: Oid) -> Result<(Snapshot, Contents)> {
        let original = Snapshot::load(self.side, id)?;
        let mut objects = self.side.reached_from(&[id], &self.bases)?.objects;
        // It names another clone's tree, so only its copy is wanted.
        objects.retain(|object| object.id != id);
        self.project.repo.copy_objects_from(self.side, &objects)?;
        let contents = original.contents(self.project)?;
        self.store(
            contents
                .manifest
                .keys()
                .map(|key| (key, self.files.get(&key).copied())),
        )?;
        Ok((original, contents))
    }

    /// Gives it a name and a place of this repository's choosing.
    fn describe(&self, record: &mut Record, tree: TreeId, entry: &Entry) -> Result<()> {
        let project = self.project;
        let is_usable = |part: &[u8]| part.len() <= 180 && !part.starts_with(b".");
        let has_a_safe_name = is_branch_name(&entry.name.replace(" ", "-"))
            && entry.name.split_str("/").all(is_usable);
        let name = if has_a_safe_name {
            entry.name.clone()
        } else {
            Raw::of("pulled")
        };
        let machine = machine_name(&self.newest.machine);

        let mut taken: HashSet<BString> = project
            .repo
            .worktrees()?
            .iter()
            .map(|tree| project.name_of(tree))
            .collect();
        for other in project
            .records()?
            .into_iter()
            .filter(|other| other.id != record.id)
        {
            // A name leads to the newest tree that had it, so an older one of the same line of work may share it.
            let last_seen = other
                .removal()
                .map(|removal| removal.time)
                .or(snapshot::latest(project, other.id)?.map(|it| it.time));
            let is_older = last_seen.unwrap_or(0).max(other.created) <= record.created;
            let is_of_another_line = other
                .elsewhere()
                .is_some_and(|it| it.clone != self.newest.clone || it.name != name);
            if !is_older || is_of_another_line {
                taken.insert(other.name.0);
            }
        }
        // Each clone has a main checkout, so that one always says whose it is.
        let suffixes = [String::new(), format!("@{machine}")]
            .into_iter()
            .skip(usize::from(tree == TreeId::Main));
        let mut names = suffixes
            .chain((2..).map(|n| format!("@{machine}-{n}")))
            .map(|suffix| BString::from([&name, suffix.as_bytes()].concat()));
        record.name = Raw(names.find(|name| !taken.contains(name)).unwrap_or_default());
        let folder = path::under(&project.settings.root, &record.name);
        record.path = Raw::of(path::bytes(
            folder
                .strip_prefix(project.repo.anchor())
                .unwrap_or(&folder),
        ));
        record.git_name = Raw::of(path::last_part(&record.name).replace(" ", "-"));
        let snapshot = record
            .pulled
            .as_ref()
            .map_or(Oid::null(project.repo.algorithm), |pulled| pulled.snapshot);
        record.pulled = Some(Pulled {
            clone: self.newest.clone.clone(),
            machine,
            tree,
            name,
            snapshot,
            is_taken_up: false,
        });
        record.is_a_strangers = Some(entry.is_a_strangers);
        record.vanish();
        Ok(())
    }

    /// `work` is oldest first. It can be cut off and run again.
    fn write(
        &self,
        record: &mut Record,
        work: &[(Snapshot, Contents)],
        last_work: Oid,
    ) -> Result<()> {
        anyhow::bail!(
            "cannot take in {} snapshots of {last_work} for {}",
            work.len(),
            record.id
        )
    }
}
