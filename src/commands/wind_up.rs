//! `wt __wind-up`: before wt is uninstalled, leave no work parked, as nothing could resume it afterwards.

use std::path::Path;

use anyhow::{Context, Result};

use super::status_of;
use crate::git::Worktree;
use crate::snapshot::wip::wips_in_play;
use crate::state::{Access, Project, user};
use crate::text::{show, show_path};
use crate::ui::terminal::{say_any, warn};
use crate::ui::words;
use crate::{session, tree};

/// Stop the keepers, and resume every parked tree of every repository
#[derive(clap::Args)]
pub struct Args;

impl Args {
    pub fn run(self) -> Result<u8> {
        // One broken repository or tree must not keep the rest from being done.
        Ok(user::repositories()?
            .iter()
            .map(|common| status_of(wind_up(common)))
            .max()
            .unwrap_or(0))
    }
}

fn wind_up(common: &Path) -> Result<u8> {
    session::forget_all(common)?;
    session::stop_keeper(common)?;
    let project = Project::at(common, Access::Automatic)?;
    let mut status = 0;
    session::upgrade(&project);
    for tree in project
        .repo
        .linked_worktrees()?
        .iter()
        .filter(|tree| tree.is_present())
    {
        let resumed = resume(&project, tree)
            .with_context(|| format!("{} stays parked", show_path(&tree.path)));
        status = status.max(status_of(resumed.map(|()| 0)));
    }
    for wip in wips_in_play(&project.repo)? {
        for branch in project.repo.git.branches_with(wip)? {
            let taken_off = tree::take_off(&project, &branch)
                .map(|lifted| say_any(lifted.as_ref().map(words::lifted)));
            status = status.max(status_of(taken_off.map(|()| 0)));
        }
    }
    for branch in tree::buried_wips(&project)?.keys() {
        let place = show_path(project.repo.anchor());
        warn(format!(
            "{} in {place} keeps a wip: commit in its history; `git rebase -i` can edit it",
            show(branch)
        ));
    }
    Ok(status)
}

fn resume(project: &Project, worktree: &Worktree) -> Result<()> {
    let awaits_parking = project
        .record_of(worktree)?
        .is_some_and(|record| record.awaits_parking);
    if awaits_parking || tree::is_parked(project, worktree)? {
        let mut tree = tree::lock(project, worktree)?;
        tree.record.awaits_parking = false;
        tree.save_record()?;
        say_any(tree::resume(&mut tree)?.as_ref().map(words::resumed));
    }
    Ok(())
}
