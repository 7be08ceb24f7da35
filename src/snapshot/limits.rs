//! What an autosave leaves for later, or to a save that somebody asks for.

use bstr::BString;

use super::fingerprints::Fingerprint;
use crate::inspect::output::LARGE;
use crate::os;
use crate::os::files::Stat;

const LONGEST_BACK_OFF: u64 = 270;

#[derive(Clone, Default)]
pub struct Limits {
    /// Of ignored output.
    pub largest_file: u64,
    /// When a file that was held back is due.
    pub retry_at: Option<u64>,
}

/// A file that a snapshot is to hold.
#[derive(Clone)]
pub(super) struct Wanted {
    pub path: BString,
    pub stat: Stat,
    pub is_ignored: bool,
    pub is_output: bool,
}

impl Limits {
    pub(super) fn retry_by(&mut self, due: u64) {
        self.retry_at = Some(self.retry_at.map_or(due, |other| other.min(due)));
    }

    /// Whether a changed file is to wait. The snapshot then keeps its earlier version.
    pub(super) fn hold_back(&mut self, file: &Wanted, earlier: Option<&Fingerprint>) -> bool {
        if file.is_ignored && file.is_output && file.stat.size > self.largest_file {
            return true;
        }
        // A large file that keeps changing is saved less and less often.
        let Some(earlier) = earlier.filter(|earlier| file.stat.size >= LARGE && earlier.churn > 0)
        else {
            return false;
        };
        let due = earlier.saved_at + LONGEST_BACK_OFF.min(10 << earlier.churn.min(8));
        let must_wait = (earlier.saved_at..due).contains(&os::now());
        if must_wait {
            self.retry_by(due);
        }
        must_wait
    }
}
