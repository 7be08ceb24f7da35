//! The command line. Each command has one file or folder, with its arguments, its help and its output.

mod backup;
mod check;
mod complete;
mod completions;
mod diff;
mod doctor;
mod forget;
mod guard;
mod hook;
mod hooks;
mod init;
mod install;
mod lift;
mod list;
mod log;
mod manual;
mod merge;
mod mv;
mod new;
mod prune;
mod redo;
mod restore;
mod rm;
mod run;
mod save;
mod session;
mod show;
mod switch;
mod undo;
mod uninstall;
mod wind_up;

use std::ffi::OsString;

use anyhow::{Context, Result};
use clap::error::{ContextKind, ContextValue};
use clap::{Parser, Subcommand};

use crate::error::is_refusal;
use crate::git::locate::{Location, working_folder};
use crate::git::run::login;
use crate::os::{account, child};
use crate::session::{before_command, wake_keeper};
use crate::state::{Access, Project, standing};
use crate::ui::{shell_function, terminal};

/// Undo for uncommitted work, and git worktrees that are safe to walk away from
///
/// `wt undo` takes back what an agent, a git command or an edit did to any checkout. Work in a tree
/// survives the end of its terminal and the removal of the tree, and `wt restore` brings it back.
///
/// TREE is a name, a branch or a path; left out, it is the current tree. Exit status 0 is success
/// or clean, 1 is refused or holds work, and 2 is bad usage or a failure.
#[derive(Parser)]
#[command(name = "wt", version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  eval \"$(wt init zsh)\"   Once, in ~/.zshrc
  wt undo                 Take back the last step
  wt new login            Make a tree and go there
  wt rm login             Save what it holds, and remove it
  wt restore login        Bring it back";

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    New(new::Args),
    Switch(switch::Args),
    Run(run::Args),
    Guard(guard::Args),
    #[command(alias = "ls")]
    List(list::Args),
    Check(check::Args),
    Save(save::Args),
    #[command(alias = "remove")]
    Rm(rm::Args),
    Merge(merge::Args),
    Mv(mv::Args),
    Prune(prune::Args),
    Forget(forget::Args),
    Undo(undo::Args),
    Redo(redo::Args),
    Log(log::Args),
    Show(show::Args),
    Diff(diff::Args),
    Restore(restore::Args),
    Lift(lift::Args),
    Backup(backup::Args),
    Hooks(hooks::Args),
    Doctor(doctor::Args),
    Install(install::Args),
    Uninstall(uninstall::Args),
    Completions(completions::Args),
    #[command(name = "__complete", hide = true)]
    Complete(complete::Args),
    #[command(name = "__man", hide = true)]
    Man(manual::Args),
    #[command(name = "__hook", hide = true)]
    Hook(hook::Args),
    #[command(name = "__wind-up", hide = true)]
    WindUp(wind_up::Args),
    #[command(flatten)]
    Session(session::Command),
}

/// What each new shell and each hook runs. Describing all other commands to clap would be a fifth of their time.
#[derive(Parser)]
enum Frequent {
    Init(init::Args),
    #[command(name = "__hook")]
    Hook(hook::Args),
    #[command(flatten)]
    Session(session::Command),
}

impl From<Frequent> for Command {
    fn from(command: Frequent) -> Self {
        match command {
            Frequent::Init(args) => Self::Init(args),
            Frequent::Hook(args) => Self::Hook(args),
            Frequent::Session(command) => Self::Session(command),
        }
    }
}

