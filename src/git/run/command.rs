//! Running git, sealed off from the caller's environment and terminal.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::program;
use crate::git::Oid;
use crate::os::{child, path};
use crate::text::{show, show_lines, show_path, without_passwords};

#[derive(Debug, thiserror::Error)]
#[error("git {command} failed: {complaint}")]
pub struct GitFailed {
    pub command: String,
    /// Git's own words, safe for a terminal.
    pub complaint: String,
}

impl GitFailed {
    /// What an error says, or only git's own words where it is the failure of that command.
    pub fn words_of(command: &str, error: &(dyn std::error::Error + 'static)) -> String {
        match error.downcast_ref::<Self>() {
            Some(failed) if failed.command == command => failed.complaint.clone(),
            _ => error.to_string(),
        }
    }

    /// Whether a fetch has asked for a ref that the remote does not have.
    pub fn is_for_an_unknown_ref(error: &anyhow::Error) -> bool {
        let failed = error.downcast_ref::<Self>();
        failed.is_some_and(|it| it.complaint.contains("couldn't find remote ref"))
    }
}

/// A caller inside a git hook has these set, and they would send writes to the wrong tree.
const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_SOURCE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

const NO_PROMPTS: [(&str, &str); 5] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("SSH_ASKPASS", ""),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GCM_INTERACTIVE", "never"),
];

pub fn without_repository_variables(command: &mut Command) -> &mut Command {
    REPOSITORY_VARIABLES
        .iter()
        .fold(command, |command, name| command.env_remove(name))
}

/// A program that traces its git must not find wt's calls in the trace.
pub fn without_tracing(command: &mut Command) -> &mut Command {
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"GIT_TRACE"))
    {
        command.env_remove(name);
    }
    command
}

#[derive(Clone, Copy, PartialEq)]
enum Isolation {
    Foreground,
    OwnGroup,
    OwnSession,
}

/// One run of git.
#[must_use]
pub struct GitCall {
    folder: PathBuf,
    args: Vec<OsString>,
    variables: Vec<(&'static str, OsString)>,
    settings: Vec<(BString, BString)>,
    input: Vec<u8>,
    isolation: Isolation,
}

impl GitCall {
    /// Git as the user would run it in that folder, hooks and all.
    pub fn in_folder<S: AsRef<OsStr>>(folder: &Path, args: impl IntoIterator<Item = S>) -> Self {
        let variables = vec![("WT_INSIDE", "1".into())];
        let settings = Vec::new();
        Self {
            folder: folder.to_owned(),
            args: Vec::new(),
            variables,
            settings,
            input: Vec::new(),
            isolation: Isolation::OwnGroup,
        }
        .args(args)
    }

