//! Making what a backup holds into saved work of this repository.

use std::collections::HashSet;
use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bstr::{BString, ByteSlice};

use super::index::{Branch, PushIndex, SentCheckout};
use super::vet;
use crate::git::objects::pack::Writes;
use crate::git::objects::packing;
use crate::git::refs::is_branch_name;
use crate::git::refs::stash;
use crate::git::{Oid, SideRepo};
use crate::import::old::OldSnapshot;
use crate::name::{Raw, RepoPath};
use crate::os::lock::Lock;
use crate::os::time::Time;
use crate::os::{files, path};
use crate::snapshot::manifest::Manifest;
use crate::snapshot::{self, Contents, Draft, Snapshot, pins};
use crate::state::{Owner, Project, Pulled, Record, TreeId};
use crate::text::show;
use crate::vault::store::Store;
use crate::vault::{StoreKey, commits, lfs, log};

/// The store's lock comes after a tree's, so one who holds it must not wait long for that.
const PATIENCE: Duration = Duration::from_secs(1);

/// One clone's backup, decrypted.
pub struct DecryptedBackup<'a> {
    project: &'a Project,
    side: &'a SideRepo,
    newest: &'a PushIndex,
    /// Its stored files, in the side repository's folder.
    store: Store,
    /// Those of its bases that this repository has.
    bases: Vec<Oid>,
}

pub struct Adopted {
    pub record: Record,
    pub set_aside: Vec<RepoPath>,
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

impl<'a> DecryptedBackup<'a> {
    /// `pushes` are oldest first, and `side` has their objects.
    pub fn open(
        project: &'a Project,
        side: &'a SideRepo,
        pushes: &'a [PushIndex],
        bases: Vec<Oid>,
    ) -> Result<Self> {
        let newest = pushes.last().context("it is empty")?;
        let store = Store::in_vaults(std::slice::from_ref(&side.common));
        for (key, blob) in pushes
            .iter()
            .flat_map(|push| push.files.iter().chain(&push.lists))
        {
            let file = store.file(*key);
            files::make_folders_above(&file)?;
            let mut out = File::create(&file).with_context(|| files::cannot_write(&file))?;
            side.stream(*blob, &mut out)?;
        }
        for key in &newest.lfs {
            lfs::put_back(&project.repo, &store, *key)?;
        }
        Ok(Self {
            project,
            side,
            newest,
            store,
            bases,
        })
    }

    pub fn machine(&self) -> String {
        machine_name(&self.newest.machine)
    }

    /// Keeps it as if it had been deleted here. Returns its snapshot, unless this repository has it.
    pub fn adopt_branch(&self, branch: &Branch) -> Result<Option<Oid>> {
        let repo = &self.project.repo;
        ensure!(is_branch_name(&branch.name), "it has no valid name");
        self.copy_objects(&[branch.tip])?;
        if let Some(ours) = repo.branch_tip(&branch.name)?
            && repo.is_ancestor(branch.tip, ours)?
        {
            return Ok(None);
        }
        repo.commit(branch.tip)?;
        pins::pin_branch(self.project, &branch.name, branch.tip)
    }

    /// Keeps it as if it had been dropped in the main checkout. Returns its snapshot, unless this repository has it.
    pub fn adopt_stash_entry(&self, entry: Oid) -> Result<Option<Oid>> {
        let project = self.project;
        let keeps_it = |owner: &Owner| matches!(owner, Owner::Branch(kept) if kept.tip == entry);
        if stash::entries(&project.repo)?.contains(&entry) || project.owners()?.iter().any(keeps_it)
        {
            return Ok(None);
        }
        self.copy_objects(&[entry])?;
        vet::make_harmless(project, &mut pins::contents_of_stash(&project.repo, entry)?)?;
        pins::pin_stash(project, TreeId::Main, entry).map(Some)
    }

