//! What follows when a command has made, saved or removed a tree.

use std::path::Path;

use anyhow::Result;

use super::previous;
use crate::git::Worktree;
use crate::setup::git_hooks;
use crate::state::Project;
use crate::text::{show, some_of, word};
use crate::tree::{self, RemoveOptions, Removed};
use crate::ui::terminal::{say, say_any};
use crate::ui::{shell_function, words};

/// Once in a repository. The command has done its work by now, so a failure is only mentioned.
pub fn install_hooks(project: &Project) {
    say_any(git_hooks::install_or_explain(project));
}

/// Returns whether there is a shell to move.
pub fn move_shell(to: &Path) -> bool {
    let moves = shell_function::change_directory(to);
    if let Some(here) = std::env::current_dir()
        .ok()
        .filter(|here| moves && here != to)
    {
        // A failure here only affects `wt switch -`.
        let _ = previous::remember(&here);
    }
    moves
}

/// Removes a tree, and takes the calling shell out of it.
pub fn remove(project: &Project, tree: &Worktree, options: RemoveOptions) -> Result<Removed> {
    let stands_in_it = std::env::current_dir().is_ok_and(|here| here.starts_with(&tree.path));
    let removed = tree::remove(project, tree, options)?;
    if stands_in_it {
        shell_function::change_directory(project.repo.anchor());
        let _ = std::env::set_current_dir(project.repo.anchor());
    }

    Ok(removed)
}

/// What was saved, and how to get it back.
pub fn report_removal(project: &Project, removed: &Removed) {
    say_any(words::removed(removed));
    let branch = if removed.deleted_branch.is_some() {
        " and its branch"
    } else {
        ""
    };
    let path = project.shown(&removed.path);
    let name = word(&removed.name);
    if !removed.caches.is_empty() {
        say(format!(
            "Caches are not kept: {}.",
            some_of(removed.caches.iter().map(show))
        ));
    }
    say(format!(
        "Removed {path}{branch}. To bring it back: wt restore {name}"
    ));
}
