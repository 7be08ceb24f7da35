//! The keeper's post: a lock that one process holds, for each repository and place.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::git::STATE_FOLDER;
use crate::git::{Hasher, without_repository_variables};
use crate::os::files::{self, Stat};
use crate::os::lock::Lock;
use crate::os::process::{Identity, Place};
use crate::os::{child, durable, path, program};
use crate::session;
use crate::session::register::{Register, place_key};

/// Written into the lock's file.
#[derive(Serialize, Deserialize)]
struct Holder {
    process: Identity,
    /// When its binary was written.
    built: i64,
}

fn built() -> i64 {
    program::own().ok().and_then(|program| Stat::of(&program).ok()?).map_or(0, |stat| stat.modified.0)
}

/// The path is part of the name: a repository that was moved needs a keeper that knows where it is.
fn lock_file(common: &Path, place: &Place) -> PathBuf {
    let path_key = Hasher::digest(path::bytes(common)).to_string();
    common.join(STATE_FOLDER).join(format!("locks/keeper-{}-{}", place_key(place), &path_key[..8]))
}

/// A command rewrites this file to have the keeper try again what it had given up on.
fn bell(common: &Path) -> PathBuf {
    Register::of(common).folder().join("wake")
}

pub(super) fn last_ring(common: &Path) -> Option<Stat> {
    Stat::of(&bell(common)).ok().flatten()
}

pub fn is_manned(common: &Path, place: &Place) -> bool {
    let is_held = |file: std::fs::File| matches!(file.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock));
    files::open(&lock_file(common, place)).is_ok_and(is_held)
}

fn outdated_holder(common: &Path) -> Option<Identity> {
    let holder: Holder = serde_json::from_slice(&files::read(&lock_file(common, Place::here())).ok()??).ok()?;
    (holder.built < built()).then_some(holder.process)
}

/// Starts a keeper if there is work, and none to do it.
pub fn wake(common: &Path) -> Result<()> {
    let register = Register::of(common);
    let sessions = register.all();
    let has_chores = !files::names_in(&common.join(STATE_FOLDER).join("pending"))?.is_empty()
        || sessions.iter().any(|session| !register.is_open(session));
    if !has_chores && sessions.is_empty() {
        return Ok(());
    }
    // Rung before the look at the lock: a keeper that is leaving looks once more after letting go.
    if has_chores {
        let _ = durable::write_unsynced(&bell(common), b"");
    }
    if is_manned(common, Place::here()) && outdated_holder(common).is_none() {
        return Ok(());
    }
    let mut command = child::background_wt()?;
    without_repository_variables(&mut command).arg("__keeper").arg(common);
    for variable in [session::VARIABLE, "WT_CD_FILE", "WT_INTEGRATION", "WT_INSIDE"] {
        command.env_remove(variable);
    }
    let mut keeper = command.spawn()?;
    // A long-lived caller would otherwise keep a zombie.
    std::thread::Builder::new().spawn(move || keeper.wait())?;
    Ok(())
}

/// `None` if another keeper has the post. One that runs an older binary is told to leave.
pub(super) fn take(common: &Path) -> Result<Option<Lock>> {
    let file = lock_file(common, Place::here());
    // A look at the lock holds it for an instant.
    let mut lock = Lock::within(&file, Duration::from_millis(100))?;
    if lock.is_none()
        && let Some(holder) = outdated_holder(common)
    {
        holder.terminate();
        lock = Lock::within(&file, super::LAST_CHANCE + Duration::from_secs(5))?;
    }
    if let (Some(lock), Some(process)) = (&lock, Identity::of(std::process::id())) {
        let holder = serde_json::to_vec(&Holder { process, built: built() })?;
        // On a full disk the keeper is needed all the same.
        let _ = lock.file().set_len(0).and_then(|()| lock.file().write_all(&holder));
    }
    Ok(lock)
}
