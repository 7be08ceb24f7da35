//! Answering git's hooks, and installing those of coding agents.
//!
//! Every hook runs the script `hooks/wt-hook`, which finds wt and calls `wt __hook EVENT`. Those
//! scripts outlive the wt that wrote them, so their events and arguments must never change.

mod agent_hooks;
mod agents;
mod base_ref;
pub mod commit;

mod message;
mod patch;
pub mod push;
pub mod reach;
mod scan;
mod switches;

mod settings;

pub use agent_hooks::AgentHooks;
pub use agents::Agent;
pub use base_ref::BaseRef;
pub use message::{Message, Tool};

use crate::error::OrLog;
use crate::git_hooks::GitHooks;
use crate::state::{Project, notices};
use crate::tree;

/// Installs the git hooks the first time that a repository needs them. Returns a line for the user if it could not.
pub fn install_or_explain(project: &Project) -> Option<String> {
    upgrade(project);
    let installed = (project.settings.hooks && project.is_in_use)
        .then(|| GitHooks::of(&project.repo).install_once())?;
    tree::note_if_none_is_parked(project);
    let why = match installed {
        Ok(hindrance) => {
            hindrance.map(|hindrance| format!("{hindrance}; {}", hindrance.advice()))?
        }
        Err(error) => format!("{error:#}; to try again: wt hooks install"),
    };
    Some(format!("wt installed no git hooks: {why}"))
}

/// The same for work that nobody watches: the next prompt tells.
pub fn install_unasked(project: &Project) {
    if let Some(line) = install_or_explain(project) {
        notices::post(&project.repo.common, line);
    }
}

/// Adds the hooks that the wt which installed the others did not have.
pub fn upgrade(project: &Project) {
    GitHooks::of(&project.repo)
        .upgrade()
        .or_log("the git hooks stay as they are");
}

/// Why an agent's hooks do not run, and what to do about it.
pub struct Obstacle {
    pub cause: String,
    pub fix: String,
    /// They do run, but they are those of an earlier wt.
    pub are_outdated: bool,
}

impl Obstacle {
    fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            fix: fix.into(),
            are_outdated: false,
        }
    }

    pub fn sentence(&self, agent: Agent) -> String {
        let title = agent.descriptor().title;
        if self.are_outdated {
            format!("{title} has the hooks of an earlier wt: {}", self.cause)
        } else {
            format!("{title} does not run wt's hooks: {}", self.cause)
        }
    }
}
