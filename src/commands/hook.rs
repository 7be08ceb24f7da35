//! `wt __hook`: what installed hooks call. Old scripts call new binaries, so events are only ever added.

use std::ffi::OsString;
use std::io::Read;

use anyhow::{Context, Result};

use crate::agents::{AgentMessage, events, trees};
use crate::error::is_refusal;
use crate::git::as_user::porcelain;
use crate::git::locate::Location;
use crate::git::{Programs, Repo, Worktree};
use crate::git_hooks::script::PROBE_ANSWER;
use crate::guard::hooks;
use crate::os::child;
use crate::session;
use crate::state::{Access, Project, standing};
use crate::ui::terminal;

#[derive(clap::Args)]
pub struct Args {
    event: String,
    /// Git's arguments to its hook, or the agent's name
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let first = self
            .arguments
            .first()
            .map_or(&[][..], |argument| argument.as_encoded_bytes());
        let message = || AgentMessage::read(first, std::io::stdin().lock());
        match self.event.as_str() {
            "probe" => terminal::print_line(PROBE_ANSWER),
            "pre-push" => check_push(first)?,
            "prepare-commit-msg" => around_commit(hooks::commit::check)?,
            "post-commit" => around_commit(|project, here| {
                if let Some(line) = hooks::commit::follow_up(project, here)? {
                    terminal::say_inside_git(&project.repo.common, &line);
                }
                Ok(())
            })?,
            "post-checkout" => after_checkout()?,
            "session-start" | "prompt" | "before-tool" | "after-tool" | "turn-start"
            | "before-command" | "turn-end" | "subagent-start" | "subagent-end" | "session-end" => {
                if let Err(error) = events::answer(&self.event, &message()) {
                    terminal::report(&error);
                }
            }
            "tree-create" => trees::create(&message().if_whole()?)?,
            "tree-remove" => trees::remove(&message().if_whole()?)?,
            // From a newer wt's scripts.
            _ => {}
        }
        Ok(0)
    }
}

fn input() -> Result<Vec<u8>> {
    let mut input = Vec::new();
    std::io::stdin()
        .read_to_end(&mut input)
        .context("cannot read the hook's input")?;
    Ok(input)
}

/// Opens no `Project`, so that a bad setting or a damaged record stops no push.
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
        let git = project.repo.git.with_git_dir(&location.git_dir);
        let parents = [&b"HEAD"[..], b"HEAD^", b"MERGE_HEAD"].into_iter();
        crate::session::upgrade_for(
            &project,
            parents.filter_map(|name| git.commit_named(name).ok()?),
        );
        project
            .repo
            .worktree_of(&location.git_dir)
            .map_or(Ok(()), |here| action(&project, &here))
    };
    match act() {
        Err(error) if !is_refusal(&error) => {
            terminal::warn(format!("wt could not look at this commit: {error:#}"))
        }
        other => other?,
    }
    Ok(())
}

fn after_checkout() -> Result<()> {
    let Some(location) = Location::nearest_tree(&std::env::current_dir()?) else {
        return Ok(());
    };
    events::in_checkout(&location, session::watch)
}
