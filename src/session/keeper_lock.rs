//! The lock that makes one process the keeper, for each repository and place.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::error::OrLog;
use crate::git::{Hasher, STATE_FOLDER};
use crate::os::files::{self, Stat};
use crate::os::lock::{self, Lock};
use crate::os::process::{Identity, Place};
use crate::os::{path, program};

/// How long the last snapshots may take once the keeper is told to stop.
pub const LAST_CHANCE: Duration = Duration::from_secs(20);

/// Written into the lock's file.
#[derive(Serialize, Deserialize)]
struct Holder {
    process: Identity,
    /// When its binary was written.
    built: i64,
}

fn built() -> i64 {
    program::own()
        .ok()
        .and_then(|program| Stat::of(&program).ok()?)
        .map_or(0, |stat| stat.modified.0)
}

/// A short name for a place, fit for a file.
pub fn place_key(place: &Place) -> String {
    Hasher::digest(format!("{} {}", place.boot, place.namespace).as_bytes()).to_string()[..12]
        .into()
}

/// The path is part of the name: a repository that was moved needs a keeper that knows where it is.
fn lock_file(common: &Path, place: &Place) -> PathBuf {
    let path_key = Hasher::digest(path::bytes(common)).to_string();
    common.join(STATE_FOLDER).join(format!(
        "locks/keeper-{}-{}",
        place_key(place),
        &path_key[..8]
    ))
}

pub fn make_file(common: &Path) -> Result<()> {
    lock::make_file(&lock_file(common, Place::here()))
}

pub fn has_its_file(common: &Path) -> bool {
    files::exists(&lock_file(common, Place::here()))
}

pub fn is_held(common: &Path, place: &Place) -> bool {
    lock::is_held(&lock_file(common, place))
}

pub fn has_a_keeper(common: &Path) -> bool {
    is_held(common, Place::here())
}

fn holder(common: &Path) -> Option<Holder> {
    serde_json::from_slice(&files::read(&lock_file(common, Place::here())).ok()??).ok()
}

pub fn outdated_holder(common: &Path) -> Option<Identity> {
    holder(common)
        .filter(|holder| holder.built < built())
        .map(|holder| holder.process)
}

/// Has the keeper take its last snapshots, and waits until it has left.
pub fn stop_keeper(common: &Path) -> Result<()> {
    if has_a_keeper(common)
        && let Some(holder) = holder(common)
    {
        holder.process.terminate();
        Lock::within(&lock_file(common, Place::here()), LAST_CHANCE)?;
    }
    Ok(())
}

/// `None` if another keeper has it. One that runs an older binary is told to leave.
pub fn take(common: &Path) -> Result<Option<Lock>> {
    let file = lock_file(common, Place::here());
    // Wait a little: a process that only tests the lock holds it for an instant.
    let mut lock = Lock::within(&file, Duration::from_millis(100))?;
    if lock.is_none()
        && let Some(holder) = outdated_holder(common)
    {
        holder.terminate();
        lock = Lock::within(&file, LAST_CHANCE + Duration::from_secs(5))?;
    }
    if let (Some(lock), Some(process)) = (&lock, Identity::of(std::process::id())) {
        let holder = serde_json::to_vec(&Holder {
            process,
            built: built(),
        })?;
        // On a full disk the keeper is needed all the same.
        lock.file()
            .set_len(0)
            .and_then(|()| lock.file().write_all(&holder))
            .or_log("the lock names no holder");
    }
    Ok(lock)
}
