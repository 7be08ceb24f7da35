//! A snapshot that nobody asked for or waits for.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use super::thinning;
use crate::error::OrLog;
use crate::inspect::{Class, Options};
use crate::name::RepoPath;
use crate::os::time::Time;
use crate::snapshot::{self, Limits, Taken};
use crate::state::LockedTree;

/// The end of a git that changes nothing gives no event.
const AFTER_GIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Autosaved {
    pub is_new: bool,
    /// When a file that was held back is due, or git may have ended.
    pub retry_in: Option<Duration>,
    /// Why something could not be read.
    pub problem: Option<anyhow::Error>,
    /// Output for which the disk had no room.
    pub no_room: BTreeSet<RepoPath>,
    /// Databases of which no sound copy could be made.
    pub busy: Vec<RepoPath>,
    /// What the next narrowed scan must look at again, besides the paths that change.
    pub interesting: Vec<RepoPath>,
}

pub fn autosave(tree: &mut LockedTree, options: &Options) -> Result<Autosaved> {
    let mut options = Options {
        keeps_deleted_rules: true,
        ..options.clone()
    };
    options.reread.extend(
        options
            .scope
            .iter()
            .flat_map(|scope| scope.paths().cloned())
            .collect::<Vec<_>>(),
    );
    let Some(Taken {
        snapshot,
        is_new,
        inspection,
        contents,
        limits,
        no_room,
        busy,
        ..
    }) = snapshot::take_within(tree, options, Limits::default())?
    else {
        return Ok(Autosaved::default());
    };
    // A log that grows for ever would otherwise fill the history.
    if is_new && !contents.outputs.is_empty() {
        thinning::thin_by_age(tree).or_log("earlier autosaves stay for now");
    }
    thinning::keep_within_budget(tree);
    let retry_at = limits.and_then(|limits| limits.retry_at);
    let retry_in = retry_at.map(|due| Duration::from_secs(due.since(Time::now()).max(1)));
    let retry_in = retry_in
        .into_iter()
        .chain(snapshot.is_amid_git.then_some(AFTER_GIT))
        .min();
    let problem = inspection.complete().err();
    let items = inspection
        .items
        .iter()
        .filter(|item| item.class != Class::Cache);
    let mut interesting: Vec<RepoPath> = items
        .map(|item| item.output_root().unwrap_or(item.path.as_bstr()).into())
        .collect();
    interesting.dedup();
    // What could not be read is in no item, so only a whole scan would find it again.
    if problem.is_some() {
        interesting.push(RepoPath::default());
    }
    Ok(Autosaved {
        is_new,
        retry_in,
        problem,
        no_room,
        busy,
        interesting,
    })
}
