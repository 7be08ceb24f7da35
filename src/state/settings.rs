//! The `wt.*` keys of git's config.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};
use clap::ValueEnum;

use super::StateError;
use crate::error::Explained;
use crate::git::{Config, Repo};
use crate::os::path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Mode {
    /// A snapshot, then a wip: commit on the branch
    Commit,
    /// A snapshot, then an entry in git's stash
    Stash,
    /// A snapshot alone; nothing in the tree changes
    Snapshot,
    #[value(hide = true)]
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Cleanup {
    Never,
    Unused,
    Always,
}

/// Where new vaults go.
#[derive(Clone, Debug, PartialEq)]
pub enum VaultSetting {
    Usual,
    Under(PathBuf),
    Inside,
}

impl VaultSetting {
    fn parse(value: &BStr) -> Option<Self> {
        match value.as_bytes() {
            b"" => Some(Self::Usual),
            b"inside" => Some(Self::Inside),
            [b'~', b'/', rest @ ..] => Some(Self::Under(path::under(&std::env::home_dir()?, rest))),
            [b'/', ..] => Some(Self::Under(path::os(value).into())),
            _ => None,
        }
    }

    /// Without what a repository says.
    pub fn of_the_user(config: &Config) -> Self {
        config
            .users_own("wt.vault")
            .and_then(Self::parse)
            .unwrap_or(Self::Usual)
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub mode: Mode,
    /// The user has set `wt.mode=commit`, and so gets that commit even where no push is checked.
    pub insists_on_commits: bool,
    pub resume: bool,
    pub sync: bool,
    /// Absolute.
    pub root: PathBuf,
    pub cleanup: Cleanup,
    /// Each command as its words.
    pub setup: Vec<Vec<OsString>>,
    pub teardown: Vec<Vec<OsString>>,
    pub check: Vec<Vec<OsString>>,
    pub max_file_size: u64,
    /// Patterns for the three kinds of ignored files.
    pub cache: Vec<BString>,
    pub output: Vec<BString>,
    pub precious: Vec<BString>,
    pub hooks: bool,
    pub autosave: bool,
    /// Whether the main checkout is autosaved and guarded.
    pub main: bool,
    pub autosave_budget: u64,
    pub vault: VaultSetting,
    /// A remote's name, a URL or a folder. None while backup is off.
    pub backup: Option<BString>,
    pub backup_branch: Option<BString>,
    /// In seconds.
    pub backup_every: u64,
    pub backup_max_size: u64,
}

/// Reads keys, and keeps the first complaint.
struct KeyReader<'c> {
    config: &'c Config,
    complaint: Option<anyhow::Error>,
}

impl KeyReader<'_> {
    fn all<T>(&mut self, key: &str, expected: &str, parse: impl Fn(&BStr) -> Option<T>) -> Vec<T> {
        self.config
            .all(key.to_lowercase())
            .filter_map(|value| self.check(key, value, expected, parse(value)))
            .collect()
    }

    fn last<T>(
        &mut self,
        key: &str,
        expected: &str,
        parse: impl Fn(&BStr) -> Option<T>,
    ) -> Option<T> {
        let value = self.config.get(key.to_lowercase())?;
        self.check(key, value, expected, parse(value))
    }

    fn check<T>(
        &mut self,
        key: &str,
        value: &BStr,
        expected: &str,
        parsed: Option<T>,
    ) -> Option<T> {
        if parsed.is_none() && self.complaint.is_none() {
            let error = StateError::BadSetting {
                key: key.into(),
                value: value.into(),
                expected: expected.into(),
            };
            self.complaint = Some(error.failed());
        }
        parsed
    }

    fn flag(&mut self, key: &str) -> bool {
        self.last(key, "true or false", |value| Config::parse_flag(value))
            .unwrap_or(true)
    }

    fn size(&mut self, key: &str) -> Option<u64> {
        self.last(key, "a size such as 50m or 1g", |value| {
            parse_size(value.to_str().ok()?)
        })
    }

    /// An empty value turns off one that is set globally.
    fn text(&self, key: &str) -> Option<BString> {
        self.config
            .get(key.to_lowercase())
            .map(|value| value.trim().into())
            .filter(|value: &BString| !value.is_empty())
    }

    /// A repository must not send its user's work to a folder of its own choice.
    fn vault(&mut self) -> VaultSetting {
        let users = self.config.users_own("wt.vault");
        let expected = "inside, or in the global config a folder's full path";
        let parse = |value: &BStr| {
            VaultSetting::parse(value)
                .filter(|it| *it == VaultSetting::Inside || users == Some(value))
        };
        self.last("wt.vault", expected, parse)
            .unwrap_or_else(|| VaultSetting::of_the_user(self.config))
    }

    fn patterns(&self, key: &str) -> Vec<BString> {
        self.config
            .all(key)
            .map(|pattern| pattern.trim_start().into())
            .collect()
    }

    fn commands(&mut self, key: &str) -> Vec<Vec<OsString>> {
        let mut commands = self.all(key, "a command whose quotes are closed", |value| {
            split_words(value)
        });
        commands.retain(|words| !words.is_empty());
        commands
    }
}

