//! Letting go of earlier snapshots and copies of data and output: by age, and to stay within the budget.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;

use super::retention::{self, Kept, ROUNDS};
use super::{ForgetPart, Ground, Verdict, erase, holdings, judge, sweep};
use crate::error::OrLog;
use crate::git::Oid;
use crate::os::durable;
use crate::os::files::{self, Stat};
use crate::os::lock::Lock;
use crate::snapshot;
use crate::state::clock;
use crate::state::clock::HOUR;
use crate::state::usage;
use crate::state::{Life, LockedTree, Owner, Project, Removal, TreeId};
use crate::vault::commits;

/// Less than this of replaced files waits for the next hour's sweep.
const WORTH_A_SWEEP: u64 = 1 << 20;

type Choose<'a> = &'a dyn Fn(&[Kept]) -> HashSet<Oid>;

/// Returns whether it dropped any.
fn thin_one(
    project: &Project,
    id: TreeId,
    ground: Ground,
    choose: Choose,
    lock: &Lock,
) -> Result<bool> {
    let Some(mut record) = project.record(id)? else {
        return Ok(false);
    };
    let history = snapshot::history(project, id)?;
    let chosen = choose(&retention::terms(project, &record, &history)?);
    if chosen.is_empty() {
        return Ok(false);
    }
    let owner = Owner::from(record.clone());
    let Verdict::MayGo(permit) = judge(
        project,
        &owner,
        ForgetPart::Snapshots(chosen.clone()),
        ground,
    )?
    else {
        return Ok(false);
    };
    erase(project, permit, lock)?;
    record.forget_claims(&chosen);
    if history
        .last()
        .is_some_and(|first| chosen.contains(&first.id))
    {
        record.noted = None;
    }
    if Some(&record) != owner.record() {
        project.save_record(&record, lock)?;
    }
    Ok(true)
}

/// The one tree's lock that the caller has, if any.
type HeldLock<'l> = Option<(TreeId, &'l Lock)>;

/// The same for each tree that is not busy.
fn thin(project: &Project, held: HeldLock, ground: Ground, choose: Choose) -> Result<bool> {
    let mut has_dropped = false;
    for id in project.records()?.into_iter().map(|record| record.id) {
        let lock = Lock::within(&project.lock_file(id)?, Duration::ZERO)?;
        let callers = held.filter(|(held, _)| *held == id).map(|(_, lock)| lock);
        if let Some(lock) = lock.as_ref().or(callers) {
            has_dropped |= thin_one(project, id, ground, choose, lock)?;
        }
    }
    Ok(has_dropped)
}

/// Drops the tree's autosaves that are spent, crowded or too old.
pub(super) fn thin_by_age(tree: &mut LockedTree) -> Result<()> {
    let project = tree.project;
    let clock = clock::read(tree.project);
    thin_one(
        project,
        tree.record.id,
        Ground::Thinned,
        &|history| retention::by_age(history, clock),
        &tree.lock,
    )?;
    tree.reload_record()
}

/// Thins by age and frees room, at most once an hour.
pub fn maintain(project: &Project) -> Result<()> {
    let stamp = project.state().join("maintained");
    let clock = clock::read(project);
    let last = Stat::of(&stamp)?.map(|stat| stat.modified_at());
    if !project.store().exists() || last.is_some_and(|last| last.distance_from_now() < HOUR) {
        return Ok(());
    }
    durable::write_unsynced(&stamp, b"")?;
    recall_the_reaper(project).or_log("removed trees' files stay in the trash");
    let has_dropped = thin(project, None, Ground::Thinned, &|history| {
        retention::by_age(history, clock)
    })?;
    if last.is_some() || has_dropped {
        let lock = project.lock("budget")?;
        fit_into_budget(project, None, &lock)?;
    }
    let store = project.hold_store()?;
    commits::keep(project, &[], project.settings.autosave_budget, &store)
}

/// For the removed trees in which it found a process.
fn recall_the_reaper(project: &Project) -> Result<()> {
    for record in project.records()? {
        if record.removal().is_some_and(|removal| removal.was_in_use)
            && let Some(lock) = Lock::within(&project.lock_file(record.id)?, Duration::ZERO)?
            && let Some(mut record) = project.record(record.id)?
            && let Life::Trashed(removal) = record.life().clone()
        {
            record.reach_trash(Removal {
                awaits_reaping: removal.read_at.is_some(),
                ..removal
            });
            project.save_record(&record, &lock)?;
        }
    }
    Ok(())
}

/// For after a snapshot. It fails nothing, since that snapshot stands.
pub fn keep_within_budget(tree: &mut LockedTree) {
    let project = tree.project;
    let id = tree.record.id;
    trim_if_due(project, Some((id, &tree.lock))).or_log("the budget is checked again later");
    tree.reload_record()
        .or_log("the record stays as it was read");
}

pub fn trim_if_due(project: &Project, held: HeldLock) -> Result<()> {
    let needs_room = || -> Result<bool> {
        let usage = usage::read(project)?;
        Ok(usage.history > allowance(project, usage.history) || usage.replaced >= WORTH_A_SWEEP)
    };
    if needs_room()? {
        // Whoever had the lock may have done it all.
        let lock = project.lock("budget")?;
        if needs_room()? {
            fit_into_budget(project, held, &lock)?;
        }
    }
    Ok(())
}

/// How far the vault's disk is from having 5% or 1 GB free.
fn shortage(project: &Project) -> u64 {
    let (free, total) = files::disk_space(project.vault_disk()).unwrap_or_default();
    (total / 20).min(1 << 30).saturating_sub(free)
}

/// The budget, or as much less than the `used` room as the disk is short of.
fn allowance(project: &Project, used: u64) -> u64 {
    // Giving up this much would help no disk, and cost the last undo.
    const TRIFLE: u64 = 1 << 20;
    let budget = project.settings.autosave_budget;
    match shortage(project) {
        0 => budget,
        shortage => budget.min(used.saturating_sub(shortage).max(TRIFLE)),
    }
}

/// Frees all that nothing needs, at once.
pub fn free_room(project: &Project) -> Result<()> {
    let lock = project.lock("budget")?;
    fit_into_budget(project, None, &lock)
}

/// Data and output get the room that source leaves.
fn fit_into_budget(project: &Project, held: HeldLock, _budget: &Lock) -> Result<()> {
    let before = usage::read(project)?;
    let clock = clock::read(project);
    let mut source = holdings::room_of_history(project)?;
    let mut budget = project.settings.autosave_budget;
    if shortage(project) > 0 {
        // What nothing needs may be all that the disk lacks.
        let spare = sweep::free_room(project, u64::MAX)?;
        budget = allowance(project, source + spare);
    }
    // Both targets are below the budget, so that the next few snapshots need not measure again.
    let nearly_full = budget - budget / 20;
    let roomy = budget - budget / 4;
    if source > budget {
        for round in ROUNDS {
            if source <= nearly_full {
                break;
            }
            let target = if round.takes_the_last_hour {
                nearly_full
            } else {
                roomy
            };
            let choose = |history: &[Kept]| retention::for_room(history, round, clock);
            while source > target && thin(project, held, Ground::OverBudget, &choose)? {
                source = holdings::room_of_history(project)?;
            }
        }
    }
    let spare = sweep::free_room(project, nearly_full.saturating_sub(source))?;
    usage::change(project, |usage| {
        usage.history = usage.history.saturating_sub(before.history) + source + spare;
        usage.replaced = usage.replaced.saturating_sub(before.replaced);
    })
}
