//! The rules for letting earlier snapshots go. A history is newest first.

use std::collections::HashSet;

use anyhow::Result;

use super::select::{self, Chosen, Step};
use crate::git::Oid;
use crate::snapshot::{Change, Snapshot};
use crate::state::{Project, Record};

pub const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;
const KEPT_FOR: u64 = 30 * DAY;

/// How long the rules keep one snapshot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    /// Until the user lets it go: it is the newest, the last work, or what a `wip:` commit or stash holds.
    Needed,
    ThirtyDays,
    /// An autosave that says nothing of a loss.
    Thinnable,
}

#[derive(Clone, Copy, Debug)]
pub struct Kept {
    pub id: Oid,
    pub time: u64,
    pub term: Term,
}

impl Kept {
    pub fn has_expired(&self, now: u64) -> bool {
        self.term != Term::Needed && self.time.saturating_add(KEPT_FOR) < now
    }
}

pub fn terms(project: &Project, record: &Record, history: &[Snapshot]) -> Result<Vec<Kept>> {
    if history.is_empty() {
        return Ok(Vec::new());
    }
    let facts = select::facts(project, record, history)?;
    let (Chosen::AsItIs(chosen) | Chosen::Undeleted(chosen)) = select::choose(&facts);
    // Without this one, an earlier deletion could pass for one that is under way.
    let last_step = facts.iter().position(|snapshot| snapshot.step != Step::Logs);
    let is_a_loss = |snapshot: &Snapshot| matches!(snapshot.change, Change::Lost | Change::OnlyDeleted);
    let kept = |(n, snapshot): (usize, &Snapshot)| {
        let is_parked = record.has_stashed(snapshot.id) || record.wips.iter().any(|wip| wip.snapshot == snapshot.id);
        let leads_to_last_work = n == chosen || n < chosen && facts[n].step == Step::Loss || Some(n) == last_step;
        let term = if n == 0 || is_parked || leads_to_last_work {
            Term::Needed
        } else if snapshot.is_autosave_of(record) && !history[n - 1..=n].iter().any(is_a_loss) {
            Term::Thinnable
        } else {
            Term::ThirtyDays
        };
        Kept { id: snapshot.id, time: snapshot.time, term }
    };
    Ok(history.iter().enumerate().map(kept).collect())
}

/// Those past their 30 days, and the autosaves beyond one in ten minutes after an hour, and one an hour after a day.
pub fn by_age(history: &[Kept], now: u64) -> HashSet<Oid> {
    let (mut slots, mut dropped) = (HashSet::new(), HashSet::new());
    for kept in history {
        let age = now.saturating_sub(kept.time);
        let slot = kept.time - kept.time % if age > DAY { HOUR } else { 600 };
        let is_crowded = kept.term == Term::Thinnable && age > HOUR && !slots.insert(slot);
        if is_crowded || kept.has_expired(now) {
            dropped.insert(kept.id);
        }
    }
    dropped
}

/// Every other autosave, starting with the oldest.
pub fn for_room(history: &[Kept]) -> HashSet<Oid> {
    history.iter().rev().filter(|kept| kept.term == Term::Thinnable).step_by(2).map(|kept| kept.id).collect()
}

#[cfg(test)]
mod tests {
    use super::Term::*;
    use super::*;

    #[test]
    fn age_takes_crowded_autosaves_and_expired_snapshots_and_no_other() {
        let table = [
            (Needed, 0, false),
            (Thinnable, 10, false),
            (Thinnable, 20, false),
            (Thinnable, 2 * HOUR + 10, false),
            (Thinnable, 2 * HOUR + 20, true),
            (ThirtyDays, 2 * HOUR + 30, false),
            (Thinnable, 2 * DAY + 10, false),
            (Thinnable, 2 * DAY + 1000, true),
            (ThirtyDays, 31 * DAY, true),
            (Needed, 400 * DAY, false),
        ];
        let now = 1000 * DAY;
        let history = table.map(|(term, age, _)| Kept {
            id: crate::git::Hasher::digest(&age.to_le_bytes()),
            time: now - age,
            term,
        });
        let dropped = by_age(&history, now);
        assert_eq!(history.map(|kept| dropped.contains(&kept.id)), table.map(|(.., goes)| goes));
    }
}
