//! The latest turn of each agent's session. A hook says only where the agent is now, and not where its turn began.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{TurnId, user};
use crate::git::Hasher;
use crate::git::locate::Location;
use crate::name::Raw;
use crate::os::files::{self, Stat};
use crate::os::lock::Lock;
use crate::os::{durable, path};

/// An agent that is killed reports no end of its session.
const KEPT_FOR: u64 = 24 * 3600;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub turn: TurnId,
    pub prompt: String,
    pub reports_calls: bool,
    /// Every checkout that the turn has reached.
    reached: Vec<ReachedCheckout>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct ReachedCheckout {
    top: Option<Raw>,
    git_dir: Raw,
    common: Raw,
    is_where_it_began: bool,
}

impl ReachedCheckout {
    fn of(location: &Location, is_where_it_began: bool) -> Self {
        let raw = |folder: &Path| Raw::of(path::bytes(folder));
        Self {
            top: location.top.as_deref().map(raw),
            git_dir: raw(&location.git_dir),
            common: raw(&location.common),
            is_where_it_began,
        }
    }

    /// None once it has been removed.
    fn location(&self) -> Option<Location> {
        let folder = |raw: &Raw| PathBuf::from(path::os(raw));
        let location = Location {
            top: self.top.as_ref().map(folder),
            git_dir: folder(&self.git_dir),
            common: folder(&self.common),
        };
        let is_there = location.git_dir.is_dir() && location.top.iter().all(|top| top.is_dir());
        is_there.then_some(location)
    }
}

impl Conversation {
    pub fn new(prompt: String, reports_calls: bool, checkouts: &[Location]) -> Self {
        Self {
            // Small enough for any reader of JSON.
            turn: TurnId(fastrand::u64(1..1 << 53)),
            prompt,
            reports_calls,
            reached: checkouts
                .iter()
                .map(|it| ReachedCheckout::of(it, true))
                .collect(),
        }
    }

    pub fn reach(&mut self, location: &Location) {
        let new = ReachedCheckout::of(location, false);
        if self.reached.iter().all(|it| it.git_dir != new.git_dir) {
            self.reached.push(new);
        }
    }

    pub fn where_it_began(&self) -> Vec<Location> {
        let first = self.reached.iter().filter(|it| it.is_where_it_began);
        first.filter_map(ReachedCheckout::location).collect()
    }

    pub fn checkouts(&self) -> Vec<Location> {
        self.reached
            .iter()
            .filter_map(ReachedCheckout::location)
            .collect()
    }

    pub fn folders_other_than(&self, checkout: &Path) -> Vec<Raw> {
        let tops = self.reached.iter().filter_map(|it| it.top.clone());
        tops.filter(|top| top.0 != path::bytes(checkout)).collect()
    }
}

fn folder() -> Result<PathBuf> {
    Ok(user::location()?.join("turns"))
}

fn file_of(key: &[u8]) -> Result<PathBuf> {
    Ok(folder()?.join(&Hasher::digest(key).to_string()[..32]))
}

fn read_file(file: &Path) -> Option<Conversation> {
    serde_json::from_slice(&files::read(file).ok()??).ok()
}

fn all_files() -> Result<Vec<PathBuf>> {
    let folder = folder()?;
    let names = files::names_in(&folder)?;
    Ok(names.iter().map(|it| path::under(&folder, it)).collect())
}

fn lock() -> Result<Lock> {
    Lock::exclusive(&user::folder()?.join("turns.lock"))
}

/// `key` tells the session from all others.
pub fn read(key: &[u8]) -> Option<Conversation> {
    read_file(&file_of(key).ok()?)
}

/// Replaces it by what `change` makes of it. The hooks of one session can run at once.
pub fn update(
    key: &[u8],
    change: impl FnOnce(Option<Conversation>) -> Conversation,
) -> Result<Conversation> {
    let _lock = lock()?;
    let changed = change(read(key));
    durable::private_folder(&folder()?)?;
    durable::write_unsynced(&file_of(key)?, &serde_json::to_vec(&changed)?)?;
    Ok(changed)
}

pub fn end(key: &[u8]) -> Result<()> {
    files::remove_file(&file_of(key)?)
}

fn file_of_subagent(agent: &str, session: &str) -> Result<PathBuf> {
    file_of(format!("subagent\0{agent}\0{session}").as_bytes())
}

/// For a subagent whose own hooks do not say which session of the user's it works for.
pub fn note_root(agent: &str, session: &str, root: &str) -> Result<()> {
    user::folder()?;
    durable::private_folder(&folder()?)?;
    durable::write_unsynced(&file_of_subagent(agent, session)?, root.as_bytes())
}

pub fn root_of(agent: &str, session: &str) -> Option<String> {
    let file = file_of_subagent(agent, session).ok()?;
    String::from_utf8(files::read(&file).ok()??).ok()
}

pub fn drop_the_old() -> Result<()> {
    for file in all_files()? {
        let written = Stat::of(&file)?.map(|stat| stat.modified_at());
        if written.is_some_and(|written| written.distance_from_now() > KEPT_FOR) {
            files::remove_file(&file)?;
        }
    }
    Ok(())
}

/// For `wt forget`: changes the prompts of the turns that have reached a repository.
pub fn reword_prompts(common: &Path, reword: impl Fn(&mut String)) -> Result<()> {
    for file in all_files()? {
        let _lock = lock()?;
        let is_there = |it: &ReachedCheckout| it.common.0 == path::bytes(common);
        if let Some(mut conversation) = read_file(&file)
            && conversation.reached.iter().any(is_there)
        {
            reword(&mut conversation.prompt);
            durable::write_unsynced(&file, &serde_json::to_vec(&conversation)?)?;
        }
    }
    Ok(())
}
