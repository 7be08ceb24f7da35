//! `flock` locks. The system releases them when their holder dies, so none goes stale.

use std::fs::{File, OpenOptions, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::text::show_path;

#[derive(Debug)]
pub struct Lock(File);

fn cannot_lock(path: &Path) -> String {
    format!("cannot lock {}", show_path(path))
}

fn open(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).truncate(false).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    options.open(path).with_context(|| cannot_lock(path))
}

impl Lock {
    pub fn exclusive(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock().with_context(|| cannot_lock(path))?;
        Ok(Self(file))
    }

    pub fn shared(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock_shared().with_context(|| cannot_lock(path))?;
        Ok(Self(file))
    }

    /// An exclusive lock, or `None` if another process still has it after `patience`.
    pub fn within(path: &Path, patience: Duration) -> Result<Option<Self>> {
        let (file, start) = (open(path)?, Instant::now());
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self(file))),
                Err(TryLockError::WouldBlock) if start.elapsed() >= patience => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
                Err(TryLockError::Error(error)) => return Err(error).with_context(|| cannot_lock(path)),
            }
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
