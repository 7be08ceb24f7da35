//! An agent's turn in one checkout: a snapshot at its start, around each of its tool calls, and at its end.

use anyhow::Result;

use super::thinning;
use crate::name::RepoPath;
use crate::os::process;
use crate::os::time::Time;
use crate::snapshot::{self, Reason};
use crate::state::conversation::Conversation;
use crate::state::{LockedTree, Occasion, Stamp, Turn, notices};
use crate::text::without_passwords;
use crate::vault::TurnEnd;
use crate::vault::calls::{self, CallSide, ToolHook};

/// Whose turn it is.
pub struct Speaker {
    pub agent: String,
    /// The agent's own name for its session. A subagent has that of the agent which sent it off.
    pub session: String,
    pub subagent: Option<String>,
}

impl Speaker {
    pub fn has(&self, turn: &Turn) -> bool {
        turn.agent == self.agent && turn.session == self.session
    }
}

/// One hook of a tool call, as one checkout sees it.
pub struct CallHook {
    pub side: CallSide,
    pub id: Option<String>,
    /// Those of this checkout that an edit tool names. None for a command.
    pub files: Option<Vec<RepoPath>>,
}

/// What a turn's label shows of its prompt.
pub fn headline(prompt: &str) -> String {
    const LONGEST: usize = 200;
    // `opencode run` puts quotes around it.
    let unquoted = prompt
        .strip_prefix('"')
        .and_then(|rest| rest.trim_end().strip_suffix('"'))
        .filter(|rest| !rest.contains('"'));
    let first_line = unquoted.unwrap_or(prompt).trim().lines().next();
    let first_line = first_line.unwrap_or_default().trim();
    without_passwords(first_line)
        .chars()
        .take(LONGEST)
        .collect()
}

/// Saves the checkout, and has the turn open there from now on.
pub fn begin(tree: &mut LockedTree, speaker: &Speaker, turn: &Conversation) -> Result<()> {
    let saved = take(tree, Reason::Agent, Occasion::TurnStart);
    let newest = newest_stamp(tree)?;
    keep_open(tree, speaker, turn, newest).and(saved)
}

/// The same before or after a tool call. `call` is None under hooks that report only the start of a command.
pub fn at_call(
    tree: &mut LockedTree,
    speaker: &Speaker,
    turn: &Conversation,
    call: Option<CallHook>,
) -> Result<()> {
    let is_open = tree.record.turns.iter().any(|open| open.id == turn.turn);
    let is_after = call
        .as_ref()
        .is_some_and(|call| call.side == CallSide::After);
    let mut start = None;
    if is_after && !is_open {
        // The call has outlasted its turn's end.
        let last = calls::last_of(tree.project, tree.record.id, turn.turn)?;
        start = last.map(|hook| hook.stamp);
    }
    // A turn's first hook in a checkout is its start there.
    let saved = if is_open || is_after {
        take(tree, Reason::AgentCommand, Occasion::Hook)
    } else {
        take(tree, Reason::Agent, Occasion::TurnStart)
    };
    let newest = newest_stamp(tree)?;
    keep_open(tree, speaker, turn, start.unwrap_or(newest))?;
    if let Some(call) = call {
        let hook = ToolHook {
            stamp: newest,
            time: Stamp::now(),
            turn: turn.turn,
            side: call.side,
            session: speaker.session.clone(),
            subagent: speaker.subagent.clone(),
            call: call.id,
            files: call.files,
        };
        calls::append(tree.project, tree.record.id, &hook)?;
    }
    saved
}

/// For a hook that belongs to no turn.
pub fn just_save(tree: &mut LockedTree) -> Result<()> {
    take(tree, Reason::AgentCommand, Occasion::Hook)
}

/// `turn` is what is known of it beyond this checkout.
pub fn end(
    tree: &mut LockedTree,
    speaker: &Speaker,
    turn: Option<&Conversation>,
    ending: TurnEnd,
) -> Result<()> {
    let saved = take(tree, Reason::Agent, Occasion::Hook);
    if let Some(turn) = turn {
        let elsewhere = turn.folders_other_than(tree.path());
        for open in tree.record.turns.iter_mut().filter(|it| it.id == turn.turn) {
            open.elsewhere = elsewhere.clone();
        }
    }
    let newest = newest_stamp(tree)?;
    let has_seen_a_change = |open: &Turn| speaker.has(open) && open.after < newest;
    if tree.record.turns.iter().any(has_seen_a_change) {
        notices::post_of_turn(
            &tree.project.repo.common,
            &tree.project.name_of(&tree.checkout.worktree),
            tree.path(),
        );
    }
    tree.end_turns(newest, ending, |turn| speaker.has(turn))
        .and(saved)
}

fn keep_open(
    tree: &mut LockedTree,
    speaker: &Speaker,
    turn: &Conversation,
    start: Stamp,
) -> Result<()> {
    let is_interrupted = |open: &Turn| speaker.has(open) && open.id != turn.turn;
    tree.end_turns(start, TurnEnd::Silent, is_interrupted)?;
    let elsewhere = turn.folders_other_than(tree.path());
    match tree.record.turns.iter_mut().find(|it| it.id == turn.turn) {
        Some(open) if open.last_heard.distance_from_now() <= 60 && open.elsewhere == elsewhere => {
            return Ok(());
        }
        Some(open) => {
            open.last_heard = Time::now();
            open.elsewhere = elsewhere;
        }
        None => tree.record.turns.push(Turn {
            id: turn.turn,
            agent: speaker.agent.clone(),
            session: speaker.session.clone(),
            prompt: turn.prompt.clone(),
            after: start,
            process: process::caller(),
            last_heard: Time::now(),
            began: Some(Stamp::now()),
            reports_calls: turn.reports_calls,
            elsewhere,
        }),
    }
    tree.save_record()
}

fn take(tree: &mut LockedTree, reason: Reason, occasion: Occasion) -> Result<()> {
    let taken = snapshot::take_at_hook(tree, reason, occasion)?;
    thinning::keep_within_budget(tree);
    taken.map_or(Ok(()), |taken| taken.complete().map(drop))
}

pub fn newest_stamp(tree: &LockedTree) -> Result<Stamp> {
    let newest = snapshot::latest(tree.project, tree.record.id)?.map(|newest| newest.stamp);
    Ok(newest
        .or(tree.record.noted.as_ref().map(|noted| noted.stamp))
        .unwrap_or_default())
}
