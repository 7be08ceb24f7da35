//! Claude Code's setting `worktree.baseRef`, which it leaves to the hook that makes its trees.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Agent, AgentHooks};
use crate::os::files;

#[derive(Clone, Copy, PartialEq)]
pub enum BaseRef {
    /// The remote's default branch.
    Fresh,
    /// The commit that Claude Code stands on.
    Head,
}

impl BaseRef {
    /// A project's local settings come before its shared ones, and those before the user's.
    /// `folders` may hold the project's, and the nearest is first.
    pub fn read(folders: &[&Path]) -> Option<Self> {
        let started_in = std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from);
        let mut settings = Vec::new();
        for name in [".claude/settings.local.json", ".claude/settings.json"] {
            settings.extend(started_in.iter().map(|folder| folder.join(name)));
            settings.extend(folders.iter().map(|folder| folder.join(name)));
        }
        let users = AgentHooks::of(Agent::Claude).ok();
        settings.extend(users.map(|hooks| hooks.settings_path().to_owned()));
        settings.iter().find_map(|file| Self::in_file(file))
    }

    /// Claude Code passes over a file that does not parse.
    fn in_file(file: &Path) -> Option<Self> {
        let text = String::from_utf8(files::read(file).ok()??).ok()?;
        let settings: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
        match settings.pointer("/worktree/baseRef")?.as_str()? {
            "fresh" => Some(Self::Fresh),
            "head" => Some(Self::Head),
            _ => None,
        }
    }
}
