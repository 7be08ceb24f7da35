//! The first contact with a repository after an upgrade. A guarded git never comes here.

use anyhow::Result;

use super::stop_keeper;
use crate::import;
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

fn stop_and_import(project: &Project) -> Result<()> {
    if project.has_an_earlier_format() {
        stop_keeper(&project.repo.common)?;
    }
    if let Some(trouble) = place::settle(project, Need::Writing) {
        log::warn!("{trouble:#}");
    }
    import::run(project)
}