fn choice<T: ValueEnum>(value: &BStr) -> Option<T> {
    T::from_str(value.to_str().ok()?.trim(), true).ok()
}

/// Each byte passes through `shell-words` as one character, so the words need not be UTF-8.
fn split_words(command: &[u8]) -> Option<Vec<OsString>> {
    let words =
        shell_words::split(&command.iter().copied().map(char::from).collect::<String>()).ok()?;
    Some(
        words
            .iter()
            .map(|word| OsString::from_vec(word.chars().map(|c| c as u8).collect()))
            .collect(),
    )
}

fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_lowercase();
    let (number, unit) =
        text.split_at(text.find(|c: char| c.is_alphabetic()).unwrap_or(text.len()));
    let power = ["", "k", "m", "g", "t"]
        .iter()
        .position(|prefix| matches!(unit.strip_prefix(prefix), Some("" | "b" | "ib")))?;
    let bytes = number.trim().parse::<f64>().ok()? * 1024f64.powi(power as i32);
    (0.0..u64::MAX as f64)
        .contains(&bytes)
        .then_some(bytes as u64)
}

fn parse_seconds(value: &BStr) -> Option<u64> {
    let text = value.to_str().ok()?.trim();
    text.parse()
        .ok()
        .or_else(|| Some(humantime::parse_duration(text).ok()?.as_secs()))
}

fn root_of(repo: &Repo, value: &BStr) -> Option<PathBuf> {
    let name = path::file_name(repo.anchor());
    let value = value.replace("{repo}", name.strip_suffix(b".git").unwrap_or(name));
    let root = match value.strip_prefix(b"~/") {
        Some(rest) => path::under(&std::env::home_dir()?, rest),
        None => path::under(repo.anchor(), &value),
    };
    (!value.is_empty()).then(|| path::resolve(&root))
}

impl Settings {
    pub fn autosaves(&self) -> bool {
        self.autosave && self.mode != Mode::Off
    }

    /// The settings, with defaults in place of bad values, and the first of those as an error.
    pub(super) fn read(repo: &Repo) -> (Self, Result<()>) {
        let mut keys = KeyReader {
            config: &repo.config,
            complaint: None,
        };
        let mode = keys.last("wt.mode", "commit, stash, snapshot or off", choice);
        let mut settings = Self {
            // With a mistyped mode, do the least that still saves.
            mode: mode.unwrap_or(if keys.complaint.is_some() {
                Mode::Snapshot
            } else {
                Mode::Commit
            }),
            insists_on_commits: mode == Some(Mode::Commit),
            resume: keys.flag("wt.resume"),
            sync: keys.flag("wt.sync"),
            root: keys
                .last("wt.root", "a folder", |value| root_of(repo, value))
                .unwrap_or_else(|| path::resolve(&repo.anchor().join(".worktrees"))),
            cleanup: keys
                .last("wt.cleanup", "never, unused or always", choice)
                .unwrap_or(Cleanup::Unused),
            setup: keys.commands("wt.setup"),
            teardown: keys.commands("wt.teardown"),
            check: keys.commands("wt.check"),
            max_file_size: keys.size("wt.maxFileSize").unwrap_or(50 << 20),
            cache: keys.patterns("wt.cache"),
            output: keys.patterns("wt.output"),
            precious: keys.patterns("wt.precious"),
            hooks: keys.flag("wt.hooks"),
            autosave: keys.flag("wt.autosave"),
            main: keys.flag("wt.main"),
            autosave_budget: keys.size("wt.autosaveBudget").unwrap_or(1 << 30),
            vault: keys.vault(),
            backup: keys
                .text("wt.backup")
                .filter(|value| Config::parse_flag(value) != Some(false)),
            backup_branch: keys.text("wt.backupBranch"),
            backup_every: keys
                .last("wt.backupEvery", "a time such as 5m", parse_seconds)
                .unwrap_or(300),
            backup_max_size: keys.size("wt.backupMaxSize").unwrap_or(100 << 20),
        };
        if repo.is_plain() {
            // Nobody chose that folder as a project, and wt writes nothing into it.
            settings.backup = None;
            settings.vault = match settings.vault {
                VaultSetting::Inside => VaultSetting::Usual,
                other => other,
            };
        }
        (settings, keys.complaint.map_or(Ok(()), Err))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_read_as_people_type_them() {
        let sizes = ["50m", "50 MB", "1.5GiB", "12", "big", "-1", "5x"].map(parse_size);
        assert_eq!(
            sizes,
            [
                Some(50 << 20),
                Some(50 << 20),
                Some(3 << 29),
                Some(12),
                None,
                None,
                None
            ]
        );
    }
}
