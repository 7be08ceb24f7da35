//! The keeper's picture of the repository: which events bear on it, and how it is drawn anew.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::autosave::Watched;
use super::state::{Keeper, POLL, SHORTLY, SOON};
use super::tasks::{Task, TaskSubject};
use crate::error::OrLog;
use crate::git::{STATE_FOLDER, Worktree};
use crate::os::process::Liveness;
use crate::os::{self, files, path};
use crate::session::register::{self, Register};
use crate::session::wake;
use crate::state::{Access, Project, Record, TreeId, Whereabouts, notices};
use crate::text::{show, word};
use crate::vault::drain::Inner;
use crate::{snapshot, tree};

/// Whether a file in a tree's git folder is part of what a snapshot records.
fn is_recorded(name: &[u8]) -> bool {
    matches!(
        name,
        b"index" | b"COMMIT_EDITMSG" | b"sequencer" | b"config.worktree" | b"tables.list"
    ) || name.ends_with(b"HEAD") && name != b"FETCH_HEAD"
        || [&b"rebase-"[..], b"BISECT_"]
            .iter()
            .any(|start| name.starts_with(start))
}

impl Keeper {
    pub(super) fn suspect_everything(&mut self) {
        self.trees.values_mut().for_each(Watched::lose_track);
        self.survey_in(SOON);
    }

    /// The checkouts inside that folder lose their watches too, and one around it may. They get them anew.
    pub(super) fn unwatch(&mut self, folder: &Path) {
        self.watcher.unwatch_all_under(folder);
        for watched in self.trees.values_mut() {
            if watched.tree.path.starts_with(folder) {
                watched.lose_track();
            } else if folder.starts_with(&watched.tree.path) {
                watched.walk_again();
            }
        }
        if self.common.starts_with(folder) {
            self.survey_in(Duration::ZERO);
        }
    }