    pub fn starting_in(mut self, folder: &Path) -> Self {
        self.folder = folder.to_owned();
        self
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.args
            .extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name, value.as_ref().to_owned()));
        self
    }

    pub fn set(mut self, key: impl Into<BString>, value: impl Into<BString>) -> Self {
        self.settings.push((key.into(), value.into()));
        self
    }

    pub fn index(self, file: &Path) -> Self {
        self.env("GIT_INDEX_FILE", file)
    }

    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    /// Input with each item ended by `end`.
    pub fn input_list<T: AsRef<[u8]>>(
        mut self,
        items: impl IntoIterator<Item = T>,
        end: u8,
    ) -> Self {
        for item in items {
            self.input.extend(item.as_ref());
            self.input.push(end);
        }
        self
    }

    /// Not even a partial clone may fetch.
    pub fn offline(self) -> Self {
        self.env("GIT_NO_LAZY_FETCH", "1")
            .env("GIT_ALLOW_PROTOCOL", "none")
    }

    pub fn without_prompts(self) -> Self {
        NO_PROMPTS
            .iter()
            .fold(self, |call, (name, value)| call.env(name, value))
    }

    pub fn with_prompts(mut self) -> Self {
        self.variables
            .retain(|(name, _)| NO_PROMPTS.iter().all(|(quiet, _)| quiet != name));
        self
    }

    /// For calls that start filters or ssh, which would hang trying to prompt from the background.
    pub fn without_terminal(self) -> Self {
        Self {
            isolation: Isolation::OwnSession,
            ..self
        }
    }

    /// For calls that may prompt or page.
    pub fn in_foreground(self) -> Self {
        Self {
            isolation: Isolation::Foreground,
            ..self
        }
    }

    pub fn command(&self) -> Result<Command> {
        log::debug!(
            "git {}",
            without_passwords(&show(self.args.join(" ".as_ref()).as_encoded_bytes()))
        );
        let mut command = Command::new(program::real_git()?);
        without_tracing(without_repository_variables(&mut command))
            .args(&self.args)
            .current_dir(&self.folder);
        command
            .env("PATH", program::path_without_guards())
            .envs(self.variables.iter().cloned());
        // Unlike `-c`, these variables take any key, whatever characters it has.
        let inherited = std::env::var("GIT_CONFIG_COUNT")
            .ok()
            .and_then(|count| count.parse().ok())
            .unwrap_or(0);
        for (n, (key, value)) in (inherited..).zip(&self.settings) {
            command
                .env(format!("GIT_CONFIG_KEY_{n}"), path::os(key))
                .env(format!("GIT_CONFIG_VALUE_{n}"), path::os(value));
        }
        command.env(
            "GIT_CONFIG_COUNT",
            (inherited + self.settings.len()).to_string(),
        );
        match self.isolation {
            Isolation::Foreground => &mut command,
            Isolation::OwnGroup => command.process_group(0),
            Isolation::OwnSession => child::without_terminal(&mut command),
        };
        Ok(command)
    }

    /// Starts git with a pipe on each stream.
    pub fn spawn(&self) -> Result<Child> {
        let started = self
            .command()?
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        started.with_context(|| format!("cannot run git in {}", show_path(&self.folder)))
    }

    /// Runs git while `feed` writes its input, and leaves the exit status to the caller.
    fn run_fed(
        &self,
        feed: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
    ) -> Result<Output> {
        let mut child = self.spawn()?;
        let mut input = child.stdin.take().context("git has no input")?;
        std::thread::scope(|scope| {
            let feeder =
                std::thread::Builder::new().spawn_scoped(scope, move || feed(&mut input))?;
            let output = child.wait_with_output()?;
            match feeder.join() {
                Ok(Err(error)) if output.status.success() => Err(error.into()),
                _ => Ok(output),
            }
        })
    }

    /// Runs git, and leaves the exit status to the caller.
    pub fn attempt(&self) -> Result<Output> {
        if self.input.is_empty() {
            return Ok(self.spawn()?.wait_with_output()?);
        }
        self.run_fed(|input| input.write_all(&self.input))
    }

    /// Git's output if it succeeded, else its complaint as an error.
    pub fn check(&self, output: Output) -> Result<Vec<u8>> {
        if output.status.success() {
            return Ok(output.stdout);
        }
        let lines = output
            .stderr
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with(b"hint:"));
        let causes = lines.map(|line| {
            line.strip_prefix(b"fatal: ")
                .or(line.strip_prefix(b"error: "))
                .unwrap_or(line)
        });
        let cause = bstr::join("; ", causes.take(4));
        let cause = if cause.is_empty() {
            output.status.to_string()
        } else {
            show_lines(cause)
        };
        Err(self.failure(cause))
    }

    fn failure(&self, complaint: String) -> anyhow::Error {
        let command = self.args.first().cloned().unwrap_or_default();
        let command = command.display().to_string();
        GitFailed { command, complaint }.into()
    }

    pub fn output(&self) -> Result<Vec<u8>> {
        self.check(self.attempt()?)
    }

    pub fn run(&self) -> Result<()> {
        self.output().map(drop)
    }

    /// A signal for wt ends git instead. An error has all that git and its hooks said.
    pub fn run_interruptibly(&self) -> Result<()> {
        let mut child = self.spawn()?;
        let mut input = child.stdin.take().context("git has no input")?;
        let output = std::thread::scope(|scope| {
            std::thread::Builder::new()
                .spawn_scoped(scope, move || input.write_all(&self.input))?;
            child::passing_signals_to(child.id(), || child.wait_with_output())
        })?;
        if output.status.success() {
            return Ok(());
        }
        let lines = output.stdout.lines().chain(output.stderr.lines());
        let said = bstr::join("\n", lines.filter(|line| !line.starts_with(b"hint:")));
        let cause = if said.trim().is_empty() {
            output.status.to_string()
        } else {
            show_lines(said.trim())
        };
        Err(self.failure(cause))
    }

    pub fn run_with(
        &self,
        feed: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
    ) -> Result<()> {
        self.check(self.run_fed(feed)?).map(drop)
    }

    /// For output that may be too large for memory.
    pub fn stream_to(&self, out: &mut dyn Write) -> Result<()> {
        let mut child = self.spawn()?;
        let (mut input, mut output) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .context("git has no streams")?;
        let copied = std::thread::scope(|scope| {
            std::thread::Builder::new()
                .spawn_scoped(scope, move || input.write_all(&self.input))?;
            let copied = io::copy(&mut output, out);
            drop(output);
            copied
        });
        let ended = child.wait_with_output();
        copied?;
        self.check(ended?).map(drop)
    }

    /// For commands whose exit status 1 means "no".
    pub fn answer(&self) -> Result<Option<Vec<u8>>> {
        let output = self.attempt()?;
        if output.status.code() == Some(1) {
            Ok(None)
        } else {
            self.check(output).map(Some)
        }
    }

    pub fn lines(&self) -> Result<Vec<BString>> {
        Ok(self.output()?.lines().map(BString::from).collect())
    }

    pub fn ids(&self) -> Result<Vec<Oid>> {
        self.output()?.lines().map(Oid::parse).collect()
    }
}

/// The fields of `-z` output.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split_inclusive(|byte| *byte == 0)
        .map(|field| field.strip_suffix(b"\0").unwrap_or(field))
}
