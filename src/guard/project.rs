//! The repository of a guarded command, which the user may never have been in.

use anyhow::Result;

use super::query::Query;
use crate::error::OrLog;
use crate::git::Worktree;
use crate::git::locate::Location;
use crate::session::deferred::{self, DeferredJob};
use crate::session::ensure_keeper;
use crate::state::{Access, Project, standing};

/// Holds the common git folder of the repository in which `wt guard` was run. That puts it in use.
pub const STARTED_IN: &str = "WT_GUARD_STARTED_IN";

fn was_started_in(location: &Location) -> bool {
    std::env::var_os(STARTED_IN).is_some_and(|common| location.common == common)
}

pub fn is_in_use(location: &Location) -> bool {
    was_started_in(location) || standing::is_in_use(&location.common)
}

pub fn open(location: &Location, access: Access) -> Result<Project> {
    if was_started_in(location) {
        standing::note_use(&location.common);
        return Project::open(location, access);
    }
    let project = Project::open(location, access)?.met_in_passing();
    Ok(if project.is_in_use {
        project
    } else {
        project.without_registering()
    })
}

/// The checkout in which the command runs, if its repository is in use and wt is at work there.
pub fn protected_checkout(query: &Query) -> Result<Option<(Project, Worktree)>> {
    let Some(location) = query.location()?.filter(is_in_use) else {
        return Ok(None);
    };
    let project = open(&location, Access::Reading)?;
    let checkout = project.repo.worktree_of(&location.git_dir);
    let checkout = checkout.filter(|checkout| project.protects(checkout));
    Ok(checkout.map(|checkout| (project, checkout)))
}

/// Has a keeper take up what the guard has left: at once, or later if the repository is not in use. That
/// also replaces a keeper of an earlier release, which could not go on from a new snapshot.
pub fn follow_up(project: &Project, job: DeferredJob) {
    if project.is_in_use {
        ensure_keeper(&project.repo.common);
    } else {
        deferred::put_off(project, job).or_log("that waits until the repository is in use");
    }
}
