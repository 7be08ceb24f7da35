//! `wt __hook`: what installed hooks call. Old scripts call new binaries, so events are only ever added.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::open;
use crate::error::{Hint, failure, is_refusal};
use crate::git::locate::Location;
use crate::git::{Programs, Repo, Worktree, porcelain};
use crate::hooks::{self, PROBE_ANSWER};
use crate::os::{child, files, path};
use crate::report::terminal;
use crate::snapshot::{self, Reason};
use crate::state::{Access, Mode, Project, notices, standing};
use crate::text::{show_path, word};
use crate::tree::{self, NewTree, RemoveOptions};
use crate::{history, report, session};

/// How long the start of an agent waits for a save that is under way.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    event: String,
    /// Git's arguments to its hook, or the agent's name
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// The parts of an agent's input that wt reads.
#[derive(Deserialize)]
struct Message {
    cwd: Option<PathBuf>,
    name: Option<String>,
    worktree_path: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let first = self.arguments.first().map_or(&[][..], |argument| argument.as_encoded_bytes());
        match self.event.as_str() {
            "probe" => terminal::print_line(PROBE_ANSWER),
            "pre-push" => check_push(first)?,
            "prepare-commit-msg" => around_commit(hooks::commit::check)?,
            "post-commit" => around_commit(|project, here| {
                let line = hooks::commit::follow_up(project, here)?;
                line.iter().for_each(|line| terminal::say_inside_git(&project.repo.common, line));
                Ok(())
            })?,
            "post-checkout" => in_tree(&std::env::current_dir()?, session::watch)?,
            "session-start" => in_tree(&Message::read()?.folder(first)?, start)?,
            "turn-end" | "session-end" => in_tree(&Message::read()?.folder(first)?, take_snapshot)?,
            "tree-create" => create(Message::read()?, first)?,
            "tree-remove" => remove(Message::read()?)?,
            // From a newer wt's scripts.
            _ => {}
        }
        Ok(0)
    }
}

impl Message {
    fn read() -> Result<Self> {
        serde_json::from_slice(&input()?)
            .context("the agent sent no JSON that wt can read")
            .hint("upgrade wt, or take its hooks out with `wt hooks uninstall --agent`")
    }

    /// Where the agent works. Hermes itself stays where it was started.
    fn folder(&self, agent: &[u8]) -> Result<PathBuf> {
        let named = std::env::var_os("TERMINAL_CWD").filter(|folder| agent == b"hermes" && !folder.is_empty());
        let folder = named.map(PathBuf::from).or(self.cwd.clone()).unwrap_or_else(|| ".".into());
        Ok(path::resolve(&std::path::absolute(folder)?))
    }
}

fn input() -> Result<Vec<u8>> {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input).context("cannot read the hook's input")?;
    Ok(input)
}

/// Reads none of wt's state or settings, so that damage there stops no push.
fn check_push(remote: &[u8]) -> Result<()> {
    let input = input()?;
    let location = porcelain::repository_of_the_hook()?;
    let repo = Repo::open(&location, Programs::UsersOwn)?;
    hooks::push::check(&repo, repo.worktree_of(&location.git_dir), remote, &input)
}

/// Only a refusal stops the commit. A fault of wt's must not.
fn around_commit(action: impl FnOnce(&Project, &Worktree) -> Result<()>) -> Result<()> {
    child::outlive_the_terminal();
    let act = || {
        let location = porcelain::repository_of_the_hook()?;
        if standing::is_a_visitor(&location.common) {
            return Ok(());
        }
        let project = Project::open(&location, Access::Automatic)?;
        project.repo.worktree_of(&location.git_dir).map_or(Ok(()), |here| action(&project, &here))
    };
    match act() {
        Err(error) if !is_refusal(&error) => terminal::warn(format!("wt could not look at this commit: {error:#}")),
        other => other?,
    }
    Ok(())
}

