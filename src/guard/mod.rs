//! The guard: a `git` early on PATH that saves work before the real git destroys it.
//!
//! `shim` is that `git`, a copy of wt's binary. It reads the command line (`line`, `flags`, `risk`)
//! and becomes the real git at once, or hands over to the installed wt, which runs [`protect`].

mod alias;
mod branch;
mod clean;
mod discard;
mod flags;
mod install;
mod line;
mod next_git;
mod push;
mod query;
mod risk;
mod shim;
mod signals;
mod unclear;
mod worktree;

use std::ffi::OsString;

use anyhow::Result;
use bstr::BString;

pub use install::{install, path_with_guard};
pub use shim::intercept;
pub use signals::{keep_inherited_signals, prepare_process};

use crate::error::{failure, hint_of};
use crate::os::{child, path, terminal};
use crate::text::word;
use line::Line;
use next_git::NextGit;
use query::Query;
use risk::Risk;

/// Git's own status for a fatal error.
const FATAL: u8 = 128;

/// What is left to do once the work is safe.
enum Then {
    RunGit,
    Exit(u8),
}

/// Saves what this command line would destroy, and then does what it says.
fn protect(git: &NextGit, args: &[OsString]) -> u8 {
    child::outlive_the_terminal();
    match save_first(git, args) {
        Ok(Then::RunGit) => git.exec(args),
        Ok(Then::Exit(status)) => status,
        Err(error) => {
            let way_round = format!("to go on without saving, run the real git: {}", word(path::bytes(&git.program)));
            let hint = hint_of(&error).map_or(way_round.clone(), |hint| format!("{hint}\n      {way_round}"));
            terminal::report(&failure(format!("wt stopped git, to keep your work: {error:#}"), hint));
            FATAL
        }
    }
}

fn save_first(git: &NextGit, args: &[OsString]) -> Result<Then> {
    let (line, risk) = alias::see_through(git, Line::read(words(args)))?;
    let query = Query::new(git, &line);
    match risk {
        Risk::None | Risk::NotBuiltIn => {}
        Risk::Discard(discard) => discard::save(&query, &discard)?,
        Risk::Clean(clean) => clean::save(&query, &clean)?,
        Risk::DropBranches(doomed) => branch::pin(&query, &doomed)?,
        Risk::RemoveTree { tree, force } => return worktree::remove(&query, &tree, force),
        Risk::AddTree => return worktree::add(&query, args),
        Risk::MoveTree => return worktree::relocate(&query, args),
        Risk::Push { refspecs } => return Ok(push::check(&query, &refspecs)),
        Risk::Unclear(suspicion) => return unclear::save(&query, suspicion, args),
    }
    Ok(Then::RunGit)
}

fn words(args: &[OsString]) -> Vec<BString> {
    args.iter().map(|arg| arg.as_encoded_bytes().into()).collect()
}
