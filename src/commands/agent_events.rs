//! The hooks of an agent's sessions, turns and commands. None of them ever fails the agent's call.

use anyhow::Result;

use super::agent_trees;
use crate::error::OrLog;
use crate::git::Worktree;
use crate::git::locate::Location;
use crate::history::turns::{self, Speaker};
use crate::hooks::Message;
use crate::os::{child, process};
use crate::state::{Access, LockedTree, Mode, Project, notices, standing};
use crate::text::show_path;
use crate::{session, tree};

pub fn answer(event: &str, message: &Message) -> Result<()> {
    let folder = message.folder()?;
    let Some(location) = Location::nearest_tree(&folder).or_else(|| Location::around(&folder).ok())
    else {
        return Ok(());
    };
    let speaker = message.speaker();
    // An agent that has gone into a submodule or a nested repository can still reach the checkout around it.
    let around = location
        .top
        .iter()
        .flat_map(|top| top.ancestors().skip(1))
        .filter_map(Location::at);
    for outer in
        around.filter(|outer| outer.common != location.common && standing::is_in_use(&outer.common))
    {
        in_checkout(&outer, |project, checkout| {
            go_on_with_turn(project, checkout, event, &speaker)
        })
        .or_log("the checkout around it is not saved");
    }
    in_checkout(&location, |project, checkout| {
        if event == "subagent-end" {
            return agent_trees::after_subagent(project, message);
        }
        if event == "session-end" {
            agent_trees::clear_away_leftovers(project);
        }
        if !project.protects(checkout) {
            return Ok(());
        }
        match event {
            "session-start" => agent_trees::start(project, checkout),
            "turn-start" => save(project, checkout, |tree| {
                turns::begin(tree, &speaker, message.prompt(), process::caller())
            }),
            "before-command" => save(project, checkout, |tree| {
                turns::before_command(tree, &speaker)
            }),
            _ => {
                save(project, checkout, |tree| turns::end(tree, &speaker))?;
                end_turns_elsewhere(project, &speaker).or_log("that turn stays open for a while");
                if event == "session-end" && checkout.is_main {
                    session::stop_watching(project, checkout)
                } else {
                    Ok(())
                }
            }
        }
    })
}

fn has_a_turn_in(project: &Project, checkout: &Worktree, speaker: &Speaker) -> Result<bool> {
    Ok(project
        .record_of(checkout)?
        .is_some_and(|record| record.turns.iter().any(|turn| speaker.has(turn))))
}

fn go_on_with_turn(
    project: &Project,
    checkout: &Worktree,
    event: &str,
    speaker: &Speaker,
) -> Result<()> {
    let has_a_turn = has_a_turn_in(project, checkout, speaker)?;
    match event {
        "before-command" if has_a_turn => save(project, checkout, |tree| {
            turns::before_command(tree, speaker)
        }),
        "turn-start" | "turn-end" | "session-end" if has_a_turn => {
            save(project, checkout, |tree| turns::end(tree, speaker))
        }
        _ => Ok(()),
    }
}

pub fn in_checkout(
    location: &Location,
    action: impl FnOnce(&Project, &Worktree) -> Result<()>,
) -> Result<()> {
    if standing::is_a_visitor(&location.common) {
        return Ok(());
    }
    child::outlive_the_terminal();
    standing::note_use(&location.common);
    let project = Project::open(location, Access::Automatic)?;
    session::upgrade(&project);
    project
        .repo
        .worktree_at(location)
        .map_or(Ok(()), |checkout| action(&project, &checkout))
}

fn save(
    project: &Project,
    checkout: &Worktree,
    take: impl FnOnce(&mut LockedTree) -> Result<()>,
) -> Result<()> {
    if project.settings.mode == Mode::Off {
        return Ok(());
    }
    // Agents hide what their hooks say.
    let saved = tree::lock(project, checkout)
        .and_then(|mut tree| take(&mut tree))
        .inspect_err(|error| {
            let news = format!("wt could not save {}: {error:#}", show_path(&checkout.path));
            notices::post_about(&project.repo.common, &project.name_of(checkout), news)
        });
    saved.and(session::join_or_watch(project, checkout))
}

/// The agent may have gone to another checkout during its turn.
fn end_turns_elsewhere(project: &Project, speaker: &Speaker) -> Result<()> {
    for checkout in project
        .repo
        .worktrees()?
        .iter()
        .filter(|checkout| checkout.is_present())
    {
        if has_a_turn_in(project, checkout, speaker)? {
            turns::end(&mut tree::lock(project, checkout)?, speaker)?;
        }
    }
    Ok(())
}
