//! The hooks of coding agents, in the user's own settings.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use bstr::ByteSlice;
use serde_json::{Value, json};

use super::descriptor::{Agent, Descriptor, Hook, Layout};
use super::settings::{AgentSettings, SettingsFile, Syntax};
use super::{HookProblem, switches};
use crate::error::failure;
use crate::git_hooks::script::{self, LAUNCHER};
use crate::os::{durable, files, path, program};
use crate::text::show_path;

const PLUGIN: &str = include_str!("../../hooks/opencode.js");

pub struct AgentHooks {
    agent: Agent,
    descriptor: &'static Descriptor,
    folder: PathBuf,
    file: SettingsFile,
}

impl AgentHooks {
    /// In the settings that the agent reads now.
    pub fn of(agent: Agent) -> Result<Self> {
        let folder = Self::folder_of(agent)?;
        let named = if agent == Agent::Hermes {
            files::read(&folder.join("active_profile"))?
        } else {
            None
        };
        let named = named.unwrap_or_default();
        Ok(match named.trim() {
            name if name == b"default" || !path::is_confined(name) => Self::at(agent, folder),
            name => Self::at(agent, path::under(&folder.join("profiles"), name)),
        })
    }

    /// In all settings where they may have been installed: Hermes has one set for each profile.
    pub fn everywhere(agent: Agent) -> Result<Vec<Self>> {
        let folder = Self::folder_of(agent)?;
        let profiles = folder.join("profiles");
        let names = if agent == Agent::Hermes {
            files::names_in(&profiles)?
        } else {
            Vec::new()
        };
        let folders = names
            .iter()
            .map(|name| path::under(&profiles, name))
            .filter(|profile| profile.is_dir());
        Ok([folder]
            .into_iter()
            .chain(folders)
            .map(|folder| Self::at(agent, folder))
            .collect())
    }

    fn folder_of(agent: Agent) -> Result<PathBuf> {
        let descriptor = agent.descriptor();
        let (variable, below) = descriptor.variable;
        Ok(
            match env::var_os(variable).filter(|folder| !folder.is_empty()) {
                Some(named) => path::under(&std::path::absolute(named)?, below.as_bytes()),
                None => env::home_dir()
                    .with_context(|| format!("neither HOME nor {variable} is set"))?
                    .join(descriptor.folder),
            },
        )
    }

    fn at(agent: Agent, folder: PathBuf) -> Self {
        let descriptor = agent.descriptor();
        let syntax = if descriptor.layout == Layout::Yaml {
            Syntax::Yaml
        } else {
            Syntax::Json
        };
        Self {
            agent,
            descriptor,
            file: SettingsFile {
                path: folder.join(descriptor.file),
                syntax,
            },
            folder,
        }
    }

    pub fn settings_path(&self) -> &Path {
        &self.file.path
    }

    pub fn is_agent_installed(&self) -> bool {
        program::programs_in(&program::path_folders(), self.descriptor.name)
            .next()
            .is_some()
    }

    pub fn install(&self) -> Result<()> {
        let write_launcher = || {
            files::make_folders(&self.folder)?;
            script::write_launcher(&self.launcher())
        };
        if let Some(text) = self.own_file()? {
            if files::exists(&self.file.path) && !self.has_own_file()? {
                return Err(failure(
                    format!("{} is not wt's", show_path(&self.file.path)),
                    "give that file another name",
                ));
            }
            write_launcher()?;
            files::make_folders_above(&self.file.path)?;
            return durable::write(&self.file.path, text.as_bytes());
        }
        // The agent may have laid its settings out anew, and the user may have changed a timeout.
        if self.are_all_in()? {
            return write_launcher();
        }
        let entries = self
            .descriptor
            .hooks
            .iter()
            .map(|hook| Ok((hook.event, self.entry(hook)?)));
        self.file
            .install(entries.collect::<Result<_>>()?, write_launcher)
    }

