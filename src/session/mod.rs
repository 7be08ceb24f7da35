//! Sessions, their end, and the keeper that outlives them. `docs/sessions.md` tells the story.

mod ending;
mod entering;
mod keeper;
mod register;
pub mod shells;

use anyhow::Result;
pub use ending::finish;
pub use entering::{enter, occupy};
pub use keeper::keep;
use register::Register;

use crate::git::Worktree;
use crate::os;
use crate::os::process::{self, Identity};
use crate::state::{Mode, Project};

/// Holds the pid of the session that a process belongs to.
pub const VARIABLE: &str = "WT_SESSION";

/// The session that this command runs in. An inherited variable alone proves nothing.
pub fn current() -> Option<Identity> {
    let pid = std::env::var(VARIABLE).ok()?.parse().ok()?;
    Identity::of(pid).filter(|_| pid == std::process::id() || process::descends_from(pid))
}

/// Starts a keeper if there is work for one. Without a keeper the command itself must go on.
pub fn wake_keeper(project: &Project) {
    let _ = keeper::post::wake(&project.repo.common);
}

/// Has a tree saved when the current session ends. False if there is no session.
pub fn join(project: &Project, tree: &Worktree) -> Result<bool> {
    current().map_or(Ok(false), |session| entering::adopt(project, &session, tree).map(|()| true))
}

/// For a tree that another program made and works in: the current session is in it from now on.
/// Without a session, it is watched.
pub fn join_or_watch(project: &Project, tree: &Worktree) -> Result<()> {
    match current() {
        Some(session) => entering::hold(project, &session, tree).map(drop),
        None => watch(project, tree),
    }
}

/// Autosaves a tree without a session, until it is gone or has been idle for an hour.
pub fn watch(project: &Project, tree: &Worktree) -> Result<()> {
    if tree.is_main || !autosaves(project) {
        return Ok(());
    }
    let mut tree = project.lock_tree(tree)?;
    tree.record.watched_since = Some(os::now());
    tree.save_record()?;
    drop(tree);
    wake_keeper(project);
    Ok(())
}

/// The open sessions that are in a tree.
pub fn sessions_in(project: &Project, tree: &Worktree) -> Vec<Identity> {
    let Ok(Some(id)) = project.id_of(tree) else { return Vec::new() };
    Register::of(&project.repo.common).open_in(&id)
}

/// Whether a session other than the current one is in a tree.
pub fn is_occupied_by_another(project: &Project, tree: &Worktree) -> bool {
    let own = current();
    sessions_in(project, tree).iter().any(|session| Some(session) != own.as_ref())
}

fn autosaves(project: &Project) -> bool {
    project.settings.autosave && project.settings.mode != Mode::Off
}
