//! What the keeper may create in a repository, which depends on whether anyone is still there.

use std::path::Path;

use anyhow::Result;

use super::keeper_lock;
use super::register::{Register, Session};
use crate::git::STATE_FOLDER;
use crate::git::locate::Location;
use crate::os::hands_off::MayCreate;
use crate::os::{durable, files, process};

/// Whoever starts a keeper makes these, so one that is missing has been deleted.
const FOLDERS: [&str; 5] = ["locks", "sessions", "pending", "trees", "questions"];

pub fn prepare_for_a_keeper(common: &Path) -> Result<()> {
    for name in FOLDERS {
        durable::private_folder(&common.join(STATE_FOLDER).join(name))?;
    }
    keeper_lock::make_file(common)
}

fn is_being_deleted(common: &Path) -> bool {
    let state = common.join(STATE_FOLDER);
    let mut parts = FOLDERS.iter().chain(&["format"]);
    !keeper_lock::has_its_file(common) || parts.any(|name| !files::exists(&state.join(name)))
}

/// Bash tells of a `cd` only at its next prompt, which is after the `rm` in `cd .. && rm -rf repo`.
fn stands_in(session: &Session, common: &Path) -> bool {
    let is_inside = |folder: &Path| {
        let mut checkouts = folder.ancestors().filter_map(Location::at);
        folder.starts_with(common) || checkouts.any(|checkout| checkout.common == common)
    };
    session.current.is_some()
        && process::working_folder_of(&session.process).is_none_or(|folder| is_inside(&folder))
}

pub fn may_create(common: &Path) -> MayCreate {
    let register = Register::of(common);
    let is_there = |session: &Session| register.is_open(session) && stands_in(session, common);
    // A parking, a removal, or a checkout that is watched for an agent.
    let has_work = || {
        files::names_in(&common.join(STATE_FOLDER).join("pending")).is_ok_and(|it| !it.is_empty())
    };
    if register.all().iter().any(is_there) {
        MayCreate::Anything
    } else if is_being_deleted(common) {
        MayCreate::Nothing
    } else if has_work() {
        MayCreate::Anything
    } else {
        MayCreate::WhatIsNeeded
    }
}