impl Command {
    fn run(self) -> Result<u8> {
        match self {
            Self::Init(args) => args.run(),
            Self::New(args) => args.run(),
            Self::Switch(args) => args.run(),
            Self::Run(args) => args.run(),
            Self::Guard(args) => args.run(),
            Self::List(args) => args.run(),
            Self::Check(args) => args.run(),
            Self::Save(args) => args.run(),
            Self::Rm(args) => args.run(),
            Self::Merge(args) => args.run(),
            Self::Mv(args) => args.run(),
            Self::Install(args) => args.run(),
            Self::Uninstall(args) => args.run(),
            Self::Prune(args) => args.run(),
            Self::Forget(args) => args.run(),
            Self::Undo(args) => args.run(),
            Self::Redo(args) => args.run(),
            Self::Log(args) => args.run(),
            Self::Show(args) => args.run(),
            Self::Diff(args) => args.run(),
            Self::Restore(args) => args.run(),
            Self::Lift(args) => args.run(),
            Self::WindUp(args) => args.run(),
            Self::Backup(args) => args.run(),
            Self::Hooks(args) => args.run(),
            Self::Doctor(args) => args.run(),
            Self::Completions(args) => args.run(),
            Self::Complete(args) => args.run(),
            Self::Man(args) => args.run(),
            Self::Hook(args) => args.run(),
            Self::Session(command) => command.run(),
        }
    }
}

/// Runs a command line, program name first, and returns the exit status. Call it before any thread starts.
pub fn main(args: Vec<OsString>) -> u8 {
    shell_function::take_variables();
    if let Ok(command) = Frequent::try_parse_from(&args) {
        return status_of(Command::from(command).run());
    }
    match Cli::try_parse_from(args) {
        Ok(cli) => {
            // Hooks and background work were told apart above, so somebody has typed this.
            login::allow_asking();
            status_of(cli.command.run())
        }
        Err(mut usage) => {
            hide_internal_commands(&mut usage);
            let _ = usage.print();
            if usage.use_stderr() { 2 } else { 0 }
        }
    }
}

fn hide_internal_commands(usage: &mut clap::Error) {
    let is_public = |name: &String| !name.starts_with("__");
    match usage.remove(ContextKind::SuggestedSubcommand) {
        Some(ContextValue::Strings(names)) if names.iter().any(is_public) => {
            let names = names.into_iter().filter(is_public).collect();
            usage.insert(
                ContextKind::SuggestedSubcommand,
                ContextValue::Strings(names),
            );
        }
        Some(ContextValue::String(name)) if is_public(&name) => {
            usage.insert(ContextKind::SuggestedSubcommand, ContextValue::String(name));
        }
        _ => {}
    }
    // Such as "'__exit --interactive' exists".
    if usage
        .get(ContextKind::Suggested)
        .is_some_and(|tips| tips.to_string().contains("'__"))
    {
        usage.remove(ContextKind::Suggested);
    }
}

/// Reports an error, and turns it into an exit status.
fn status_of(result: Result<u8>) -> u8 {
    result.unwrap_or_else(|error| {
        terminal::report(&error);
        if is_refusal(&error) { 1 } else { 2 }
    })
}

/// Runs a command in the repository around the working directory. Afterwards a keeper takes up
/// whatever is due there: what this command left, or what an earlier one did not finish.
fn in_project(access: Access, command: impl FnOnce(&Project) -> Result<u8>) -> Result<u8> {
    in_project_at(&Project::locate(&working_folder()?)?, access, command)
}

fn in_project_at(
    location: &Location,
    access: Access,
    command: impl FnOnce(&Project) -> Result<u8>,
) -> Result<u8> {
    if access == Access::Trusting {
        child::outlive_the_terminal();
    }
    // What root made under `sudo` would lock the repository's owner out.
    if account::is_root() && standing::is_a_visitor(&location.common) {
        account::become_the_owner_of(&standing::owners_folder(&location.common))
            .context("cannot act as the repository's owner")?;
    }
    let project = Project::for_a_command(location, access)?;
    before_command::prepare(&project, access);
    let result = command(&project);
    wake_keeper(&project.repo.common);
    result
}

fn access_for(is_dry_run: bool) -> Access {
    if is_dry_run {
        Access::Reading
    } else {
        Access::Trusting
    }
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    terminal::print_line(serde_json::to_string_pretty(value)?);
    Ok(())
}
