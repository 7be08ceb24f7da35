//! The rules for letting earlier snapshots go. A history is newest first.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::copies;
use super::select::{self, Effect};
use crate::git::Oid;
use crate::os::time::Time;
use crate::snapshot::Snapshot;
use crate::state::clock::{Clock, DAY, HOUR};
use crate::state::{Project, Record, Stamp};
use crate::vault::labels;
use crate::vault::{About, calls};

pub const KEPT_FOR: u64 = 30 * DAY;
/// Data that has changed more often than this is taken for a running program's, and its autosaves are thinned at once.
const UNTHINNED_VERSIONS: usize = 20;

/// How long the rules keep one snapshot. The first two are outside the budget.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Term {
    /// Until the user lets it go: it is the newest, the last work, named, or what a `wip:` commit or stash holds.
    Needed,
    /// 30 days, since the user saved it.
    AskedFor,
    /// 30 days if the budget has room: it marks a loss, a guarded command, a turn or a session's end.
    Landmark,
    /// Any other autosave.
    Thinnable,
    /// An autosave of data alone.
    Data,
    /// The same, once many newer versions of that data have followed.
    Churn,
    /// An autosave of output alone, of which there is a newer copy.
    Spent,
}

#[derive(Clone, Copy, Debug)]
pub struct Kept {
    pub id: Oid,
    pub time: Time,
    /// When the next snapshot was taken. Until then it was the tree's present state, so its age starts there.
    pub replaced_at: Time,
    pub term: Term,
}

impl Kept {
    pub fn has_expired(&self, clock: Clock) -> bool {
        self.term != Term::Needed && clock.age_of(self.replaced_at) > KEPT_FOR
    }
}

pub fn terms(project: &Project, record: &Record, history: &[Snapshot]) -> Result<Vec<Kept>> {
    if history.is_empty() {
        return Ok(Vec::new());
    }
    let facts = select::facts(record, history);
    let chosen = select::choose(&facts).place();
    // Without this one, an earlier deletion could pass for one that is under way.
    let last_step = facts
        .iter()
        .position(|snapshot| snapshot.effect != Effect::Logs);
    let copies = copies::of(project, record, history)?;
    let labels = labels::all(project, record.id)?;
    let mut terms = Vec::new();
    let names = labels
        .iter()
        .filter(|label| matches!(label.about, About::Name(_)));
    let named: BTreeSet<Stamp> = names.map(|label| label.upto).collect();
    let mut ends_of_steps: BTreeSet<Stamp> = labels
        .iter()
        .flat_map(|label| [label.after, label.upto])
        .collect();
    ends_of_steps.extend(record.turns.iter().map(|turn| turn.after));
    ends_of_steps.extend(
        calls::all(project, record.id)?
            .iter()
            .map(|hook| hook.stamp),
    );
    for (n, snapshot) in history.iter().enumerate() {
        let is_parked = record.has_stashed(snapshot.id)
            || record.wips.iter().any(|wip| wip.snapshot == snapshot.id);
        let leads_to_last_work =
            n == chosen || n < chosen && facts[n].effect == Effect::Loss || Some(n) == last_step;
        let is_of_pieces_alone = history
            .get(n + 1)
            .is_some_and(|before| snapshot.differs_only_in_output_from(before));
        let by_content = match copies.with_new_data.get(&n) {
            _ if !is_of_pieces_alone => Term::Thinnable,
            Some(newer) if *newer < UNTHINNED_VERSIONS => Term::Data,
            Some(_) => Term::Churn,
            None => Term::Spent,
        };
        let term = if n == 0 || is_parked || leads_to_last_work || named.contains(&snapshot.stamp) {
            Term::Needed
        } else if snapshot.was_asked_for(record) {
            Term::AskedFor
        } else if !snapshot.is_autosave_of(record)
            || copies.before_deletions.contains(&n)
            || ends_of_steps.contains(&snapshot.stamp)
            // A running program deletes files of its own all the time.
            || by_content != Term::Churn && history[n - 1..=n].iter().any(|one| one.change.is_a_loss())
        {
            Term::Landmark
        } else {
            by_content
        };
        terms.push(Kept {
            id: snapshot.id,
            time: snapshot.time,
            replaced_at: snapshot.time.max(history[n.saturating_sub(1)].time),
            term,
        });
    }
    Ok(terms)
}

