//! The tool calls of agents in one checkout: a line for the hook before each, and one for the hook after it.

use anyhow::Result;
use bstr::{ByteSlice, Finder};
use serde::{Deserialize, Serialize};

use super::{lines, log};
use crate::name::RepoPath;
use crate::os::{durable, files};
use crate::state::{Project, Stamp, TreeId, TurnId};

pub const CALLS: &str = ".calls";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolHook {
    /// The state that the hook found.
    pub stamp: Stamp,
    pub time: Stamp,
    pub turn: TurnId,
    pub side: CallSide,
    pub session: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent: Option<String>,
    /// The agent's own name for the call, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// Those of this checkout that an edit tool names. None for a command, which may write any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<Vec<RepoPath>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CallSide {
    Before,
    After,
}

/// What ties a hook to others.
pub struct Outline<'l> {
    pub stamp: Stamp,
    pub turn: TurnId,
    /// As the line spells it.
    pub subagent: Option<&'l [u8]>,
}

/// Picks an [`Outline`] out of a line, in a small part of the time that parsing takes.
pub struct Skimmer([Finder<'static>; 3]);

impl Default for Skimmer {
    fn default() -> Self {
        // Inside a JSON string, every quote has a backslash before it.
        Self(["\"stamp\":", "\"turn\":", "\"subagent\":"].map(Finder::new))
    }
}

impl Skimmer {
    pub fn outline<'l>(&self, line: &'l [u8]) -> Option<Outline<'l>> {
        let [stamp, turn, subagent] = &self.0;
        let value = |key: &Finder| Some(&line[key.find(line)? + key.needle().len()..]);
        Some(Outline {
            stamp: Stamp(leading_number(value(stamp)?)),
            turn: TurnId(leading_number(value(turn)?)),
            subagent: value(subagent).and_then(|rest| rest.split_str("\"").nth(1)),
        })
    }
}

fn leading_number(text: &[u8]) -> u64 {
    let mut number = 0u64;
    for byte in text.trim_ascii_start() {
        if !byte.is_ascii_digit() {
            break;
        }
        number = number.wrapping_mul(10).wrapping_add(u64::from(byte - b'0'));
    }
    number
}

/// Oldest first.
pub fn all(project: &Project, id: TreeId) -> Result<Vec<ToolHook>> {
    those(project, id, |_| true)
}

/// Those that `fits` picks, oldest first. It is shown all.
pub fn those(
    project: &Project,
    id: TreeId,
    mut fits: impl FnMut(Outline) -> bool,
) -> Result<Vec<ToolHook>> {
    let skimmer = Skimmer::default();
    let mut hooks: Vec<ToolHook> = Vec::new();
    for file in log::files_to_read(&project.repo, id, CALLS) {
        hooks.extend(lines::read_those(&file, |line| {
            skimmer.outline(line).is_some_and(&mut fits)
        })?);
    }
    hooks.sort_by_key(|hook| hook.stamp);
    Ok(hooks)
}

/// Oldest first.
pub fn of_turn(project: &Project, id: TreeId, turn: TurnId) -> Result<Vec<ToolHook>> {
    those(project, id, |hook| hook.turn == turn)
}

pub fn last_of(project: &Project, id: TreeId, turn: TurnId) -> Result<Option<ToolHook>> {
    let skimmer = Skimmer::default();
    let its_hook = |line: &[u8]| {
        skimmer.outline(line).filter(|hook| hook.turn == turn)?;
        lines::parse::<ToolHook>(line)
    };
    let mut last = Vec::new();
    for file in log::files_to_read(&project.repo, id, CALLS) {
        last.extend(lines::find_from_the_end(&file, its_hook)?);
    }
    Ok(last.into_iter().max_by_key(|hook| hook.stamp))
}

/// It does not wait for the disk: without the line, the call's changes are still saved, as the user's own.
pub fn append(project: &Project, id: TreeId, hook: &ToolHook) -> Result<()> {
    let file = log::file_to_write(project, id, CALLS)?;
    durable::append_line_unsynced(&file, &serde_json::to_vec(hook)?).map(drop)
}

pub(super) fn retain(project: &Project, id: TreeId, stays: impl Fn(TurnId) -> bool) -> Result<()> {
    for file in log::files_of(&project.repo, id, CALLS) {
        let content = files::read(&file)?.unwrap_or_default();
        let kept = content
            .lines()
            .filter(|line| lines::parse(line).is_some_and(|hook: ToolHook| stays(hook.turn)));
        let kept: Vec<Vec<u8>> = kept.map(<[u8]>::to_vec).collect();
        if kept.len() < content.lines().count() {
            lines::write(&file, kept)?;
        }
    }
    Ok(())
}
