//! Importing the snapshots, labels and pins of one tree, deleted branch or dropped stash entry.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};

use super::old::{OldSnapshot, pinned_by};
use super::old_refs::{self, Roles};
use crate::git::Oid;
use crate::git::objects::pack::Writes;
use crate::os::lock::Lock;
use crate::snapshot::{self, Blobs, Contents, Snapshot};
use crate::state::{Life, Owner, Project, Removal, Stamp, TreeId};
use crate::vault::log::{self, Lists, LogEntry};
use crate::vault::{commits, labels, pins};

pub fn import(project: &Project, id: TreeId, roles: &Roles) -> Result<()> {
    let lock = project.lock(id)?;
    let store = project.hold_store()?;
    // A damaged record must not hide its snapshots.
    let owner = project.owner(id).unwrap_or_default();
    let snapshots = snapshots_of(project, id, roles)?;
    if !snapshots.is_empty() {
        import_snapshots(project, id, owner.as_ref(), &snapshots, &store)?;
    }
    let old_labels = labels::read(&project.file_of(id, labels::LABELS))?;
    if !old_labels.is_empty() {
        labels::add_earlier(project, id, old_labels, &lock)?;
        commits::keep(
            project,
            &commits::moved_by_undos(project, id)?,
            commits::AT_ONCE,
            &store,
        )?;
    }
    import_pins(project, id, roles, &store)?;

    let mut record = match owner {
        Some(Owner::Tree(record)) => record,
        Some(Owner::Branch(branch)) => return project.save_branch(&branch),
        None => return Ok(()),
    };
    record.parked = record.parked.or(roles.get("parked").copied());
    // The reaper moves into the vault what only the trash has.
    if let Life::Trashed(removal) = record.life().clone() {
        record.reach_trash(Removal {
            awaits_reaping: removal.read_at.is_some(),
            ..removal
        });
    }
    project.save_record(&record, &lock)
}

/// Oldest first.
fn snapshots_of(project: &Project, id: TreeId, roles: &Roles) -> Result<Vec<OldSnapshot>> {
    let repo = &project.repo;
    let mut seen = HashSet::new();
    let mut load = |commits: Vec<Oid>| -> Result<Vec<OldSnapshot>> {
        let mut found = Vec::new();
        for commit in commits.into_iter().filter(|commit| seen.insert(*commit)) {
            found.extend(OldSnapshot::load(repo, commit)?.filter(|snapshot| snapshot.owner == id));
        }
        Ok(found)
    };
    let listed = load(old_refs::listed(project, id, roles)?)?;

    // These have outlived `git reflog expire`.
    let mut pinned = Vec::new();
    for pin in ["before-loss", "parked", "kept"]
        .iter()
        .filter_map(|role| roles.get(*role))
    {
        pinned.extend(pinned_by(repo, *pin)?);
    }
    let mut snapshots = load(pinned)?;
    snapshots.sort_by_key(|snapshot| snapshot.entry.stamp);
    snapshots.extend(listed.into_iter().rev());

    let mut last = Stamp::default();
    for snapshot in &mut snapshots {
        if !snapshot.has_a_stamp {
            snapshot.entry.stamp = snapshot.entry.stamp.max(Stamp(last.0 + 1));
        }
        last = snapshot.entry.stamp;
    }
    Ok(snapshots)
}

fn import_snapshots(
    project: &Project,
    id: TreeId,
    owner: Option<&Owner>,
    snapshots: &[OldSnapshot],
    store_lock: &Lock,
) -> Result<()> {
    let repo = &project.repo;
    let store = project.store();
    let mut writer = project.store_writer(Writes::ToDisk)?;
    let mut wanted = HashSet::new();
    let mut blobs = Blobs::new();
    let mut entries = Vec::new();
    for old in snapshots {
        let mut contents = Contents {
            blobs,
            ..old.contents(repo, &store)?
        };
        contents.store_blobs(repo, &mut writer, &store)?;
        let mut keys = Vec::new();
        let written = snapshot::write_lists(&mut writer, &contents, &mut keys)?;
        wanted.extend(keys);
        blobs = contents.blobs;
        entries.push(LogEntry {
            lists: Lists {
                files: written.files,
                index: written.index,
                ..old.entry.lists
            },
            name: owner.map(|owner| owner.name().clone()).unwrap_or_default(),
            path: owner
                .and_then(Owner::record)
                .map(|record| record.path.clone())
                .unwrap_or_default(),
            ..old.entry.clone()
        });
    }
    writer.finish(&wanted)?;
    let named = entries
        .iter()
        .flat_map(|entry| entry.commit.iter().chain(&entry.objects));
    commits::keep(
        project,
        &named.copied().collect::<Vec<_>>(),
        commits::AT_ONCE,
        store_lock,
    )?;
    log::add(project, id, &entries)?;
    read_back(project, id, snapshots)
}

fn read_back(project: &Project, id: TreeId, snapshots: &[OldSnapshot]) -> Result<()> {
    let repo = &project.repo;
    let store = project.store();
    let history = snapshot::history(project, id)?;
    let by_id: HashMap<Oid, &Snapshot> = history.iter().map(|new| (new.id, new)).collect();
    let mut keys = HashSet::new();
    for old in snapshots {
        let before = old.contents(repo, &store)?;
        let is_the_same = |new: &Snapshot| -> Result<bool> {
            Ok(new.files(repo)? == before.files && new.staged(repo)? == before.staged)
        };
        let new = by_id.get(&old.entry.id).copied();
        ensure!(
            new.map_or(Ok(false), is_the_same)?,
            "snapshot {} does not read back from the vault",
            old.entry.id.short()
        );
        keys.extend(
            new.into_iter()
                .flat_map(|new| new.blobs(&store).into_values()),
        );
    }
    keys.into_iter().try_for_each(|key| store.verify(key))
}

/// What the reflog of a removed tree reached.
fn import_pins(project: &Project, id: TreeId, roles: &Roles, store_lock: &Lock) -> Result<()> {
    let mut pinned = Vec::new();
    for (role, target) in roles {
        if role == "history" || role.starts_with("tag-") {
            pinned.extend(pinned_by(&project.repo, *target)?);
        }
    }
    if pinned.is_empty() {
        return Ok(());
    }
    commits::keep(project, &pinned, commits::AT_ONCE, store_lock)?;
    pinned.extend(pins::of(&project.repo, id)?);
    pins::set(project, id, &pinned)
}
