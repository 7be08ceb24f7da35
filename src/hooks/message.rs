//! What an agent sends to a hook. Each has its own names for the same few things.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde_json::Value;

use super::agents::Agent;
use crate::error::Hint;
use crate::history::turns::Speaker;
use crate::os::path;

/// What a tool can do to files.
pub enum Tool {
    Reads,
    /// It writes these files alone. The paths are absolute.
    Edits(Vec<PathBuf>),
    Command,
}

pub struct Message {
    agent: Option<Agent>,
    fields: Value,
}

impl Message {
    /// `agent` is the name that the hook was installed with.
    pub fn parse(agent: &[u8], input: &[u8]) -> Result<Self> {
        let fields: serde_json::Map<String, Value> = serde_json::from_slice(input)
            .context("the agent sent no JSON that wt can read")
            .hint("upgrade wt, or take its hooks out with `wt hooks uninstall --agent`")?;
        Ok(Self {
            agent: Agent::from_str(&String::from_utf8_lossy(agent), false).ok(),
            fields: fields.into(),
        })
    }

    /// The first of these fields that has any text. Each is a JSON pointer.
    pub fn text(&self, names: &[&str]) -> Option<&str> {
        names
            .iter()
            .filter_map(|name| self.fields.pointer(name)?.as_str())
            .find(|text| !text.is_empty())
    }

    /// Where the agent works.
    pub fn folder(&self) -> Result<PathBuf> {
        // Hermes itself stays where it was started.
        let of_hermes = if self.agent == Some(Agent::Hermes) {
            std::env::var_os("TERMINAL_CWD")
        } else {
            None
        };
        let folder = match of_hermes.filter(|folder| !folder.is_empty()) {
            Some(folder) => PathBuf::from(folder),
            None => self
                .text(&["/cwd", "/workspace_roots/0"])
                .unwrap_or(".")
                .into(),
        };
        Ok(path::resolve(&std::path::absolute(folder)?))
    }

    pub fn prompt(&self) -> &str {
        self.text(&["/prompt", "/extra/user_message"])
            .unwrap_or_default()
    }

    /// Whether this prompt is the agent's own, and not the user's.
    pub fn continues_a_turn(&self) -> bool {
        self.prompt().starts_with("<task-notification>") || self.speaker().subagent.is_some()
    }

    pub fn call_id(&self) -> Option<&str> {
        self.text(&["/tool_use_id"])
    }

    pub fn tool(&self) -> Tool {
        let file = self.text(&["/tool_input/file_path"]);
        match (self.text(&["/tool_name"]), file, self.folder()) {
            (Some("Read"), ..) => Tool::Reads,
            (Some("Write" | "Edit"), Some(file), Ok(folder)) => {
                Tool::Edits(vec![folder.join(file)])
            }
            _ => Tool::Command,
        }
    }

    pub fn speaker(&self) -> Speaker {
        let agent = match self.agent {
            // Cursor loads Claude's hooks.
            _ if self.fields.get("workspace_roots").is_some() => "Cursor",
            Some(agent) => agent.descriptor().short_title,
            None => "an agent",
        };
        let session = self
            .text(&["/session_id", "/sessionId", "/conversation_id"])
            .unwrap_or_default();
        Speaker {
            agent: agent.into(),
            session: session.into(),
            subagent: self.text(&["/agent_id"]).map(Into::into),
        }
    }
}
