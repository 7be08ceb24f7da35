//! `wt lift`: take wt's `wip:` commits out of a branch.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use super::{in_project, in_project_at};
use crate::error::failure;
use crate::git::locate::Location;
use crate::git::refs::is_branch_name;
use crate::name::BranchName;
use crate::state::{Access, Project};
use crate::text::show;
use crate::tree;
use crate::ui::arguments::{Offer, offering, subject};
use crate::ui::terminal::say;
use crate::ui::words;

/// Take wt's wip: commits out of a branch, also from under later commits
///
/// Your own commits keep their messages, their authors and the files that they changed, apart from
/// files that you had never added. They get new ids. No file in the tree changes: the work of the
/// wip: commit is uncommitted again. One that was tagged or pushed stays.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wt lift login")]
pub struct Args {
    /// A branch, or a tree's name or path [default: the current tree]
    #[arg(value_name = "TREE|BRANCH", add = offering(&[Offer::Trees, Offer::Branches]))]
    subject: Option<OsString>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        // A stopped push names the tree by its path, as `git -C` may have been typed anywhere.
        let by_path = self
            .subject
            .as_ref()
            .map(Path::new)
            .filter(|path| path.is_absolute())
            .and_then(Location::at);
        match by_path {
            Some(location) => {
                in_project_at(&location, Access::Trusting, |project| self.lift(project))
            }
            None => in_project(Access::Trusting, |project| self.lift(project)),
        }
    }

    fn lift(&self, project: &Project) -> Result<u8> {
        let branch = self.branch(project)?;
        let mut has_lifted = false;
        while let Some(lifted) = tree::lift_newest(project, &branch)? {
            say(words::lifted(&lifted));
            has_lifted = true;
        }
        if !has_lifted {
            say(format!("{} has no wip: commit to take out.", show(&branch)));
        }
        Ok(0)
    }

    fn branch(&self, project: &Project) -> Result<BranchName> {
        let typed = subject::bytes(&self.subject);
        if let Some(name) = typed.filter(|name| is_branch_name(name))
            && project.repo.branch_tip(name)?.is_some()
        {
            return Ok(name.into());
        }
        let tree = tree::find_live(project, typed)?;
        let detached = || {
            failure(
                format!("{} is on no branch", show(tree::label(project, &tree))),
                "name one: wt lift BRANCH",
            )
        };
        project.repo.branch_of(&tree.git_dir)?.ok_or_else(detached)
    }
}
