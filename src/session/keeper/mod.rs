//! The keeper: one detached process for a repository, which ends the sessions that no trap saw
//! end, autosaves, and finishes what other commands left pending.
//!
//! One thread waits for messages and decides. Each job runs on a thread of its own, on a freshly
//! opened repository, so a slow or broken tree holds up no other for long.

mod autosave;
mod chores;
mod jobs;
pub(super) mod post;
mod survey;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::Builder;
use std::time::{Duration, Instant};

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use self::autosave::Watched;
use self::chores::Chore;
use super::ending::AfterWip;
use super::register;
use crate::git::STATE_FOLDER;
use crate::git::locate::is_git_dir;
use crate::os::files::Stat;
use crate::os::process::Identity;
use crate::os::watch::{Event, Watcher};
use crate::state::{Access, Project, notices};
use crate::text::show_path;

/// How long the last snapshots may take once the keeper is told to stop.
const LAST_CHANCE: Duration = Duration::from_secs(20);
enum Message {
    File(Event),
    Ended(Identity),
    Chore(String, Result<chores::Outcome>),
    Autosave(PathBuf, Result<autosave::Outcome>),
    Maintained,
    Stop,
}

struct Keeper {
    common: PathBuf,
    after_wip: AfterWip,
    sender: Sender<Message>,
    watcher: Arc<Watcher>,
    /// By git folder.
    trees: HashMap<PathBuf, Watched>,
    /// By the session's key or the record's id.
    chores: HashMap<String, Chore>,
    /// The ids of trees that have just gone, and when to believe it.
    missing: Vec<(String, Instant)>,
    /// The keys of the processes that a thread is waiting for.
    awaited: HashSet<String>,
    has_sessions: bool,
    has_served_guests: bool,
    survey_due: Option<Instant>,
    /// With many trees, a survey after each job would be most of the work.
    rests_until: Instant,
    survey_failures: u32,
    /// The bad setting that the user was last told of.
    complaint: Option<String>,
    last_ring: Option<Stat>,
    maintained: Option<Instant>,
    jobs: usize,
    stop_by: Option<Instant>,
}

/// Keeps a repository until nothing is left to do there, unless another process already does.
pub fn keep(common: &Path, after_wip: AfterWip) -> Result<()> {
    let project = Project::at(common, Access::Automatic)?;
    for folder in ["locks", "sessions", "pending"] {
        project.folder(folder)?;
    }
    drop(project);
    let Some(mut lock) = post::take(common)? else { return Ok(()) };
    let (sender, messages) = mpsc::channel();
    let mut keeper = Keeper::new(common, after_wip, sender)?;
    loop {
        keeper.work(&messages);
        drop(lock);
        // Whoever brought work a moment ago saw the lock held, and started no other keeper.
        if keeper.must_stop() || keeper.survey().is_err() || keeper.is_idle() {
            return Ok(());
        }
        let Some(again) = post::take(common)? else { return Ok(()) };
        lock = again;
    }
}

impl Keeper {
    fn new(common: &Path, after_wip: AfterWip, sender: Sender<Message>) -> Result<Self> {
        let (for_files, for_signals) = (sender.clone(), sender.clone());
        let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP])?;
        Builder::new().spawn(move || signals.forever().try_for_each(|_| for_signals.send(Message::Stop).ok()))?;
        Ok(Self {
            common: common.to_owned(),
            after_wip,
            sender,
            watcher: Arc::new(Watcher::new(move |event| drop(for_files.send(Message::File(event))))),
            trees: HashMap::new(),
            chores: HashMap::new(),
            missing: Vec::new(),
            awaited: HashSet::new(),
            has_sessions: false,
            has_served_guests: false,
            survey_due: Some(Instant::now()),
            rests_until: Instant::now(),
            survey_failures: 0,
            complaint: None,
            last_ring: None,
            maintained: None,
            jobs: 0,
            stop_by: None,
        })
    }

    fn must_stop(&self) -> bool {
        self.stop_by.is_some()
    }

    fn is_idle(&self) -> bool {
        let is_wanted =
            self.has_sessions || !self.missing.is_empty() || self.chores.values().any(|chore| chore.due.is_some());
        self.jobs == 0 && self.trees.is_empty() && (self.must_stop() || !is_wanted)
    }

    fn work(&mut self, messages: &Receiver<Message>) {
        loop {
            let now = Instant::now();
            if !self.must_stop() && self.survey_due.is_some_and(|due| due <= now) {
                self.survey_or_retry();
            }
            let next = [self.start_chores(), self.start_scans(), self.stop_by.or(self.survey_due)];
            if self.is_idle() && (self.must_stop() || self.survey_failures == 0)
                || self.stop_by.is_some_and(|end| end <= now)
            {
                return;
            }
            let first = match next.into_iter().flatten().min() {
                Some(due) => messages.recv_timeout(due.saturating_duration_since(Instant::now())).ok(),
                None => messages.recv().ok(),
            };
            // Bounded, so that a flood of events cannot put the snapshots off.
            first.into_iter().chain(messages.try_iter().take(10_000)).for_each(|message| self.handle(message));
        }
    }

    fn survey_or_retry(&mut self) {
        let began = Instant::now();
        let outcome = self.survey();
        self.rests_until = Instant::now() + (began.elapsed() * 10).min(survey::SHORTLY);
        if !is_git_dir(&self.common) || !self.common.join(STATE_FOLDER).is_dir() {
            self.stop_by = Some(Instant::now());
        } else if let Err(error) = outcome {
            self.survey_failures += 1;
            if self.survey_failures == 2 {
                notices::post(format!("Nothing is being saved in {}: {error:#}", show_path(&self.common)));
            }
            if self.survey_failures >= 2 && !self.has_sessions {
                self.stop_by = Some(Instant::now());
            }
            self.survey_in(survey::POLL * self.survey_failures.min(15));
        } else {
            self.survey_failures = 0;
        }
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::File(Event::Changed(path)) => self.note_event(&path),
            Message::File(Event::Overflow) => self.suspect_everything(),
            Message::Ended(process) => {
                self.awaited.remove(&register::key(&process));
                self.chores.values_mut().filter(|chore| chore.waits > 0).for_each(Chore::renew);
                self.survey_in(Duration::ZERO);
            }
            Message::Chore(key, outcome) => {
                if let Ok(chores::Outcome::WaitsFor(Some(process))) = &outcome {
                    self.await_end_of(process);
                }
                self.chores.entry(key).and_modify(|chore| chore.conclude(&outcome));
                self.survey_in(Duration::ZERO);
                self.maintain();
                self.job_done();
            }
            Message::Autosave(git_dir, outcome) => {
                let is_gone = matches!(outcome, Ok(autosave::Outcome::Gone));
                if let Some(watched) = self.trees.get_mut(&git_dir) {
                    watched.id = watched.id.take().or_else(|| Project::id_in(&git_dir).ok().flatten());
                    watched.conclude(outcome);
                }
                if is_gone {
                    self.survey_in(Duration::ZERO);
                }
                self.maintain();
                self.job_done();
            }
            Message::Maintained => self.job_done(),
            Message::Stop => {
                self.stop_by.get_or_insert(Instant::now() + LAST_CHANCE);
                self.trees.values_mut().for_each(Watched::leave);
            }
        }
    }
}
