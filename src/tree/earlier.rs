//! The work of a repository that stood at this one's path, such as the one that a fresh clone replaced.
//!
//! Each of its owners gets a record here, like pulled work. The snapshots stay in the earlier vault.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use crate::name::Raw;
use crate::os::lock::Lock;
use crate::os::{durable, files, path};
use crate::snapshot::Reason;
use crate::state::{DeletedBranch, Project, Pulled, Record, TreeId};
use crate::vault::log::{self, LOG, LogEntry};
use crate::vault::notes::Notes;
use crate::vault::place::{self, copy};

/// The owners that have a record, by the name of their vault.
const LISTED: &str = "earlier.json";
const ORIGIN: &str = "the earlier repository";

type Listed = BTreeMap<String, Vec<TreeId>>;

fn name_of(vault: &Path) -> String {
    path::file_name(vault).to_str_lossy().into()
}

/// Adds the records of an earlier vault, and takes them away once its repository has turned up elsewhere.
pub fn list_earlier_work(project: &Project) -> Result<()> {
    let file = project.state().join(LISTED);
    let content = files::read(&file)?.unwrap_or_default();
    let before: Listed = serde_json::from_slice(&content).unwrap_or_default();
    let mut now = Listed::new();
    for vault in place::earlier(&project.repo) {
        let ids = match before.get(&name_of(vault)) {
            Some(ids) => ids.clone(),
            None => add_records(project, vault)?,
        };
        now.insert(name_of(vault), ids);
    }
    if now == before || place::outer(&project.repo).is_none() {
        return Ok(());
    }
    let has_left = |(vault, _): &(&String, &Vec<TreeId>)| !now.contains_key(*vault);
    for id in before.iter().filter(has_left).flat_map(|(_, ids)| ids) {
        let _lock = project.lock(id)?;
        // Without a log, the record leads to nothing.
        if log::newest(&project.repo, *id)?.is_none() {
            project.delete_owner(*id)?;
        }
    }
    durable::write(&file, &serde_json::to_vec(&now)?)
}

fn add_records(project: &Project, vault: &Path) -> Result<Vec<TreeId>> {
    let mut ids = Vec::new();
    for owner in log::owners_in(vault, LOG)? {
        let id = place::alias(vault, owner);
        let lock = project.lock(id)?;
        let entries = log::read(&log::file_in(vault, owner, LOG))?;
        if let (Some(last), None) = (entries.last(), project.owner(id)?) {
            add_record(project, vault, owner, last, &lock)?;
        }
        ids.push(id);
    }
    let notes = Notes::read(vault).ok().flatten().unwrap_or_default();
    for branch in notes.branches {
        if project.repo.has_object(branch.commit)? {
            continue;
        }
        let id = place::alias(vault, TreeId::from_name(&branch.name));
        project.save_branch(&DeletedBranch {
            id,
            name: Raw(branch.name.0),
            tip: branch.commit,
            time: notes.time,
            stash_of: None,
        })?;
        ids.push(id);
    }
    Ok(ids)
}

fn add_record(
    project: &Project,
    vault: &Path,
    owner: TreeId,
    last: &LogEntry,
    lock: &Lock,
) -> Result<()> {
    let id = place::alias(vault, owner);
    let time = last.time.time();
    if last.path.is_empty()
        && let Some(tip) = last.commit
    {
        return project.save_branch(&DeletedBranch {
            id,
            name: last.name.clone(),
            tip,
            time,
            stash_of: (last.reason == Reason::StashDrop.name()).then_some(TreeId::Main),
        });
    }
    let mut record = Record::new(id);
    let mut name = last.name.clone();
    record.created = time;
    record.name = name.clone();
    record.path = last.path.clone();
    if owner == TreeId::Main {
        let branch = project.repo.default_branch().name.as_ref();
        name = branch.map_or(Raw::of("main"), Raw::of);
        record.name = Raw::of([&name, &b"@earlier"[..]].concat());
        let folder = path::under(&project.settings.root, &record.name);
        record.path = Raw::of(path::bytes(&folder));
    }
    record.git_name = Raw::of(path::last_part(&record.path));
    record.pulled = Some(Pulled {
        clone: name_of(vault),
        machine: ORIGIN.into(),
        tree: owner,
        name,
        snapshot: last.id,
        is_taken_up: false,
    });
    record.vanish();
    project.save_record(&record, lock)
}

/// A tree that comes back is this repository's own, and so gets its history copied.
pub(super) fn take_over(project: &Project, id: TreeId, _tree: &Lock) -> Result<()> {
    let Some(vault) = log::lender_of(&project.repo, id) else {
        return Ok(());
    };
    let _store = project.hold_store()?;
    let own = project.vault_to_write()?;
    copy::copy_owner(vault, place::alias(vault, id), &own, id)
}
