//! Bringing in what the user's other clones have sent.

use std::path::PathBuf;

use anyhow::Result;
use bstr::BString;

use super::adopt::DecryptedBackup;
use super::connection::{Connection, known_by_remote};
use super::destination::{Address, Destination};
use super::error::BackupError;
use super::index::{PushIndex, checkouts_after};
use super::ledger::Ledger;
use crate::error::{Explained, OrLog};
use crate::git::locate::is_git_dir;
use crate::git::remote::transfer;
use crate::git::{ObjectError, Oid};
use crate::history;
use crate::name::RepoPath;
use crate::os::{files, path};
use crate::state::{Project, Record, TreeId};

pub enum Arrival {
    /// With the hooks and git settings in it that were set aside.
    New(Box<Record>, Vec<RepoPath>),
    Branch {
        name: BString,
        snapshot: Oid,
        machine: String,
    },
    StashEntry {
        snapshot: Oid,
        machine: String,
    },
    /// So many backups there are somebody else's, or were made before this key.
    OtherKeys(usize),
    /// Of one backup or one checkout. The others are pulled all the same.
    Failed(anyhow::Error),
}

/// It changes no checkout and no branch.
pub fn pull(project: &Project, destination: &Destination) -> Result<Vec<Arrival>> {
    let mut connection = Connection::open(project, destination)?;
    let mut backups = Vec::new();
    let mut arrivals = Vec::new();
    let mut ours = 0;
    let mut strangers = 0;
    for repository in places_to_look(&connection)? {
        if let Some(repository) = repository {
            connection.turn_to(repository);
        }
        for (name, tip) in connection.refs()? {
            if !name.starts_with(&connection.ref_prefix())
                && Some(&name) != connection.shared_ref().as_ref()
            {
                strangers += 1;
                continue;
            }
            ours += 1;
            if !connection.sender.tips.contains(&tip) || has_lost_work(project) {
                match connection.read(&name, tip) {
                    Ok(pushes) => backups.push(pushes),
                    Err(error) => arrivals.push(Arrival::Failed(error)),
                }
            }
        }
    }
    if ours == 0 {
        return Err(nothing_there(&connection, strangers));
    }
    if strangers > 0 {
        arrivals.push(Arrival::OtherKeys(strangers));
    }
    project.register();
    // Newest first: of two trees with one name, the first gets it without a suffix.
    backups.sort_by_key(|pushes| std::cmp::Reverse(pushes.last().map(|push| push.stamp)));
    for pushes in &backups {
        match take_in(&connection, pushes) {
            Ok(more) => arrivals.extend(more),
            Err(error) => arrivals.push(Arrival::Failed(error)),
        }
    }
    Ok(arrivals)
}

/// Whether this clone has sent a checkout's work that it can no longer read itself.
fn has_lost_work(project: &Project) -> bool {
    Ledger::of(project)
        .checkouts
        .keys()
        .any(|id| is_lost(project, *id))
}

fn is_lost(project: &Project, id: TreeId) -> bool {
    let record = project.record(id).ok().flatten();
    let Some(work) = record.and_then(|record| history::last_work(project, &record).ok()?) else {
        return true;
    };
    let store = project.store();
    let blobs = work.contents.blobs.values().copied();
    let mut keys = work.contents.manifest.keys().chain(blobs);
    keys.any(|key| store.verify(key).is_err())
}

/// In a folder, the repositories that may have this one's backups. None stands for the destination itself.
fn places_to_look(connection: &Connection) -> Result<Vec<Option<PathBuf>>> {
    let Address::Folder(folder) = &connection.destination.address else {
        return Ok(vec![None]);
    };
    let known_by = [
        connection.sender.first_commit.map(String::from),
        known_by_remote(connection.project),
    ];
    let mut found: Vec<PathBuf> = known_by
        .iter()
        .flatten()
        .map(|it| folder.join(format!("{}.git", connection.key.name_for(it))))
        .collect();
    // A repository that was made anew, or is shallow, does not know its first commit.
    if connection.sender.first_commit.is_none() {
        let mut others: Vec<_> = files::names_in(folder)?
            .iter()
            .map(|name| path::under(folder, name))
            .collect();
        others.retain(|other| is_git_dir(other) && !found.contains(other));
        let has_its_own = found.iter().any(|known| is_git_dir(known));
        if !has_its_own && let [first, _, ..] = &others[..] {
            let error = BackupError::SeveralRepositories {
                folder: folder.clone(),
                first: first.clone(),
            };
            return Err(error.failed());
        }
        if !has_its_own && others.len() == 1 {
            found = others;
        }
    }
    Ok(if found.is_empty() {
        vec![None]
    } else {
        found.into_iter().map(Some).collect()
    })
}

