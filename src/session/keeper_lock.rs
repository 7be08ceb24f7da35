//! The lock that makes one process the keeper, for each repository and place.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::error::OrLog;
use crate::git::{Hasher, STATE_FOLDER};
use crate::os::files::{self, Stat};
use crate::os::lock::{self, Lock};
use crate::os::process::{Identity, Liveness, PidSpace};
use crate::os::time::Time;
use crate::os::{path, program};

/// How long the last snapshots may take once the keeper is told to stop.
pub const LAST_CHANCE: Duration = Duration::from_secs(20);

/// A keeper that dies within so many seconds may have died of something that the next one meets too.
const SHORT_LIFE: u64 = 60;
const MOST_EARLY_DEATHS: u32 = 5;

/// Written into the lock's file. A shell's prompt reads `"pid":` and the number from it.
#[derive(Serialize, Deserialize)]
struct Holder {
    process: Identity,
    /// When its binary was written.
    built: i64,
    #[serde(default)]
    since: Time,
    /// How many keepers in a row have died early before it.
    #[serde(default)]
    early_deaths: u32,
}

impl Holder {
    /// The same count, if it is dead by now.
    fn early_deaths_with_its_own(&self) -> u32 {
        if self.since.distance_from_now() < SHORT_LIFE {
            self.early_deaths.saturating_add(1)
        } else {
            0
        }
    }
}

fn built() -> i64 {
    program::own()
        .ok()
        .and_then(|program| Stat::of(&program).ok()?)
        .map_or(0, |stat| stat.modified.0)
}

/// A short name for a place, fit for a file.
pub fn place_key(place: &PidSpace) -> String {
    Hasher::digest(format!("{} {}", place.boot, place.namespace).as_bytes()).to_string()[..12]
        .into()
}

/// The path is part of the name: a repository that was moved needs a keeper that knows where it is.
fn lock_file(common: &Path, place: &PidSpace) -> PathBuf {
    let path_key = Hasher::digest(path::bytes(common)).to_string();
    common.join(STATE_FOLDER).join(format!(
        "locks/keeper-{}-{}",
        place_key(place),
        &path_key[..8]
    ))
}

pub fn file(common: &Path) -> PathBuf {
    lock_file(common, PidSpace::here())
}

pub fn make_file(common: &Path) -> Result<()> {
    lock::make_file(&file(common))
}

pub fn has_its_file(common: &Path) -> bool {
    files::exists(&file(common))
}

pub fn is_held(common: &Path, place: &PidSpace) -> bool {
    lock::is_held(&lock_file(common, place))
}

pub fn has_a_keeper(common: &Path) -> bool {
    is_held(common, PidSpace::here())
}

fn holder(common: &Path) -> Option<Holder> {
    serde_json::from_slice(&files::read(&file(common)).ok()??).ok()
}

pub fn outdated_holder(common: &Path) -> Option<Identity> {
    holder(common)
        .filter(|holder| holder.built < built())
        .map(|holder| holder.process)
}

pub fn keeps_dying(common: &Path) -> bool {
    holder(common).is_some_and(|last| last.early_deaths_with_its_own() > MOST_EARLY_DEATHS)
}

/// A killed keeper looks dead a moment before its last thread lets go of the lock.
pub fn outwait_the_dead(common: &Path) {
    let began = Instant::now();
    let is_dying = || holder(common).is_some_and(|last| last.process.life() == Liveness::Dead);
    while has_a_keeper(common) && is_dying() && began.elapsed() < Duration::from_secs(2) {
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// For a keeper that has nothing left to do, so that no prompt starts another.
pub fn resign(lock: &Lock) {
    lock.file().set_len(0).or_log("a prompt may start a keeper");
}

/// Without `/proc`, fish cannot tell whether a process lives. It goes by the age of the lock's file.
pub fn show_signs_of_life(common: &Path) -> Result<()> {
    if !Path::new("/proc/self").exists() {
        let file = files::open(&file(common))?;
        std::thread::Builder::new().spawn(move || {
            while file.set_modified(SystemTime::now()).is_ok() {
                std::thread::sleep(Duration::from_secs(10));
            }
        })?;
    }
    Ok(())
}

/// Has the keeper take its last snapshots, and waits until it has left.
pub fn stop_keeper(common: &Path) -> Result<()> {
    if has_a_keeper(common)
        && let Some(holder) = holder(common)
    {
        holder.process.terminate();
        Lock::within(&file(common), LAST_CHANCE)?;
    }
    Ok(())
}

/// `None` if another keeper has it. One that runs an older binary is told to leave.
pub fn take(common: &Path) -> Result<Option<Lock>> {
    let file = file(common);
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
            since: Time::now(),
            early_deaths: holder(common).map_or(0, |last| last.early_deaths_with_its_own()),
        })?;
        // On a full disk the keeper is needed all the same.
        lock.file()
            .set_len(0)
            .and_then(|()| lock.file().write_all(&holder))
            .or_log("the lock names no holder");
    }
    Ok(lock)
}
