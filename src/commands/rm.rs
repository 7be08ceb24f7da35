//! `wt rm`: save a tree, and remove it.

use std::ffi::OsString;

use anyhow::Result;

use super::{in_project, status_of};
use crate::git::Worktree;
use crate::session::after_command;
use crate::state::{Access, Project};
use crate::text::show;
use crate::tree::{self, RemoveOptions};
use crate::ui::Progress;
use crate::ui::arguments::{Offer, offering};

/// Save what trees hold, and remove them
///
/// A tree goes only once all its work is saved and read back, and `wt restore` undoes the removal.
/// Its branch is deleted only if it is merged or has no commit of its own.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wt rm login api\n  wt rm .")]
pub struct Args {
    /// Names, branches or paths
    #[arg(required = true, value_name = "TREE", add = offering(&[Offer::Trees]))]
    trees: Vec<OsString>,
    /// Even if it is locked, or a process is in it. The work is still saved.
    #[arg(short, long)]
    force: bool,
    /// Leave the branch, even if it is merged
    #[arg(long)]
    keep_branch: bool,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        in_project(Access::Trusting, |project| {
            // All are looked up first, since a relative path means nothing once the current tree has gone.
            let mut trees = Vec::new();
            let mut status = 0;
            for name in &self.trees {
                match tree::find_live(project, Some(name.as_encoded_bytes())) {
                    Ok(tree) if trees.contains(&tree) => {}
                    Ok(tree) => trees.push(tree),
                    Err(error) => status = status.max(status_of(Err(error))),
                }
            }
            Ok(trees
                .iter()
                .map(|tree| status_of(self.remove(project, tree)))
                .fold(status, u8::max))
        })
    }

    fn remove(&self, project: &Project, tree: &Worktree) -> Result<u8> {
        let force = self.force;
        let keep_branch = self.keep_branch;
        let options = RemoveOptions {
            ignore_lock: force,
            ignore_processes: force,
            keep_branch,
            ..Default::default()
        };
        // A teardown command has the terminal to itself.
        let progress = project
            .settings
            .teardown
            .is_empty()
            .then(|| Progress::start(format!("Saving {}", show(project.name_of(tree)))));
        let removed = after_command::remove(project, tree, options)?;
        drop(progress);
        after_command::report_removal(project, &removed);
        Ok(0)
    }
}
