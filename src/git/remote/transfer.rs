//! Pushing and fetching objects that are kept in a [`SideRepo`], with no endless wait.

use std::io::Read;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::Builder;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use bstr::{BString, ByteSlice};
use rustix::process::{Pid, Signal};

use crate::git::objects::packing::in_little_memory;
use crate::git::run::login::logging_in;
use crate::git::{Config, Git, GitCall, Oid, Repo, SideRepo};
use crate::os::path;
use crate::text::{show, without_passwords};

/// A transfer may take any time, as long as git reports progress this often.
const LONGEST_SILENCE: Duration = Duration::from_secs(20);
const LARGEST_BUFFER: u64 = 6 << 20;
const SLOWEST_BYTES_A_SECOND: u64 = 20 << 10;
/// A remote that exists only for one call. It has no tracking refs, and keeps the URL off the command line.
const REMOTE: &str = "wt-backup-destination";
/// What it takes over from a remote of the user's.
const INHERITED: [&str; 5] = [
    "proxy",
    "proxyauthmethod",
    "receivepack",
    "uploadpack",
    "vcs",
];

/// Why a call to a [`Peer`] failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TransferFailure {
    Rejected,
    Login,
    Unreachable,
}

impl TransferFailure {
    pub fn of(error: &anyhow::Error) -> Self {
        const SIGNS_OF_A_LOGIN: [&str; 4] = [
            "could not read Username",
            "could not read Password",
            "uthentication",
            "Permission denied (",
        ];
        let complaint = format!("{error:#}");
        if complaint.contains("[remote rejected]") {
            Self::Rejected
        } else if SIGNS_OF_A_LOGIN.iter().any(|sign| complaint.contains(sign)) {
            Self::Login
        } else {
            Self::Unreachable
        }
    }
}

/// Another repository.
pub struct Peer {
    git: Git,
    objects: PathBuf,
    settings: Vec<(BString, BString)>,
}

impl Peer {
    /// Reached with the user's global settings alone. It is read where it is written, whatever
    /// `pushInsteadOf` says of this URL.
    pub fn at(url: &[u8], side: &SideRepo) -> Self {
        let setting = |key| (Config::key("remote", REMOTE.as_bytes(), key), url.into());
        Self {
            git: side.git.clone(),
            objects: side.common.join("objects"),
            settings: vec![setting("url"), setting("pushurl")],
        }
    }

    /// With a repository's own credentials and proxies too, and those of one of its remotes.
    pub fn with_settings_of(mut self, repo: &Repo, remote: Option<&[u8]>) -> Self {
        self.git = repo.git.clone();
        for key in INHERITED {
            if let Some(value) =
                remote.and_then(|remote| repo.config.get(Config::key("remote", remote, key)))
            {
                self.settings
                    .push((Config::key("remote", REMOTE.as_bytes(), key), value.into()));
            }
        }
        self
    }

    fn call(&self, args: &[&str]) -> GitCall {
        let mut call =
            in_little_memory(self.git.call(args)).env("GIT_OBJECT_DIRECTORY", &self.objects);
        for (key, value) in &self.settings {
            call = call.set(key.clone(), value.clone());
        }
        // Negotiating would tell the host the ids of unpushed commits.
        call = call
            .set("fetch.negotiationAlgorithm", "noop")
            .set("push.negotiate", "false");
        // They are meant for the user's branches, and a host that takes none fails the push.
        call = call.set("push.pushOption", "");
        call = call
            .set("fetch.writeCommitGraph", "false")
            .set("fetch.bundleURI", "")
            .set("fetch.unpackLimit", "1");
        call.set("pack.compression", "0")
            .set("pack.window", "0")
            .set("push.useBitmaps", "false")
    }

    /// Its refs that match one of these patterns.
    pub fn refs(&self, patterns: &[BString]) -> Result<Vec<(BString, Oid)>> {
        let call = self
            .call(&["ls-remote", "--refs", "--", REMOTE])
            .args(patterns.iter().map(|it| path::os(it)));
        let listing = while_it_moves(call, LONGEST_SILENCE)?;
        let lines = listing.lines().filter_map(|line| line.split_once_str("\t"));
        lines
            .map(|(id, name)| Ok((name.into(), Oid::parse(id)?)))
            .collect()
    }

    /// Gets what a ref reaches, and writes no ref.
    pub fn fetch(&self, name: &[u8]) -> Result<()> {
        while_it_moves(
            self.call(&FETCH).args(["--", REMOTE]).arg(path::os(name)),
            LONGEST_SILENCE,
        )
        .map(drop)
    }

