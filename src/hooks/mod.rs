//! Installing and answering hooks: git's, and those of coding agents.
//!
//! Every hook runs the script `hooks/wt-hook`, which finds wt and calls `wt __hook EVENT`. Those
//! scripts outlive the wt that wrote them, so their events and arguments must never change.

mod agent;
mod files;
pub mod push;
mod repository;
mod script;
mod settings;

pub use agent::{Agent, AgentHooks};
pub use repository::GitHooks;
pub use script::PROBE_ANSWER;

use crate::state::{Project, notices};

/// Installs the git hooks the first time that a repository needs them. Returns a line for the user if it could not.
pub fn install_or_explain(project: &Project) -> Option<String> {
    let why = match project.settings.hooks.then(|| GitHooks::of(&project.repo).install_once())? {
        Ok(obstacle) => obstacle.map(|Obstacle { cause, fix }| format!("{cause}; {fix}"))?,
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

/// Why hooks do not run, and what to do about it.
pub struct Obstacle {
    pub cause: String,
    pub fix: String,
}

#[derive(Clone, Copy)]
enum Event {
    PrePush,
    PostCheckout,
}

impl Event {
    const ALL: [Self; 2] = [Self::PrePush, Self::PostCheckout];

    fn name(self) -> &'static str {
        match self {
            Self::PrePush => "pre-push",
            Self::PostCheckout => "post-checkout",
        }
    }

    /// The hook as a file.
    fn script(self) -> &'static str {
        match self {
            Self::PrePush => include_str!("../../hooks/pre-push"),
            Self::PostCheckout => include_str!("../../hooks/post-checkout"),
        }
    }

    fn config_name(self) -> &'static str {
        match self {
            Self::PrePush => "wt-pre-push",
            Self::PostCheckout => "wt-post-checkout",
        }
    }

    /// The hook as a line of config, to which git appends the arguments. It names no path, so the
    /// repository can be moved.
    fn command(self) -> String {
        let new_trees_only = match self {
            Self::PrePush => "",
            Self::PostCheckout => "case $1 in *[!0]*) exit 0;; esac; ",
        };
        let find = "hook=$(git rev-parse --git-common-dir)/wt-state/wt-hook";
        format!(r#"{new_trees_only}{find}; test ! -x "$hook" || "$hook" {}"#, self.name())
    }
}
