//! A stand-in for Claude Code, which sends wt's hooks what the real one does.

use std::cell::Cell;

use serde_json::{Value, json};

use super::Folder;

/// One conversation. It has hooks, and no guard.
pub struct StandIn {
    folder: Folder,
    session: String,
    subagent: Option<String>,
    calls: Cell<u32>,
}

/// A tool call that has begun.
pub struct ToolCall<'a> {
    agent: &'a StandIn,
    fields: Value,
}

impl Folder {
    /// An agent that works here. Each needs a session of its own.
    pub fn agent(&self, session: &str) -> StandIn {
        StandIn {
            folder: self.clone(),
            session: session.into(),
            subagent: None,
            calls: Cell::new(0),
        }
    }
}

impl StandIn {
    pub fn subagent(&self, name: &str) -> Self {
        Self {
            subagent: Some(name.into()),
            ..self.folder.agent(&self.session)
        }
    }

    /// A whole turn of one command.
    #[track_caller]
    pub fn turn(&self, prompt: &str, script: &str) {
        self.prompt(prompt);
        self.shell(script);
        self.stop();
    }

    #[track_caller]
    pub fn prompt(&self, prompt: &str) {
        self.send("prompt", json!({"prompt": prompt}));
    }

    #[track_caller]
    pub fn stop(&self) {
        self.send("turn-end", json!({}));
    }

    #[track_caller]
    pub fn shell(&self, script: &str) {
        let call = self.begin_command();
        self.folder.sh(script);
        call.end();
    }

    /// With an edit tool, which names its file.
    #[track_caller]
    pub fn write(&self, file: &str, content: &str) {
        let call = self.begin_edit(file);
        self.folder.write(file, content);
        call.end();
    }

    #[track_caller]
    pub fn begin_command(&self) -> ToolCall<'_> {
        self.begin("Bash", json!({"command": "make"}))
    }

    #[track_caller]
    pub fn begin_edit(&self, file: &str) -> ToolCall<'_> {
        self.begin("Write", json!({"file_path": self.folder.path.join(file)}))
    }

    #[track_caller]
    fn begin(&self, tool: &str, input: Value) -> ToolCall<'_> {
        self.calls.set(self.calls.get() + 1);
        let id = format!("call-{}", self.calls.get());
        let fields = json!({"tool_name": tool, "tool_input": input, "tool_use_id": id});
        self.send("before-tool", fields.clone());
        ToolCall {
            agent: self,
            fields,
        }
    }

    #[track_caller]
    fn send(&self, action: &str, mut message: Value) {
        message["session_id"] = json!(self.session);
        message["cwd"] = json!(self.folder.path);
        if let Some(name) = &self.subagent {
            message["agent_id"] = json!(name);
        }
        let hook = format!("exec wt __hook {action} claude");
        self.folder.pipe(message.to_string(), &hook).success();
    }
}

impl ToolCall<'_> {
    #[track_caller]
    pub fn end(self) {
        self.agent.send("after-tool", self.fields);
    }
}
