//! The hooks by which an agent has a tree made, resumed or removed.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{AgentMessage, BaseRef};
use crate::error::{OrLog, failure, is_refusal};
use crate::git::Worktree;
use crate::git::locate::Location;
use crate::git::objects::merged;
use crate::inspect::{self, WorkKind};
use crate::os::{child, files, path};
use crate::session::{self, open_tree};
use crate::setup::git_hooks;
use crate::state::{Access, Cleanup, Project, notices, standing};
use crate::text::{show_path, word};
use crate::tree::{self, NewTree, RemoveOptions, Removed};
use crate::ui::{terminal, words};

/// How long the start of an agent waits for a save that is under way.
const PATIENCE: Duration = Duration::from_secs(30);

pub fn start(project: &Project, worktree: &Worktree) -> Result<()> {
    if worktree.is_main {
        return session::join_or_watch(project, worktree);
    }
    let resumed = match session::current() {
        Some(session) => session::occupy(project, &session, worktree)?,
        None => {
            session::watch(project, worktree)?;
            let is_due =
                project.settings.resume && !session::is_occupied_by_another(project, worktree);
            let tree = if is_due {
                tree::lock_within(project, worktree, PATIENCE)?
            } else {
                None
            };
            tree.map_or(Ok(None), |mut tree| tree::resume(&mut tree))?
                .as_ref()
                .map(words::resumed)
        }
    };
    terminal::say_any(resumed);
    Ok(())
}

/// Prints the tree's path as the last line of output.
pub fn create(message: &AgentMessage) -> Result<()> {
    let folder = message.folder()?;
    let location = Location::around(&folder)?;
    standing::note_use(&location.common);
    let mut project = Project::open(&location, Access::Trusting)?;
    session::upgrade(&project);
    if let Some(complaint) = project.complaint.take() {
        return Err(complaint);
    }
    let name = message.text(&["/name"]);
    let found = match name {
        Some(name) => named(&project, name)?,
        None => None,
    };
    let tree = match found {
        Some(tree) if tree.is_main => {
            return Err(failure("that name is the main checkout's", "pick another"));
        }
        Some(tree) => tree,
        None => {
            let top = location.top.as_deref().unwrap_or(&folder);
            let base = BaseRef::read(&[&folder, top, project.repo.anchor()]);
            project.settings.sync |= base == Some(BaseRef::Fresh);
            let new = NewTree {
                name: name.map(Into::into),
                here: project.repo.worktree_at(&location),
                no_sync: base == Some(BaseRef::Head),
                ..NewTree::default()
            };
            open_tree::create(&project, new)?
        }
    };
    git_hooks::install_unasked(&project);
    // A subagent's tree gets no `session-start`.
    start(&project, &tree)?;
    terminal::print([path::bytes(&tree.path), &b"\n"[..]].concat());
    Ok(())
}

/// For `claude -w '#7'` and for a request's URL, the name is `pr-7`, whatever the host.
fn named(project: &Project, name: &str) -> Result<Option<Worktree>> {
    let is_a_number = |text: &&str| !text.is_empty() && text.bytes().all(|c| c.is_ascii_digit());
    match name.strip_prefix("pr-").filter(is_a_number) {
        Some(number) if live_tree(project, name)?.is_none() => {
            let request =
                |kind| open_tree::existing(project, format!("{kind}:{number}").as_bytes());
            request("pr").or_else(|error| request("mr").map_err(|_| error))
        }
        _ => open_tree::existing(project, name.as_bytes()),
    }
}

fn live_tree(project: &Project, name: &str) -> Result<Option<Worktree>> {
    let mut trees = project.repo.linked_worktrees()?.into_iter();
    Ok(trees.find(|tree| tree.is_present() && project.name_of(tree) == name))
}

