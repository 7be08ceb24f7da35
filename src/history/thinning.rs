//! Letting go of earlier snapshots: by age, and to keep autosaves within their budget.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use bstr::ByteSlice;

use super::retention::{self, HOUR, Kept};
use super::{Ground, Part, Verdict, erase, judge, sweep};
use crate::git::Oid;
use crate::os::files::{self, Stat};
use crate::os::lock::Lock;
use crate::os::{self, durable};
use crate::snapshot::{self, Snapshot};
use crate::state::{LockedTree, Owner, Project, TreeId};

/// Drops what `choose` picks of each tree that is not busy. The lock of `held` is the caller's.
fn thin(project: &Project, held: Option<TreeId>, choose: impl Fn(&[Kept]) -> HashSet<Oid>) -> Result<Vec<Oid>> {
    let mut dropped = Vec::new();
    for id in project.records()?.into_iter().map(|record| record.id) {
        let lock = Lock::within(&project.lock_file(id)?, Duration::ZERO)?;
        let (Some(record), true) = (project.record(id)?, lock.is_some() || held == Some(id)) else { continue };
        let chosen = choose(&retention::terms(project, &record, &snapshot::history(project, id)?)?);
        if !chosen.is_empty()
            && let Verdict::MayGo(permit) =
                judge(project, &Owner::from(record), Part::Snapshots(chosen.clone()), Ground::Thinned)?
        {
            erase(project, permit)?;
            dropped.extend(chosen);
        }
    }
    Ok(dropped)
}

/// Thins by age, at most once an hour.
pub fn maintain(project: &Project) -> Result<()> {
    let (stamp, now) = (project.state().join("maintained"), os::now());
    let last = Stat::of(&stamp)?.map(|stat| stat.modified.0 as u64);
    if !files::exists(project.store().folder()) || last.is_some_and(|last| now.abs_diff(last) < HOUR) {
        return Ok(());
    }
    durable::write_unsynced(&stamp, b"")?;
    let dropped = thin(project, None, |history| retention::by_age(history, now))?;
    if last.is_some() || !dropped.is_empty() { sweep::free_room(project) } else { Ok(()) }
}

/// What the autosaves take on disk beyond what other snapshots and the branches hold.
fn measure(project: &Project) -> Result<u64> {
    let records = project.records()?;
    let is_autosave = |snapshot: &Snapshot| {
        records.iter().any(|record| record.id == snapshot.tree_id && snapshot.is_autosave_of(record))
    };
    let (autosaves, others): (Vec<_>, Vec<_>) = sweep::all_snapshots(project)?.into_iter().partition(is_autosave);
    let (own, shared) = (sweep::keys_of(project, &autosaves)?, sweep::keys_of(project, &others)?);
    let stored: u64 = own.difference(&shared).filter_map(|key| project.store().size_of(*key)).sum();
    let ids = |snapshots: &[Snapshot]| snapshots.iter().map(|snapshot| snapshot.id).collect::<Vec<Oid>>();
    Ok(stored + project.repo.disk_usage(&project.repo.objects_only_in(&ids(&autosaves), &ids(&others))?)?)
}

/// The last measure plus all that was written since: never too low.
fn charged(project: &Project) -> Result<u64> {
    let count = files::read(&project.state().join("usage"))?;
    Ok(count.and_then(|count| count.to_str().ok()?.trim().parse().ok()).unwrap_or(0))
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

/// Thins autosaves down to `target` bytes if they take more than `limit`, and returns what is left of the budget.
pub(super) fn make_room(tree: &LockedTree, limit: u64, target: u64) -> Result<u64> {
    let project = tree.project;
    let (mut used, stamp) = (charged(project)?, project.state().join("thinned"));
    let was_in_vain_lately = Stat::of(&stamp)?.is_some_and(|stat| os::now().abs_diff(stat.modified.0 as u64) < 10);
    if used > limit && !was_in_vain_lately {
        let _lock = project.lock("usage")?;
        used = measure(project)?;
        let mut all_dropped = Vec::new();
        while used > target {
            let dropped = thin(project, Some(tree.record.id), retention::for_room)?;
            if dropped.is_empty() {
                break;
            }
            all_dropped.extend(dropped);
            used = measure(project)?;
        }
        if all_dropped.is_empty() {
            durable::write_unsynced(&stamp, b"")?;
        } else {
            sweep::free_room(project)?;
            let _store = project.lock("store")?;
            project.repo.prune(&project.repo.objects_only_in(&all_dropped, &[])?, os::now() - 2)?;
        }
        set_charged(project, used)?;
    }
    Ok(project.settings.autosave_budget.saturating_sub(used))
}