    /// None if this work was pulled before.
    pub fn adopt_checkout(&self, tree: TreeId, entry: &SentCheckout) -> Result<Option<Adopted>> {
        let project = self.project;
        let store = project.hold_store()?;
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
                return Ok(None);
            }
        }
        let mut work = Vec::new();
        let mut set_aside = Vec::new();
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
        let lock = Lock::within(&project.lock_file(id)?, PATIENCE)?
            .context("its earlier work is being restored")?;
        let mut record = project.record(id)?.unwrap_or_else(|| Record::new(id));
        ensure!(
            waiting.is_none() || record.elsewhere().is_some() && !record.is_in_transit(),
            "its earlier work is being restored"
        );
        record.created = work.last().map_or(Time(0), |(original, _)| original.time);
        self.describe(&mut record, tree, entry)?;
        self.write(&mut record, &work, entry.last_work, &lock, &store)?;
        Ok(Some(Adopted { record, set_aside }))
    }

    /// Gives the repository all that these objects reach. No ref leads there.
    fn copy_objects(&self, tips: &[Oid]) -> Result<()> {
        let objects = packing::reached_from(self.side, tips, &self.bases)?.objects;
        packing::copy_objects_from(&self.project.repo, self.side, &objects)
    }

    fn read(&self, id: Oid) -> Result<(Snapshot, Contents)> {
        if self.newest.format == 1 {
            let old = OldSnapshot::load(self.side, id)?.context("it is no snapshot")?;
            if let Some(manifest) = old.entry.lists.manifest {
                Manifest::read(&self.store, manifest)?;
            }
            let contents = old.contents(self.side, &self.store)?;
            return Ok((Snapshot::of(old.owner, old.entry), contents));
        }
        let line = self
            .store
            .read(StoreKey::parse(id.to_string().as_bytes())?)?;
        let entry = serde_json::from_slice(&line).context("its snapshot cannot be read")?;
        let mut snapshot = Snapshot::of(TreeId::Main, entry);
        snapshot.reason = show(&snapshot.reason);
        let contents = snapshot
            .contents_in(&self.store)
            .context("its lists cannot be read")?;
        Ok((snapshot, contents))
    }

    /// Copies a snapshot's commits into the repository, and its files into the vault. Nothing leads there yet.
    fn bring(&self, id: Oid) -> Result<(Snapshot, Contents)> {
        let (original, contents) = self.read(id)?;
        self.copy_objects(&original.git_objects())?;
        let mut keys: HashSet<StoreKey> = contents.manifest.keys().collect();
        keys.extend(contents.blobs.values());
        let mut writer = self.project.store_writer(Writes::ToDisk)?;
        // The pull may be meant to mend this vault.
        writer.verifies = true;
        for key in &keys {
            writer.add_from(&self.store, *key)?;
        }
        writer.finish(&keys)?;
        Ok((original, contents))
    }

    /// Gives it a name and a place of this repository's choosing.
    fn describe(&self, record: &mut Record, tree: TreeId, entry: &SentCheckout) -> Result<()> {
        let project = self.project;
        let is_usable = |part: &[u8]| part.len() <= 180 && !part.starts_with(b".");
        let has_a_safe_name = is_branch_name(&entry.name.replace(" ", "-"))
            && entry.name.split_str("/").all(is_usable);
        let name = if has_a_safe_name {
            entry.name.clone()
        } else {
            Raw::of("pulled")
        };
        let machine = self.machine();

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
            let is_older = last_seen.unwrap_or_default().max(other.created) <= record.created;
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
        lock: &Lock,
        store: &Lock,
    ) -> Result<()> {
        let project = self.project;
        let owner = Owner::from(record.clone());
        let mut drafts: Vec<Draft> = work.iter().map(|(it, _)| Draft::like(it, &owner)).collect();
        // The sender has chosen the last work, so nothing here is to pass it over.
        if let Some(last) = drafts.last_mut()
            && let Some(known) = log::newest(&project.repo, record.id)?
            && known.stamp > last.stamp
        {
            last.stamp = known.stamp.next();
        }
        let mut entries = Vec::new();
        for ((original, contents), draft) in work.iter().zip(drafts) {
            commits::keep(project, &original.git_objects(), commits::AT_ONCE, store)?;
            entries.push(snapshot::save(project, self.side, contents, draft, store)?);
        }
        record.claimed = entries.last().map(|last| last.id).into_iter().collect();
        project.save_record(record, lock)?;
        log::add(project, record.id, &entries)?;
        if let Some(pulled) = &mut record.pulled {
            pulled.snapshot = last_work;
        }
        project.save_record(record, lock)
    }
}
