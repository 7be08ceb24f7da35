//! A snapshot that nobody asked for, which must stay within its budget.

use std::time::Duration;

use anyhow::Result;
use bstr::BString;

use super::thinning;
use crate::inspect::{Class, Options};
use crate::os;
use crate::snapshot::{self, Limits, Taken};
use crate::state::LockedTree;

#[derive(Default)]
pub struct Autosaved {
    pub is_new: bool,
    /// When a file that was held back is due.
    pub retry_in: Option<Duration>,
    /// Why something could not be read.
    pub problem: Option<anyhow::Error>,
    pub over_budget: Vec<BString>,
    /// What the next narrowed scan must look at again, besides the paths that change.
    pub interesting: Vec<BString>,
}

pub fn autosave(tree: &mut LockedTree, options: &Options) -> Result<Autosaved> {
    let budget = tree.project.settings.autosave_budget;
    let mut options = Options { keeps_deleted_rules: true, ..options.clone() };
    options.reread.extend(options.scope.iter().flat_map(|scope| scope.paths().cloned()).collect::<Vec<_>>());
    let allowance = thinning::make_room(tree, budget / 10 * 9, budget / 3 * 2)?;
    let mut taken = attempt(tree, &options, allowance)?;
    if taken.as_ref().and_then(|taken| taken.limits.as_ref()).is_some_and(|limits| !limits.over_budget.is_empty()) {
        let allowance = thinning::make_room(tree, 0, budget / 3)?;
        taken = attempt(tree, &options, allowance)?;
    }
    let Some(Taken { is_new, inspection, limits, .. }) = taken else { return Ok(Autosaved::default()) };
    let Limits { retry_at, over_budget, .. } = limits.unwrap_or_default();
    let retry_in = retry_at.map(|due| Duration::from_secs(due.saturating_sub(os::now()).max(1)));
    let problem = inspection.complete().err();
    let items = inspection.items.into_iter().filter(|item| item.class != Class::Cache);
    let mut interesting: Vec<BString> = items.map(|item| item.path).collect();
    // What could not be read is in no item, so only a whole scan would find it again.
    if problem.is_some() {
        interesting.push(BString::default());
    }
    Ok(Autosaved { is_new, retry_in, problem, over_budget, interesting })
}

fn attempt(tree: &mut LockedTree, options: &Options, allowance: u64) -> Result<Option<Taken>> {
    let limits = Limits { largest_ignored: tree.project.settings.max_file_size, allowance, ..Limits::default() };
    let taken = snapshot::take_within(tree, options.clone(), limits)?;
    thinning::charge(tree.project, taken.as_ref().map_or(0, |taken| taken.bytes))?;
    Ok(taken)
}
