//! `git clean`, which discards files in a tree, and can delete whole trees from the folder above.

use anyhow::Result;

use super::at_risk::{AtRisk, rehearse};
use super::guarded_command::GuardedCommand;
use super::risk::Clean;
use super::{Query, discard, project};
use crate::git::Worktree;
use crate::git::locate::Location;
use crate::git::worktree::Link;
use crate::os::files;
use crate::session::deferred::DeferredJob;
use crate::snapshot::Reason;
use crate::state::{Access, Project, notices};
use crate::text::word;
use crate::tree::{self, Proof};
use crate::ui::Progress;

pub fn save(query: &Query, clean: &Clean) -> Result<Vec<GuardedCommand>> {
    let Some(location @ Location { top: Some(top), .. }) = &query.location()? else {
        return Ok(Vec::new());
    };
    let steps = discard::save_all(query, location, &AtRisk::Clean(clean))?;
    if !files::exists(&location.common.join("worktrees")) {
        return Ok(steps);
    }
    let project = project::open(location, Access::Reading)?;
    let mut exposed = project.repo.linked_worktrees()?;
    exposed.retain(|tree| {
        tree.path.starts_with(top) && tree.path != *top && tree.link != Link::Absent
    });
    exposed.retain(|tree| clean.takes_repositories || tree.link != Link::Sound);
    if !exposed.is_empty()
        && let Some(doomed) = rehearse(query, clean, top)?
    {
        exposed.retain(|tree| {
            doomed
                .iter()
                .any(|gone| tree.path.starts_with(gone) || gone.starts_with(&tree.path))
        });
    }
    for tree in &exposed {
        prove(&project, tree)?;
        announce(query, &project, &project.name_of(tree));
    }
    Ok(steps)
}

/// Saves a tree that git itself may be about to delete.
pub fn prove(project: &Project, tree: &Worktree) -> Result<()> {
    let _progress = Progress::start(format!("wt is saving {} first", project.shown(&tree.path)));
    Proof::of(tree::lock(project, tree)?, Reason::Guard)?;
    project::follow_up(project, DeferredJob::Register);
    Ok(())
}

pub fn announce(query: &Query, project: &Project, tree_name: &[u8]) {
    let name = word(tree_name);
    let command = query.title();
    notices::post_about(
        &project.repo.common,
        tree_name,
        format!(
            "Saved {name} before {command} could delete it. To bring it back: wt restore {name}"
        ),
    );
}
