//! A stand-in for Claude Code, which sends its messages to the hooks that wt has installed.

use std::fs;
use std::io::{Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::process::measure;
use super::repo::unique;
use super::sandbox::Sandbox;

/// One conversation in one checkout.
pub struct Agent<'a> {
    sandbox: &'a Sandbox,
    folder: &'a Path,
    session: String,
    settings: Value,
}

impl<'a> Agent<'a> {
    pub fn start(sandbox: &'a Sandbox, folder: &'a Path) -> Result<Self> {
        let settings = sandbox.home().join(".claude/settings.json");
        if !settings.exists() {
            sandbox.wt(folder, &["hooks", "install", "--agent", "claude"])?;
        }
        Ok(Self {
            sandbox,
            folder,
            session: unique("session"),
            settings: serde_json::from_slice(&fs::read(settings)?)?,
        })
    }

    pub fn prompt(&self, prompt: &str) -> Result<()> {
        self.send("UserPromptSubmit", json!({"prompt": prompt}))
    }

    /// With an edit tool, which names its file.
    pub fn write(&self, file: &str, content: &str) -> Result<()> {
        let path = self.folder.join(file);
        self.call("Write", json!({"file_path": path}), || {
            Ok(fs::write(&path, content)?)
        })
    }

    pub fn shell(&self, script: &str) -> Result<()> {
        self.call("Bash", json!({"command": script}), || {
            self.sandbox.sh(self.folder, script).map(drop)
        })
    }

    pub fn stop(&self) -> Result<()> {
        self.send("Stop", json!({}))
    }

    fn call(&self, tool: &str, input: Value, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let call = json!({"tool_name": tool, "tool_input": input, "tool_use_id": unique("call")});
        self.send("PreToolUse", call.clone())?;
        work()?;
        self.send("PostToolUse", call)
    }

    fn send(&self, event: &str, mut message: Value) -> Result<()> {
        message["hook_event_name"] = json!(event);
        message["session_id"] = json!(self.session);
        message["cwd"] = json!(self.folder);
        let mut input = tempfile::tempfile()?;
        input.write_all(message.to_string().as_bytes())?;
        input.rewind()?;
        let hook = self.settings["hooks"][event][0]["hooks"][0]["command"]
            .as_str()
            .with_context(|| format!("wt has no hook for {event}"))?;
        let mut shell = self.sandbox.command(self.folder, "sh", &["-c", hook])?;
        measure(shell.stdin(input)).map(drop)
    }
}
