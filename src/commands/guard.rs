//! `wt guard`: run one command with the guard on its PATH.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};

use crate::error::{OrLog, failure};
use crate::git::locate::{Location, working_folder};
use crate::guard;
use crate::state::{Access, Project, standing};
use crate::text::show;

/// Run a command with the guard on its PATH
///
/// For editors, cron and scripts, which no shell with `wt init` has started. Whenever the command
/// runs a git that would destroy work in a tree, that work is saved first.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wt guard -- code .\n  wt guard -- git worktree remove --force login"
)]
pub struct Args {
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD", value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let (program, args) = self.command.split_first().context("no command was given")?;
        let mut command = Command::new(program);
        if let Ok(here) = working_folder().and_then(|folder| Location::around(&folder)) {
            start_vault(&here).or_log("the guard saves inside the repository");
            command.env(guard::STARTED_IN, here.common);
        }
        let error = guard::keep_inherited_signals(&mut command)
            .args(args)
            .env("PATH", guard::path_with_guard()?)
            .exec();
        let cause = format!("cannot run {}: {error}", show(program.as_encoded_bytes()));
        Err(failure(
            cause,
            "check its spelling, and that it is on PATH and executable",
        ))
    }
}

/// The guard itself never chooses one.
fn start_vault(here: &Location) -> Result<()> {
    standing::note_use(&here.common);
    Project::open(here, Access::Automatic)?.lasting_vault();
    Ok(())
}