    pub(super) fn note_event(&mut self, changed: &Path) {
        // The git folder lies in the main checkout, and is none of its files.
        let is_gits = changed.starts_with(&self.common);
        let mut holders: Vec<&mut Watched> = self
            .trees
            .values_mut()
            .filter(|watched| {
                changed.starts_with(&watched.tree.path) && !(is_gits && watched.tree.is_main)
            })
            .collect();
        holders.sort_by_key(|watched| watched.tree.path.as_os_str().len());
        if let Some(watched) = holders.pop() {
            // A checkout around this one may track files in the same folder.
            for outer in holders {
                outer.knowledge.note(path::bytes(
                    watched
                        .tree
                        .path
                        .strip_prefix(&outer.tree.path)
                        .unwrap_or(changed),
                ));
            }
            let relative = path::bytes(changed.strip_prefix(&watched.tree.path).unwrap_or(changed));
            watched.note_change(relative);
            if relative.is_empty() || relative == ".git" {
                self.survey_in(SHORTLY);
            }
            return;
        }
        let Ok(inside) = changed.strip_prefix(&self.common) else {
            return;
        };
        let parts: Vec<&[u8]> = inside.iter().map(|part| part.as_encoded_bytes()).collect();
        if let (Some(main), [name] | [b"logs" | b"reftable", name]) =
            (self.trees.get_mut(&self.common), &parts[..])
            && is_recorded(name)
        {
            main.note_change_in_git();
        }
        match parts[..] {
            [] | [b"HEAD" | b"worktrees"] | [b"worktrees", _] => self.survey_in(SOON),
            _ if inside.starts_with(STATE_FOLDER) => self.survey_in(SOON),
            [b"config"] | [b"info", b"exclude" | b"attributes"] => self.suspect_everything(),
            [b"worktrees", tree, .., name] => {
                match self
                    .trees
                    .get_mut(&path::under(&self.common.join("worktrees"), tree))
                {
                    Some(watched) if is_recorded(name) => watched.note_change_in_git(),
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
        let mut folders = vec![
            self.common.clone(),
            self.common.join("info"),
            worktrees.clone(),
        ];
        folders.extend([
            register.folder(),
            self.common.join(STATE_FOLDER).join("pending"),
        ]);
        let mut has_events = folders.iter().all(|folder| self.watcher.watch(folder));
        has_events &= files::names_in(&worktrees)?
            .iter()
            .all(|name| self.watcher.watch(&path::under(&worktrees, name)));
        if !has_events {
            self.survey_in(POLL);
        }

        let mut subjects = HashMap::new();
        let mut has_guests = false;
        let mut entered = Vec::new();
        let project = Project::at(&self.common, Access::Automatic);
        let is_there = |id: &TreeId| {
            !matches!(
                project.as_ref().map(|project| project.worktree_with(*id)),
                Ok(Ok(None))
            )
        };
        self.has_sessions = false;
        for session in register.all() {
            match session.owner().life() {
                Liveness::Alive => {
                    // A shell that has left with no tree of its own must not keep the disk busy.
                    self.has_sessions |=
                        session.current.is_some() || session.trees.iter().any(is_there);
                    entered.extend(session.current);
                    self.await_end_of(session.owner());
                }
                Liveness::Elsewhere if register.is_open(&session) => has_guests = true,
                _ => drop(subjects.insert(
                    register::key(&session.process),
                    TaskSubject::Session(session.into()),
                )),
            }
        }
        let project = project?;
        let complaint = project
            .complaint
            .as_ref()
            .map(|complaint| format!("{complaint:#}. Saving goes on without it."));
        if complaint != self.complaint {
            if let Some(complaint) = &complaint {
                notices::post(&self.common, complaint);
            }
            self.complaint = complaint;
        }
        let records = project.pending_records()?;
        subjects.extend(records.iter().map(|record| {
            (
                record.id.to_string(),
                TaskSubject::Record(record.clone().into()),
            )
        }));
        self.list_tasks(subjects);
        self.drain(
            &project,
            if has_guests {
                Inner::Stays
            } else {
                Inner::Goes
            },
        );
        self.back_up(&project);
        // A session elsewhere may have lost its keeper: its trees get one snapshot, and no more.
        let wants_all = self.has_sessions
            || has_guests && !std::mem::replace(&mut self.has_served_guests, true);
        self.list_trees(&project, if wants_all { None } else { Some(&records) })?;
        self.trees
            .values_mut()
            .filter(|tree| tree.id.is_some_and(|id| entered.contains(&id)))
            .for_each(Watched::hurry);
        if wants_all && !self.has_sessions {
            self.survey_in(SHORTLY);
        }
        Ok(())
    }

    fn list_tasks(&mut self, subjects: HashMap<String, TaskSubject>) {
        let ring = wake::last_ring(&self.common);
        let was_rung = std::mem::replace(&mut self.last_ring, ring) != ring;
        self.tasks
            .retain(|key, task| task.started.is_some() || subjects.contains_key(key));
        for (key, subject) in subjects {
            let task = self
                .tasks
                .entry(key)
                .or_insert_with(|| Task::new(subject.clone()));
            if was_rung || task.subject != subject {
                task.subject = subject;
                task.renew();
            }
        }
    }

    /// Watches the trees whose `pending` record asks for it, or without those every tree.
    fn list_trees(&mut self, project: &Project, pending: Option<&[Record]>) -> Result<()> {
        let (present, absent): (Vec<Worktree>, Vec<Worktree>) =
            project.repo.worktrees()?.into_iter().partition(|tree| {
                let is_wanted = project.settings.autosaves() && project.protects(tree);
                let is_present = tree.is_present();
                let is_denied = is_wanted && self.is_denied(&tree.path);
                is_present && !is_denied
            });
        // No event tells of a folder that comes back.
        if !absent.is_empty() {
            self.survey_in(os::paced(Duration::from_secs(30)));
        }
        let places: HashSet<_> = present
            .iter()
            .map(|tree| (&tree.git_dir, &tree.path))
            .collect();
        let is_there =
            |watched: &Watched| places.contains(&(&watched.tree.git_dir, &watched.tree.path));
        let gone: Vec<_> = self
            .trees
            .extract_if(|_, watched| watched.started.is_none() && !is_there(watched))
            .collect();
        for (_, watched) in gone {
            self.unwatch(&watched.tree.path);
            if let Some(id) = watched.id
                && !self.denied.contains(&watched.tree.path)
            {
                self.tasks.entry(id.to_string()).and_modify(Task::renew);
                self.missing.push((id, Instant::now() + SHORTLY));
            }
        }
        for (id, _) in self
            .missing
            .extract_if(.., |(_, due)| *due <= Instant::now())
        {
            report_if_vanished(project, id).or_log("a tree that is gone was not noted");
        }
        if !self.missing.is_empty() || !self.trees.values().all(is_there) {
            self.survey_in(SHORTLY);
        }
        for tree in present {
            let id = project.id_of(&tree).ok().flatten();
            let asks_for_it = |record: &Record| {
                let is_waiting = self
                    .tasks
                    .get(&record.id.to_string())
                    .is_some_and(|task| task.waits > 0);
                Some(record.id) == id
                    && (record.watched_since.is_some() || record.awaits_parking && is_waiting)
            };
            if project.settings.autosaves()
                && project.protects(&tree)
                && pending.is_none_or(|pending| pending.iter().any(asks_for_it))
            {
                let watched = self
                    .trees
                    .entry(tree.git_dir.clone())
                    .or_insert_with(|| Watched::new(tree));
                watched.id = id;
                watched.stay();
            } else if let Some(watched) = self.trees.get_mut(&tree.git_dir) {
                watched.leave();
            }
        }
        Ok(())
    }
}

fn report_if_vanished(project: &Project, id: TreeId) -> Result<()> {
    let Some(record) = tree::note_absence(project, id)? else {
        return Ok(());
    };
    if record.removal().is_some()
        || record.is_in_transit()
        || snapshot::latest(project, id)?.is_none()
    {
        return Ok(());
    }
    let news = match project.whereabouts(&record)? {
        Whereabouts::Listed(tree) if tree.is_present() => return Ok(()),
        Whereabouts::Listed(tree) if tree.is_absent() => {
            "has vanished. To bring back its last work"
        }
        Whereabouts::Gone => "has vanished. To bring back its last work",
        _ => "has lost its link to git, and is no longer saved. To mend it",
    };
    let name = show(&record.name);
    let word = word(&record.name);
    notices::post_about(
        &project.repo.common,
        &record.name,
        format!("The tree {name} {news}: wt restore {word}"),
    );
    Ok(())
}
