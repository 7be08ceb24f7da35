//! Installing and answering hooks: git's, and those of coding agents.
//!
//! Every hook runs the script `hooks/wt-hook`, which finds wt and calls `wt __hook EVENT`. Those
//! scripts outlive the wt that wrote them, so their events and arguments must never change.

mod agent_hooks;
mod agents;
pub mod commit;
mod files;
mod message;
pub mod push;
mod repository;
mod script;
mod settings;

pub use agent_hooks::AgentHooks;
pub use agents::Agent;
pub use message::Message;
pub use repository::GitHooks;
pub use script::PROBE_ANSWER;

use crate::error::OrLog;
use crate::state::{Project, TreeId, notices};
use crate::{snapshot, tree};

/// Installs the git hooks the first time that a repository needs them. Returns a line for the user if it could not.
pub fn install_or_explain(project: &Project) -> Option<String> {
    upgrade(project);
    let installed = (project.settings.hooks && project.is_in_use)
        .then(|| GitHooks::of(&project.repo).install_once())?;
    tree::note_if_none_is_parked(project);
    let why = match installed {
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

/// A snapshot of the main checkout may have files that nobody added, which `git push --mirror` would publish.
pub fn install_push_check(project: &Project) {
    let install = || -> anyhow::Result<()> {
        let hooks = GitHooks::of(&project.repo);
        if project.settings.hooks
            && project.settings.main
            && project.is_in_use
            && !hooks.were_offered()
            && snapshot::latest(project, TreeId::Main)?
                .is_some_and(|newest| newest.parent(2).is_some())
        {
            hooks.install_push_check_once()?;
        }
        Ok(())
    };
    install().or_log("only the guard checks pushes");
}

/// Adds the hooks that the wt which installed the others did not have.
pub fn upgrade(project: &Project) {
    GitHooks::of(&project.repo)
        .upgrade()
        .or_log("the git hooks stay as they are");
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
    PrepareCommitMsg,
    PostCommit,
}

impl Event {
    const ALL: [Self; 4] = [
        Self::PrePush,
        Self::PostCheckout,
        Self::PrepareCommitMsg,
        Self::PostCommit,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::PrePush => "pre-push",
            Self::PostCheckout => "post-checkout",
            Self::PrepareCommitMsg => "prepare-commit-msg",
            Self::PostCommit => "post-commit",
        }
    }

    /// The hook as a file.
    fn script(self) -> &'static str {
        match self {
            Self::PrePush => include_str!("../../hooks/pre-push"),
            Self::PostCheckout => include_str!("../../hooks/post-checkout"),
            Self::PrepareCommitMsg => include_str!("../../hooks/prepare-commit-msg"),
            Self::PostCommit => include_str!("../../hooks/post-commit"),
        }
    }

    fn config_name(self) -> String {
        format!("wt-{}", self.name())
    }

    /// The hook as a line of config, to which git appends the arguments. It names no path, so the
    /// repository can be moved.
    fn command(self) -> String {
        let asking_git = "hook=$(git rev-parse --git-common-dir)/wt-state/wt-hook";
        let find = match self {
            Self::PrePush => asking_git.into(),
            Self::PostCheckout => format!("case $1 in *[!0]*) exit 0;; esac; {asking_git}"),
            // These run at every commit, which starting another git would slow down.
            Self::PrepareCommitMsg | Self::PostCommit => String::from(concat!(
                r#"state=${GIT_DIR:-.git}; test ! -e "$state/commondir" || state=$state/../..; state=$state/wt-state; "#,
                r#"test ! -e "$state/none-parked" || exit 0; hook=$state/wt-hook"#
            )),
        };
        format!(r#"{find}; test ! -x "$hook" || "$hook" {}"#, self.name())
    }
}
