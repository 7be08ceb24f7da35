//! The snapshots of several owners as one list.

use anyhow::Result;

use crate::snapshot::{self, Snapshot};
use crate::state::{Owner, Project};

pub fn newest_first<'o>(
    project: &Project,
    owners: &'o [Owner],
) -> Result<Vec<(&'o Owner, Snapshot)>> {
    let mut entries = Vec::new();
    for owner in owners {
        // Within one tree the order is certain, even if the clock was set back.
        let (mut time, created) = (u64::MAX, owner.record().map(|record| record.created));
        for snapshot in snapshot::history(project, owner.id())? {
            time = time.min(snapshot.time);
            entries.push((
                (time, owner.gone_since().is_none(), created),
                (owner, snapshot),
            ));
        }
    }
    entries.sort_by_key(|(order, _)| std::cmp::Reverse(*order));
    Ok(entries.into_iter().map(|(_, entry)| entry).collect())
}
