//! The hooks of an agent's sessions, turns and tool calls. None of them ever fails the agent's call.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{AgentMessage, Tool, reach, trees};
use crate::error::OrLog;
use crate::git::Worktree;
use crate::git::locate::Location;
use crate::history::turns::{self, CallHook, Speaker};
use crate::name::RepoPath;
use crate::os::{child, path};
use crate::state::conversation::{self, Conversation};
use crate::state::{Access, LockedTree, Mode, Project, notices, standing};
use crate::text::show_path;
use crate::ui::words::left_out;
use crate::vault::TurnEnd;
use crate::vault::calls::CallSide;
use crate::{session, tree};

/// One run of a hook.
struct HookRun<'m> {
    message: &'m AgentMessage,
    speaker: Speaker,
    /// Tells the agent's session from all others.
    key: Vec<u8>,
    /// The checkouts of the folder in which the agent works now.
    here: Vec<Location>,
}

pub fn answer(action: &str, message: &AgentMessage) -> Result<()> {
    // Not every agent can leave such tools out of its hooks.
    if action.ends_with("-tool") && matches!(message.tool(), Tool::Reads) {
        return Ok(());
    }
    let speaker = message.speaker();
    if action == "subagent-start" {
        let note = |child| conversation::note_root(&speaker.agent, child, &speaker.session);
        return message.child().map_or(Ok(()), note);
    }
    let folder = message.folder()?;
    let session = match speaker.session.as_bytes() {
        b"" => path::bytes(&folder),
        session => session,
    };
    let key = [speaker.agent.as_bytes(), b"\0", session].concat();
    let is_a_start = matches!(action, "session-start" | "prompt" | "turn-start");
    let here = if is_a_start || conversation::read(&key).is_none() {
        reach::of_start(&folder)
    } else {
        reach::of_folder(&folder)
    };
    let event = HookRun {
        message,
        speaker,
        key,
        here,
    };
    match action {
        "session-start" => in_each(&event.here, |project, checkout| {
            if !project.protects(checkout) {
                return Ok(());
            }
            trees::start(project, checkout)
        }),
        "prompt" => event.prompt(true),
        "before-tool" => event.tool_call(CallSide::Before),
        "after-tool" => event.tool_call(CallSide::After),
        // Hooks of this kind have nothing after a tool.
        "turn-start" => event.prompt(false),
        "before-command" => event.before_command(),
        "subagent-end" => in_each(&event.here, |project, _| {
            trees::after_subagent(project, message)
        }),
        "turn-end" if event.speaker.subagent.is_some() => save_each(&event.here, turns::just_save),
        "turn-end" => event.end_turn(TurnEnd::Reported),
        _ => event.end_session(),
    }
}

