//! `wt diff`: a snapshot as a patch.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::os::unix::process::ExitStatusExt;

use anyhow::{Context, Result, ensure};

use super::completions::{Offer, offering};
use super::subject::{self, Subject};
use super::{in_project, restored};
use crate::git::porcelain::Reader;
use crate::os::child;
use crate::report::terminal;
use crate::state::Access;
use crate::text::{show, some_of};

/// Show what a snapshot holds as a patch, new files included
///
/// For a tree, it is its last work. A terminal gets git's pager and
/// colours; a pipe gets a patch for `git apply`. Files kept outside git are named, and not shown.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wt diff login\n  wt diff 3f9a1c0e | git apply")]
pub struct Args {
    /// A tree, or a snapshot's id from `wt log` [default: the current tree]
    #[arg(value_name = "TREE|ID", add = offering(&[Offer::Trees, Offer::RemovedTrees, Offer::Snapshots]))]
    subject: Option<OsString>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        in_project(Access::Reading, |project| {
            let work = Subject::with_work(project, subject::bytes(&self.subject))?.work(project)?;
            let (repo, snapshot, contents) = (&project.repo, &work.snapshot, &work.contents);
            let (before, after) = (repo.tree_of(contents.head.commit)?, contents.whole_tree(repo)?);
            let reader = match (std::io::stdout().is_terminal(), console::colors_enabled()) {
                (true, true) => Reader::Person(&[]),
                (true, false) => Reader::Person(&["--no-color"]),
                (false, _) => Reader::Program,
            };
            let status =
                child::stand_in_for(&mut repo.patch_command(before, after, reader)?).context("cannot run git")?;
            let was_cut_short = matches!(status.signal(), Some(libc::SIGPIPE | libc::SIGINT));
            ensure!(status.success() || was_cut_short, "git could not show snapshot {}", snapshot.id.short());

            let (id, stored) = (snapshot.id.short(), some_of(work.outside_git().iter().map(show)));
            if !stored.is_empty() {
                terminal::say(format!(
                    "Also saved, outside git: {stored}. To look: {}",
                    restored::copy_command(project, snapshot.id)
                ));
            } else if before == after {
                terminal::say(format!("In snapshot {id}, the files are as in the last commit."));
            }
            work.doubts(project)?.iter().for_each(|doubt| terminal::say(restored::doubt(doubt)));
            Ok(0)
        })
    }
}
