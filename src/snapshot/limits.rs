//! What an autosave leaves for later.

use super::fingerprints::Fingerprint;
use crate::name::RepoPath;
use crate::os::files::Stat;
use crate::os::time::Time;

const LONGEST_BACK_OFF: u64 = 270;
/// A smaller file is copied whenever it changes, and however full the disk is.
pub(super) const TRIFLE: u64 = 1 << 20;

#[derive(Clone, Default)]
pub struct Limits {
    /// When a file that was held back is due.
    pub retry_at: Option<Time>,
}

/// A file that a snapshot is to hold.
#[derive(Clone)]
pub(super) struct Wanted {
    pub path: RepoPath,
    pub stat: Stat,
    /// Whether it is left out if the disk is short of room.
    pub gives_way: bool,
}

impl Limits {
    pub(super) fn retry_by(&mut self, due: Time) {
        self.retry_at = Some(self.retry_at.map_or(due, |other| other.min(due)));
    }

    /// Whether a file that keeps changing is to wait. The snapshot then keeps its earlier version.
    pub(super) fn hold_back(&mut self, file: &Wanted, earlier: Option<&Fingerprint>) -> bool {
        let Some(earlier) = earlier.filter(|earlier| file.stat.size >= TRIFLE && earlier.churn > 0)
        else {
            return false;
        };
        let due = earlier.saved_at + LONGEST_BACK_OFF.min(10 << earlier.churn.min(8));
        let must_wait = (earlier.saved_at..due).contains(&Time::now());
        if must_wait {
            self.retry_by(due);
        }
        must_wait
    }
}
