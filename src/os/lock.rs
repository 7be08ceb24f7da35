//! `flock` locks. The system releases them when their holder dies, so none goes stale.

use std::fs::{File, OpenOptions, TryLockError};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::{hands_off, process};
use crate::error::Explained;
use crate::text::{show_path, some_of};

/// A wait is silent for this long.
const QUIET: Duration = Duration::from_secs(2);
/// How long one holder is waited for. In a queue that moves, the time starts again.
const PATIENCE: Duration = Duration::from_secs(45);
const SHORTEST_PAUSE: Duration = Duration::from_micros(300);
const LONGEST_PAUSE: Duration = Duration::from_millis(5);

type TryLock = fn(&File) -> Result<(), TryLockError>;

#[derive(Debug)]
pub struct Lock(File);

#[derive(Debug, thiserror::Error)]
#[error("gave up waiting for {holders}, which holds {}", show_path(.file))]
pub struct LockTimeout {
    holders: String,
    file: PathBuf,
}

fn cannot_lock(path: &Path) -> String {
    format!("cannot lock {}", show_path(path))
}

fn open(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    options
        .read(true)
        .write(true)
        .mode(0o600)
        .custom_flags(libc::O_NOFOLLOW);
    if let Ok(file) = options.open(path) {
        return Ok(file);
    }
    hands_off::ensure_may_create(path)?;
    options.create(true).truncate(false);
    options.open(path).with_context(|| cannot_lock(path))
}

/// Makes a lock's file, and takes no lock.
pub fn make_file(path: &Path) -> Result<()> {
    open(path).map(drop)
}

fn holders_of(path: &Path) -> String {
    let holders = some_of(
        process::with_open(path)
            .iter()
            .map(process::Process::in_full),
    );
    if holders.is_empty() {
        "another wt".into()
    } else {
        holders
    }
}

fn gave_up(path: &Path) -> anyhow::Error {
    LockTimeout {
        holders: holders_of(path),
        file: path.to_owned(),
    }
    .failed()
}

/// Whether some process has it exclusively.
pub fn is_held(path: &Path) -> bool {
    super::files::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Where another program's `fcntl` write lock on some of these bytes begins. Closing the file drops
/// only this process's own `fcntl` locks, and wt takes none.
pub fn start_of_write_lock(path: &Path, bytes: Range<u64>) -> Option<u64> {
    use rustix::process::{Flock, FlockType, fcntl_getlk};
    let probe = Flock {
        start: bytes.start,
        length: bytes.end - bytes.start,
        ..Flock::from(FlockType::ReadLock)
    };
    let file = super::files::open(path).ok()?;
    Some(fcntl_getlk(&file, &probe).ok()??.start)
}

impl Lock {
    pub fn exclusive(path: &Path) -> Result<Self> {
        Self::wait(path, File::try_lock, PATIENCE)?.ok_or_else(|| gave_up(path))
    }

    pub fn shared(path: &Path) -> Result<Self> {
        Self::wait(path, File::try_lock_shared, PATIENCE)?.ok_or_else(|| gave_up(path))
    }

    /// For a holder that may take any time.
    pub fn in_turn(path: &Path) -> Result<Self> {
        Self::wait(path, File::try_lock, Duration::MAX)?.ok_or_else(|| gave_up(path))
    }

    /// An exclusive lock, or `None` if another process still has it after `patience`.
    pub fn within(path: &Path, patience: Duration) -> Result<Option<Self>> {
        Self::wait(path, File::try_lock, patience)
    }

    fn wait(path: &Path, try_lock: TryLock, patience: Duration) -> Result<Option<Self>> {
        let mut since = Instant::now();
        let mut last_look = Instant::now();
        let mut holders = None;
        loop {
            // It is closed between tries, so that whoever has it open is its holder.
            let file = open(path)?;
            match try_lock(&file) {
                Ok(()) => return Ok(Some(Self(file))),
                Err(TryLockError::Error(error)) => {
                    return Err(error).with_context(|| cannot_lock(path));
                }
                Err(TryLockError::WouldBlock) if since.elapsed() >= patience => return Ok(None),
                Err(TryLockError::WouldBlock) => drop(file),
            }
            if last_look.elapsed() >= QUIET {
                let now = holders_of(path);
                match &holders {
                    None => log::warn!("waiting for {now}, which holds a lock of wt's"),
                    Some(before) if *before != now => since = Instant::now(),
                    Some(_) => {}
                }
                last_look = Instant::now();
                holders = Some(now);
            }
            // Most holders are done within milliseconds.
            std::thread::sleep((since.elapsed() / 16).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        }
    }

    pub fn file(&self) -> &File {
        &self.0
    }
}

impl Drop for Lock {
    // Closing is not enough: a child that another thread is starting shares the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
