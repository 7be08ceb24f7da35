//! Files that look new to an undo, and are not: they were moved here, or were in a cache. wt has no copy of
//! where they were, so taking them away would bring nothing back.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use super::plan::{Stays, UndoPlan, Why};
use crate::git::Oid;
use crate::os::files::Stat;
use crate::snapshot::Version;
use crate::snapshot::compare::Changed;
use crate::state::{LockedTree, Stamp};
use crate::vault::StoreKey;

/// An autosave can miss a file that was made shortly before it, in milliseconds.
const AUTOSAVES_LAG: u64 = 60_000;

/// `turn_began` is for a plan that takes back a turn.
pub fn spare(tree: &LockedTree, plan: &mut UndoPlan, turn_began: Option<Stamp>) {
    let start = turn_began.map(Stamp::less_a_tick).unwrap_or_else(|| {
        let taken = plan
            .target
            .snapshot()
            .map_or(plan.target.stamp(), |it| it.taken_at);
        Stamp(taken.0.saturating_sub(AUTOSAVES_LAG))
    });
    let mut blobs = HashSet::new();
    let mut keys = HashSet::new();
    for version in plan.files.iter().filter_map(|file| file.after) {
        match version {
            Version::Git(entry) => blobs.insert(entry.id),
            Version::Stored { key, .. } => keys.insert(key),
        };
    }
    let comes_back_elsewhere = |change: &Changed, file: &Path| {
        let blob = || Oid::of_file(tree.project.repo.algorithm, file, &Stat::of(file).ok()??).ok();
        match change.before {
            Some(Version::Git(entry)) if blobs.contains(&entry.id) => true,
            Some(Version::Stored { key, .. }) if keys.contains(&key) => true,
            _ => {
                !blobs.is_empty() && blob().is_some_and(|id| blobs.contains(&id))
                    || !keys.is_empty()
                        && StoreKey::of_file(file).is_ok_and(|key| keys.contains(&key))
            }
        }
    };
    let is_older = |change: &mut Changed| {
        let file = tree.checkout.file(&change.path);
        change.after.is_none() && was_there_by(&file, start) && !comes_back_elsewhere(change, &file)
    };
    let older = plan.files.extract_if(.., is_older).map(|change| Stays {
        path: change.path,
        why: Why::Older,
        saved_in: None,
    });
    plan.stays.extend(older);
}

/// Whether this very file was there by then, under whatever name, and has no other name now.
fn was_there_by(file: &Path, moment: Stamp) -> bool {
    let Ok(metadata) = file.symlink_metadata() else {
        return false;
    };
    // macOS dates a file's birth back when `tar` or `cp -p` sets its time.
    let born = metadata
        .created()
        .ok()
        .filter(|_| cfg!(target_os = "linux"));
    let born = born
        .and_then(|time| time.duration_since(UNIX_EPOCH).ok())
        .filter(|time| !time.is_zero());
    let seconds = |seconds: i64, nanoseconds: i64| Stamp::of_file((seconds, nanoseconds as u32));
    let born = born.map_or(seconds(metadata.ctime(), metadata.ctime_nsec()), |time| {
        Stamp(time.as_millis() as u64)
    });
    metadata.nlink() == 1
        && born < moment
        && seconds(metadata.mtime(), metadata.mtime_nsec()) < moment
}
