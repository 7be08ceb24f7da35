//! Letting go of earlier snapshots: by age, and to keep autosaves within their budget.
//! A tree's newest snapshot is never dropped here.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use bstr::ByteSlice;

use super::contents::Change;
use super::{BEFORE_LOSS, NEWEST, PARKED, Snapshot, history};
use crate::git::Oid;
use crate::git::refs::Transaction;
use crate::os::files::{self, Stat};
use crate::os::lock::Lock;
use crate::os::{self, durable};
use crate::state::{Project, Record};

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;
const KEPT_FOR: u64 = 30 * DAY;

/// Snapshots that something still depends on.
fn is_needed(record: &Record, history: &[Snapshot], n: usize) -> bool {
    let id = history[n].id;
    n == 0
        || record.wips.iter().any(|wip| wip.snapshot == id)
        || record.stashes.iter().any(|stash| stash.snapshot == id)
        || history[..n].iter().all(Snapshot::only_deleted_files)
}

/// The autosaves that may be thinned, newest first: never the last one before a loss, nor the one
/// after it, which alone says that there was a loss.
fn thinnable<'h>(record: &'h Record, history: &'h [Snapshot]) -> impl DoubleEndedIterator<Item = &'h Snapshot> {
    let may_go = move |n: &usize| {
        let borders_on_a_loss = history[n - 1..=*n].iter().any(|snapshot| snapshot.change != Change::Grew);
        history[*n].is_autosave_of(record) && !borders_on_a_loss && !is_needed(record, history, *n)
    };
    (1..history.len()).filter(may_go).map(|n| &history[n])
}

/// Takes snapshots out of a tree's refs, under its lock. [`collect`] frees their room.
pub fn unlist(project: &Project, record: &Record, dropped: &HashSet<Oid>) -> Result<()> {
    let (repo, newest) = (&project.repo, record.ref_name(NEWEST));
    if dropped.is_empty() {
        return Ok(());
    }
    super::pins::clear_stale_locks(repo, record)?;
    let mut refs = Transaction::default();
    for name in [PARKED, BEFORE_LOSS].map(|role| record.ref_name(role)) {
        if repo.resolve(&name)?.is_some_and(|id| dropped.contains(&id)) {
            refs = refs.set(name, None);
        }
    }
    if repo.resolve(&newest)?.is_some_and(|id| dropped.contains(&id)) {
        refs = refs
            .set(&newest, super::stored::history_ids(project, record)?.into_iter().find(|id| !dropped.contains(id)));
    }
    refs.commit(&repo.git, "wt")?;
    if repo.resolve(&newest)?.is_some() {
        repo.thin_reflog(newest.as_bytes(), |id| dropped.contains(&id))?;
    }
    Ok(())
}

/// The snapshots of every tree that has refs, whether or not it has a record.
fn all_snapshots(project: &Project) -> Result<Vec<(Record, Vec<Snapshot>)>> {
    let refs = project.repo.git.refs(&["refs/wt/"])?;
    let ids: HashSet<String> =
        refs.iter().filter_map(|(name, _)| Some(name.split_str("/").nth(2)?.to_str().ok()?.into())).collect();
    let with_history = |id: String| {
        let record = project.record(&id)?.unwrap_or_else(|| Record { id, ..project.new_record(b"") });
        Ok((record.clone(), history(project, &record)?))
    };
    ids.into_iter().map(with_history).collect()
}

fn store_keys<'s>(project: &Project, snapshots: impl Iterator<Item = &'s Snapshot>) -> Result<HashSet<Oid>> {
    let mut keys = HashSet::new();
    for snapshot in snapshots {
        if snapshot.manifest_key.is_some_and(|key| keys.insert(key) && project.store().size_of(key).is_some()) {
            keys.extend(snapshot.manifest(project)?.0.iter().filter_map(|line| line.store_key()));
        }
    }
    Ok(keys)
}

/// Frees what no snapshot needs any more: in the store, and among the objects of the `dropped`
/// commits that nothing has written since `time`.
pub fn collect(project: &Project, dropped: &[Oid], time: u64) -> Result<()> {
    let _lock = project.lock("store")?;
    let (repo, all) = (&project.repo, all_snapshots(project)?);
    // A mirror's `fetch --prune` deletes wt's refs; then the store may be all that is left.
    let has_lost_refs = project.records()?.iter().any(|record| {
        files::exists(&project.fingerprints_file(record)) && all.iter().all(|(other, _)| other.id != record.id)
    });
    if !has_lost_refs {
        project.store().sweep(&store_keys(project, all.iter().flat_map(|(_, history)| history))?)?;
    }
    repo.prune(&repo.objects_only_in(dropped, &[])?, time)
}