    /// Sets or deletes a ref, but only if it is still at `old`; none stands for "not there".
    pub fn swap(&self, name: &[u8], old: Option<Oid>, new: Option<Oid>, bytes: u64) -> Result<()> {
        let hex = |id: Option<Oid>| id.map(String::from).unwrap_or_default();
        let lease = [b"--force-with-lease=", name, b":", hex(old).as_bytes()].concat();
        let refspec = [hex(new).as_bytes(), b":", name].concat();
        let call = self.call(&[
            "push",
            "--progress",
            "--no-verify",
            "--no-thin",
            "--no-follow-tags",
            "--no-signed",
        ]);
        let call = call
            .arg("--no-recurse-submodules")
            .arg(path::os(&lease))
            .args(["--", REMOTE]);
        // Git is silent while ssh sends what it has buffered.
        let draining = Duration::from_secs(bytes.min(LARGEST_BUFFER) / SLOWEST_BYTES_A_SECOND);
        while_it_moves(call.arg(path::os(&refspec)), LONGEST_SILENCE + draining).map(drop)
    }
}

const FETCH: [&str; 8] = [
    "fetch",
    "--progress",
    "--no-tags",
    "--no-prune",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    "--no-auto-gc",
    "--refmap=",
];

/// Gets a commit by its id into this repository, and writes no ref.
pub fn fetch_commit(repo: &Repo, remote: &[u8], commit: Oid) -> Result<()> {
    let call = repo
        .git
        .call(FETCH)
        .arg("--")
        .arg(path::os(remote))
        .arg(commit.to_string());
    while_it_moves(call, LONGEST_SILENCE).map(drop)
}

fn while_it_moves(call: GitCall, longest_silence: Duration) -> Result<Vec<u8>> {
    logging_in(call, |call| until_silent(call, longest_silence))
}

/// Runs a call, and ends it with all that it has started once it has long been silent.
fn until_silent(call: &GitCall, longest_silence: Duration) -> Result<Vec<u8>> {
    let mut child = call.spawn()?;
    drop(child.stdin.take());
    let (mut output, mut errors) = child
        .stdout
        .take()
        .zip(child.stderr.take())
        .context("git has no streams")?;
    let (sender, news) = mpsc::channel();
    let reader = Builder::new().spawn(move || {
        let mut all = Vec::new();
        output.read_to_end(&mut all).map(|_| all)
    })?;
    Builder::new().spawn(move || {
        let mut chunk = [0; 4096];
        while let Ok(length @ 1..) = errors.read(&mut chunk) {
            let _ = sender.send(chunk[..length].to_vec());
        }
    })?;

    let mut said = Vec::new();
    let mut last_heard = Instant::now();
    let status = loop {
        match news.recv_timeout(Duration::from_millis(200)) {
            Ok(chunk) => {
                said.extend(chunk);
                last_heard = Instant::now();
            }
            Err(RecvTimeoutError::Disconnected) => break child.wait()?,
            // An ssh that stays for later connections keeps the stream open.
            Err(RecvTimeoutError::Timeout) => match child.try_wait()? {
                Some(status) => break status,
                None if last_heard.elapsed() < longest_silence => {}
                None => {
                    // It writes only in a temporary folder, or a pack that git clears away.
                    let _ =
                        rustix::process::kill_process_group(Pid::from_child(&child), Signal::KILL);
                    child.wait()?;
                    bail!("no answer in {} seconds", longest_silence.as_secs());
                }
            },
        }
    };
    if !status.success() {
        bail!(
            "{}",
            complaint_in(&said).unwrap_or(format!("git ended with {status}"))
        );
    }
    Ok(reader
        .join()
        .map_err(|_| anyhow!("git's output was lost"))??)
}

/// The lines that say what went wrong, without progress and advice.
fn complaint_in(said: &[u8]) -> Option<String> {
    const NOISE: [&str; 8] = [
        "hint:",
        "To ",
        "Total ",
        "Delta compression",
        "Please make sure",
        "and the repository",
        "error: failed to push",
        "remote: Total",
    ];
    let lines = said
        .split(|byte| matches!(byte, b'\n' | b'\r'))
        .map(|line| show(line.trim()));
    let is_progress = |line: &String| line.contains(" objects: ") || line.contains(" deltas: ");
    let causes: Vec<String> = lines
        .filter(|line| {
            !line.is_empty()
                && !is_progress(line)
                && !NOISE.iter().any(|start| line.starts_with(start))
        })
        .map(|line| {
            without_passwords(
                line.trim_start_matches("fatal: ")
                    .trim_start_matches("error: "),
            )
        })
        .take(4)
        .collect();
    if causes.is_empty() {
        None
    } else {
        Some(causes.join("; "))
    }
}
