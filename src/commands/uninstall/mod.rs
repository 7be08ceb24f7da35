//! `wt uninstall`: take away all that wt has added to the user's set-up.

mod purge;

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;

use super::{hooks, status_of, wind_up};
use crate::error::Hint;
use crate::os::files;
use crate::setup::receipt::Receipt;
use crate::setup::start_up::{MARK, StartUp};
use crate::state::user;
use crate::text::show_path;
use crate::ui::shell_function::Shell;
use crate::ui::terminal::{print_line, warn};

/// Take wt out of your start-up files, your repositories' hooks and your agents' settings
///
/// Every parked tree is resumed first. Trees stay, and so does the program. Saved work stays in its
/// vaults, unless --purge is given.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wt uninstall && cargo uninstall wt")]
pub struct Args {
    /// Also delete every vault, with all saved work
    #[arg(long)]
    purge: bool,
    /// Do not ask
    #[arg(short, long, requires = "purge")]
    yes: bool,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        if self.purge {
            purge::confirm(self.yes)?;
        }
        // First, since nothing would resume a tree afterwards, or stop its wip: commit from being pushed.
        let wound_up = status_of(wind_up::Args.run());
        let mut status = wound_up.max(status_of(hooks::uninstall_all()));
        let receipt = Receipt::find()?;
        // The lines may have come along with the user's dotfiles, and be on no receipt.
        let mut start_ups = receipt.all("start-up")?;
        start_ups.extend(
            Shell::value_variants()
                .iter()
                .filter_map(|shell| StartUp::of(*shell).ok())
                .map(|it| it.file),
        );
        start_ups.extend(StartUp::of_bash_login()?.map(|profile| profile.file));
        let mut seen = HashSet::new();
        for file in start_ups.iter().filter(|file| seen.insert(*file)) {
            status = status.max(status_of(take_lines_out(&receipt, file).map(|()| 0)));
        }
        let vaults = if self.purge {
            purge::delete_vaults(wound_up == 0)
        } else {
            purge::tell_where_work_stays()
        };
        status = status.max(status_of(vaults.map(|()| 0)));
        receipt.close()?;
        files::remove_all(&user::location()?.join("guard"))?;
        print_line("Terminals that are open still have wt loaded: start new ones.");
        Ok(status.min(1))
    }
}

fn take_lines_out(receipt: &Receipt, file: &Path) -> Result<()> {
    let start_up = StartUp {
        file: file.to_owned(),
    };
    if start_up
        .remove(receipt)
        .hint(format!("delete the lines that end in \"{MARK}\""))?
    {
        print_line(format!("Removed wt's lines from {}.", show_path(file)));
    }
    if ["wt init", "wtree init"]
        .iter()
        .any(|line| start_up.mentions(line).unwrap_or(false))
    {
        warn(format!(
            "{} has a line of your own that loads wt; take that out too",
            show_path(file)
        ));
    }
    Ok(())
}
