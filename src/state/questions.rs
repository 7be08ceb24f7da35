//! Asking the keeper what has changed in a checkout.
//!
//! The question is a named pipe that appears in a watched folder. The system reports events in order, so when the keeper
//! learns of the question, it has learned of every write before it, or that events were lost.
//!
//! A write through a mapping gives no event until the file is closed. So the keeper first looks at what processes hold,
//! then renames the pipe, and answers at that event, which follows those of all files that were closed meanwhile.

use std::collections::HashSet;
use std::fs::{File, OpenOptions};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::standing;
use crate::git::{Hasher, Oid, STATE_FOLDER};
use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::lock::{self, Lock};
use crate::os::process::PidSpace;
use crate::os::{durable, path};

/// After this, walking is quicker.
const PATIENCE: Duration = Duration::from_millis(250);

/// What a walk of a checkout has found, and what file events have added since.
#[derive(Clone, Serialize, Deserialize)]
pub struct Known {
    /// The inode of the checkout's folder.
    pub root: u64,
    pub tree: Oid,
    /// Each stands for its neighbours and all below it. Every other folder holds just what `tree` has.
    pub paths: HashSet<RepoPath>,
}

pub fn folder(common: &Path) -> PathBuf {
    common.join(STATE_FOLDER).join("questions")
}

/// A repository can have a keeper in each container.
fn key_of(git_dir: &Path) -> String {
    let PidSpace {
        boot, namespace, ..
    } = PidSpace::here();
    Hasher::digest(&[boot.as_bytes(), namespace.as_bytes(), path::bytes(git_dir)].concat())
        .to_string()[..12]
        .into()
}

/// Held by a keeper that answers. One that polls does not.
fn sign(common: &Path) -> PathBuf {
    common
        .join(STATE_FOLDER)
        .join(format!("locks/answers-{}", key_of(common)))
}

pub fn is_answered(common: &Path) -> bool {
    lock::is_held(&sign(common)) && !standing::is_a_visitor(common)
}

/// A list would otherwise wait for a suspended keeper once for each tree.
static HAS_WAITED_IN_VAIN: AtomicBool = AtomicBool::new(false);

/// A question, as the command has it. The command can do other work while the keeper does its part.
pub struct Asked {
    file: PathBuf,
    pipe: File,
}

pub fn ask(common: &Path, git_dir: &Path) -> Result<Asked> {
    ensure!(
        !HAS_WAITED_IN_VAIN.load(Ordering::Relaxed),
        "the keeper did not answer before"
    );
    let name = format!(
        "{}-{}-{:016x}",
        key_of(common),
        key_of(git_dir),
        fastrand::u64(..)
    );
    let draft = folder(common).join(format!("draft-{name}"));
    let file = folder(common).join(name);
    files::make_fifo(&draft)?;
    // It must have a reader before the keeper sees it.
    let pipe = OpenOptions::new()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(&draft)?;
    std::fs::rename(&draft, &file)?;
    Ok(Asked { file, pipe })
}

impl Asked {
    /// None if the keeper does not know.
    pub fn await_answer(self) -> Result<Option<Known>> {
        let answer = read_in_time(self.pipe).inspect_err(|_| {
            HAS_WAITED_IN_VAIN.store(true, Ordering::Relaxed);
            let _ = files::remove_file(&self.file);
        });
        Ok(serde_json::from_slice(&answer?)?)
    }
}

fn read_in_time(mut pipe: File) -> Result<Vec<u8>> {
    let began = Instant::now();
    let mut answer = Vec::new();
    loop {
        let left = Timespec::try_from(PATIENCE.saturating_sub(began.elapsed()))?;
        if rustix::event::poll(&mut [PollFd::new(&pipe, PollFlags::IN)], Some(&left))? == 0 {
            bail!("the keeper does not answer");
        }
        match pipe.read_to_end(&mut answer) {
            Ok(_) => return Ok(answer),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// For the keeper: makes the folder, without what killed commands have left there.
pub fn clear_folder(common: &Path) -> Result<()> {
    durable::private_folder(&folder(common))?;
    files::names_in(&folder(common))?
        .iter()
        .try_for_each(|name| files::remove_file(&path::under(&folder(common), name)))
}

/// Commands ask for as long as this is held.
pub fn offer_answers(common: &Path) -> Result<Option<Lock>> {
    // A look at the lock holds it for an instant.
    Lock::within(&sign(common), Duration::from_millis(50))
}

const READY: &str = "ready-";

/// Whether that is a question to this keeper, for which it has yet to look at the processes.
pub fn is_new(common: &Path, file: &Path) -> bool {
    path::file_name(file).starts_with(key_of(common).as_bytes()) && files::exists(file)
}

/// Queues the event at which the question is answered.
pub fn mark_ready(file: &Path) -> std::io::Result<()> {
    let name = [READY.as_bytes(), path::file_name(file)].concat();
    std::fs::rename(file, file.with_file_name(path::os(&name)))
}

/// A question, as the keeper has it.
pub struct Question {
    name: String,
    pipe: File,
}

impl Question {
    /// None if this is no question that this keeper has marked as ready.
    pub fn take(common: &Path, file: &Path) -> Option<Self> {
        let name = file.file_name()?.to_str()?.strip_prefix(READY)?;
        let name = name.strip_prefix(&key_of(common))?.to_owned();
        let pipe = OpenOptions::new()
            .write(true)
            .custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW)
            .open(file);
        // The answer is an event too, and must not be taken for the question again.
        std::fs::remove_file(file).ok()?;
        let pipe = pipe.ok()?;
        let is_a_pipe = Stat::of_open(&pipe).ok()?.is_fifo();
        is_a_pipe.then_some(Self { name, pipe })
    }

    pub fn is_about(&self, git_dir: &Path) -> bool {
        self.name.starts_with(&format!("-{}", key_of(git_dir)))
    }

    pub fn answer(mut self, known: Option<Known>) -> Result<()> {
        let answer = serde_json::to_vec(&known)?;
        if answer.len() <= libc::PIPE_BUF {
            return Ok(self.pipe.write_all(&answer)?);
        }
        // The pipe may not hold all of it, and the reader may be slow.
        rustix::fs::fcntl_setfl(&self.pipe, OFlags::empty())?;
        std::thread::Builder::new().spawn(move || self.pipe.write_all(&answer))?;
        Ok(())
    }
}
