//! `wt hooks`: install, uninstall and check the git hooks, or an agent's.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;

use super::status_of;
use crate::agents::{Agent, AgentHooks, HookProblem};
use crate::error::refusal;
use crate::git_hooks::{GitHooks, Hindrance};
use crate::session::before_command;
use crate::setup::git_hooks;
use crate::state::{Access, Project, user};
use crate::text::show_path;
use crate::tree;
use crate::ui::terminal::{print_line, say, warn};

/// Install, uninstall or check wt's git hooks, or a coding agent's hooks
///
/// The git hooks keep wt's wip: commits out of your history and its snapshots off the remote, and
/// start autosave for trees that other tools make. An agent's hooks make each of its turns a step
/// for `wt undo`, and take a snapshot before and after each of its tools that can write.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wt hooks status\n  wt hooks install --agent claude")]
pub struct Args {
    action: Action,
    /// Every repository that wt has seen
    #[arg(long, conflicts_with = "agent")]
    all: bool,
    /// This agent's hooks, in your own settings, instead of git's
    #[arg(long)]
    agent: Option<Agent>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Install or repair them
    Install,
    /// Put things back as they were, and do not install unasked again
    Uninstall,
    /// Exit 0 only if they would really run, in every tree
    Status,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        if let Some(agent) = self.agent {
            return for_agent(self.action, agent).map(|()| 0);
        }
        if !self.all {
            let project = Project::here(Access::Reading)?;
            crate::session::upgrade(&project);
            return for_repository(self.action, &project).map(|()| 0);
        }
        let repositories = user::repositories()?;
        if repositories.is_empty() {
            say("wt has not seen a repository yet.");
        }
        // One broken repository must not keep the rest from being done.
        let one = |common: &PathBuf| {
            for_repository(self.action, &Project::at(common, Access::Automatic)?).map(|()| 0)
        };
        Ok(repositories
            .iter()
            .map(|common| status_of(one(common)))
            .max()
            .unwrap_or(0))
    }
}

fn for_repository(action: Action, project: &Project) -> Result<()> {
    let hooks = GitHooks::of(&project.repo);
    let place = show_path(project.repo.anchor());
    let idle = |hindrance: Hindrance| {
        refusal(
            format!("wt's git hooks do not run in {place}: {hindrance}"),
            hindrance.advice(),
        )
    };
    match action {
        Action::Install => {
            project.register();
            if let Some(hindrance) = hooks.install()? {
                return Err(idle(hindrance));
            }
            tree::note_if_none_is_parked(project);
            if let Some(hindrance) = hooks.hindrance()? {
                return Err(idle(hindrance));
            }
            say(format!("Installed wt's git hooks in {place}."));
        }
        Action::Uninstall => {
            if let Some(folder) = hooks.uninstall()? {
                warn(format!(
                    "another tool replaced wt's hook; what was there before wt is in {}",
                    show_path(folder)
                ));
            }
            before_command::take_off_unchecked(project);
            if hooks.lfs_lacks_a_hook() {
                warn(
                    "Git LFS has no hook here now, and a push would leave its files behind. Run: git lfs update",
                );
            }
            say(format!(
                "wt has no git hooks in {place} now. To bring them back: wt hooks install"
            ));
        }
        Action::Status => {
            git_hooks::upgrade(project);
            if let Some(hindrance) = hooks.hindrance()? {
                return Err(idle(hindrance));
            }
            print_line(format!("wt's git hooks run in every tree of {place}"));
        }
    }
    Ok(())
}

/// Whether there were any.
fn uninstall_for(agent: Agent) -> Result<bool> {
    let mut found = false;
    for hooks in AgentHooks::everywhere(agent)? {
        if hooks.uninstall()? {
            say(format!(
                "Took wt's hooks out of {}.",
                show_path(hooks.settings_path())
            ));
            found = true;
        }
    }
    Ok(found)
}

/// Of every agent, and of git in every repository. Returns the exit status.
pub fn uninstall_all() -> Result<u8> {
    let mut status = if user::repositories()?.is_empty() {
        0
    } else {
        Args {
            action: Action::Uninstall,
            all: true,
            agent: None,
        }
        .run()?
    };
    for agent in Agent::value_variants() {
        status = status.max(status_of(uninstall_for(*agent).map(|_| 0)));
    }
    Ok(status)
}

fn for_agent(action: Action, agent: Agent) -> Result<()> {
    let hooks = AgentHooks::of(agent)?;
    let title = agent.descriptor().title;
    let file = show_path(hooks.settings_path());
    match action {
        Action::Install => {
            hooks.install()?;
            say(format!("Installed wt's hooks for {title} in {file}."));
            if let Some(HookProblem { cause, fix, .. }) = hooks.obstacle()? {
                warn(format!("they do not run yet: {cause}; {fix}"));
            }
        }
        Action::Uninstall if uninstall_for(agent)? => {}
        Action::Uninstall => say(format!("{file} has no hooks of wt's.")),
        Action::Status => match hooks.obstacle()? {
            Some(obstacle) => return Err(refusal(obstacle.sentence(agent), obstacle.fix)),
            None => print_line(format!("{title} runs wt's hooks, from {file}")),
        },
    }
    Ok(())
}
