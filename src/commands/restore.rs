//! `wt restore`: put saved work back.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::completions::{Offer, offering};
use super::subject::{self, Subject};
use super::{in_project, open, restored, shell};
use crate::error::failure;
use crate::git::locate::working_folder;
use crate::report::Progress;
use crate::report::terminal::say;
use crate::session;
use crate::state::{Access, Project};
use crate::text::show_path;
use crate::tree::{self, Target};

/// Put saved work back, and the tree too if it was removed
///
/// Files, the index, the branch and a merge or rebase under way come back as they were left. Newer
/// work is never overwritten: wt keeps it or refuses, and --to gives the saved files beside it. A
/// tree that has lost its .git file or its registration is mended.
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
            let subject = Subject::with_work(project, subject::bytes(&self.subject))?;
            if let Some(folder) = &self.to {
                return copy(project, subject, folder).map(|()| 0);
            }
            let here = working_folder()?;
            let is_stranded = !std::env::current_dir().is_ok_and(|real| real == here);
            let restored = match subject {
                Subject::Tree(target) => open::restore(project, &target, None)?,
                Subject::Snapshot(snapshot) => {
                    let id = snapshot.id.short();
                    let orphan =
                        || failure(format!("the tree of snapshot {id} was forgotten"), format!("wt diff {id}"));
                    let owner = project.owner(snapshot.tree_id)?.ok_or_else(orphan)?;
                    open::restore(project, &Target::of(project, owner)?, Some(*snapshot))?
                }
            };
            if let Some(tree) = &restored.tree {
                session::join(project, tree)?;
                // The shell stands in a folder that was deleted, and the one of that name is another.
                if is_stranded && here.starts_with(&tree.path) {
                    shell::change_directory(if here.is_dir() { &here } else { &tree.path });
                }
            }
            Ok(restored.is_incomplete().into())
        })
    }
}

fn copy(project: &Project, subject: Subject, folder: &Path) -> Result<()> {
    let (progress, work) = (Progress::start("Restoring"), subject.work(project)?);
    tree::copy_to(project, &work, folder)?;
    drop(progress);
    say(format!("Wrote the files of snapshot {} to {}.", work.snapshot.id.short(), show_path(folder)));
    work.doubts(project)?.iter().for_each(|doubt| say(restored::doubt(doubt)));
    Ok(())
}