/// Those that are spent or past their 30 days, and the autosaves beyond one in ten minutes after an hour, and one
/// an hour after a day. Churn does not wait for that first hour.
pub fn by_age(history: &[Kept], clock: Clock) -> HashSet<Oid> {
    let mut slots = HashSet::new();
    let mut dropped = HashSet::new();
    for kept in history {
        let age = clock.age_of(kept.time);
        let slot = kept.time.0 - kept.time.0 % if age > DAY { HOUR } else { 600 };
        let is_due = match kept.term {
            Term::Thinnable | Term::Data => age > HOUR,
            term => term == Term::Churn,
        };
        // An autosave of data does not take the place of one of source.
        let is_crowded = is_due && !slots.insert((slot, kept.term == Term::Thinnable));
        if is_crowded || kept.term == Term::Spent || kept.has_expired(clock) {
            dropped.insert(kept.id);
        }
    }
    dropped
}

/// The snapshots that give way to the budget together.
#[derive(Clone, Copy)]
pub struct Round {
    term: Term,
    pub takes_the_last_hour: bool,
}

/// The order in which snapshots are dropped for the budget, once no spare copy is left.
pub const ROUNDS: [Round; 5] = [
    Round {
        term: Term::Data,
        takes_the_last_hour: true,
    },
    Round {
        term: Term::Thinnable,
        takes_the_last_hour: false,
    },
    Round {
        term: Term::Landmark,
        takes_the_last_hour: false,
    },
    Round {
        term: Term::Thinnable,
        takes_the_last_hour: true,
    },
    Round {
        term: Term::Landmark,
        takes_the_last_hour: true,
    },
];

/// Every third one, starting with the oldest.
pub fn for_room(history: &[Kept], round: Round, clock: Clock) -> HashSet<Oid> {
    let gives_way = |kept: &&Kept| {
        kept.term >= round.term
            && (round.takes_the_last_hour || clock.age_of(kept.replaced_at) > HOUR)
    };
    history
        .iter()
        .rev()
        .filter(gives_way)
        .step_by(3)
        .map(|kept| kept.id)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::Term::*;
    use super::*;

    const NOW: u64 = 1000 * DAY;

    fn kept(term: Term, age: u64) -> Kept {
        Kept {
            id: crate::git::Hasher::digest(&age.to_le_bytes()),
            time: Time(NOW - age),
            replaced_at: Time(NOW - age),
            term,
        }
    }

    #[test]
    fn age_takes_crowded_autosaves_and_expired_snapshots_and_no_other() {
        let table = [
            (Needed, 0, false),
            (Spent, 5, true),
            (Thinnable, 10, false),
            (Thinnable, 20, false),
            (Data, 30, false),
            (Data, 40, false),
            (Churn, 50, false),
            (Churn, 60, true),
            (Data, 2 * HOUR + 5, false),
            (Thinnable, 2 * HOUR + 10, false),
            (Thinnable, 2 * HOUR + 20, true),
            (Landmark, 2 * HOUR + 30, false),
            (Thinnable, 2 * DAY + 10, false),
            (Thinnable, 2 * DAY + 1000, true),
            (AskedFor, 31 * DAY, true),
            (Needed, 400 * DAY, false),
        ];
        let history = table.map(|(term, age, _)| kept(term, age));
        let dropped = by_age(&history, Clock::at(Time(NOW)));
        assert_eq!(
            history.map(|kept| dropped.contains(&kept.id)),
            table.map(|(.., goes)| goes)
        );
    }

    #[test]
    fn the_last_hour_gives_way_last_and_what_was_asked_for_never() {
        let table = [
            (Needed, 0, None),
            (Landmark, 10, Some(4)),
            (Thinnable, 20, Some(3)),
            (Data, 30, Some(0)),
            (AskedFor, 2 * HOUR, None),
            (Thinnable, 3 * HOUR, Some(1)),
            (Landmark, 4 * HOUR, Some(2)),
        ];
        for (term, age, round) in table {
            let first = ROUNDS.iter().position(|round| {
                !for_room(&[kept(term, age)], *round, Clock::at(Time(NOW))).is_empty()
            });
            assert_eq!(first, round, "{term:?} of age {age}");
        }
    }
}
