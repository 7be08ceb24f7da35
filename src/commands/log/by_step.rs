//! A row for each step, and for each snapshot that must be found though it stands for none.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::by_snapshot::SnapshotRow;
use super::past::{Past, Pasts};
use super::row::{self, Row};
use crate::error::OrLog;
use crate::snapshot::Snapshot;
use crate::state::Stamp;
use crate::steps::{Author, Step};
use crate::text::show;
use crate::ui::arguments::time::TypedTime;
use crate::ui::table::Cell;
use crate::ui::words::changes;

/// What may become a row. Nothing is read of it until the rows before it are made.
#[derive(Clone, Copy)]
enum Candidate<'r> {
    Step(&'r Step),
    Named(&'r Snapshot),
    Newest(&'r Snapshot),
    /// It stands for those that have not been read.
    Cut,
}

/// The newest of all owners. None if too little has been read to tell.
pub fn rows<'p>(
    pasts: &Pasts<'p>,
    since: Option<TypedTime>,
    wanted: usize,
) -> Option<Vec<Row<'p>>> {
    let mut all = Vec::new();
    for past in pasts.by_owner.values() {
        // Within one tree the order is certain, even if the clock was set back.
        let mut time = Stamp::now();
        for candidate in candidates(past) {
            time = time.min(match candidate {
                Candidate::Step(step) => step.ended,
                Candidate::Named(snapshot) | Candidate::Newest(snapshot) => snapshot.stamp,
                Candidate::Cut => time,
            });
            all.push((time, past, candidate));
        }
    }
    all.retain(|(time, ..)| since.is_none_or(|since| *time >= since.start));
    all.sort_by_key(|(time, ..)| Reverse(*time));

    let mut listed = HashSet::new();
    let mut rows = Vec::new();
    for (_, past, candidate) in all {
        if rows.len() == wanted {
            break;
        }
        let row = match candidate {
            Candidate::Cut => return None,
            Candidate::Step(step) => step_row(past, step),
            Candidate::Named(it) | Candidate::Newest(it) if listed.contains(&it.id) => None,
            Candidate::Newest(_) if past.owner.gone_since().is_none() && has_a_step(past)? => None,
            Candidate::Named(it) | Candidate::Newest(it) => {
                Some(SnapshotRow::of(past, it).row_with(past.labels.of_snapshot(it, None)))
            }
        };
        listed.extend(row.as_ref().and_then(|row| row.id));
        rows.extend(row);
    }
    Some(rows)
}

/// Newest first. A step comes before any snapshot that may stand for it.
fn candidates<'r>(past: &'r Past) -> Vec<Candidate<'r>> {
    let steps = past.steps().into_iter().flat_map(|it| it.newest_first());
    let mut found: Vec<_> = steps
        .map(|step| (step.span.upto, Candidate::Step(step)))
        .collect();
    let timeline = &past.timeline;
    found.extend(timeline.cut.as_ref().map(|cut| (cut.stamp, Candidate::Cut)));
    for (place, snapshot) in timeline.snapshots().enumerate() {
        if past.labels.has_a_name_for(snapshot) {
            found.push((snapshot.stamp, Candidate::Named(snapshot)));
        } else if place == 0 {
            found.push((snapshot.stamp, Candidate::Newest(snapshot)));
        }
    }
    found.sort_by_key(|(stamp, _)| Reverse(*stamp));
    found.into_iter().map(|(_, candidate)| candidate).collect()
}

/// None if too little has been read to tell.
fn has_a_step(past: &Past) -> Option<bool> {
    let mut steps = past.steps().into_iter().flat_map(|it| it.newest_first());
    let has_one = steps.any(|step| step_row(past, step).is_some());
    (has_one || past.timeline.cut.is_none()).then_some(has_one)
}

/// None for a step that has changed nothing.
fn step_row<'p>(past: &Past<'p>, step: &Step) -> Option<Row<'p>> {
    let steps = past.steps().filter(|_| past.is_listed(step))?;
    let change = steps.change_of(step).or_log("a row names no files");
    if change.as_ref().is_some_and(|it| !it.counts_for(step)) {
        return None;
    }
    let snapshot = match steps.snapshot_of(step) {
        Ok(snapshot) => snapshot,
        // A damaged one must be found, to be restored in part or forgotten.
        Err(_) => past.timeline.last_snapshot_by(step.span.upto),
    };
    let is_over = step.is_a_turn() && step.ended != Stamp::NEVER;
    let time = match snapshot {
        Some(snapshot) if !is_over => snapshot.time,
        _ => step.ended.time(),
    };
    let mut changes = change.map_or(row::DAMAGED.into(), |it| changes::step_in_words(step, &it));
    if !step.is_whole {
        changes.insert_str(0, "(thinned) ");
    }
    let label = past.labels.of_step(step, snapshot);
    let is_plain =
        step.author == Author::You && snapshot.is_none_or(|it| !past.labels.has_a_name_for(it));
    Some(Row {
        id: snapshot.map(|snapshot| snapshot.id),
        owner: past.owner,
        time,
        changes,
        label: if is_plain || step.is_undone {
            Cell::dim(show(label))
        } else {
            row::label(&label)
        },
    })
}