pub fn remove(message: &AgentMessage) -> Result<()> {
    let named = message
        .text(&["/worktree_path"])
        .map(Path::new)
        .filter(|folder| folder.is_absolute())
        .context("the agent named no tree")?;
    let folder = path::resolve(named);
    if !files::exists(&folder) {
        return Ok(());
    }
    let not_a_tree = || {
        failure(
            format!("{} is not a linked worktree", show_path(&folder)),
            "nothing was removed",
        )
    };
    let location = Location::at(&folder)
        .filter(Location::is_linked)
        .ok_or_else(not_a_tree)?;
    child::outlive_the_terminal();
    standing::note_use(&location.common);
    let project = Project::open(&location, Access::Trusting)?;
    session::upgrade(&project);
    let tree = project.repo.worktree_at(&location).ok_or_else(not_a_tree)?;
    // The agent that asks is itself still in the tree.
    let removed = tree::remove(
        &project,
        &tree,
        RemoveOptions {
            ignore_processes: true,
            ..RemoveOptions::default()
        },
    )?;

    tell_of_removal(&project, &removed);
    Ok(())
}

/// Claude Code never asks for the removal of a subagent's tree that a hook has made. It can resume the
/// subagent until its session ends.
pub fn after_subagent(project: &Project, message: &AgentMessage) -> Result<()> {
    let Some(name) = message.text(&["/agent_id"]).map(|id| format!("agent-{id}")) else {
        return Ok(());
    };
    let Some(worktree) = live_tree(project, &name)? else {
        return Ok(());
    };
    let mut tree = tree::lock(project, &worktree)?;
    tree.record.subagents_session = Some(message.speaker().session);
    tree.record.has_outlived_its_subagent = false;
    tree.save_record()
}

/// At a session's end, removes the trees of its subagents, and those that earlier sessions have left, if they hold no work.
pub fn clear_away_leftovers(project: &Project, message: &AgentMessage) {
    let session = message.speaker().session;
    let trees = project.repo.linked_worktrees().unwrap_or_default();
    for worktree in trees.iter().filter(|tree| tree.is_present()) {
        clear_away(project, worktree, &session).or_log("a subagent's tree stays");
    }
}

fn clear_away(project: &Project, worktree: &Worktree, session: &str) -> Result<()> {
    let record = project.record_of(worktree)?.unwrap_or_default();
    let is_of_this_session = record.subagents_session.as_deref() == Some(session);
    if !is_of_this_session && !record.has_outlived_its_subagent {
        return Ok(());
    }
    if !remove_if_finished(project, worktree)? && is_of_this_session {
        // Its work is yet to be read or merged.
        let mut tree = tree::lock(project, worktree)?;
        tree.record.subagents_session = None;
        tree.record.has_outlived_its_subagent = true;
        tree.save_record()?;
    }
    Ok(())
}

fn remove_if_finished(project: &Project, worktree: &Worktree) -> Result<bool> {
    // The removal looks again, but only after `wt.teardown`.
    let found = inspect::inspect(
        &project.repo.checkout(worktree)?,
        &project.settings,
        &inspect::Options::default(),
    )?;
    let is_merged = found.unpushed.is_empty()
        || found
            .head
            .commit
            .map_or(Ok(false), |tip| merged::is_merged(&project.repo, tip))?;
    if !project.is_trusted()
        || project.settings.cleanup == Cleanup::Never
        || found.has_uncommitted_work()
        || !is_merged
    {
        return Ok(false);
    }
    let unused = found
        .findings()
        .iter()
        .all(|finding| finding.kind != WorkKind::Ignored);
    let removed = match tree::remove(
        project,
        worktree,
        RemoveOptions {
            only_if_finished: true,
            unused,
            ..Default::default()
        },
    ) {
        Err(error) if is_refusal(&error) => return Ok(false),
        removed => removed?,
    };
    tell_of_removal(project, &removed);
    Ok(true)
}

fn tell_of_removal(project: &Project, removed: &Removed) {
    if let Some(summary) = words::removed(removed) {
        let news = format!(
            "An agent removed {0}. {summary} To bring it back: wt restore {0}",
            word(&removed.name)
        );
        notices::post_about(&project.repo.common, &removed.name, news);
    }
    session::wake_keeper(&project.repo.common);
}
