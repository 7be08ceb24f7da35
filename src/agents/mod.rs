//! Coding agents: what wt knows of each, its hooks in their settings, and what those hooks do.
//!
//! Every hook runs the script `hooks/wt-hook`, which finds wt and calls `wt __hook EVENT`. Those
//! scripts outlive the wt that wrote them, so their events and arguments must never change.

mod base_ref;
mod descriptor;
pub mod events;
mod install;
mod message;
mod patch;
mod reach;
mod scan;
mod settings;
mod switches;
pub mod trees;

pub use base_ref::BaseRef;
pub use descriptor::Agent;
pub use install::AgentHooks;
pub use message::{AgentMessage, Tool};

/// Why an agent's hooks do not run, and what to do about it.
pub struct HookProblem {
    pub cause: String,
    pub fix: String,
    /// They do run, but they are those of an earlier wt.
    pub are_outdated: bool,
}

impl HookProblem {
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
