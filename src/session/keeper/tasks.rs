//! Work that a dead session or a pending record leaves for the keeper, and when to try it again.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::error::OrLog;
use crate::os::process::{Identity, Liveness};
use crate::session::ending::{self, Attempt};
use crate::session::register::Session;
use crate::session::shells;
use crate::state::{Access, Project, Record, Whereabouts, notices};
use crate::text::{show, size};
use crate::{history, tree};

/// How long a tree without a session is watched after its last change, in seconds.
const LEASE: u64 = 3600;
const ATTEMPTS: u32 = 4;

#[derive(Clone, PartialEq)]
pub enum TaskSubject {
    Session(Box<Session>),
    Record(Box<Record>),
}

impl TaskSubject {
    pub fn is_a_removal(&self) -> bool {
        matches!(self, Self::Record(record) if record.removal().is_some())
    }
}

pub enum TaskOutcome {
    Done,
    /// A process is still in the tree. It may leave without ending, so the tree is also looked at now and then.
    WaitsFor(Option<Identity>),
    /// The lease runs for this long yet.
    Leased(Duration),
}

pub struct Task {
    pub subject: TaskSubject,
    /// `None` once it is done or given up on.
    pub due: Option<Instant>,
    pub started: Option<Instant>,
    /// How often it has found the tree in use.
    pub waits: u32,
    failures: u32,
}

impl Task {
    pub fn new(subject: TaskSubject) -> Self {
        Self {
            subject,
            due: Some(Instant::now()),
            started: None,
            waits: 0,
            failures: 0,
        }
    }

    /// Makes it due, with a fresh set of attempts.
    pub fn renew(&mut self) {
        self.due = Some(Instant::now());
        self.failures = 0;
    }

    pub fn start(&mut self) {
        self.due = None;
        self.started = Some(Instant::now());
    }

    pub fn conclude(&mut self, common: &Path, outcome: &Result<TaskOutcome>) {
        let pause = match outcome {
            Ok(TaskOutcome::Done) => None,
            Ok(TaskOutcome::Leased(left)) => Some(*left),
            Ok(TaskOutcome::WaitsFor(_)) => {
                self.waits += 1;
                Some(Duration::from_secs(self.waits.min(30).into()))
            }
            Err(error) => {
                self.failures += 1;
                // The first failure is often a lock that git holds for a moment.
                if self.failures == 2 {
                    ending::report_failure(common, error);
                }
                (self.failures < ATTEMPTS).then(|| Duration::from_millis(250 << self.failures))
            }
        };
        self.started = None;
        self.due = self.due.or(pause.map(|pause| Instant::now() + pause));
    }
}

pub fn perform(common: &Path, subject: &TaskSubject, attempt: Attempt) -> Result<TaskOutcome> {
    let project = Project::at(common, Access::Automatic)?;
    match subject {
        TaskSubject::Session(session) => {
            if session.ended_by.is_none() {
                shells::forget(&session.process);
            }
            ending::end(project, session).map(|()| TaskOutcome::Done)
        }
        TaskSubject::Record(record) => tend(&project, record, attempt)
            .with_context(|| format!("wt could not finish its work on {}", show(&record.name))),
    }
}

fn tend(project: &Project, record: &Record, attempt: Attempt) -> Result<TaskOutcome> {
    if let Some(merging) = record
        .merging
        .as_ref()
        .filter(|merging| merging.process.life() == Liveness::Alive)
    {
        return Ok(TaskOutcome::WaitsFor(Some(merging.process.clone())));
    }
    if record.is_in_transit() || record.removal().is_some() {
        tree::tidy(project, record.id)?;
        if let Some(Some(total)) = history::room::removed_trees_newly_over_budget(project)
            .or_log("the trash is not weighed")
        {
            let news = format!(
                "Removed trees take {}, which is more than wt.autosaveBudget",
                size(total)
            );
            notices::post(
                &project.repo.common,
                format!("{news}. To see what would free it: wt doctor"),
            );
        }
    }
    if !record.awaits_parking && record.watched_since.is_none() {
        return Ok(TaskOutcome::Done);
    }
    let worktree = match project.whereabouts(record)? {
        Whereabouts::Listed(worktree) if worktree.is_present() => worktree,
        _ => {
            let give_up = |record: &mut Record| {
                record.awaits_parking = false;
                record.watched_since = None;
            };
            return ending::edit_record(project, record.id, give_up).map(|()| TaskOutcome::Done);
        }
    };
    if record.awaits_parking
        && let Some(process) = ending::park_if_due(project, record.id, attempt)?.first()
    {
        return Ok(TaskOutcome::WaitsFor(Identity::of(process.pid)));
    }
    let mut tree = tree::lock(project, &worktree)?;
    let Some(since) = tree.record.watched_since else {
        return Ok(TaskOutcome::Done);
    };
    let left = LEASE.saturating_sub(since.age());
    if left > 0 && project.settings.autosaves() {
        return Ok(TaskOutcome::Leased(Duration::from_secs(left)));
    }
    tree.record.watched_since = None;
    tree.save_record().map(|()| TaskOutcome::Done)
}
