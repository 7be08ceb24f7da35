//! Giving a repository wt's git hooks when it first needs them.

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
