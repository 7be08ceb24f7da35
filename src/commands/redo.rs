//! `wt redo`: take back the last undo.

use std::ffi::OsString;

use anyhow::Result;

use super::{in_project_at, undo};
use crate::state::Access;
use crate::tree::{self, Force, Goal};
use crate::ui::arguments::{Offer, offering, paths, subject};

/// Take back the last `wt undo`
///
/// Run again, it takes back the one before. If the same files have changed since, it refuses.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wt redo")]
pub struct Args {
    /// A name, a branch or a path [default: the current checkout]
    #[arg(add = offering(&[Offer::Trees]))]
    tree: Option<OsString>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let location = paths::locate(&self.tree, &[])?;
        in_project_at(&location, Access::Trusting, |project| {
            let checkout = tree::find_live(project, subject::bytes(&self.tree))?;
            undo::go_back(project, &checkout, &Goal::Redo, Force::No)
        })
    }
}
