//! What the guard puts off in a repository that is not in use: adopting a tree, and reaping.
//!
//! A test suite deletes its repository a moment after git returns, and fails if anything writes there.
//! So such a job waits in the user's state until the next prompt or for a minute, and lapses with its repository.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::entering::hold_or_watch;
use super::{current, wake_keeper};
use crate::error::OrLog;
use crate::git::locate::is_git_dir;
use crate::git::{Hasher, Worktree};
use crate::name::Raw;
use crate::os::lock::Lock;
use crate::os::process::{Identity, Liveness};
use crate::os::time::Time;
use crate::os::{child, durable, files, path};
use crate::state::{Access, Project, notices, user};

const WAIT: u64 = 60;
const POLL: Duration = Duration::from_millis(200);
/// What tells a keeper where git and its settings are. The timer may have been started with other values.
const VARIABLES: [&str; 7] = [
    "PATH",
    "HOME",
    "XDG_CONFIG_HOME",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "WT_POLL",
];

pub enum DeferredJob<'a> {
    /// Work was saved, so `wt list --all` is to know the repository.
    Register,
    Reap,
    Adopt(&'a Worktree),
}

#[derive(Serialize, Deserialize)]
struct StoredJob {
    common: Raw,
    /// Making or removing a tree shows the user's trust, as it does anywhere.
    shows_trust: bool,
    /// The git folder of a tree to adopt.
    tree: Option<Raw>,
    session: Option<Identity>,
    variables: Vec<(String, Raw)>,
    time: Time,
}

fn folder() -> Result<PathBuf> {
    Ok(user::location()?.join("errands"))
}

fn waiting() -> Result<Vec<(PathBuf, StoredJob)>> {
    let folder = folder()?;
    let mut jobs = Vec::new();
    for file in files::names_in(&folder)?
        .iter()
        .filter(|name| name.ends_with(b".json"))
        .map(|name| path::under(&folder, name))
    {
        let Some(content) = files::read(&file)? else {
            continue;
        };
        match serde_json::from_slice::<StoredJob>(&content) {
            Ok(stored) if is_git_dir(stored.common()) => jobs.push((file, stored)),
            _ => files::remove_file(&file)?,
        }
    }
    Ok(jobs)
}

pub fn put_off(project: &Project, job: DeferredJob) -> Result<()> {
    let value = |name: &str| {
        Some((
            name.into(),
            Raw::of(std::env::var_os(name)?.as_encoded_bytes()),
        ))
    };
    let stored = StoredJob {
        common: Raw::of(path::bytes(&project.repo.common)),
        shows_trust: !matches!(job, DeferredJob::Register),
        tree: if let DeferredJob::Adopt(tree) = job {
            Some(Raw::of(path::bytes(&tree.git_dir)))
        } else {
            None
        },
        session: current(),
        variables: VARIABLES.into_iter().filter_map(value).collect(),
        time: Time::now(),
    };
    user::folder()?;
    durable::private_folder(&folder()?)?;
    let name = Hasher::digest(&serde_json::to_vec(&(
        &stored.common,
        &stored.tree,
        stored.shows_trust,
    ))?);
    durable::write_unsynced(
        &folder()?.join(format!("{name}.json")),
        &serde_json::to_vec(&stored)?,
    )?;
    notices::ring()?;
    if timer_lock()?.is_some() {
        user::pass_on(child::background_wt()?.arg("__errands")).spawn()?;
    }
    Ok(())
}

fn timer_lock() -> Result<Option<Lock>> {
    Lock::within(&folder()?.join("timer"), Duration::ZERO)
}

/// For the prompt.
pub fn run_all() -> Result<()> {
    for (file, _) in waiting()? {
        run(&file).or_log("an errand has failed");
    }
    Ok(())
}

/// Whoever deletes the file does the job.
pub fn run(file: &Path) -> Result<()> {
    let Some(content) = files::read(file)? else {
        return Ok(());
    };
    let stored: StoredJob = serde_json::from_slice(&content)?;
    if std::fs::remove_file(file).is_err() {
        return Ok(());
    }
    let access = if stored.shows_trust {
        Access::Trusting
    } else {
        Access::Automatic
    };
    let project = Project::at(stored.common(), access)?.met_in_passing();
    let tree = stored
        .tree
        .as_ref()
        .and_then(|git_dir| project.repo.worktree_of(path::os(git_dir).as_ref()));
    if let Some(tree) = tree.filter(Worktree::is_present) {
        hold_or_watch(
            &project,
            stored
                .session
                .filter(|session| session.life() == Liveness::Alive),
            &tree,
        )?;
    }
    if files::exists(&project.state()) {
        project.register();
        wake_keeper(&project.repo.common);
    }
    Ok(())
}

/// The one process that does the jobs for which no prompt comes. It ends when none is left.
pub fn keep_time() -> Result<()> {
    // Whoever added one a moment ago saw the lock held, and started no other timer.
    while !waiting()?.is_empty() {
        // Wait a little: a process that only tests the lock holds it for an instant.
        let Some(_lock) = Lock::within(&folder()?.join("timer"), POLL)? else {
            return Ok(());
        };
        while let Some((file, oldest)) =
            waiting()?.into_iter().min_by_key(|(_, stored)| stored.time)
        {
            if oldest.time.distance_from_now() <= WAIT {
                std::thread::sleep(POLL);
                continue;
            }
            let mut command = child::background_wt()?;
            command.env_clear().envs(
                oldest
                    .variables
                    .iter()
                    .map(|(name, value)| (name, path::os(value))),
            );
            command.envs(
                user::location()?
                    .parent()
                    .map(|base| ("XDG_STATE_HOME", base)),
            );
            command
                .arg("__errands")
                .arg(&file)
                .status()
                .or_log("an errand could not be started");
            files::remove_file(&file)?;
        }
    }
    Ok(())
}

impl StoredJob {
    fn common(&self) -> &Path {
        path::os(&self.common).as_ref()
    }
}
