//! The keeper's picture of the repository: which events bear on it, and how it is drawn anew.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::autosave::Watched;
use super::chores::{Chore, Subject};
use super::{Keeper, post};
use crate::git::STATE_FOLDER;
use crate::git::Worktree;
use crate::os::process::Life;
use crate::os::{files, path};
use crate::session::autosaves;
use crate::session::register::{self, Register};
use crate::snapshot::NEWEST;
use crate::state::{Access, Project, Record, notices};
use crate::text::{show, word};

/// Lets the several writes of one step land.
const SOON: Duration = Duration::from_millis(20);
/// Lets a move or a removal of a tree run its course.
pub const SHORTLY: Duration = Duration::from_millis(500);
pub const POLL: Duration = Duration::from_secs(2);

/// Whether a file in a tree's git folder is part of what a snapshot records.
fn is_recorded(name: &[u8]) -> bool {
    matches!(name, b"index" | b"COMMIT_EDITMSG" | b"sequencer" | b"config.worktree" | b"tables.list")
        || name.ends_with(b"HEAD")
        || [&b"rebase-"[..], b"BISECT_"].iter().any(|start| name.starts_with(start))
}

impl Keeper {
    pub(super) fn survey_in(&mut self, pause: Duration) {
        self.survey_due = self.survey_due.into_iter().chain([self.rests_until.max(Instant::now() + pause)]).min();
    }

    pub(super) fn suspect_everything(&mut self) {
        self.trees.values_mut().for_each(|tree| tree.note_change(None));
        self.survey_in(SOON);
    }

