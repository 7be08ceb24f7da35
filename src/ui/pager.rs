//! Has git print a patch: through its pager for a terminal, and for `git apply` into a pipe.

use std::io::IsTerminal;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::git::as_user::porcelain::Reader;
use crate::os::child;

/// With `is_a_summary`, only the size of each file's change. `command` gets git's flags.
pub fn run(
    is_a_summary: bool,
    command: impl FnOnce(Reader, &[&str]) -> Result<Command>,
) -> Result<()> {
    let (reader, mut flags) = match (std::io::stdout().is_terminal(), is_a_summary) {
        (true, false) => (Reader::Person, vec![]),
        (true, true) => (Reader::Person, vec!["--stat"]),
        (false, false) => (Reader::Program, vec!["--patch", "--binary"]),
        (false, true) => (Reader::Program, vec!["--stat"]),
    };
    if !console::colors_enabled() {
        flags.push("--no-color");
    }
    let status = child::stand_in_for(&mut command(reader, &flags)?).context("cannot run git")?;
    let was_cut_short = matches!(status.signal(), Some(libc::SIGPIPE | libc::SIGINT));
    ensure!(
        status.success() || was_cut_short,
        "git could not show the patch"
    );
    Ok(())
}
