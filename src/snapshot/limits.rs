//! What an autosave leaves for later, to stay within its means.

use bstr::BString;

use super::fingerprints::Fingerprint;
use crate::os;
use crate::os::files::Stat;

/// From this size on, a file that keeps changing is saved less and less often.
const BACKS_OFF_FROM: u64 = 1 << 20;
const LONGEST_BACK_OFF: u64 = 270;
/// Smaller files are saved even when the budget is spent: they are the code.
const ALWAYS_FITS: u64 = 64 << 10;

#[derive(Default)]
pub struct Limits {
    pub largest_ignored: u64,
    pub allowance: u64,
    /// When a file that was held back is due.
    pub retry_at: Option<u64>,
    pub over_budget: Vec<BString>,
}

/// A file that a snapshot is to hold.
#[derive(Clone)]
pub(super) struct Wanted {
    pub path: BString,
    pub stat: Stat,
    pub is_ignored: bool,
}

impl Limits {
    pub(super) fn retry_by(&mut self, due: u64) {
        self.retry_at = Some(self.retry_at.map_or(due, |other| other.min(due)));
    }

    /// Whether a changed file is to wait. The snapshot then keeps its earlier version.
    pub(super) fn hold_back(&mut self, file: &Wanted, earlier: Option<&Fingerprint>) -> bool {
        let stat = &file.stat;
        let churning = earlier.filter(|earlier| stat.size >= BACKS_OFF_FROM && earlier.churn > 0);
        let due = churning.map(|earlier| earlier.saved_at + LONGEST_BACK_OFF.min(10 << earlier.churn.min(8)));
        if file.is_ignored && stat.size > self.largest_ignored {
            true
        } else if let Some(due) = due.filter(|due| *due > os::now()) {
            self.retry_by(due);
            true
        } else if stat.size > self.allowance.max(ALWAYS_FITS) {
            self.over_budget.push(file.path.clone());
            true
        } else {
            self.allowance = self.allowance.saturating_sub(stat.size);
            false
        }
    }
}
