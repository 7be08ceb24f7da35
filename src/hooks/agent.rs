//! The hooks of coding agents, in the user's own settings.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::settings::{LAUNCHER, Settings, SettingsFile, Syntax};
use super::{Obstacle, script};
use crate::os::files;
use crate::text::show_path;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Agent {
    /// Claude Code
    Claude,
    /// Hermes Agent
    Hermes,
}

/// The agent's name for an event, wt's name for it, and the seconds that it may take.
type Hook = (&'static str, &'static str, u32);

const CLAUDE: &[Hook] = &[
    ("SessionStart", "session-start", 60),
    ("Stop", "turn-end", 60),
    ("SessionEnd", "session-end", 60),
    ("WorktreeCreate", "tree-create", 600),
    ("WorktreeRemove", "tree-remove", 600),
];

// Despite its name, `on_session_end` follows every turn.
const HERMES: &[Hook] = &[
    ("on_session_start", "session-start", 60),
    ("on_session_end", "turn-end", 60),
    ("on_session_finalize", "session-end", 300),
];

impl Agent {
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Hermes => "hermes",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Hermes => "Hermes",
        }
    }
}

pub struct AgentHooks {
    agent: Agent,
    hooks: &'static [Hook],
    folder: PathBuf,
    file: SettingsFile,
}

impl AgentHooks {
    pub fn of(agent: Agent) -> Result<Self> {
        let (variable, folder, file, syntax, hooks) = match agent {
            Agent::Claude => ("CLAUDE_CONFIG_DIR", ".claude", "settings.json", Syntax::Json, CLAUDE),
            Agent::Hermes => ("HERMES_HOME", ".hermes", "config.yaml", Syntax::Yaml, HERMES),
        };
        let folder = match env::var_os(variable).filter(|folder| !folder.is_empty()) {
            Some(folder) => std::path::absolute(folder)?,
            None => env::home_dir().with_context(|| format!("neither HOME nor {variable} is set"))?.join(folder),
        };
        Ok(Self { agent, hooks, file: SettingsFile { path: folder.join(file), syntax }, folder })
    }

    pub fn settings_path(&self) -> &Path {
        &self.file.path
    }

    pub fn install(&self) -> Result<()> {
        let write_launcher = || {
            files::make_folders(&self.folder)?;
            script::write_launcher(&self.launcher())
        };
        // The agent may have laid its settings out anew, and the user may have changed a timeout.
        if self.are_all_in(&self.file.read()?)? {
            return write_launcher();
        }
        let entry = |&(event, action, timeout): &Hook| {
            let command = self.command(action)?;
            Ok(match self.agent {
                Agent::Claude => {
                    (event, json!({"hooks": [{"type": "command", "command": command, "timeout": timeout}]}))
                }
                Agent::Hermes => (event, json!({"command": command, "timeout": timeout})),
            })
        };
        self.file.install(self.hooks.iter().map(entry).collect::<Result<_>>()?, write_launcher)
    }

    /// Whether any were installed.
    pub fn uninstall(&self) -> Result<bool> {
        let found = self.file.uninstall()?;
        let launcher = self.launcher();
        if launcher.exists() {
            files::remove_file(&launcher)?;
            // Fails, as it should, unless the folder was there for wt's sake alone.
            let _ = fs::remove_dir(&self.folder);
        }
        Ok(found)
    }

    /// What keeps the hooks from running, if anything does.
    pub fn obstacle(&self) -> Result<Option<Obstacle>> {
        let settings = self.file.read()?;
        let install = format!("wt hooks install --agent {}", self.agent.name());
        let path = show_path(&self.file.path);
        let is_on = |key| {
            settings.scalar(key).is_some_and(|value| ["true", "yes", "on", "1"].contains(&&*value.to_lowercase()))
        };
        let (cause, fix) = match self.agent {
            _ if !self.are_all_in(&settings)? => (format!("they are not installed in {path}"), install),
            _ if !script::launcher_works(&self.launcher(), true) => ("they cannot find wt".into(), install),
            Agent::Claude if serde_json::from_str::<Value>(settings.text().trim_start_matches('\u{feff}')).is_err() => {
                ("Claude Code loads no settings from a file with comments".into(), format!("take them out of {path}"))
            }
            Agent::Claude if is_on("disableAllHooks") => {
                ("disableAllHooks is set".into(), format!("take it out of {path}"))
            }
            Agent::Hermes if !is_on("hooks_auto_accept") && !self.hermes_has_consent()? => (
                "Hermes has not had your consent yet".into(),
                "start hermes, and answer yes to each of wt's three hooks".into(),
            ),
            _ => return Ok(None),
        };
        Ok(Some(Obstacle { cause, fix }))
    }

    fn are_all_in(&self, settings: &Settings) -> Result<bool> {
        self.hooks
            .iter()
            .try_fold(true, |all, (event, action, _)| Ok(all && settings.commands(event) == [self.command(action)?]))
    }

    fn hermes_has_consent(&self) -> Result<bool> {
        let list = fs::read(self.folder.join("shell-hooks-allowlist.json")).unwrap_or_default();
        let list: Value = serde_json::from_slice(&list).unwrap_or_default();
        let approvals = list["approvals"].as_array().map_or(&[][..], Vec::as_slice);
        self.hooks.iter().try_fold(true, |all, (event, action, _)| {
            let command = self.command(action)?;
            Ok(all && approvals.iter().any(|approval| approval["event"] == *event && approval["command"] == command))
        })
    }

    fn launcher(&self) -> PathBuf {
        self.folder.join(LAUNCHER)
    }

    /// Names no binary: Hermes's consent is to this exact text, and dotfiles travel between machines.
    fn command(&self, action: &str) -> Result<String> {
        let launcher = self.launcher();
        let in_home = env::home_dir().and_then(|home| launcher.strip_prefix(home).ok());
        let path = in_home.unwrap_or(&launcher).to_str();
        let path =
            path.with_context(|| format!("settings cannot name {}, which is not UTF-8", show_path(&launcher)))?;
        Ok(format!(
            "{}{} {action} {}",
            if in_home.is_some() { "~/" } else { "" },
            shell_words::quote(path),
            self.agent.name()
        ))
    }
}
