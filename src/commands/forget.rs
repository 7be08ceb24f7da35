//! `wt forget`: drop saved work for good.

use std::ffi::OsString;

use anyhow::Result;

use super::completions::{Offer, offering};
use super::subject::{self, Subject};
use super::{in_project, log};
use crate::error::{failure, refusal};
use crate::report::Progress;
use crate::report::terminal::{self, print_line, say};
use crate::snapshot::Snapshot;
use crate::state::{Access, Project};
use crate::text::{count, show, size};
use crate::tree::{self, SavedWork, Target};

/// Drop saved work for good: a failed experiment, a leaked secret
///
/// It lists what would go, and asks. For a tree, that is its snapshots, wt's wip: commit or stash,
/// and what the trash holds of it. Your own commits stay, and so do the files of a tree that is
/// still there.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wt forget spike\n  wt forget 3f9a1c0e --yes")]
pub struct Args {
    /// A tree, or a snapshot's id from `wt log`
    #[arg(value_name = "TREE|ID", add = offering(&[Offer::RemovedTrees, Offer::Trees, Offer::Snapshots]))]
    subject: OsString,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        in_project(Access::Trusting, |project| match Subject::find(project, Some(self.subject.as_encoded_bytes()))? {
            Subject::Tree(target) => self.forget_tree(project, &target),
            Subject::Snapshot(snapshot) => self.forget_snapshot(project, *snapshot),
        })
    }

    fn forget_tree(&self, project: &Project, target: &Target) -> Result<u8> {
        let name = show(self.subject.as_encoded_bytes());
        let Some(record) = subject::record_of(project, target)? else {
            say(format!("Nothing was saved of {name}."));
            return Ok(0);
        };
        let SavedWork { snapshots, wip_branch, stashes, trash_bytes } = tree::saved_work(project, &record)?;
        if !snapshots.is_empty() {
            log::print(project, &snapshots.into_iter().map(|snapshot| (&record, snapshot)).collect::<Vec<_>>())?;
        }
        let others = [
            wip_branch.map(|branch| format!("the wip: commit on {}", show(branch))),
            (stashes > 0).then(|| format!("{} in git's stash", count(stashes, "change set"))),
            (trash_bytes > 0).then(|| format!("{} in the trash", size(trash_bytes))),
        ];
        others.into_iter().flatten().for_each(|other| print_line(format!("and {other}")));
        self.confirm(&format!("all that was saved of {name}"))?;
        let progress = Progress::start("Forgetting");
        tree::forget(project, &record)?;
        drop(progress);
        say(format!("Forgot what was saved of {name}."));
        if matches!(target, Target::Live(tree) if tree.is_present()) {
            say("Its files are as they were, so the next save takes them in again.");
        }
        if project
            .records()?
            .iter()
            .any(|other| other.name == record.name && other.id != record.id && other.removal.is_some())
        {
            say(format!("An earlier tree was called {name} too, and what was saved of that one stays."));
        }
        Ok(0)
    }

    fn forget_snapshot(&self, project: &Project, snapshot: Snapshot) -> Result<u8> {
        let id = snapshot.id.short();
        let orphan = || {
            failure(format!("snapshot {id} is forgotten already"), "`git gc --prune=now` deletes what is left of it")
        };
        let record = project.record(&snapshot.tree_id)?.ok_or_else(orphan)?;
        log::print(project, &[(&record, snapshot.clone())])?;
        self.confirm("this snapshot")?;
        let progress = Progress::start("Forgetting");
        tree::forget_snapshot(project, &record, &snapshot)?;
        drop(progress);
        say(format!("Forgot snapshot {id}."));
        Ok(0)
    }

    fn confirm(&self, what: &str) -> Result<()> {
        if self.yes || terminal::can_ask() && terminal::confirm(&format!("Drop {what}, for good?")) {
            return Ok(());
        }
        Err(refusal("nothing was dropped", "to drop it, answer y or pass --yes"))
    }
}
