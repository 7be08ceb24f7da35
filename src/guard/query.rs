//! Asking git about the caller's command, with the caller's global options and environment.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use bstr::{BString, ByteSlice};

use super::{CommandLine, NextGit};
use crate::git::locate::Location;
use crate::git::without_tracing;
use crate::os::path;
use crate::text::{quote, show, show_path};

pub struct Query<'a> {
    pub git: &'a NextGit,
    pub line: &'a CommandLine,
    location: OnceCell<Option<Location>>,
}

impl<'a> Query<'a> {
    pub fn new(git: &'a NextGit, line: &'a CommandLine) -> Self {
        Self {
            git,
            line,
            location: OnceCell::new(),
        }
    }

    /// Leaves the caller's input unread, and is out of reach of a closing window.
    pub fn command<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Command {
        let mut command = self.git.command();
        without_tracing(&mut command);
        command
            .args(self.line.globals.iter().map(|word| path::os(word)))
            .args(args);
        command
            .env("WT_INSIDE", "1")
            .env("LC_ALL", "C")
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env_remove("GIT_CONFIG");
        command.stdin(Stdio::null()).process_group(0);
        command
    }

    /// Git's output without its last line break, or `None` if git declines. A git that was killed
    /// has not declined, and must not pass for "there is nothing to save".
    pub fn ask<S: AsRef<OsStr>>(
        &self,
        args: impl IntoIterator<Item = S>,
    ) -> Result<Option<BString>> {
        let program = || show_path(&self.git.program);
        let output = self
            .command(args)
            .output()
            .with_context(|| format!("cannot run {}", program()))?;
        ensure!(
            output.status.code().is_some(),
            "{} ended by {}",
            program(),
            output.status
        );
        Ok(output.status.success().then(|| {
            output
                .stdout
                .strip_suffix(b"\n")
                .unwrap_or(&output.stdout)
                .into()
        }))
    }

    /// The repository that the command is about; `None` where git finds none.
    pub fn location(&self) -> Result<Option<Location>> {
        if let Some(known) = self.location.get() {
            return Ok(known.clone());
        }
        let found = self.locate()?;
        Ok(self.location.get_or_init(|| found).clone())
    }

    fn locate(&self) -> Result<Option<Location>> {
        const PARTS: [&str; 3] = ["--git-dir", "--git-common-dir", "--show-toplevel"];
        let ask =
            |parts: &[&str]| self.ask(["rev-parse", "--path-format=absolute"].iter().chain(parts));
        let mut found: Vec<BString> = ask(&PARTS)?
            .unwrap_or_default()
            .split_str("\n")
            .map(BString::from)
            .collect();
        if found.len() != PARTS.len() {
            // There is no checkout, or a path has a line break in it.
            found = PARTS
                .iter()
                .map_while(|part| ask(&[part]).transpose())
                .collect::<Result<_>>()?;
        }
        let mut found = found
            .iter()
            .map(|folder| path::resolve(path::os(folder).as_ref()));
        let git_dir = found.next();
        let common = found.next();
        let top = found.next();
        Ok(git_dir.zip(common).map(|(git_dir, common)| Location {
            top,
            git_dir,
            common,
        }))
    }

    /// Where a path in the command's arguments leads.
    pub fn resolve(&self, relative: &[u8]) -> PathBuf {
        let mut place = std::env::current_dir().unwrap_or_default();
        place.extend(self.line.folders.iter().map(|folder| path::os(folder)));
        path::resolve(&path::under(&place, relative))
    }

    /// The command line as `wt log` shows it. A URL may hold a password, even one with a space in it.
    pub fn label(&self) -> String {
        const LONGEST: usize = 200;
        let shown = |arg: &BString| {
            if arg.contains_str("://") && arg.contains(&b'@') {
                "URL".into()
            } else {
                quote(show(arg).as_bytes())
            }
        };
        let words = std::iter::once(&self.line.command).chain(&self.line.args);
        let line = format!("git {}", words.map(shown).collect::<Vec<_>>().join(" "));
        line.chars().take(LONGEST).collect()
    }

    /// The command, for messages.
    pub fn title(&self) -> String {
        format!("`git {}`", show(&self.line.command))
    }
}