    /// Whether any were installed.
    pub fn uninstall(&self) -> Result<bool> {
        let found = if self.own_file()?.is_none() {
            self.file.uninstall()?
        } else if self.has_own_file()? {
            files::remove_file(&self.file.path)?;
            files::remove_empty_folders_above(&self.folder, self.descriptor.file.as_bytes());
            true
        } else {
            false
        };
        let launcher = self.launcher();
        if launcher.exists() {
            files::remove_file(&launcher)?;
            files::remove_if_empty(&self.folder);
        }
        Ok(found)
    }

    /// What keeps the hooks from running, if anything does.
    pub fn obstacle(&self) -> Result<Option<HookProblem>> {
        let install = format!("wt hooks install --agent {}", self.descriptor.name);
        if !self.are_all_in()? {
            return Ok(Some(self.what_is_missing(install)?));
        }
        if !script::launcher_works(&self.launcher(), true) {
            return Ok(Some(HookProblem::new("they cannot find wt", install)));
        }
        match switches::find(self.agent, &self.folder) {
            None => self.obstacle_in_settings(),
            switch => Ok(switch),
        }
    }

    fn what_is_missing(&self, install: String) -> Result<HookProblem> {
        let has_launcher = files::exists(&self.launcher());
        let text = files::read(&self.file.path)?.unwrap_or_default();
        if text.contains_str(LAUNCHER) && !text.contains_str("before-tool") {
            let missed = "they miss its edit tools and all others but the shell, the end of each \
                call, and some ends of a turn";
            return Ok(HookProblem {
                are_outdated: true,
                ..HookProblem::new(missed, install)
            });
        }
        let some = if has_launcher { "some" } else { "they" };
        let path = show_path(&self.file.path);
        Ok(HookProblem::new(
            format!("{some} are not installed in {path}"),
            install,
        ))
    }

    fn obstacle_in_settings(&self) -> Result<Option<HookProblem>> {
        if self.own_file()?.is_some() {
            return Ok(None);
        }
        let settings = self.file.read()?;
        let path = show_path(&self.file.path);
        let is_on = |key| settings.scalar(key).is_some_and(switches::is_on);
        let has_comments =
            serde_json::from_str::<Value>(settings.text().trim_start_matches('\u{feff}')).is_err();
        let (cause, fix) = match self.agent {
            Agent::Claude | Agent::Codex if has_comments => (
                format!(
                    "{} loads no settings from a file with comments",
                    self.descriptor.title
                ),
                format!("take them out of {path}"),
            ),
            Agent::Codex => return Ok(self.obstacle_in_codexs_trust(&settings)),
            Agent::Hermes if !is_on("hooks_auto_accept") && !self.hermes_has_consent()? => (
                "Hermes has not had your consent yet".into(),
                "start hermes, and answer yes to each of wt's hooks".into(),
            ),
            _ => return Ok(None),
        };
        Ok(Some(HookProblem::new(cause, fix)))
    }

    fn entry(&self, hook: &Hook) -> Result<Value> {
        let command = self.command(hook.action)?;
        let seconds = hook.seconds;
        let mut entry = match self.descriptor.layout {
            Layout::Groups { units } => {
                json!({"hooks": [{"type": "command", "command": command, "timeout": seconds * units}]})
            }
            Layout::Yaml => json!({"command": command, "timeout": seconds}),

            Layout::OwnJson | Layout::Plugin => {
                json!({"type": "command", "bash": command, "timeoutSec": seconds})
            }
        };
        let tools = &self.descriptor.tools;
        if hook.action.ends_with("-tool") && tools.can_be_excepted {
            let harmless = tools.harmless.replace(' ', "|");
            entry["matcher"] = format!("^(?!(?:{harmless})$).*").into();
        }
        Ok(entry)
    }

