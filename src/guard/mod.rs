//! The guard: a `git` early on PATH that saves work before the real git destroys it.
//!
//! `shim` is that `git`, and for most commands becomes the real git at once. The others it hands to
//! the installed wt, which reads the command line (`line`, `flags`, `risk`, `use_of_parked`) and runs `protect`.

mod alias;
mod at_risk;
mod branch;
mod clean;
mod deletion;
mod discard;
mod flags;
mod grammar;
mod guarded_command;
pub mod hooks;
mod in_the_way;
mod install;
mod line;
mod parked;
mod project;
mod push;
mod query;
mod risk;
mod shim;
mod signals;
mod spare_links;
mod stash;
mod subcommand;
mod unclear;
mod use_of_parked;
mod worktree;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use crate::error::{Hint, OR, OrLog, failure, hint_of};
use crate::git::locate::Location;
use crate::os::{child, path};
use crate::state::{standing, user};
use crate::text::word;
use crate::ui::{logging, terminal};
use crate::vault::place;
use anyhow::{Context, Result};
use bstr::BString;
use deletion::Deletion;
use guarded_command::GuardedCommand;
pub use install::{install, path_with_guard};
use line::CommandLine;
pub use project::STARTED_IN;
use query::Query;
use risk::{Doomed, Risk};
pub use shim::arguments;
use shim::next_git::NextGit;
pub use signals::keep_inherited_signals;
use use_of_parked::UseOfParked;

/// Git's own status for a fatal error.
const FATAL: u8 = 128;
const INSTALL_GIT: &str = "install git 2.39 or later, and put it on PATH";

/// What is left to do once the work is safe.
enum Then {
    RunGit,
    /// Runs git, and then ends these steps.
    RunGitIn(OpenSteps),
    Exit(u8),
}

/// The steps that were begun for a command line, and that end once git has run.
struct OpenSteps {
    commands: Vec<GuardedCommand>,
    deletion: Option<Box<Deletion>>,
}

impl OpenSteps {
    fn end(self) {
        self.commands.into_iter().for_each(GuardedCommand::end);
        if let Some(deletion) = self.deletion {
            deletion.end().or_log("the command is no step");
        }
    }
}

/// The exit status, if this process was started as the guard or by it. `args` begins with its name.
/// Otherwise the process is made ready to be wt.
pub fn intercept(args: &[OsString]) -> Option<u8> {
    let (name, args) = args.split_first()?;
    if Path::new(name).ends_with("git") || shim::subcommand::guard_behind(name.as_ref()).is_some() {
        return Some(shim::run(name.as_ref(), args));
    }
    signals::prepare_process();
    logging::start();
    match args {
        [entry, args @ ..] if entry == shim::HAND_OVER => {
            Some(protect(args).unwrap_or_else(|error| {
                terminal::report(&error);
                FATAL
            }))
        }
        [entry, folder] if entry == shim::PROBE => {
            // An old shim works too, only slower.
            let _ = install::refresh(Path::new(folder));
            terminal::print(shim::PROBE_ANSWER);
            Some(0)
        }
        _ => None,
    }
}

/// Saves what this command line would destroy, and then does what it says.
fn protect(args: &[OsString]) -> Result<u8> {
    child::outlive_the_terminal();
    place::never_choose();
    let git = NextGit::find()
        .context("wt's guard found no real git on PATH")
        .hint(INSTALL_GIT)?;
    let program = word(path::bytes(&git.program));
    if let Some(state) = install::folder_on_path().as_deref().and_then(Path::parent) {
        user::pin_location(state);
    }
    let mut command = git.command();
    match save_first(&git, args, &mut command) {
        Ok(Then::RunGit) => Err(failure(
            format!("cannot run {program}: {}", command.exec()),
            INSTALL_GIT,
        )),
        Ok(Then::RunGitIn(steps)) => {
            let status = child::stand_in_for(&mut command)
                .with_context(|| format!("cannot run {program}"))
                .hint(INSTALL_GIT)?;
            steps.end();
            Ok(child::end_like(status))
        }
        Ok(Then::Exit(status)) => Ok(status),
        Err(error) => {
            let way_round = format!("to go on without saving, run the real git: {program}");
            let hint =
                hint_of(&error).map_or(way_round.clone(), |hint| format!("{hint}{OR}{way_round}"));
            Err(failure(
                format!("wt stopped git, to keep your work: {error:#}"),
                hint,
            ))
        }
    }
}