/// Drops what `choose` picks of each tree that is not busy. The lock of `held` is the caller's.
fn drop_chosen(
    project: &Project,
    held: Option<&Record>,
    choose: impl Fn(&Record, &[Snapshot]) -> HashSet<Oid>,
) -> Result<Vec<Oid>> {
    let mut dropped = Vec::new();
    for id in project.records()?.into_iter().map(|record| record.id) {
        let lock = Lock::within(&project.lock_file(&id)?, Duration::ZERO)?;
        if let Some(record) = project.record(&id)?.filter(|_| lock.is_some() || held.is_some_and(|held| held.id == id))
        {
            let chosen = choose(&record, &history(project, &record)?);
            unlist(project, &record, &chosen)?;
            dropped.extend(chosen);
        }
    }
    Ok(dropped)
}

/// Drops snapshots of more than 30 days, and thins autosaves to one in ten minutes after an hour
/// and one an hour after a day. It runs at most once an hour.
pub fn maintain(project: &Project) -> Result<()> {
    let (stamp, now) = (project.state().join("maintained"), os::now());
    let last = Stat::of(&stamp)?.map(|stat| stat.modified.0 as u64);
    if !files::exists(&project.state().join("store")) || last.is_some_and(|last| now.abs_diff(last) < HOUR) {
        return Ok(());
    }
    durable::write_unsynced(&stamp, b"")?;
    let dropped = drop_chosen(project, None, |record, history| {
        let mut slots = HashSet::new();
        let slot = |time: u64| if time + DAY < now { time / HOUR * HOUR } else { time / 600 * 600 };
        let crowded = thinnable(record, history)
            .filter(|snapshot| snapshot.time + HOUR < now && !slots.insert(slot(snapshot.time)));
        let expired = (0..history.len())
            .filter(|n| history[*n].time + KEPT_FOR < now && !is_needed(record, history, *n))
            .map(|n| &history[n]);
        crowded.chain(expired).map(|snapshot| snapshot.id).collect()
    })?;
    // Git's own `gc` takes the objects.
    if last.is_some() || !dropped.is_empty() { collect(project, &[], 0) } else { Ok(()) }
}

/// What the autosaves take on disk beyond what other snapshots and the branches hold.
pub fn measure(project: &Project) -> Result<u64> {
    let all = all_snapshots(project)?;
    let those = |wanted: bool| {
        all.iter().flat_map(move |(record, history)| {
            history.iter().filter(move |snapshot| snapshot.is_autosave_of(record) == wanted)
        })
    };
    let ids = |wanted| those(wanted).map(|snapshot| snapshot.id).collect::<Vec<Oid>>();
    let (own, shared) = (store_keys(project, those(true))?, store_keys(project, those(false))?);
    let stored: u64 = own.difference(&shared).filter_map(|key| project.store().size_of(*key)).sum();
    Ok(stored + project.repo.disk_usage(&project.repo.objects_only_in(&ids(true), &ids(false))?)?)
}

/// The last measure plus all that was written since: never too low.
fn charged(project: &Project) -> Result<u64> {
    Ok(files::read(&project.state().join("usage"))?
        .and_then(|count| count.to_str().ok()?.trim().parse().ok())
        .unwrap_or(0))
}

fn set_charged(project: &Project, bytes: u64) -> Result<()> {
    durable::write_unsynced(&project.state().join("usage"), bytes.to_string().as_bytes())
}

pub(super) fn charge(project: &Project, bytes: u64) -> Result<()> {
    if bytes == 0 {
        return Ok(());
    }
    let _lock = project.lock("usage")?;
    set_charged(project, charged(project)?.saturating_add(bytes))
}

/// Thins autosaves if the budget is nearly spent, and returns what is left of it.
pub(super) fn make_room(project: &Project, held: &Record, is_short_of_room: bool) -> Result<u64> {
    let budget = project.settings.autosave_budget;
    let (mut used, stamp) = (charged(project)?, project.state().join("thinned"));
    let was_in_vain_lately = Stat::of(&stamp)?.is_some_and(|stat| os::now().abs_diff(stat.modified.0 as u64) < 10);
    if (used > budget / 10 * 9 || is_short_of_room) && !was_in_vain_lately {
        let _lock = project.lock("usage")?;
        let target = if is_short_of_room { budget / 3 } else { budget / 3 * 2 };
        used = measure(project)?;
        let mut all_dropped = Vec::new();
        while used > target {
            let dropped = drop_chosen(project, Some(held), |record, history| {
                thinnable(record, history).rev().step_by(2).map(|snapshot| snapshot.id).collect()
            })?;
            if dropped.is_empty() {
                break;
            }
            all_dropped.extend(dropped);
            used = measure(project)?;
        }
        match all_dropped.is_empty() {
            true => durable::write_unsynced(&stamp, b"")?,
            false => collect(project, &all_dropped, os::now() - 2)?,
        }
        set_charged(project, used)?;
    }
    Ok(budget.saturating_sub(used))
}