impl HookRun<'_> {
    fn prompt(&self, reports_calls: bool) -> Result<()> {
        if self.message.continues_a_turn() {
            let turn = self.latest_turn(&self.here, reports_calls);
            let checkouts = joined(turn.where_it_began(), &self.here);
            return save_each(&checkouts, |tree| turns::begin(tree, &self.speaker, &turn));
        }
        let earlier = conversation::read(&self.key);
        let prompt = turns::headline(&self.message.prompt());
        let turn = Conversation::new(prompt, reports_calls, &self.here);
        conversation::drop_the_old().or_log("they stay a while");
        conversation::update(&self.key, |_| turn.clone()).or_log("each hook stands alone");
        let begun = save_each(&self.here, |tree| turns::begin(tree, &self.speaker, &turn));

        // The turn before may have been interrupted in another checkout.
        let ended = self.end_elsewhere(earlier.as_ref(), TurnEnd::Silent);
        begun.and(ended)
    }

    fn tool_call(&self, side: CallSide) -> Result<()> {
        let files: Option<Vec<PathBuf>> = match self.message.tool() {
            Tool::Reads => return Ok(()),
            Tool::Edits(files) => Some(
                files
                    .iter()
                    .filter_map(|file| path::really_written(file))
                    .collect(),
            ),
            Tool::Command => None,
        };
        let holders = reach::of_files(files.as_deref().unwrap_or_default());
        let checkouts = joined(self.here.clone(), &holders);
        let turn = self.latest_turn(&checkouts, true);
        save_each(&joined(checkouts, &turn.where_it_began()), |tree| {
            let call = CallHook {
                side,
                id: self.message.call_id().map(Into::into),
                files: files.as_ref().map(|files| inside(tree.path(), files)),
            };
            turns::at_call(tree, &self.speaker, &turn, Some(call))
        })
    }

    fn before_command(&self) -> Result<()> {
        if conversation::read(&self.key).is_none() {
            return save_each(&self.here, turns::just_save);
        }
        let turn = self.latest_turn(&self.here, false);
        save_each(&joined(turn.where_it_began(), &self.here), |tree| {
            turns::at_call(tree, &self.speaker, &turn, None)
        })
    }

    fn end_turn(&self, ending: TurnEnd) -> Result<()> {
        let turn = conversation::read(&self.key);
        let ended = save_each(&self.here, |tree| {
            turns::end(tree, &self.speaker, turn.as_ref(), ending)
        });
        ended.and(self.end_elsewhere(turn.as_ref(), ending))
    }

    /// In the other checkouts that the turn has reached, where it is still open.
    fn end_elsewhere(&self, turn: Option<&Conversation>, ending: TurnEnd) -> Result<()> {
        let mut checkouts = turn.map(Conversation::checkouts).unwrap_or_default();
        checkouts.retain(|other| !is_among(other, &self.here));
        save_each(&checkouts, |tree| {
            if !tree.record.turns.iter().any(|open| self.speaker.has(open)) {
                return Ok(());
            }
            turns::end(tree, &self.speaker, turn, ending)
        })
    }

    fn end_session(&self) -> Result<()> {
        if self.speaker.subagent.is_some() {
            return Ok(());
        }
        let ended = self.end_turn(TurnEnd::Silent);
        let reached = conversation::read(&self.key).map(|turn| turn.checkouts());
        conversation::end(&self.key).or_log("it goes in a day");
        let checkouts = joined(self.here.clone(), &reached.unwrap_or_default());
        let left = in_each(&checkouts, |project, checkout| {
            trees::clear_away_leftovers(project, self.message);
            if checkout.is_main && project.protects(checkout) {
                session::stop_watching(project, checkout)?;
            }
            Ok(())
        });
        ended.and(left)
    }

    /// The session's latest turn, which now has reached these checkouts. It may have ended: subagents and
    /// notifications go on with it.
    fn latest_turn(&self, checkouts: &[Location], reports_calls: bool) -> Conversation {
        let go_on = |known: Option<Conversation>| {
            let new = || Conversation::new(String::new(), reports_calls, &self.here);
            let mut turn = known.unwrap_or_else(new);
            checkouts.iter().for_each(|checkout| turn.reach(checkout));
            turn
        };
        let known = conversation::read(&self.key);
        let turn = go_on(known.clone());
        if known.as_ref() == Some(&turn) {
            return turn;
        }
        let updated = conversation::update(&self.key, go_on);
        updated.or_log("each hook stands alone").unwrap_or(turn)
    }
}

fn is_among(location: &Location, all: &[Location]) -> bool {
    all.iter().any(|other| other.git_dir == location.git_dir)
}

fn joined(mut all: Vec<Location>, more: &[Location]) -> Vec<Location> {
    for location in more {
        if !is_among(location, &all) {
            all.push(location.clone());
        }
    }
    all
}

/// Those of the files that are in a checkout, as its snapshots name them.
fn inside(top: &Path, files: &[PathBuf]) -> Vec<RepoPath> {
    let relative = files.iter().filter_map(|file| file.strip_prefix(top).ok());
    relative
        .map(|file| RepoPath::of(path::bytes(file)))
        .collect()
}

/// A failure in one checkout keeps no other from being saved.
fn in_each(
    checkouts: &[Location],
    action: impl Fn(&Project, &Worktree) -> Result<()>,
) -> Result<()> {
    let mut outcome = Ok(());
    for location in checkouts {
        outcome = outcome.and(in_checkout(location, &action));
    }
    outcome
}

fn save_each(checkouts: &[Location], take: impl Fn(&mut LockedTree) -> Result<()>) -> Result<()> {
    in_each(checkouts, |project, checkout| {
        save(project, checkout, &take)
    })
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
    if project.settings.mode == Mode::Off || !project.protects(checkout) {
        return Ok(());
    }
    // Agents hide what their hooks say.
    let saved = tree::lock(project, checkout)
        .and_then(|mut tree| take(&mut tree).map(|()| left_out::tell_once(&mut tree)))
        .inspect_err(|error| {
            let news = format!("wt could not save {}: {error:#}", show_path(&checkout.path));
            notices::post_about(&project.repo.common, &project.name_of(checkout), news)
        });
    saved.and(session::join_or_watch(project, checkout))
}
