//! What a turn's edit tools have written where no snapshot looks: in a cache, or in git's own folder.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;

use super::step::Step;
use crate::inspect::Caches;
use crate::name::RepoPath;
use crate::os::files::Stat;
use crate::os::path;
use crate::snapshot::Contents;
use crate::state::{Project, Stamp};

/// Those that are still as the turn left them. `root` is the checkout's folder.
pub fn written_by(
    project: &Project,
    root: &Path,
    step: &Step,
    last_state: impl Fn() -> Result<Rc<Contents>>,
) -> Result<BTreeSet<RepoPath>> {
    let named = step
        .calls
        .iter()
        .flat_map(|call| call.files.iter().flatten());
    let named: BTreeSet<&RepoPath> = named.collect();
    let mut written = BTreeSet::new();
    if named.is_empty() {
        return Ok(written);
    }
    let caches = Caches::new(&project.settings);
    let is_passed_over = |folder: &[u8]| folder == b".git" || caches.matches(root, folder, true);
    for file in named {
        // A call that failed has written nothing.
        let time = || {
            Some(Stamp::of_file(
                Stat::of(&path::under(root, file)).ok()??.modified,
            ))
        };
        if !path::folders_above(file).any(is_passed_over)
            || !time().is_some_and(|time| step.began.less_a_tick() <= time && time <= step.ended)
        {
            continue;
        }
        let state = last_state()?;
        if !state.has_output_at(file) && state.view(&project.repo)?.version(file)?.is_none() {
            written.insert(file.clone());
        }
    }
    Ok(written)
}
