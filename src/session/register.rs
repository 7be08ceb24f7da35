//! A repository's sessions: one small file each in `wt-state/sessions/`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::keeper_lock::{self, place_key};
use crate::git::STATE_FOLDER;
use crate::name::Raw;
use crate::os::lock::Lock;
use crate::os::process::{self, Identity, Liveness};
use crate::os::time::Time;
use crate::os::{durable, files, path};
use crate::state::TreeId;

/// Holds the pid of the session that a process belongs to.
pub const VARIABLE: &str = "WT_SESSION";

/// For how many seconds a session on another host counts as open once its keeper is gone.
const BENEFIT_OF_THE_DOUBT: u64 = 24 * 3600;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub process: Identity,
    /// The ids of the trees to save at its end.
    pub trees: BTreeSet<TreeId>,
    /// The trees that it occupies wherever its shell stands, since a program that it started works there.
    pub held: BTreeSet<TreeId>,
    /// Where its shell stands. In the repository and in none of its trees, that is the main checkout's id.
    pub current: Option<TreeId>,
    /// The process that is handling its end. The keeper takes over only if that dies.
    pub ended_by: Option<Identity>,
    pub updated: Time,
    /// The terminal is part of an editor, which goes on working in the tree when it closes.
    #[serde(default)]
    pub is_in_an_editor: bool,
    /// The file of ignore rules that git reads for all repositories, as its shell sees it.
    #[serde(default)]
    pub ignore_file: Option<Raw>,
}

impl Session {
    /// The process whose death leaves the session to the keeper.
    pub fn owner(&self) -> &Identity {
        self.ended_by.as_ref().unwrap_or(&self.process)
    }

    fn is_in(&self, tree: TreeId) -> bool {
        self.current == Some(tree) || self.held.contains(&tree)
    }
}

/// The session that this command runs in. The variable counts only if it names this process or an ancestor.
pub fn current() -> Option<Identity> {
    let pid = std::env::var(VARIABLE).ok()?.parse().ok()?;
    if pid == std::process::id() || process::descends_from(pid) {
        Identity::of(pid)
    } else {
        None
    }
}

/// By what each editor sets for its own terminals.
fn is_in_an_editor() -> bool {
    let value = |name| std::env::var(name).unwrap_or_default().to_lowercase();
    ["vscode", "zed"].contains(&value("TERM_PROGRAM").as_str())
        || value("TERMINAL_EMULATOR").starts_with("jetbrains")
        || ["ZED_TERM", "NVIM", "VIM_TERMINAL", "INSIDE_EMACS"]
            .into_iter()
            .any(|name| !value(name).is_empty())
}

pub fn key(process: &Identity) -> String {
    format!(
        "{}-{}-{}",
        process.pid,
        process.started,
        place_key(&process.place)
    )
}

/// It needs no open repository, so that leaving one costs no git process.
pub struct Register {
    common: PathBuf,
}

impl Register {
    pub fn of(common: &Path) -> Self {
        Self {
            common: common.to_owned(),
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.common.join(STATE_FOLDER).join("sessions")
    }

    fn file(&self, process: &Identity) -> PathBuf {
        self.folder().join(format!("{}.json", key(process)))
    }

    fn read(file: &Path) -> Option<Session> {
        serde_json::from_slice(&files::read(file).ok()??).ok()
    }

    pub fn find(&self, process: &Identity) -> Option<Session> {
        Self::read(&self.file(process))
    }

    pub fn all(&self) -> Vec<Session> {
        let folder = self.folder();
        let names = files::names_in(&folder).unwrap_or_default();
        names
            .iter()
            .filter(|name| name.ends_with(b".json"))
            .filter_map(|name| Self::read(&path::under(&folder, name)))
            .collect()
    }

    pub fn is_open(&self, session: &Session) -> bool {
        match session.process.life() {
            Liveness::Alive => session.ended_by.is_none(),
            Liveness::Dead => false,
            Liveness::Elsewhere => {
                session.updated.age() < BENEFIT_OF_THE_DOUBT
                    || keeper_lock::is_held(&self.common, &session.process.place)
            }
        }
    }

    pub fn open_in(&self, tree: TreeId) -> Vec<Identity> {
        let inside = self
            .all()
            .into_iter()
            .filter(|session| session.is_in(tree) && self.is_open(session));
        inside.map(|session| session.process).collect()
    }

    /// Makes, changes or deletes a session while nobody else changes any.
    pub fn edit<T>(
        &self,
        process: &Identity,
        change: impl FnOnce(&mut Option<Session>) -> T,
    ) -> Result<T> {
        let locks = self.common.join(STATE_FOLDER).join("locks");
        durable::private_folder(&locks)?;
        let _lock = Lock::exclusive(&locks.join("sessions"))?;
        let file = self.file(process);
        let before = Self::read(&file);
        let mut session = before.clone();
        let answer = change(&mut session);
        match session {
            _ if session == before => {}
            Some(session) => durable::write_unsynced(
                &file,
                &serde_json::to_vec(&Session {
                    updated: Time::now(),
                    ..session
                })?,
            )?,
            None => files::remove_file(&file)?,
        }
        Ok(answer)
    }

    /// Like [`Self::edit`], for a session that begins now if it has not yet, or goes on after all.
    pub fn open<T>(&self, process: &Identity, change: impl FnOnce(&mut Session) -> T) -> Result<T> {
        self.edit(process, |session| {
            let session = session.get_or_insert_with(|| Session {
                process: process.clone(),
                trees: BTreeSet::new(),
                held: BTreeSet::new(),
                current: None,
                ended_by: None,
                updated: Time(0),
                is_in_an_editor: is_in_an_editor(),
                ignore_file: None,
            });
            session.ended_by = None;
            change(session)
        })
    }
}

/// So that the end of a terminal that is still open parks nothing.
pub fn forget_all(common: &Path) -> Result<()> {
    let register = Register::of(common);
    register
        .all()
        .iter()
        .try_for_each(|session| register.edit(&session.process, |session| *session = None))
}
