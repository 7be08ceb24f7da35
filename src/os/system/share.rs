//! All of a user's keepers together leave half of the inotify instances and watches to editors and build tools.
//!
//! Each keeper holds a lock on a file in one folder. The file's length is the number of its watches.

use std::fs::{self, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::error::OrLog;

/// Watches are claimed so many at a time.
const STEP: usize = 32;
/// A walk asks once for each folder, and one refusal stands for them all.
const REFUSAL_LASTS: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Share {
    folder: PathBuf,
    /// None if the folder cannot be written. This keeper then counts only its own.
    own: Option<File>,
    watches: usize,
    refused: Option<Instant>,
}

/// A container can have a lower limit than the system.
fn half_of_the_limit(kind: &str) -> usize {
    let files = [
        format!("/proc/sys/fs/inotify/max_user_{kind}"),
        format!("/proc/sys/user/max_inotify_{kind}"),
    ];
    let limits = files
        .iter()
        .filter_map(|file| fs::read_to_string(file).ok()?.trim().parse::<usize>().ok());
    limits.min().unwrap_or(usize::MAX) / 2
}

/// The length of each live keeper's file, and a lock that keeps all others from claiming more meanwhile.
fn all_shares(folder: &Path) -> Result<(Vec<usize>, File)> {
    // On NFS an exclusive lock needs a file that is open for writing.
    let lock = File::create(folder.with_extension("lock"))?;
    let began = Instant::now();
    while lock.try_lock().is_err() {
        ensure!(began.elapsed() < PATIENCE, "another keeper is suspended");
        std::thread::sleep(Duration::from_millis(2));
    }
    let mut shares = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let file = File::open(&path)?;
        if file.try_lock_shared().is_ok() {
            fs::remove_file(path)?;
        } else {
            shares.push(file.metadata()?.len() as usize);
        }
    }
    Ok((shares, lock))
}

impl Share {
    /// None if wt has its half of the instances or the watches already.
    pub fn take(folder: &Path) -> Option<Self> {
        let join = || -> Result<(usize, File)> {
            if let Err(error) = fs::DirBuilder::new().mode(0o700).create(folder) {
                ensure!(folder.is_dir(), error);
            }
            let (others, _lock) = all_shares(folder)?;
            let own = File::create_new(folder.join(format!("{:016x}", fastrand::u64(..))))?;
            own.lock()?;
            Ok((others.len(), own))
        };
        let (others, own) = join()
            .or_log("other keepers' watches are not counted")
            .unzip();
        let mut share = Self {
            folder: folder.into(),
            own,
            watches: 0,
            refused: None,
        };
        let has_room = others.unwrap_or(0) < half_of_the_limit("instances") && share.grow_to(1);
        has_room.then_some(share)
    }

    /// Whether this keeper may have that many watches.
    pub fn grow_to(&mut self, wanted: usize) -> bool {
        if wanted > self.watches
            && self
                .refused
                .is_none_or(|time| time.elapsed() > REFUSAL_LASTS)
        {
            self.claim(wanted.next_multiple_of(STEP))
                .or_log("no more folders are watched");
            self.refused = (wanted > self.watches).then(Instant::now);
        }
        wanted <= self.watches
    }

    fn claim(&mut self, wanted: usize) -> Result<()> {
        let Some(own) = &self.own else {
            self.watches = wanted.min(half_of_the_limit("watches"));
            return Ok(());
        };
        let (shares, _lock) = all_shares(&self.folder)?;
        let free = half_of_the_limit("watches").saturating_sub(shares.iter().sum());
        let granted = wanted.min(self.watches + free);
        own.set_len(granted as u64)?;
        self.watches = granted;
        Ok(())
    }

    pub fn shrink_to(&mut self, needed: usize) {
        if self.watches <= needed.next_multiple_of(STEP) {
            return;
        }
        self.watches = needed.next_multiple_of(STEP);
        if let Some(own) = &self.own {
            own.set_len(self.watches as u64)
                .map_err(anyhow::Error::from)
                .or_log("the watches stay claimed");
        }
    }
}
