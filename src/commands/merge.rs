//! `wt merge`: put a tree's commits on the default branch.

use std::ffi::OsString;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::in_project;
use crate::error::failure;
use crate::session::after_command;
use crate::state::Access;
use crate::text::{count, show, some_of};
use crate::tree::{self, MergeOptions, Merged, RemoveOptions};
use crate::ui::arguments::{Offer, offering, subject};
use crate::ui::terminal::{say, warn};
use crate::ui::words;

/// Put a tree's commits on the default branch, and remove the tree
///
/// The branch is first brought up to its remote, and git rebases the commits onto it, with your hooks
/// and signing. The wt.check commands must then pass on exactly the result. Uncommitted work is saved,
/// never merged. After a conflict, a failed check or a failed hook, all is as it was. It never pushes.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wt merge\n  wt merge login --squash -m 'Add a login page'\n  wt merge --into develop"
)]
pub struct Args {
    /// A name, a branch or a path [default: the current tree]
    #[arg(add = offering(&[Offer::Trees]))]
    tree: Option<OsString>,
    /// The branch to put them on [default: the default branch]
    #[arg(long, value_name = "BRANCH", add = offering(&[Offer::Revisions]))]
    into: Option<OsString>,
    /// Make one commit of them, with all their messages
    #[arg(long)]
    squash: bool,
    /// The same, with this message
    #[arg(short, long, allow_hyphen_values = true)]
    message: Option<OsString>,
    /// Keep the tree, and move it to the new commits
    #[arg(long)]
    keep: bool,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let message = subject::bytes(&self.message);
        if message.is_some_and(|text| text.trim().is_empty()) {
            return Err(failure("the message is empty", "give one, or leave out -m"));
        }
        let options = MergeOptions {
            into: subject::bytes(&self.into).map(Into::into),
            squash: self.squash,
            message: message.map(Into::into),
            keep: self.keep,
        };
        in_project(Access::Trusting, |project| {
            let tree = tree::find_live(project, subject::bytes(&self.tree))?;
            let name = show(project.name_of(&tree));
            let merged = tree::merge(project, &tree, &options, |lifted| {
                say(words::lifted(lifted))
            })?;
            tell(&name, &merged);
            if !self.keep {
                let removed = after_command::remove(project, &tree, RemoveOptions::default());
                after_command::report_removal(
                    project,
                    &removed.context("it is merged, but the tree stays")?,
                );
            }
            Ok(0)
        })
    }
}

fn tell(name: &str, merged: &Merged) {
    let branch = show(&merged.branch);
    if let Some(error) = &merged.not_fetched {
        warn(format!(
            "the remote could not be asked for new commits: {error:#}"
        ));
    }
    if merged.fetched > 0 {
        say(format!(
            "Brought {branch} up to its remote: {}.",
            count(merged.fetched, "commit")
        ));
    }
    say(format!(
        "Merged {name} into {branch}: {}, up to {}. Nothing was pushed.",
        count(merged.commits, "commit"),
        merged.tip.short()
    ));
    if !merged.checked_beside.is_empty() {
        let names = some_of(merged.checked_beside.iter().map(show));
        warn(format!(
            "wt.check saw the changes in {names} too, which were not merged"
        ));
    }
    if merged.has_diverged {
        warn(format!(
            "{branch} and its remote each have commits that the other lacks; pull before you push"
        ));
    }
    if let Some(error) = &merged.stays_behind {
        warn(format!("{name} is still at its old commits: {error:#}"));
    }
}
