//! The keeper: one detached process for a repository, which ends the sessions that no trap saw
//! end, autosaves, and finishes what other commands left pending.
//!
//! One thread waits for messages and decides. Each job runs on a thread of its own, on a freshly
//! opened repository, so a slow or broken tree holds up no other for long.

mod access;
mod answers;
mod autosave;
mod jobs;
mod knowledge;
mod state;
mod survey;
mod tasks;

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::keeper_lock::{self, LAST_CHANCE};
use super::{presence, register};
use crate::error::OrLog;
use crate::git::STATE_FOLDER;
use crate::git::locate::{is_git_dir, usual_anchor};
use crate::os::hands_off::{self, MayCreate};
use crate::os::lock::Lock;
use crate::os::watch::FileEvent;
use crate::os::{self, files};
use crate::state::{Access, Project, notices, questions};
use crate::text::show_path;
use crate::vault::place;
use autosave::Watched;
use state::{Keeper, Message, POLL, SHORTLY};
use tasks::Task;

/// How long the keeper waits for a git folder that was renamed.
const LONGEST_ABSENCE: Duration = Duration::from_secs(24 * 3600);

const NEXT_DRAIN: Duration = Duration::from_secs(15);

/// Keeps a repository until nothing is left to do there, unless another process already does.
pub fn keep(common: &Path) -> Result<()> {
    if let Some(denial) = access::denial(common) {
        bail!(denial);
    }
    let project = Project::at(common, Access::Automatic)?;
    super::upgrade(&project);
    hands_off::ask_first(common, presence::may_create);
    drop(project);
    let Some(mut lock) = keeper_lock::take(common)? else {
        return Ok(());
    };
    log::info!("keeping {}", show_path(common));
    keeper_lock::show_signs_of_life(common).or_log("fish takes the keeper for dead");
    let (sender, messages) = mpsc::channel();
    let mut keeper = Keeper::new(common, sender)?;
    loop {
        keeper.work(&messages, &lock);
        keeper.offer_of_answers = None;
        if !keeper.was_signalled {
            keeper_lock::resign(&lock);
        }
        drop(lock);
        // Whoever brought work a moment ago saw the lock held, and started no other keeper.
        if keeper.must_stop() || keeper.survey().is_err() || keeper.is_idle() {
            log::info!("leaving {}", show_path(common));
            return Ok(());
        }
        let Some(again) = keeper_lock::take(common)? else {
            return Ok(());
        };
        lock = again;
    }
}

impl Keeper {
    fn work(&mut self, messages: &Receiver<Message>, lock: &Lock) {
        loop {
            let now = Instant::now();
            if !self.must_stop() && self.survey_due.is_some_and(|due| due <= now) {
                self.survey_or_retry(lock);
            }
            let mut next = vec![self.stop_by.or(self.survey_due)];
            if self.away_since.is_none() {
                next.extend([self.start_tasks(), self.start_scans()]);
            }
            let is_retrying = self.survey_failures > 0 || self.away_since.is_some();
            if self.is_idle() && (self.must_stop() || !is_retrying)
                || self.stop_by.is_some_and(|end| end <= now)
            {
                return;
            }
            let first = match next.into_iter().flatten().min() {
                Some(due) => messages
                    .recv_timeout(due.saturating_duration_since(Instant::now()))
                    .ok(),
                None => messages.recv().ok(),
            };
            // Bounded, so that a flood of events cannot put the snapshots off.
            first
                .into_iter()
                .chain(messages.try_iter().take(10_000))
                .for_each(|message| self.handle(message));
            self.prepare_answers();
        }
    }

    /// A git folder that was only renamed may come back, and nothing must be written in its place meanwhile.
    fn wait_for_git_folder(&mut self, lock: &Lock) {
        let still_exists = lock.file().metadata().is_ok_and(|file| file.nlink() > 0);
        let main = usual_anchor(&self.common);
        let is_denied = self.denied.contains(&self.common);
        let checkout_is_there = main != self.common && main.exists() && !is_denied;
        let has_waited_in_vain = self
            .away_since
            .is_some_and(|since| since.elapsed() > LONGEST_ABSENCE);
        if !still_exists || has_waited_in_vain || !checkout_is_there && self.awaited.is_empty() {
            log::info!("{} is gone", show_path(&self.common));
            self.stop_by = Some(Instant::now());
            return;
        }
        if self.away_since.is_none() && checkout_is_there {
            notices::post(
                &self.common,
                format!(
                    "Autosave is paused until {} is back.",
                    show_path(&self.common)
                ),
            );
        }
        self.away_since.get_or_insert_with(Instant::now);
        self.survey_due = Some(Instant::now() + POLL / 2);
    }

