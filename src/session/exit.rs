//! A shell's exit: a process that outlives it ends the session, and the shell waits a little for that.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::shells;
use crate::os::child;
use crate::os::process::Identity;
use crate::tree::WATCHED_FOR;
use crate::ui::terminal::{self, say_as_wt};

/// How long a shell's exit waits for the save, which goes on without it.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(PartialEq)]
pub enum ShellKind {
    Interactive,
    Script,
}

pub fn exit(shell: &Identity, kind: ShellKind) -> Result<()> {
    child::outlive_the_terminal();
    let repositories = shells::repositories(shell);
    shells::forget(shell);
    if repositories.is_empty() {
        return Ok(());
    }
    let mut command = child::background_wt()?;
    command
        .args([
            "__finish",
            &shell.pid.to_string(),
            &shell.started.to_string(),
        ])
        .args(repositories);
    command.args(terminal::is_there().then_some("--has-a-terminal"));
    command.args((kind == ShellKind::Interactive).then_some("--interactive"));
    let mut finisher = command
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot start the save")?;
    let output = BufReader::new(
        finisher
            .stdout
            .take()
            .context("cannot hear from the save")?,
    );
    let (sender, lines) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        output
            .lines()
            .map_while(Result::ok)
            .try_for_each(|line| sender.send(line))
    })?;
    let deadline = Instant::now()
        + if kind == ShellKind::Script {
            PATIENCE + WATCHED_FOR
        } else {
            PATIENCE
        };
    loop {
        match lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(line) => say_as_wt(&line),
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            Err(RecvTimeoutError::Timeout) => {
                say_as_wt("Still saving; it goes on in the background.");
                return Ok(());
            }
        }
    }
}
