//! A row for each step, and for each snapshot that must be found though it stands for none.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::by_snapshot::SnapshotRow;
use super::past::{Past, Pasts};
use super::row::{self, Row};
use crate::commands::rows;
use crate::commands::table::Cell;
use crate::commands::time::Time;
use crate::error::OrLog;
use crate::history::Point;
use crate::snapshot::Snapshot;
use crate::state::Stamp;
use crate::steps::{Author, Step};
use crate::text::show;

/// What may become a row. Nothing is read of it until the rows before it are made.
#[derive(Clone, Copy)]
enum Candidate<'r> {
    Step(&'r Step),
    Named(&'r Snapshot),
    Newest(&'r Snapshot),
}

/// The newest of all owners.
pub fn rows<'p>(pasts: &Pasts<'p>, since: Option<Time>, wanted: usize) -> Vec<Row<'p>> {
    let mut all = Vec::new();
    for past in pasts.by_owner.values() {
        // Within one tree the order is certain, even if the clock was set back.
        let mut time = Stamp::now();
        for candidate in candidates(past) {
            time = time.min(match candidate {
                Candidate::Step(step) => step.ended,
                Candidate::Named(snapshot) | Candidate::Newest(snapshot) => snapshot.stamp,
            });
            all.push((time, past, candidate));
        }
    }
    all.retain(|(time, ..)| since.is_none_or(|since| *time >= since.start));
    all.sort_by_key(|(time, ..)| Reverse(*time));

    let mut listed = HashSet::new();
    let rows = all.into_iter().filter_map(|(_, past, candidate)| {
        let row = match candidate {
            Candidate::Step(step) => step_row(past, step)?,
            Candidate::Named(it) | Candidate::Newest(it) if listed.contains(&it.id) => return None,
            Candidate::Newest(_) if past.owner.gone_since().is_none() && has_a_step(past) => {
                return None;
            }
            Candidate::Named(it) | Candidate::Newest(it) => {
                SnapshotRow::of(past, it).row_with(past.labels.of_snapshot(it, None))
            }
        };
        listed.extend(row.id);
        Some(row)
    });
    rows.take(wanted).collect()
}

/// Newest first. A step comes before any snapshot that may stand for it.
fn candidates<'r>(past: &'r Past) -> Vec<Candidate<'r>> {
    let steps = past.steps().into_iter().flat_map(|it| it.newest_first());
    let mut found: Vec<_> = steps
        .map(|step| (step.span.upto, Candidate::Step(step)))
        .collect();
    let snapshots = past.timeline.points.iter().filter_map(Point::snapshot);
    for (place, snapshot) in snapshots.enumerate() {
        if past.labels.has_a_name_for(snapshot) {
            found.push((snapshot.stamp, Candidate::Named(snapshot)));
        } else if place == 0 {
            found.push((snapshot.stamp, Candidate::Newest(snapshot)));
        }
    }
    found.sort_by_key(|(stamp, _)| Reverse(*stamp));
    found.into_iter().map(|(_, candidate)| candidate).collect()
}

fn has_a_step(past: &Past) -> bool {
    let mut steps = past.steps().into_iter().flat_map(|it| it.newest_first());
    steps.any(|step| step_row(past, step).is_some())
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
        _ => step.ended.0 / 1000,
    };
    let mut changes = change.map_or(row::DAMAGED.into(), |it| rows::step_in_words(step, &it));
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