/// Does nothing outside a linked worktree: an agent's hooks run wherever the agent does.
fn in_tree(folder: &Path, action: impl FnOnce(&Project, &Worktree) -> Result<()>) -> Result<()> {
    let Some(location) = Location::nearest_tree(folder) else { return Ok(()) };
    if standing::is_a_visitor(&location.common) {
        return Ok(());
    }
    child::outlive_the_terminal();
    standing::note_use(&location.common);
    let project = Project::open(&location, Access::Automatic)?;
    project.repo.worktree_at(&location).map_or(Ok(()), |tree| action(&project, &tree))
}

fn start(project: &Project, worktree: &Worktree) -> Result<()> {
    let resumed = match session::current() {
        Some(session) => session::occupy(project, &session, worktree)?,
        None => {
            session::watch(project, worktree)?;
            let is_due = project.settings.resume && !session::is_occupied_by_another(project, worktree);
            let tree = if is_due { tree::lock_within(project, worktree, PATIENCE)? } else { None };
            tree.map_or(Ok(None), |mut tree| tree::resume(&mut tree))?.as_ref().map(report::resumed)
        }
    };
    terminal::say_any(resumed);
    Ok(())
}

fn take_snapshot(project: &Project, worktree: &Worktree) -> Result<()> {
    if project.settings.mode == Mode::Off {
        return Ok(());
    }
    let save = || {
        let mut tree = tree::lock(project, worktree)?;
        let taken = snapshot::take_if_needed(&mut tree, Reason::Agent)?;
        history::keep_within_budget(&mut tree);
        taken.map_or(Ok(()), |taken| taken.complete().map(drop))
    };
    // Agents hide what their hooks say.
    save().inspect_err(|error| {
        let news = format!("wt could not save {}: {error:#}", show_path(&worktree.path));
        notices::post_about(&project.repo.common, &project.name_of(worktree), news)
    })?;
    session::join_or_watch(project, worktree)
}

/// Prints the tree's path as the last line of output.
fn create(message: Message, agent: &[u8]) -> Result<()> {
    let location = Location::around(&message.folder(agent)?)?;
    standing::note_use(&location.common);
    let mut project = Project::open(&location, Access::Trusting)?;
    project.complaint.take().map_or(Ok(()), Err)?;
    let name = message.name.filter(|name| !name.is_empty());
    let tree = match name.as_ref().map(|name| open::existing(&project, name.as_bytes())).transpose()?.flatten() {
        Some(tree) if tree.is_main => return Err(failure("that name is the main checkout's", "pick another")),
        Some(tree) => tree,
        None => open::create(&project, NewTree { name: name.map(Into::into), ..NewTree::default() })?,
    };
    hooks::install_unasked(&project);
    // A subagent's tree gets no `session-start`.
    start(&project, &tree)?;
    terminal::print([path::bytes(&tree.path), &b"\n"[..]].concat());
    Ok(())
}

fn remove(message: Message) -> Result<()> {
    let named = message.worktree_path.filter(|folder| folder.is_absolute()).context("the agent named no tree")?;
    let folder = path::resolve(&named);
    if !files::exists(&folder) {
        return Ok(());
    }
    let not_a_tree = || failure(format!("{} is not a linked worktree", show_path(&folder)), "nothing was removed");
    let location = Location::at(&folder).filter(Location::is_linked).ok_or_else(not_a_tree)?;
    child::outlive_the_terminal();
    standing::note_use(&location.common);
    let project = Project::open(&location, Access::Trusting)?;
    let tree = project.repo.worktree_at(&location).ok_or_else(not_a_tree)?;
    // The agent that asks is itself still in the tree.
    let removed = tree::remove(&project, &tree, RemoveOptions { ignore_processes: true, ..RemoveOptions::default() })?;
    if removed.saved.wrote_wip() {
        hooks::install_unasked(&project);
    }
    if let Some(summary) = report::removed(&removed) {
        let name = word(&removed.name);
        notices::post_about(
            &project.repo.common,
            &removed.name,
            format!("An agent removed {name}. {summary} To bring it back: wt restore {name}"),
        );
    }
    session::wake_keeper(&project.repo.common);
    Ok(())
}
