//! The snapshots of several owners as one list.

use std::borrow::Borrow;

use anyhow::Result;

use crate::os::time::Time;
use crate::snapshot::{self, Snapshot};
use crate::state::{Owner, Project};

pub fn newest_first<'o>(
    project: &Project,
    owners: &'o [Owner],
) -> Result<Vec<(&'o Owner, Snapshot)>> {
    let mut histories = Vec::new();
    for owner in owners {
        histories.push((owner, snapshot::history(project, owner.id())?));
    }
    Ok(in_order(histories))
}

/// Newest first, like each of the histories.
pub fn in_order<'o, S: Borrow<Snapshot>>(
    histories: impl IntoIterator<Item = (&'o Owner, impl IntoIterator<Item = S>)>,
) -> Vec<(&'o Owner, S)> {
    let mut entries = Vec::new();
    for (owner, history) in histories {
        let created = owner.record().map(|record| record.created);
        // Within one tree the order is certain, even if the clock was set back.
        let mut time = Time(u64::MAX);
        for snapshot in history {
            time = time.min(snapshot.borrow().time);
            entries.push((
                (time, owner.gone_since().is_none(), created),
                (owner, snapshot),
            ));
        }
    }
    entries.sort_by_key(|(order, _)| std::cmp::Reverse(*order));
    entries.into_iter().map(|(_, entry)| entry).collect()
}
