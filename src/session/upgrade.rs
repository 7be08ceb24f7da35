//! The first contact with a repository after an upgrade.

use anyhow::Result;

use super::stop_keeper;
use crate::git::Oid;
use crate::import;
use crate::snapshot::wip::is_wip;
use crate::state::{Project, notices, standing};
use crate::vault::place::{self, Need};

/// Imports what an earlier release has stored. If that fails, all of it stays where it is and saving goes on.
pub fn upgrade(project: &Project) {
    let common = &project.repo.common;
    if !project.awaits_import() || standing::is_a_visitor(common) {
        return;
    }
    if let Err(error) = stop_and_import(project) {
        let news = format!(
            "What an earlier wt saved is not in the vault yet: {error:#}. Nothing is lost, and the next command tries again."
        );
        notices::post(common, news);
    }
}

/// For a git command, which imports nothing unless it would otherwise build on a `wip:` commit whose snapshot
/// is not in the vault yet. Its home may be a test suite's, so it chooses no vault.
pub fn upgrade_for(project: &Project, commits: impl Iterator<Item = Oid>) {
    let mut commits = commits.filter_map(|id| project.repo.commit(id).ok());
    if project.awaits_import() && commits.any(|commit| is_wip(&commit)) {
        place::never_choose();
        upgrade(project);
    }
}

fn stop_and_import(project: &Project) -> Result<()> {
    if project.has_an_earlier_format() {
        stop_keeper(&project.repo.common)?;
    }
    if let Some(trouble) = place::settle(project, Need::Writing) {
        log::warn!("{trouble:#}");
    }
    import::run(project)
}
