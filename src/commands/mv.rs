//! `wt mv`: rename a tree.

use std::ffi::OsString;

use anyhow::Result;

use super::in_project;
use crate::git::locate::working_folder;
use crate::state::Access;
use crate::text::show;
use crate::tree;
use crate::ui::arguments::{Offer, offering};
use crate::ui::shell_function;
use crate::ui::terminal::say;

/// Rename a tree's folder and its branch
///
/// Its snapshots follow, and so does a shell that stands in it. The branch on a remote keeps its name.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wt mv brisk-elm-42 fix/login\n  wt mv . login")]
pub struct Args {
    /// A name, a branch or a path
    #[arg(add = offering(&[Offer::Trees]))]
    old: OsString,
    /// The new name
    new: OsString,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        in_project(Access::Trusting, |project| {
            tree::reconcile_all(project)?;
            let old = tree::find_live(project, Some(self.old.as_encoded_bytes()))?;
            let here = working_folder()?;
            let name = show(project.name_of(&old));
            let new = tree::rename(tree::lock(project, &old)?, self.new.as_encoded_bytes())?;
            if let Ok(below) = here.strip_prefix(&old.path) {
                shell_function::change_directory(&new.path.join(below));
            }
            let branch = project
                .repo
                .branch_of(&new.git_dir)?
                .map(|branch| format!(", on the branch {}", show(branch)));
            say(format!(
                "{name} is now {}{}.",
                project.shown(&new.path),
                branch.unwrap_or_default()
            ));
            Ok(0)
        })
    }
}