fn nothing_there(connection: &Connection, strangers: usize) -> anyhow::Error {
    let destination = connection.destination.name();
    let key = connection.key.file.clone();
    match strangers {
        0 => BackupError::NoBackup { destination, key }.refused(),
        backups => BackupError::OnlyOtherKeys {
            destination,
            backups,
            key,
        }
        .failed(),
    }
}

fn take_in(connection: &Connection, pushes: &[PushIndex]) -> Result<Vec<Arrival>> {
    let project = connection.project;
    let Some(newest) = pushes.last() else {
        return Ok(Vec::new());
    };
    // One URL may serve all of a user's repositories. A rewritten history has another first commit, but the same remote.
    let is_shared = !matches!(connection.destination.address, Address::Remote { .. });
    if is_shared
        && newest
            .first_commit
            .zip(connection.sender.first_commit)
            .is_some_and(|(theirs, ours)| theirs != ours)
    {
        return Ok(Vec::new());
    }
    let mut checkouts = checkouts_after(pushes);
    checkouts.retain(|id, _| newest.clone != connection.sender.id || is_lost(project, *id));
    let (bases, missing): (Vec<Oid>, Vec<Oid>) = newest
        .bases
        .iter()
        .partition(|base| has_or_fetches(project, **base));
    let source = DecryptedBackup::open(project, &connection.side, pushes, bases)?;
    let machine = source.machine();
    let failed = |name: &[u8], error| {
        Arrival::Failed(not_taken_in(name, &machine, error, &missing).failed())
    };

    let mut arrivals = Vec::new();
    for (id, entry) in checkouts {
        match source.adopt_checkout(id, &entry) {
            Ok(None) => {}
            Ok(Some(new)) => arrivals.push(Arrival::New(new.record.into(), new.set_aside)),
            Err(error) => arrivals.push(failed(&entry.name, error)),
        }
    }
    for branch in &newest.refs.branches {
        match source.adopt_branch(branch) {
            Ok(None) => {}
            Ok(Some(snapshot)) => arrivals.push(Arrival::Branch {
                snapshot,
                name: branch.name.0.clone(),
                machine: machine.clone(),
            }),
            Err(error) => arrivals.push(failed(&branch.name, error)),
        }
    }
    for entry in &newest.refs.stash {
        match source.adopt_stash_entry(*entry) {
            Ok(None) => {}
            Ok(Some(snapshot)) => arrivals.push(Arrival::StashEntry {
                snapshot,
                machine: machine.clone(),
            }),
            Err(error) => arrivals.push(failed(b"a stash entry", error)),
        }
    }
    Ok(arrivals)
}

/// This clone may just not have fetched yet.
fn has_or_fetches(project: &Project, commit: Oid) -> bool {
    let repo = &project.repo;
    let fetches = |remote: &&bstr::BStr| {
        transfer::fetch_commit(repo, remote, commit)
            .or_log("a base was not fetched")
            .is_some()
    };
    repo.has_object(commit).unwrap_or(false) || repo.remotes().iter().any(fetches)
}

/// `missing` are the backup's bases that could not be fetched.
fn not_taken_in(name: &[u8], machine: &str, cause: anyhow::Error, missing: &[Oid]) -> BackupError {
    let name = name.into();
    let machine = machine.into();
    let unread = cause.downcast_ref::<ObjectError>();
    let mut bases = missing.to_vec();
    bases.retain(|base| unread.is_some_and(|error| error.is_about(*base)));
    if bases.is_empty() {
        BackupError::NotTakenIn {
            name,
            machine,
            cause,
        }
    } else {
        BackupError::MissingBases {
            name,
            machine,
            bases,
        }
    }
}
