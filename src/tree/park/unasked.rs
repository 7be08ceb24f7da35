//! Parking at the end of a session. Nobody asked for it, so it waits until nobody is at work.
//!
//! An editor or an agent can write to a tree from outside it, where no list of processes shows it.

use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::{Obstacle, Saved, park, wip};
use crate::error::OrLog;
use crate::git::Head;
use crate::git::objects::trees::Edits;
use crate::inspect::Item;
use crate::os::files::Stat;
use crate::os::{self, path};
use crate::snapshot::{self, Reason, Taken};
use crate::state::{LockedTree, Mode};

/// A write this recent may not be the last.
const RECENT: Duration = Duration::from_secs(3);
/// How long such a tree must then stay as it is.
pub const WATCHED_FOR: Duration = Duration::from_secs(2);

/// All that a write to a file that git does not ignore would change.
#[derive(PartialEq)]
pub struct Stillness {
    head: Head,
    staged: Edits,
    items: Vec<Item>,
}

pub enum Parking {
    Done(Saved),
    /// The snapshot is taken. Ask again with this, after [`WATCHED_FOR`].
    TooEarly(Saved, Stillness),
}

pub fn park_if_still(
    tree: &mut LockedTree,
    mode: Mode,
    before: Option<&Stillness>,
) -> Result<Parking> {
    let Some(taken) = snapshot::take_if_needed(tree, Reason::SessionEnd)? else {
        return Ok(Parking::Done(Saved::default()));
    };
    let now = Stillness::of(taken.complete()?);
    let snapshot_alone = Saved::of(tree, &taken);
    let obstacle = match before {
        _ if snapshot_alone.changed == 0 => None,
        _ if is_mostly_deleted(tree, &taken)? => Some(Obstacle::MostlyDeleted),
        None if now.has_a_recent_write(tree, taken.inspection.began) => {
            return Ok(Parking::TooEarly(snapshot_alone, now));
        }
        Some(before) if *before != now => Some(Obstacle::StillWritten),
        _ => None,
    };
    if obstacle.is_some() {
        return Ok(Parking::Done(Saved {
            obstacle,
            ..snapshot_alone
        }));
    }
    tree.record.is_parked_on_request = false;
    // A stash goes on HEAD, so an earlier commit of wt's must not stand there.
    if mode == Mode::Stash
        && wip::undo(tree)
            .or_log("the wip: commit stays")
            .flatten()
            .is_some()
    {
        return super::save(tree, mode, Reason::SessionEnd).map(Parking::Done);
    }
    park(tree, &taken, mode, Reason::SessionEnd).map(Parking::Done)
}

/// Such a tree is probably being deleted, so its state is not worth parking.
fn is_mostly_deleted(tree: &LockedTree, taken: &Taken) -> Result<bool> {
    let repo = &tree.project.repo;
    let entries = taken.contents.files.values();
    let deleted = entries.filter(|entry| entry.is_none()).count();
    if deleted == 0 {
        return Ok(false);
    }
    let committed = repo.all_entries(repo.tree_of(taken.contents.head.commit)?)?;
    Ok(2 * deleted > committed.len())
}

impl Stillness {
    fn of(taken: &Taken) -> Self {
        let inspection = &taken.inspection;
        let items = inspection
            .items
            .iter()
            .filter(|item| item.is_shown_by_git())
            .cloned()
            .collect();
        Self {
            head: inspection.head.clone(),
            staged: inspection.staged.clone(),
            items,
        }
    }

    fn has_a_recent_write(&self, tree: &LockedTree, now: SystemTime) -> bool {
        let stat_of = |path: &[u8]| Stat::of(&tree.checkout.file(path)).ok().flatten();
        // A deletion shows in the time of the nearest folder that is left.
        let around = |path: &[u8]| {
            path::folders_above(path)
                .chain([&b""[..]])
                .find_map(stat_of)
        };
        let unstaged = self
            .items
            .iter()
            .filter_map(|item| item.stat.or_else(|| around(&item.path)));
        let staged = self
            .staged
            .keys()
            .filter_map(|path| stat_of(path).or_else(|| around(path)));
        unstaged
            .chain(staged)
            .any(|stat| stat.changed_at() + os::paced(RECENT) > now)
    }
}
