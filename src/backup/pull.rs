//! Bringing in what the user's other clones have sent.

use std::path::PathBuf;

use anyhow::Result;
use bstr::BString;

use super::adopt::Source;
use super::destination::{Destination, Place};
use super::index::{Index, checkouts_after};
use super::ledger::Ledger;
use super::link::{Connection, known_by_remote};
use crate::error::{OrLog, failure, hint_of, refusal};
use crate::git::Oid;
use crate::git::locate::is_git_dir;
use crate::git::remote::transfer;
use crate::history;
use crate::os::{files, path};
use crate::state::{Project, Record, TreeId};
use crate::text::{count, show, show_path, some_of, word};

pub enum Arrival {
    /// With the hooks and git settings in it that were set aside.
    New(Box<Record>, Vec<BString>),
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
    let mut link = Connection::open(project, destination)?;
    let mut backups = Vec::new();
    let mut arrivals = Vec::new();
    let mut ours = 0;
    let mut strangers = 0;
    for repository in places_to_look(&link)? {
        if let Some(repository) = repository {
            link.turn_to(repository);
        }
        for (name, tip) in link.refs()? {
            if !name.starts_with(&link.ref_prefix()) && Some(&name) != link.shared_ref().as_ref() {
                strangers += 1;
                continue;
            }
            ours += 1;
            if !link.sender.tips.contains(&tip) || has_lost_work(project) {
                match link.read(&name, tip) {
                    Ok(pushes) => backups.push(pushes),
                    Err(error) => arrivals.push(Arrival::Failed(error)),
                }
            }
        }
    }
    if ours == 0 {
        return Err(nothing_there(&link, strangers));
    }
    if strangers > 0 {
        arrivals.push(Arrival::OtherKeys(strangers));
    }
    project.register();
    // Newest first: of two trees with one name, the first gets it without a suffix.
    backups.sort_by_key(|pushes| std::cmp::Reverse(pushes.last().map(|push| push.stamp)));
    for pushes in &backups {
        match take_in(&link, pushes) {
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
fn places_to_look(link: &Connection) -> Result<Vec<Option<PathBuf>>> {
    let Place::Folder(folder) = &link.destination.place else {
        return Ok(vec![None]);
    };
    let known_by = [
        link.sender.first_commit.map(String::from),
        known_by_remote(link.project),
    ];
    let mut found: Vec<PathBuf> = known_by
        .iter()
        .flatten()
        .map(|it| folder.join(format!("{}.git", link.key.name_for(it))))
        .collect();
    // A repository that was made anew, or is shallow, does not know its first commit.
    if link.sender.first_commit.is_none() {
        let mut others: Vec<_> = files::names_in(folder)?
            .iter()
            .map(|name| path::under(folder, name))
            .collect();
        others.retain(|other| is_git_dir(other) && !found.contains(other));
        let has_its_own = found.iter().any(|known| is_git_dir(known));
        if !has_its_own && let [first, _, ..] = &others[..] {
            let cause = format!(
                "{} has backups of several repositories, and this one has no first commit to be known by",
                show_path(folder)
            );
            return Err(failure(
                cause,
                format!(
                    "name one of its folders: wt backup pull {}",
                    word(path::bytes(first))
                ),
            ));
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

fn nothing_there(link: &Connection, strangers: usize) -> anyhow::Error {
    let name = link.destination.name();
    let key = show_path(&link.key.file);
    if strangers > 0 {
        let cause = format!(
            "{name} has {}, but none for the key {key}",
            count(strangers, "backup")
        );
        return failure(
            cause,
            "put the key of the machine that sent yours there, or name it in WT_BACKUP_KEY",
        );
    }
    let cause = format!("{name} has no backup of this repository for the key {key}");
    refusal(
        cause,
        "check the key; give the DEST and any --branch that `wt backup on` was given",
    )
}

fn take_in(link: &Connection, pushes: &[Index]) -> Result<Vec<Arrival>> {
    let (project, Some(newest)) = (link.project, pushes.last()) else {
        return Ok(Vec::new());
    };
    // One URL may serve all of a user's repositories. A rewritten history has another first commit, but the same remote.
    let is_shared = !matches!(link.destination.place, Place::Remote { .. });
    if is_shared
        && newest
            .first_commit
            .zip(link.sender.first_commit)
            .is_some_and(|(theirs, ours)| theirs != ours)
    {
        return Ok(Vec::new());
    }
    let mut checkouts = checkouts_after(pushes);
    checkouts.retain(|id, _| newest.clone != link.sender.id || is_lost(project, *id));
    let (bases, missing): (Vec<Oid>, Vec<Oid>) = newest
        .bases
        .iter()
        .partition(|base| has_or_fetches(project, **base));
    let source = Source::open(project, &link.side, pushes, bases)?;
    let machine = source.machine();
    let failed = |name: &[u8], error| {
        let what = format!("cannot take in {} from {machine}", show(name));
        Arrival::Failed(explain(&what, error, &missing))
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

fn explain(what: &str, error: anyhow::Error, missing: &[Oid]) -> anyhow::Error {
    let cause = format!("{error:#}");
    let wanted: Vec<String> = missing
        .iter()
        .map(Oid::to_string)
        .filter(|base| cause.contains(base))
        .collect();
    if !wanted.is_empty() {
        let cause = format!(
            "{what}: it builds on commit {}, which neither this clone nor its remote has",
            some_of(wanted)
        );
        return failure(
            cause,
            "fetch that commit from a clone that has it, and pull again; or on that machine: git fetch && wt backup push",
        );
    }
    let hint = hint_of(&error)
        .unwrap_or("nothing of it was kept; on the machine that sent it: wt backup push")
        .to_owned();
    failure(format!("{what}: {cause}"), hint)
}