    /// Its text, for an agent whose hooks are in a file of wt's own.
    fn own_file(&self) -> Result<Option<String>> {
        Ok(match self.descriptor.layout {
            Layout::Groups { .. } | Layout::Yaml => None,
            Layout::Plugin => Some(PLUGIN.replace("@HARMLESS@", self.descriptor.tools.harmless)),
            Layout::OwnJson => {
                let lists = self
                    .descriptor
                    .hooks
                    .iter()
                    .map(|hook| Ok((hook.event.into(), json!([self.entry(hook)?]))));
                let hooks: serde_json::Map<String, Value> = lists.collect::<Result<_>>()?;
                Some(serde_json::to_string_pretty(&json!({"version": 1, "hooks": hooks}))? + "\n")
            }
        })
    }

    fn has_own_file(&self) -> Result<bool> {
        Ok(files::read(&self.file.path)?.is_some_and(|text| text.contains_str(LAUNCHER)))
    }

    fn are_all_in(&self) -> Result<bool> {
        if let Some(text) = self.own_file()? {
            return Ok(files::read(&self.file.path)? == Some(text.into_bytes()));
        }
        let settings = self.file.read()?;
        let is_in = |hook: &Hook| {
            self.command(hook.action)
                .map(|command| settings.commands(hook.event) == [command])
        };
        self.descriptor
            .hooks
            .iter()
            .try_fold(true, |all, hook| Ok(all && is_in(hook)?))
    }

    /// It notes each hook that is trusted or switched off, under a key such as `PATH/hooks.json:pre_tool_use:0:0`.
    fn obstacle_in_codexs_trust(&self, settings: &AgentSettings) -> Option<HookProblem> {
        let config = switches::toml_values(&self.folder.join("config.toml"));
        self.descriptor.hooks.iter().find_map(|hook| {
            let (group, number) = settings.position(hook.event)?;
            let name = format!("hooks.json:{}:{group}:{number}", hook.event.to_lowercase());
            let noted = |what: &str| {
                let end = format!("{name}.{what}");
                let mut all = config.iter();
                let found = all.find(|(key, _)| key.replace('_', "").ends_with(&end));
                found.map(|(_, value)| value.as_str())
            };
            if noted("enabled") == Some("false") {
                let cause = format!("the one for {} is switched off", hook.event);
                return Some(HookProblem::new(
                    cause,
                    "start codex, and switch it on in /hooks",
                ));
            }
            noted("trustedhash").is_none().then(|| {
                HookProblem::new(
                    "Codex has not been told to trust them",
                    "start codex, and trust wt's hooks when it asks",
                )
            })
        })
    }

    fn hermes_has_consent(&self) -> Result<bool> {
        let list = fs::read(self.folder.join("shell-hooks-allowlist.json")).unwrap_or_default();
        let list: Value = serde_json::from_slice(&list).unwrap_or_default();
        let approvals = list["approvals"].as_array().map_or(&[][..], Vec::as_slice);
        self.descriptor.hooks.iter().try_fold(true, |all, hook| {
            let command = self.command(hook.action)?;
            Ok(all
                && approvals.iter().any(|approval| {
                    approval["event"] == hook.event && approval["command"] == command
                }))
        })
    }

    fn launcher(&self) -> PathBuf {
        self.folder.join(LAUNCHER)
    }

    /// Names no binary: an agent's consent is to this exact text, and dotfiles travel between machines.
    fn command(&self, action: &str) -> Result<String> {
        let launcher = self.launcher();
        let in_home = env::home_dir().and_then(|home| launcher.strip_prefix(home).ok());
        let path = in_home.unwrap_or(&launcher).to_str();
        let path = path.with_context(|| {
            format!(
                "settings cannot name {}, which is not UTF-8",
                show_path(&launcher)
            )
        })?;
        let home = if in_home.is_some() { "~/" } else { "" };
        // Gemini and Copilot refuse a command whose hook fails, even for want of the script. Hermes uses no shell.
        let never_fails = if action.starts_with("tree-") || self.agent == Agent::Hermes {
            ""
        } else {
            " || true"
        };
        Ok(format!(
            "{home}{} {action} {}{never_fails}",
            shell_words::quote(path),
            self.descriptor.name
        ))
    }
}
