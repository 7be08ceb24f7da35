//! A snapshot that nobody asked for, which must stay within its means.

use std::time::Duration;

use anyhow::Result;
use bstr::BString;

use super::fingerprints::Fingerprint;
use super::{Reason, retention, take};
use crate::git::Oid;
use crate::inspect::{Class, Options};
use crate::os;
use crate::os::files::Stat;
use crate::state::Tree;
use crate::text::{show, some_of};

/// From this size on, a file that keeps changing is saved less and less often.
const BACKS_OFF_FROM: u64 = 1 << 20;
const LONGEST_BACK_OFF: u64 = 270;
/// Smaller files are saved even when the budget is spent: they are the code.
const ALWAYS_FITS: u64 = 64 << 10;

pub(super) struct Limits {
    largest_ignored: u64,
    allowance: u64,
    retry_at: Option<u64>,
    over_budget: Vec<BString>,
}

impl Limits {
    /// Whether a changed file is to wait. The snapshot then keeps its earlier version.
    pub fn hold_back(&mut self, path: &[u8], stat: &Stat, earlier: Option<&Fingerprint>, is_ignored: bool) -> bool {
        let churning = earlier.filter(|earlier| stat.size >= BACKS_OFF_FROM && earlier.churn > 0);
        let due = churning.map(|earlier| earlier.saved_at + LONGEST_BACK_OFF.min(10 << earlier.churn.min(8)));
        if is_ignored && stat.size > self.largest_ignored {
            true
        } else if let Some(due) = due.filter(|due| *due > os::now()) {
            self.retry_at = Some(self.retry_at.map_or(due, |other| other.min(due)));
            true
        } else if stat.size > self.allowance.max(ALWAYS_FITS) {
            self.over_budget.push(path.into());
            true
        } else {
            self.allowance = self.allowance.saturating_sub(stat.size);
            false
        }
    }
}

#[derive(Default)]
pub struct Autosaved {
    /// The new snapshot, if the state was new.
    pub snapshot: Option<Oid>,
    /// When a file that was held back is due.
    pub retry_in: Option<Duration>,
    /// For the next prompt.
    pub notices: Vec<String>,
    /// What the next narrowed scan must look at again, besides the paths that change.
    pub interesting: Vec<BString>,
}

pub fn autosave(tree: &mut Tree, options: &Options) -> Result<Autosaved> {
    let project = tree.project;
    let mut options = Options { keeps_deleted_rules: true, ..options.clone() };
    options.reread.extend(options.scope.iter().flat_map(|scope| scope.paths().cloned()).collect::<Vec<_>>());
    let attempt = |tree: &mut Tree, is_short_of_room| -> Result<_> {
        let allowance = retention::make_room(project, &tree.record, is_short_of_room)?;
        let limits = Limits {
            largest_ignored: project.settings.max_file_size,
            allowance,
            retry_at: None,
            over_budget: Vec::new(),
        };
        let taken = take::take_with(tree, Reason::Autosave, options.clone(), Some(limits), false)?;
        taken.iter().try_for_each(|taken| retention::charge(project, taken.bytes))?;
        Ok(taken)
    };
    let mut taken = attempt(tree, false)?;
    if taken.as_ref().and_then(|taken| taken.limits.as_ref()).is_some_and(|limits| !limits.over_budget.is_empty()) {
        taken = attempt(tree, true)?;
    }
    let Some(taken) = taken else { return Ok(Autosaved::default()) };
    let (name, mut done) =
        (tree.name(), Autosaved { snapshot: taken.is_new.then_some(taken.snapshot.id), ..Autosaved::default() });
    if let Err(error) = taken.complete() {
        done.notices.push(format!("wt: the autosave of {name} is incomplete: {error}"));
    }
    if let Some(limits) = &taken.limits {
        done.retry_in = limits.retry_at.map(|due| Duration::from_secs(due.saturating_sub(os::now()).max(1)));
        if !limits.over_budget.is_empty() {
            let files = some_of(limits.over_budget.iter().map(show));
            done.notices.push(format!(
                "wt: autosave has no room for {files} in {name}; raise wt.autosaveBudget, or run `wt save`"
            ));
        }
    }
    let items = taken.inspection.items.iter().filter(|item| item.class != Class::Cache);
    done.interesting = items.map(|item| item.path.clone()).collect();
    // What could not be read is in no item, so only a whole scan would find it again.
    done.interesting.extend((!taken.inspection.problems.is_empty()).then(BString::default));
    Ok(done)
}