    pub(super) fn note_event(&mut self, changed: &Path) {
        let holders = self.trees.values_mut().filter(|watched| changed.starts_with(&watched.tree.path));
        if let Some(watched) = holders.max_by_key(|watched| watched.tree.path.as_os_str().len()) {
            let relative = path::bytes(changed.strip_prefix(&watched.tree.path).unwrap_or(changed));
            watched.note_change(Some(relative));
            if relative.is_empty() || relative == ".git" {
                self.survey_in(SHORTLY);
            }
            return;
        }
        let Ok(inside) = changed.strip_prefix(&self.common) else { return };
        let parts: Vec<&[u8]> = inside.iter().map(|part| part.as_encoded_bytes()).collect();
        match parts[..] {
            [] | [b"HEAD" | b"worktrees"] | [b"worktrees", _] => self.survey_in(SOON),
            _ if inside.starts_with(STATE_FOLDER) => self.survey_in(SOON),
            [b"config"] | [b"info", b"exclude" | b"attributes"] => self.suspect_everything(),
            [b"worktrees", tree, .., name] => {
                match self.trees.get_mut(&path::under(&self.common.join("worktrees"), tree)) {
                    Some(watched) if is_recorded(name) => watched.note_change(None),
                    Some(_) if name != b"gitdir" => {}
                    _ if name == b"gitdir" || is_recorded(name) => self.survey_in(SHORTLY),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    /// Compares the sessions, records and trees on disk with what the keeper has in hand.
    pub(super) fn survey(&mut self) -> Result<()> {
        self.survey_due = None;
        let register = Register::of(&self.common);
        let worktrees = self.common.join("worktrees");
        let mut folders = vec![self.common.clone(), self.common.join("info"), worktrees.clone()];
        folders.extend([register.folder(), self.common.join(STATE_FOLDER).join("pending")]);
        let mut has_events = folders.iter().all(|folder| self.watcher.watch(folder));
        has_events &=
            files::names_in(&worktrees)?.iter().all(|name| self.watcher.watch(&path::under(&worktrees, name)));
        if !has_events {
            self.survey_in(POLL);
        }

        let (mut subjects, mut has_guests) = (HashMap::new(), false);
        self.has_sessions = false;
        for session in register.all() {
            match session.owner().life() {
                Life::Alive => {
                    self.has_sessions = true;
                    self.await_end_of(session.owner());
                }
                Life::Elsewhere if register.is_open(&session) => has_guests = true,
                _ => drop(subjects.insert(register::key(&session.process), Subject::Session(session.into()))),
            }
        }
        let project = Project::at(&self.common, Access::Automatic)?;
        let complaint =
            project.complaint.as_ref().map(|complaint| format!("{complaint:#}. Saving goes on without it."));
        if complaint != self.complaint {
            complaint.iter().for_each(notices::post);
            self.complaint = complaint;
        }
        let records = project.pending_records()?;
        subjects.extend(records.iter().map(|record| (record.id.clone(), Subject::Record(record.clone().into()))));
        self.list_chores(subjects);
        // A session elsewhere may have lost its keeper: its trees get one snapshot, and no more.
        let wants_all = self.has_sessions || has_guests && !std::mem::replace(&mut self.has_served_guests, true);
        self.list_trees(&project, &records, wants_all)?;
        if wants_all && !self.has_sessions {
            self.survey_in(SHORTLY);
        }
        Ok(())
    }

    fn list_chores(&mut self, subjects: HashMap<String, Subject>) {
        let ring = post::last_ring(&self.common);
        let was_rung = std::mem::replace(&mut self.last_ring, ring) != ring;
        self.chores.retain(|key, chore| chore.started.is_some() || subjects.contains_key(key));
        for (key, subject) in subjects {
            let chore = self.chores.entry(key).or_insert_with(|| Chore::new(subject.clone()));
            if was_rung || chore.subject != subject {
                chore.subject = subject;
                chore.renew();
            }
        }
    }

    fn list_trees(&mut self, project: &Project, pending: &[Record], wants_all: bool) -> Result<()> {
        let (present, absent): (Vec<Worktree>, Vec<Worktree>) =
            project.repo.linked_worktrees()?.into_iter().partition(Worktree::is_present);
        // No event tells of a folder that comes back.
        if !absent.is_empty() {
            self.survey_in(Duration::from_secs(30));
        }
        let places: HashSet<_> = present.iter().map(|tree| (&tree.git_dir, &tree.path)).collect();
        let is_there = |watched: &Watched| places.contains(&(&watched.tree.git_dir, &watched.tree.path));
        let gone: Vec<_> =
            self.trees.extract_if(|_, watched| watched.started.is_none() && !is_there(watched)).collect();
        for (_, watched) in gone {
            self.watcher.unwatch_all_under(&watched.tree.path);
            // A tree inside that one has lost its watches too.
            let inner = self.trees.values_mut().filter(|inner| inner.tree.path.starts_with(&watched.tree.path));
            inner.for_each(|inner| inner.note_change(None));
            if let Some(id) = watched.id {
                self.chores.entry(id.clone()).and_modify(Chore::renew);
                self.missing.push((id, Instant::now() + SHORTLY));
            }
        }
        for (id, _) in self.missing.extract_if(.., |(_, due)| *due <= Instant::now()) {
            let _ = report_if_vanished(project, &id);
        }
        if !self.missing.is_empty() || !self.trees.values().all(is_there) {
            self.survey_in(SHORTLY);
        }
        for tree in present {
            let id = project.id_of(&tree).ok().flatten();
            let asks_for_it = |record: &Record| {
                let is_waiting = self.chores.get(&record.id).is_some_and(|chore| chore.waits > 0);
                Some(&record.id) == id.as_ref()
                    && (record.watched_since.is_some() || record.awaits_parking && is_waiting)
            };
            if autosaves(project) && (wants_all || pending.iter().any(asks_for_it)) {
                let watched = self.trees.entry(tree.git_dir.clone()).or_insert_with(|| Watched::new(tree));
                watched.id = id;
                watched.stay();
            } else if let Some(watched) = self.trees.get_mut(&tree.git_dir) {
                watched.leave();
            }
        }
        Ok(())
    }
}

fn report_if_vanished(project: &Project, id: &str) -> Result<()> {
    let Some(record) = project.record(id)? else { return Ok(()) };
    let is_accounted_for = record.removal.is_some() || record.step.is_some();
    if !is_accounted_for
        && project.worktree_with(id)?.is_none_or(|tree| !tree.is_present())
        && project.repo.resolve(record.ref_name(NEWEST))?.is_some()
    {
        let (name, word) = (show(&record.name), word(&record.name));
        notices::post(format!("The tree {name} has vanished. To bring back its last snapshot: wt restore {word}"));
    }
    Ok(())
}