    fn survey_or_retry(&mut self, lock: &Lock) {
        let common = self.common.clone();
        if self.is_denied(&common) || !is_git_dir(&common) || !common.join(STATE_FOLDER).is_dir() {
            return self.wait_for_git_folder(lock);
        }
        if presence::may_create(&self.common) == MayCreate::Nothing {
            log::info!("{} is being deleted", show_path(&self.common));
            self.stop_by = Some(Instant::now());
            return;
        }
        if self.away_since.take().is_some() {
            log::info!("{} is back", show_path(&self.common));
            self.suspect_everything();
            self.tasks.values_mut().for_each(Task::renew);
        }
        let began = Instant::now();
        let outcome = self.survey();
        self.rests_until = Instant::now() + (began.elapsed() * 10).min(SHORTLY);
        if let Err(error) = outcome {
            log::info!("cannot look at {}: {error:#}", show_path(&self.common));
            self.survey_failures += 1;
            if self.survey_failures == 2 {
                notices::post(
                    &self.common,
                    format!(
                        "Nothing is being saved in {}: {error:#}",
                        show_path(&self.common)
                    ),
                );
            }
            if self.survey_failures >= 2 && !self.has_sessions {
                self.stop_by = Some(Instant::now());
            }
            self.survey_in(POLL * self.survey_failures.min(15));
        } else {
            self.survey_failures = 0;
            self.listen().or_log("commands walk the trees");
        }
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::File(FileEvent::Changed(path))
                if path.starts_with(questions::folder(&self.common)) =>
            {
                self.hear(path)
            }
            Message::File(FileEvent::Changed(path)) => self.note_event(&path),
            Message::File(FileEvent::Overflow) => self.suspect_everything(),
            Message::Ended(process) => {
                self.awaited.remove(&register::key(&process));
                self.tasks
                    .values_mut()
                    .filter(|task| task.waits > 0)
                    .for_each(Task::renew);
                self.survey_in(Duration::ZERO);
            }
            Message::Task(key, outcome) => {
                if let Ok(tasks::TaskOutcome::WaitsFor(Some(process))) = &outcome {
                    self.await_end_of(process);
                }
                self.tasks
                    .entry(key)
                    .and_modify(|task| task.conclude(&self.common, &outcome));
                self.survey_in(Duration::ZERO);
                self.maintain();
                self.job_done();
            }
            Message::Autosave(git_dir, outcome) => {
                let is_gone = matches!(outcome, Ok(autosave::ScanOutcome::Gone) | Err(_));
                if let Some(watched) = self.trees.get_mut(&git_dir) {
                    watched.id = watched
                        .id
                        .or_else(|| Project::id_in(&git_dir).ok().flatten());
                    watched.conclude(&self.common, outcome);
                }
                if is_gone || files::exists(&place::inner(&self.common)) {
                    self.survey_in(Duration::ZERO);
                }
                self.maintain();
                self.job_done();
            }
            Message::Maintained => self.job_done(),
            Message::Drained(is_done) => {
                let pause = if is_done {
                    SHORTLY
                } else {
                    os::paced(NEXT_DRAIN)
                };
                self.drain_due = Some(Instant::now() + pause);
                if !is_done {
                    self.survey_in(pause);
                }
                self.job_done();
            }
            Message::BackedUp => {
                self.is_backing_up = false;
                self.survey_in(Duration::ZERO);
                self.job_done();
            }
            Message::Stop => {
                self.was_signalled = true;
                self.stop_by.get_or_insert(
                    Instant::now()
                        + if self.away_since.is_some() {
                            Duration::ZERO
                        } else {
                            LAST_CHANCE
                        },
                );
                self.trees.values_mut().for_each(Watched::leave);
            }
        }
    }
}
