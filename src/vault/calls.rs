//! The tool calls of agents in one checkout: a line for the hook before each, and one for the hook after it.

use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::log;
use crate::os::{durable, files};
use crate::state::{Project, Raw, Stamp, TreeId, TurnId};

pub const CALLS: &str = ".calls";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolHook {
    /// The state that the hook found.
    pub stamp: Stamp,
    pub time: Stamp,
    pub turn: TurnId,
    pub side: Side,
    pub session: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent: Option<String>,
    /// The agent's own name for the call, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// Those of this checkout that an edit tool names. None for a command, which may write any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<Vec<Raw>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Side {
    Before,
    After,
}

fn parse(line: &[u8]) -> Option<ToolHook> {
    serde_json::from_slice(line).ok()
}

fn read(file: &Path) -> Result<Vec<ToolHook>> {
    let content = files::read(file)?.unwrap_or_default();
    Ok(content.lines().filter_map(parse).collect())
}

/// Oldest first.
pub fn all(project: &Project, id: TreeId) -> Result<Vec<ToolHook>> {
    let mut hooks = Vec::new();
    for file in log::files_to_read(&project.repo, id, CALLS) {
        hooks.extend(read(&file)?);
    }
    hooks.sort_by_key(|hook| hook.stamp);
    Ok(hooks)
}

pub fn last_of(project: &Project, id: TreeId, turn: TurnId) -> Result<Option<ToolHook>> {
    Ok(all(project, id)?
        .into_iter()
        .rfind(|hook| hook.turn == turn))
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
            .filter(|line| parse(line).is_some_and(|hook| stays(hook.turn)));
        let kept: Vec<Vec<u8>> = kept.map(<[u8]>::to_vec).collect();
        if kept.len() < content.lines().count() {
            log::write_lines(&file, kept)?;
        }
    }
    Ok(())
}
