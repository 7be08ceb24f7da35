//! Starting the keeper, or telling it that there is work.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::keeper_lock::{self, has_a_keeper, outdated_holder};
use super::presence;
use super::register::{Register, VARIABLE};
use crate::error::OrLog;
use crate::git::{STATE_FOLDER, without_repository_variables};
use crate::os::files::{self, Stat};
use crate::os::{child, durable};
use crate::state::{standing, user};
use crate::vault::place;

/// A command rewrites this file to have the keeper try again what it had given up on.
fn bell(common: &Path) -> PathBuf {
    Register::of(common).folder().join("wake")
}

pub(super) fn last_ring(common: &Path) -> Option<Stat> {
    Stat::of(&bell(common)).ok().flatten()
}

#[derive(Clone, Copy, PartialEq)]
enum Bell {
    Ring,
    Leave,
}

/// Starts a keeper if one is needed and none runs. If that fails, it only warns.
pub fn wake_keeper(common: &Path) {
    wake_or_warn(common, Bell::Ring);
}

/// The same for what runs all the time. A keeper that is there sees new work by itself, and is not disturbed.
pub fn ensure_keeper(common: &Path) {
    wake_or_warn(common, Bell::Leave);
}

fn wake_or_warn(common: &Path, bell: Bell) {
    if let Err(error) = wake(common, bell) {
        log::warn!("nothing is autosaved, since the keeper did not start: {error:#}");
    }
}

/// For a prompt that has found the keeper dead. It asks once for each.
pub fn replace_keeper(common: &Path) -> Result<()> {
    keeper_lock::outwait_the_dead(common);
    ensure!(
        has_a_keeper(common) || !keeper_lock::keeps_dying(common),
        "the keeper keeps dying"
    );
    wake(common, Bell::Ring)
}

fn wake(common: &Path, ringing: Bell) -> Result<()> {
    if standing::is_a_visitor(common) {
        return Ok(());
    }
    let register = Register::of(common);
    let sessions = register.all();
    let has_work = !files::names_in(&common.join(STATE_FOLDER).join("pending"))?.is_empty()
        || sessions.iter().any(|session| !register.is_open(session));
    if !has_work && sessions.is_empty() {
        return Ok(());
    }
    presence::prepare_for_a_keeper(common)?;
    // Ring before checking the lock: a keeper that is exiting checks for work once more after it unlocks.
    if has_work && ringing == Bell::Ring {
        durable::write_unsynced(&bell(common), b"").or_log("a running keeper is not told");
    }
    if has_a_keeper(common) && outdated_holder(common).is_none() {
        return Ok(());
    }
    let mut command = child::background_wt()?;
    place::pass_on(&mut command);
    user::pass_on(without_repository_variables(&mut command))
        .arg("__keeper")
        .arg(common);
    for variable in [VARIABLE, "WT_CD_FILE", "WT_INTEGRATION", "WT_INSIDE"] {
        command.env_remove(variable);
    }
    let mut keeper = command.spawn()?;
    // A long-lived caller would otherwise keep a zombie.
    std::thread::Builder::new().spawn(move || keeper.wait())?;
    Ok(())
}
