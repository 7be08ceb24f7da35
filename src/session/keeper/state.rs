//! What the keeper has in hand, and the messages that it waits for.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread::Builder;
use std::time::{Duration, Instant};

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::autosave::{self, Watched};
use super::tasks::{self, Task};
use crate::git::STATE_FOLDER;
use crate::os::files::Stat;
use crate::os::lock::Lock;
use crate::os::process::Identity;
use crate::os::watch::{FileEvent, Watcher};
use crate::os::writers::Writers;
use crate::state::{TreeId, user};

/// Lets the several writes of one step arrive.
pub const SOON: Duration = Duration::from_millis(20);
/// Lets a move or a removal of a tree run its course.
pub const SHORTLY: Duration = Duration::from_millis(500);
pub const POLL: Duration = Duration::from_secs(2);

pub enum Message {
    File(FileEvent),
    Ended(Identity),
    Task(String, Result<tasks::TaskOutcome>),
    Autosave(PathBuf, Result<autosave::ScanOutcome>),
    Maintained,
    /// Whether nothing is left to move out of the inner vault.
    Drained(bool),
    BackedUp,
    Stop,
}

pub struct Keeper {
    pub common: PathBuf,

    pub sender: Sender<Message>,
    pub watcher: Arc<Watcher>,
    pub offer_of_answers: Option<Lock>,
    pub new_questions: Vec<PathBuf>,
    pub writers: Writers,
    /// By git folder.
    pub trees: HashMap<PathBuf, Watched>,
    /// By the session's key or the record's id.
    pub tasks: HashMap<String, Task>,
    /// The ids of trees that have just gone, and when to believe it.
    pub missing: Vec<(TreeId, Instant)>,
    /// The keys of the processes that a thread is waiting for.
    pub awaited: HashSet<String>,
    pub has_sessions: bool,
    pub has_served_guests: bool,
    pub survey_due: Option<Instant>,
    /// With many trees, a survey after each job would be most of the work.
    pub rests_until: Instant,
    pub survey_failures: u32,
    /// The bad setting that the user was last told of.
    pub complaint: Option<String>,
    /// The folders that it may not read, of which the user has been told.
    pub denied: HashSet<PathBuf>,
    pub last_ring: Option<Stat>,
    pub maintained: Option<Instant>,
    /// When the inner vault may next be emptied. None while that is under way.
    pub drain_due: Option<Instant>,
    pub backed_up: Option<Instant>,
    pub is_backing_up: bool,
    pub jobs: usize,
    pub stop_by: Option<Instant>,
    /// A signal ends it, whatever is left to do.
    pub was_signalled: bool,
    /// Since when the git folder has not been where it belongs.
    pub away_since: Option<Instant>,
}

impl Keeper {
    pub fn new(common: &Path, sender: Sender<Message>) -> Result<Self> {
        let for_files = sender.clone();
        let for_signals = sender.clone();
        let shares = user::location()
            .unwrap_or_else(|_| common.join(STATE_FOLDER))
            .join("watches");
        let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP])?;
        Builder::new().spawn(move || {
            signals
                .forever()
                .try_for_each(|_| for_signals.send(Message::Stop).ok())
        })?;
        Ok(Self {
            common: common.to_owned(),

            sender,
            watcher: Arc::new(Watcher::new(&shares, move |event| {
                drop(for_files.send(Message::File(event)))
            })),
            offer_of_answers: None,
            new_questions: Vec::new(),
            writers: Writers::default(),
            trees: HashMap::new(),
            tasks: HashMap::new(),
            missing: Vec::new(),
            awaited: HashSet::new(),
            has_sessions: false,
            has_served_guests: false,
            survey_due: Some(Instant::now()),
            rests_until: Instant::now(),
            survey_failures: 0,
            complaint: None,
            denied: HashSet::new(),
            last_ring: None,
            maintained: None,
            drain_due: Some(Instant::now()),
            backed_up: None,
            is_backing_up: false,
            jobs: 0,
            stop_by: None,
            was_signalled: false,
            away_since: None,
        })
    }

    pub fn must_stop(&self) -> bool {
        self.stop_by.is_some()
    }

    pub fn is_idle(&self) -> bool {
        let is_wanted = self.has_sessions
            || !self.missing.is_empty()
            || self.tasks.values().any(|task| task.due.is_some());
        self.jobs == 0 && self.trees.is_empty() && (self.must_stop() || !is_wanted)
    }

    pub fn survey_in(&mut self, pause: Duration) {
        self.survey_due = self
            .survey_due
            .into_iter()
            .chain([self.rests_until.max(Instant::now() + pause)])
            .min();
    }
}
