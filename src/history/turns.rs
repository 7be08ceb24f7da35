//! An agent's turn: a snapshot at its start, before each of its commands, and at its end.

use anyhow::Result;

use super::thinning;
use crate::os;
use crate::os::process::Identity;
use crate::snapshot::{self, Reason};
use crate::state::{LockedTree, Stamp, Turn};

/// Whose turn it is.
pub struct Speaker {
    pub agent: String,
    /// The agent's own name for its session.
    pub session: String,
}

impl Speaker {
    pub fn has(&self, turn: &Turn) -> bool {
        turn.agent == self.agent && turn.session == self.session
    }
}

pub fn begin(
    tree: &mut LockedTree,
    speaker: &Speaker,
    prompt: &str,
    process: Option<Identity>,
) -> Result<()> {
    const LONGEST: usize = 200;
    // `opencode run` puts quotes around it.
    let unquoted = prompt
        .strip_prefix('"')
        .and_then(|rest| rest.trim_end().strip_suffix('"'))
        .filter(|rest| !rest.contains('"'));
    let unquoted = unquoted.unwrap_or(prompt);
    // The turn before may have been interrupted.
    let outcome = end(tree, speaker);
    tree.record.turns.push(Turn {
        agent: speaker.agent.clone(),
        session: speaker.session.clone(),
        prompt: unquoted
            .trim()
            .lines()
            .next()
            .unwrap_or_default()
            .trim()
            .chars()
            .take(LONGEST)
            .collect(),
        after: newest_stamp(tree)?,
        process,
        last_heard: os::now(),
    });
    tree.save_record().and(outcome)
}

pub fn before_command(tree: &mut LockedTree, speaker: &Speaker) -> Result<()> {
    if let Some(turn) = tree.record.turns.iter_mut().find(|turn| speaker.has(turn))
        && os::now().abs_diff(turn.last_heard) > 60
    {
        turn.last_heard = os::now();
        tree.save_record()?;
    }
    take(tree, Reason::AgentCommand)
}

pub fn end(tree: &mut LockedTree, speaker: &Speaker) -> Result<()> {
    let outcome = take(tree, Reason::Agent);
    tree.end_turns(newest_stamp(tree)?, |turn| speaker.has(turn))
        .and(outcome)
}

fn take(tree: &mut LockedTree, reason: Reason) -> Result<()> {
    let taken = snapshot::take_quickly_if_needed(tree, reason)?;
    thinning::keep_within_budget(tree);
    taken.map_or(Ok(()), |taken| taken.complete().map(drop))
}

fn newest_stamp(tree: &LockedTree) -> Result<Stamp> {
    let newest = snapshot::latest(tree.project, tree.record.id)?.map(|newest| newest.stamp);
    Ok(newest
        .or(tree.record.noted.as_ref().map(|noted| noted.stamp))
        .unwrap_or_default())
}
