//! The settings and variables by which an agent's hooks are switched off.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::HookProblem;
use super::descriptor::Agent;
use super::settings::{SettingsFile, Syntax};
use crate::git::locate::Location;
use crate::git_hooks::script::LAUNCHER;
use crate::os::files;
use crate::text::show_path;

const CLAUDES_MANAGED_SETTINGS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

/// What switches the hooks off for an agent that is started here. `folder` has the user's settings.
pub fn find(agent: Agent, folder: &Path) -> Option<HookProblem> {
    let here = env::current_dir().unwrap_or_default();
    let top = Location::around(&here).ok().and_then(|it| it.top);
    let project = top.unwrap_or(here);
    let user = folder.join("settings.json");
    match agent {
        Agent::Claude => {
            let managed = PathBuf::from(CLAUDES_MANAGED_SETTINGS);
            let all = [
                user,
                project.join(".claude/settings.json"),
                project.join(".claude/settings.local.json"),
                managed.clone(),
            ];
            setting(&all, "disableAllHooks", "true")
                .or_else(|| setting(&[managed], "allowManagedHooksOnly", "true"))
                .or_else(|| variable("CLAUDE_CODE_SIMPLE"))
                .or_else(|| variable("CLAUDE_CODE_SAFE_MODE"))
        }
        Agent::Codex => {
            let all = [
                folder.join("config.toml"),
                project.join(".codex/config.toml"),
            ];
            setting(&all, "features.hooks", "false")
                .or_else(|| setting(&all, "features.codex_hooks", "false"))
        }
        Agent::Gemini => {
            let all = [user, project.join(".gemini/settings.json")];
            setting(&all, "hooksConfig.enabled", "false")
                .or_else(|| all.iter().find_map(|file| disabled_by_gemini(file)))
        }
        Agent::Copilot => {
            let all = [
                folder.join("config.json"),
                user,
                project.join(".github/copilot/settings.json"),
                project.join(".github/copilot/settings.local.json"),
            ];
            setting(&all, "disableAllHooks", "true")
        }
        Agent::Opencode => variable("OPENCODE_PURE"),
        Agent::Hermes => variable("HERMES_SAFE_MODE"),
    }
}

pub fn is_on(value: &str) -> bool {
    ["true", "yes", "on", "1"].contains(&&*value.to_lowercase())
}

fn variable(name: &str) -> Option<HookProblem> {
    let is_set = env::var(name).is_ok_and(|value| is_on(&value));
    is_set.then(|| HookProblem::new(format!("{name} is set"), format!("unset {name}")))
}

/// The last of the files that has the key decides.
fn setting(files: &[PathBuf], key: &str, off: &str) -> Option<HookProblem> {
    let value_in = |file| Some((file, values(file, key).pop()?));
    let (file, value) = files
        .iter()
        .map(PathBuf::as_path)
        .rev()
        .find_map(value_in)?;
    let fix = format!("take it out of {}", show_path(file));
    (value == off).then(|| HookProblem::new(format!("{key} is set to {off}"), fix))
}

fn disabled_by_gemini(file: &Path) -> Option<HookProblem> {
    let disabled = values(file, "hooksConfig.disabled");
    let has_ours = disabled.iter().any(|command| command.contains(LAUNCHER));
    let fix = format!("take them off that list in {}", show_path(file));
    has_ours.then(|| HookProblem::new("hooksConfig.disabled names some", fix))
}

/// A file that cannot be read has none.
fn values(file: &Path, key: &str) -> Vec<String> {
    if file.extension().is_some_and(|it| it == "toml") {
        return toml_values(file).remove(key).into_iter().collect();
    }
    let file = SettingsFile {
        path: file.into(),
        syntax: Syntax::Json,
    };
    let Ok(settings) = file.read() else {
        return Vec::new();
    };
    let keys: Vec<&str> = key.split('.').collect();
    settings.values(&keys).into_iter().map(Into::into).collect()
}

/// Each value by its whole dotted key, with no quotes or spaces. It reads enough of TOML for switches.
pub fn toml_values(file: &Path) -> BTreeMap<String, String> {
    let text = files::read(file).ok().flatten().unwrap_or_default();
    let mut values = BTreeMap::new();
    let mut table = String::new();
    for line in text.to_str_lossy().lines() {
        let line = line.replace([' ', '\t', '"', '\''], "");
        if let Some((name, _)) = line.strip_prefix('[').and_then(|it| it.rsplit_once(']')) {
            table = format!("{name}.");
            continue;
        }
        let line = line.split('#').next().unwrap_or_default();
        let Some((key, value)) = line.split_once('=') else {
            continue;
        };
        let Some(inline) = value.strip_prefix('{') else {
            values.insert(format!("{table}{key}"), value.into());
            continue;
        };
        let members = inline.trim_end_matches('}').split(',');
        for (member, value) in members.filter_map(|it| it.split_once('=')) {
            values.insert(format!("{table}{key}.{member}"), value.into());
        }
    }
    values
}