impl NextGit {
    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        keep_inherited_signals(&mut command).envs(self.variables());
        command
    }
}

/// Gives `command` the arguments and the PATH with which git is to run afterwards.
fn save_first(git: &NextGit, args: &[OsString], command: &mut Command) -> Result<Then> {
    let (line, risk) = alias::see_through(git, CommandLine::read(words(args)))?;
    let query = Query::new(git, &line);
    let use_of_parked = UseOfParked::of(&line);
    let mut args = args.to_vec();
    let mut save = || {
        if !use_of_parked.is_none()
            && let Some(other) = parked::take_off(&query, &use_of_parked)?
        {
            args = line
                .globals
                .iter()
                .chain([&line.command])
                .chain(&other)
                .map(|word| path::os(word).into())
                .collect();
        }
        save_for(&query, &risk, &args)
    };
    let then = match save() {
        Err(error)
            if query
                .location()?
                .is_some_and(|location| standing::is_read_only(&location.common)) =>
        {
            terminal::warn(format!(
                "wt cannot write in this repository, so git runs with nothing saved: {error:#}"
            ));
            Then::RunGit
        }
        then => then?,
    };
    let path = subcommand::path_for(&line)
        .or_log("what that program runs is not guarded")
        .flatten();
    command.args(args).envs(path.map(|path| ("PATH", path)));
    Ok(then)
}

fn save_for(query: &Query, risk: &Risk, args: &[OsString]) -> Result<Then> {
    match risk {
        Risk::None | Risk::NotBuiltIn => {}
        Risk::Discard(discard) | Risk::DiscardInUse(discard) => {
            let is_guarded = |location: &Location| {
                matches!(risk, Risk::Discard(_)) || project::is_in_use(location)
            };
            if let Some(location) = query.location()?.filter(is_guarded) {
                return discard::save(query, &location, discard).map(run_git_in);
            }
        }
        Risk::Clean(clean) => return clean::save(query, clean).map(run_git_in),
        Risk::DropStash(entry) => {
            stash::pin(query, entry.as_ref())?;
            return Ok(run_git_as_a_deletion(query));
        }
        Risk::PopStash => {
            let step = stash::before_pop(query).or_log("the command is no step");
            return Ok(run_git_in(step.into_iter().flatten().collect()));
        }
        Risk::DeleteBranches { forced } => {
            if !forced.is_empty() {
                let doomed = Doomed {
                    names: forced.clone(),
                    are_remote: false,
                };
                branch::pin(query, &doomed)?;
            }
            return Ok(run_git_as_a_deletion(query));
        }
        Risk::DropBranches(doomed) => branch::pin(query, doomed)?,
        Risk::RemoveTree { tree, force } => return worktree::remove(query, tree, *force),
        Risk::AddTree => return worktree::add(query, args),
        Risk::MoveTree => return worktree::relocate(query, args),
        Risk::Push(push) => return Ok(push::check(query, push)),
        Risk::Unclear(suspicion) => return unclear::save(query, *suspicion, args),
    }
    Ok(Then::RunGit)
}

fn run_git_in(commands: Vec<GuardedCommand>) -> Then {
    if commands.is_empty() {
        return Then::RunGit;
    }
    Then::RunGitIn(OpenSteps {
        commands,
        deletion: None,
    })
}

fn run_git_as_a_deletion(query: &Query) -> Then {
    Deletion::begin(query).map_or(Then::RunGit, |deletion| {
        Then::RunGitIn(OpenSteps {
            commands: Vec::new(),
            deletion: Some(deletion.into()),
        })
    })
}

fn words(args: &[OsString]) -> Vec<BString> {
    args.iter()
        .map(|arg| arg.as_encoded_bytes().into())
        .collect()
}
