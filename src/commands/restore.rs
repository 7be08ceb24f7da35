//! `wt restore`: put saved work back.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::completions::{Offer, offering};
use super::in_project;
use super::subject::{self, Subject};
use crate::error::failure;
use crate::report::Progress;
use crate::report::terminal::say;
use crate::session;
use crate::state::Access;
use crate::text::show_path;
use crate::tree::{self, Target};

/// Put saved work back, and the tree too if it was removed
///
/// Files, the index, the branch and a merge or rebase under way come back as they were left. Newer
/// work is never overwritten: wt keeps it or refuses, and --to gives the saved files beside it.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wt restore login\n  wt restore 3f9a1c0e --to /tmp/before")]
pub struct Args {
    /// A tree, or a snapshot's id from `wt log` [default: the current tree]
    #[arg(value_name = "TREE|ID", add = offering(&[Offer::RemovedTrees, Offer::Trees, Offer::Snapshots]))]
    subject: Option<OsString>,
    /// Write the files into this new folder, and change no tree
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    to: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        in_project(Access::Trusting, |project| {
            let subject = Subject::find(project, subject::bytes(&self.subject))?;
            // A setup command has the terminal to itself.
            let progress = project.settings.setup.is_empty().then(|| Progress::start("Restoring"));
            if let Some(folder) = &self.to {
                let snapshot = subject.snapshot(project)?;
                tree::restore_to(project, &snapshot, folder)?;
                say(format!("Wrote the files of snapshot {} to {}.", snapshot.id.short(), show_path(folder)));
                return Ok(0);
            }
            let restored = match subject {
                Subject::Tree(target) => tree::restore(project, &target, None)?,
                Subject::Snapshot(snapshot) => {
                    let id = snapshot.id.short();
                    let orphan = || {
                        failure(format!("the tree of snapshot {id} was forgotten"), format!("wt restore {id} --to DIR"))
                    };
                    let record = project.record(&snapshot.tree_id)?.ok_or_else(orphan)?;
                    let live = project.worktree_with(&record.id)?;
                    tree::restore(project, &live.map_or(Target::Removed(record.into()), Target::Live), Some(&snapshot))?
                }
            };
            drop(progress);
            say(&restored.summary);
            restored.tree.map(|tree| session::join(project, &tree)).transpose()?;
            Ok(0)
        })
    }
}
