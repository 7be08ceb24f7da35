//! What an agent sends to a hook. Each has its own names for the same few things.

use std::env;
use std::io::BufRead;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;
use clap::ValueEnum;

use super::descriptor::{Agent, Descriptor};
use super::scan::{self, Scanned};
use crate::error::failure;
use crate::history::turns::Speaker;
use crate::os::path;
use crate::state::conversation;

const CURSORS_FOLDER: &str = "/workspace_roots/0";
/// The fields that are kept beside those in the agent's descriptor.
const ALSO_KEPT: [&str; 4] = ["/cwd", CURSORS_FOLDER, "/name", "/worktree_path"];
/// Copilot CLI has sent a tool's arguments as JSON inside a string.
const ARGUMENTS_AS_TEXT: &str = "/toolArgs";

/// What a tool can do to files.
pub enum Tool {
    Reads,
    /// It writes these files alone. The paths are absolute.
    Edits(Vec<PathBuf>),
    Command,
}

pub struct AgentMessage {
    agent: Option<Agent>,
    descriptor: &'static Descriptor,
    found: Scanned,
}

impl AgentMessage {
    /// Reads `input` to its end, and takes what it can from a broken one. `agent` is the name that the
    /// hook was installed with.
    pub fn read(agent: &[u8], input: impl BufRead) -> Self {
        let agent = Agent::from_str(&agent.to_str_lossy(), false).ok();
        let descriptor = agent.unwrap_or(Agent::Claude).descriptor();
        let wanted: Vec<&str> = descriptor.fields.all().chain(ALSO_KEPT).collect();
        let mut found = scan::scan(input, &wanted, descriptor.fields.patch);
        if let Some(arguments) = found.texts.get(ARGUMENTS_AS_TEXT)
            && arguments.starts_with(b"{")
        {
            let unquoted = [&br#"{"toolArgs":"#[..], arguments].concat();
            let inner = scan::scan(&unquoted[..], &wanted, descriptor.fields.patch);
            found.texts.extend(inner.texts);
            found.patched = inner.patched;
        }
        Self {
            agent,
            descriptor,
            found,
        }
    }

    /// For a hook that makes or removes something, and must not guess.
    pub fn if_whole(self) -> Result<Self> {
        if !self.found.is_whole {
            return Err(failure(
                "the agent sent no JSON that wt can read",
                "upgrade wt, or take its hooks out with `wt hooks uninstall --agent`",
            ));
        }
        Ok(self)
    }

    /// The first of these fields that has any text. Each is a JSON pointer, and one of those that are kept.
    pub fn text(&self, names: &[&str]) -> Option<&str> {
        self.bytes(names)?.to_str().ok()
    }

    fn bytes(&self, names: &[&str]) -> Option<&[u8]> {
        let texts = names.iter().filter_map(|name| self.found.texts.get(*name));
        texts.map(|text| &text[..]).find(|text| !text.is_empty())
    }

    /// Where the agent works, or where its command runs.
    pub fn folder(&self) -> Result<PathBuf> {
        let named = self.bytes(&["/cwd", CURSORS_FOLDER]).unwrap_or(b".");
        let mut folder = PathBuf::from(path::os(named));
        // Hermes itself stays where it was started.
        if self.agent == Some(Agent::Hermes)
            && let Some(of_hermes) = env::var_os("TERMINAL_CWD").filter(|it| !it.is_empty())
        {
            folder = of_hermes.into();
        }
        if let Some(workdir) = self.bytes(self.descriptor.fields.workdir)
            && seen_from(&folder, workdir).is_dir()
        {
            folder = seen_from(&folder, workdir);
        }
        Ok(path::resolve(&std::path::absolute(folder)?))
    }

    pub fn prompt(&self) -> String {
        let prompt = self.bytes(self.descriptor.fields.prompt);
        prompt.unwrap_or_default().to_str_lossy().into()
    }

    /// Whether this prompt is the agent's own, and not the user's.
    pub fn continues_a_turn(&self) -> bool {
        let prompt = self.prompt();
        let mut starts = self.descriptor.own_prompts.iter();
        starts.any(|start| prompt.trim_start().starts_with(start))
            || self.speaker().subagent.is_some()
    }

    pub fn call_id(&self) -> Option<&str> {
        self.text(self.descriptor.fields.call)
    }

    pub fn tool(&self) -> Tool {
        let name = self.text(self.descriptor.fields.tool);
        let is_among = |tools: &str| tools.split(' ').any(|tool| Some(tool) == name);
        if is_among(self.descriptor.tools.harmless) {
            Tool::Reads
        } else if is_among(self.descriptor.tools.editing) {
            self.named_files().map_or(Tool::Command, Tool::Edits)
        } else {
            Tool::Command
        }
    }

    /// None if it is not known which they are.
    fn named_files(&self) -> Option<Vec<PathBuf>> {
        let folder = self.folder().ok()?;
        let patched = self.found.patched.names()?.iter().map(|name| &name[..]);
        let names = self.bytes(self.descriptor.fields.file).into_iter();
        let files = names.chain(patched).map(|name| seen_from(&folder, name));
        Some(files.collect::<Vec<_>>()).filter(|files| !files.is_empty())
    }

    pub fn speaker(&self) -> Speaker {
        let agent = match self.agent {
            // Cursor loads Claude's hooks.
            _ if self.found.texts.contains_key(CURSORS_FOLDER) => "Cursor",
            Some(_) => self.descriptor.short_title,
            None => "an agent",
        };
        let fields = &self.descriptor.fields;
        let session = self.text(fields.session).unwrap_or_default();
        let parent = self.text(fields.parent).map(String::from);
        match conversation::root_of(agent, session).or(parent) {
            Some(root) => Speaker {
                agent: agent.into(),
                session: root,
                subagent: Some(session.into()),
            },
            None => Speaker {
                agent: agent.into(),
                session: session.into(),
                subagent: self.text(fields.subagent).map(Into::into),
            },
        }
    }

    /// The session of the subagent that is about to start.
    pub fn child(&self) -> Option<&str> {
        self.text(self.descriptor.fields.child)
    }
}

/// The agents' tools take `~/` for the home folder.
fn seen_from(folder: &Path, name: &[u8]) -> PathBuf {
    match (name.strip_prefix(b"~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(path::os(rest)),
        _ => folder.join(path::os(name)),
    }
}
