//! Starting the keeper's jobs, each on a thread of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::thread::Builder;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::autosave::{self, Watched};
use super::state::{Keeper, Message, POLL};
use super::tasks::{self, Task};
use crate::error::OrLog;
use crate::os::process::Identity;
use crate::os::{self, files};
use crate::session::ending::Attempt;
use crate::session::register;
use crate::state::unsent;
use crate::state::{Access, Project, Urgency, VaultSetting, notices};
use crate::vault::drain::{Inner, drain};
use crate::vault::place;
use crate::{backup, history};

/// How many jobs of one kind run at once, not counting those that have taken longer than `SLOW`.
const AT_ONCE: usize = 3;
const SLOW: Duration = Duration::from_secs(1);
/// The same with the slow ones. Each holds files open, of which macOS allows 256.
const MOST_AT_ONCE: usize = 12;
/// Between two routine backups, even on a disk that is too full to note the last one.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const MAINTENANCE_INTERVAL: Duration = Duration::from_secs(600);

/// If no more jobs may start beside those that started at these times: when to look again.
fn is_full_until(running: impl Iterator<Item = Instant>) -> Option<Instant> {
    let (young, slow): (Vec<_>, Vec<_>) = running.partition(|started| started.elapsed() < SLOW);
    (young.len() >= AT_ONCE || young.len() + slow.len() >= MOST_AT_ONCE)
        .then(|| young.into_iter().min().unwrap_or_else(Instant::now) + SLOW)
}

/// One failure is often only a laptop that is offline.
fn send_backup(common: &Path) -> Result<()> {
    let project = Project::at(common, Access::Automatic)?;
    if let Err(error) = backup::send_unasked(&project) {
        log::info!("no backup was sent: {error:#}");
        if backup::Attempt::last(&project).is_some_and(|last| last.failures % 100 == 2) {
            notices::post(
                common,
                format!("The backup keeps failing: {error:#}. To look into it: wt backup push"),
            );
        }
    }
    Ok(())
}

impl Keeper {
    pub(super) fn job_done(&mut self) {
        self.jobs -= 1;
        if self.jobs == 0 {
            os::release_memory();
        }
    }

    /// Runs a job on its own thread. Whatever becomes of it, one message reports it.
    fn spawn<T>(
        &mut self,
        job: impl FnOnce(&Path) -> Result<T> + Send + 'static,
        report: impl Fn(Result<T>) -> Message + Clone + Send + 'static,
    ) {
        let common = self.common.clone();
        let sender = self.sender.clone();
        let report_there = report.clone();
        self.jobs += 1;
        let thread = Builder::new().stack_size(os::DEEP_STACK).spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| job(&common)))
                .unwrap_or_else(|_| Err(anyhow!("a fault in wt itself")));
            let _ = sender.send(report_there(outcome));
        });
        if let Err(error) = thread {
            let _ = self.sender.send(report(Err(error.into())));
        }
    }

    /// Starts those that are due, and tells when to look again. Reaping never takes a save's turn.
    pub(super) fn start_tasks(&mut self) -> Option<Instant> {
        if self.must_stop() {
            return None;
        }
        let saves = self.start_tasks_that(|task| !task.subject.is_a_removal());
        saves
            .into_iter()
            .chain(self.start_tasks_that(|task| task.subject.is_a_removal()))
            .min()
    }

    fn start_tasks_that(&mut self, is_of_the_kind: fn(&Task) -> bool) -> Option<Instant> {
        loop {
            let full = is_full_until(
                self.tasks
                    .values()
                    .filter(|task| is_of_the_kind(task))
                    .filter_map(|task| task.started),
            );
            let waiting = self
                .tasks
                .iter_mut()
                .filter(|(_, task)| is_of_the_kind(task) && task.started.is_none());
            let (due, key, task) = waiting
                .filter_map(|(key, task)| Some((task.due?, key, task)))
                .min_by_key(|(due, ..)| *due)?;
            if due > Instant::now() || full.is_some() {
                return full.max(Some(due));
            }
            task.start();
            let attempt = if task.waits == 0 {
                Attempt::First
            } else {
                Attempt::Later
            };
            let key = key.clone();
            let subject = task.subject.clone();
            let job = move |common: &Path| tasks::perform(common, &subject, attempt);
            self.spawn(job, move |outcome| Message::Task(key.clone(), outcome));
        }
    }

    /// Starts those that are due, longest waiting first, and tells when to look again.
    pub(super) fn start_scans(&mut self) -> Option<Instant> {
        let has_left = |watched: &Watched| {
            watched.is_leaving && watched.started.is_none() && watched.due().is_none()
        };
        let left: Vec<_> = self
            .trees
            .extract_if(|_, watched| has_left(watched))
            .collect();
        left.iter()
            .for_each(|(_, watched)| self.unwatch(&watched.tree.path));
        loop {
            if let full @ Some(_) =
                is_full_until(self.trees.values().filter_map(|watched| watched.started))
            {
                return full;
            }
            let waiting = self
                .trees
                .values_mut()
                .filter(|watched| watched.started.is_none());
            let (due, watched) = waiting
                .filter_map(|watched| Some((watched.due()?, watched)))
                .min_by_key(|(due, _)| *due)?;
            if due > Instant::now() {
                return Some(due);
            }
            let scope = watched.start();
            let git_dir = watched.tree.git_dir.clone();
            let watcher = Arc::clone(&self.watcher);
            let key = git_dir.clone();
            let job = move |common: &Path| autosave::perform(common, &git_dir, scope, &watcher);
            self.spawn(job, move |outcome| Message::Autosave(key.clone(), outcome));
        }
    }

    pub(super) fn maintain(&mut self) {
        if !self.must_stop()
            && self
                .maintained
                .is_none_or(|last| last.elapsed() > MAINTENANCE_INTERVAL)
        {
            self.maintained = Some(Instant::now());
            let job = |common: &Path| history::maintain(&Project::at(common, Access::Automatic)?);
            self.spawn(job, |outcome| {
                outcome.or_log("old snapshots were not thinned");
                Message::Maintained
            });
        }
    }

    /// Moves work out of the inner vault, if there is any and it can go.
    pub(super) fn drain(&mut self, project: &Project, fate: Inner) {
        let has_work = project.settings.vault != VaultSetting::Inside
            && files::exists(&place::inner(&self.common));
        let Some(due) = self.drain_due.filter(|_| has_work && !self.must_stop()) else {
            return;
        };
        if due > Instant::now() {
            return self.survey_in(due - Instant::now());
        }
        self.drain_due = None;
        let job = move |common: &Path| drain(&Project::at(common, Access::Automatic)?, fate);
        self.spawn(job, |outcome| {
            Message::Drained(outcome.or_log("work stays in the inner vault") == Some(true))
        });
    }

    /// Starts one if it is due. One that is not yet due keeps no keeper alive.
    pub(super) fn back_up(&mut self, project: &Project) {
        // A session's end or a removal is sent once, when it is complete.
        let is_busy = self.tasks.values().any(|task| {
            task.started.is_some() || task.due.is_some_and(|due| due <= Instant::now())
        });
        match backup::due_in(project) {
            Some(_) if self.is_backing_up || self.must_stop() || is_busy => {}
            Some(Duration::ZERO)
                if self
                    .backed_up
                    .is_none_or(|last| last.elapsed() >= SHORTEST_PAUSE)
                    || unsent::urgency(project) == Some(Urgency::AtOnce) =>
            {
                self.is_backing_up = true;
                self.backed_up = Some(Instant::now());
                self.spawn(send_backup, |_| Message::BackedUp);
            }
            Some(wait) => self.survey_in(wait.max(SHORTEST_PAUSE)),
            None => {}
        }
    }

    pub(super) fn await_end_of(&mut self, process: &Identity) {
        let key = register::key(process);
        if self.awaited.contains(&key) {
            return;
        }
        let process = process.clone();
        let sender = self.sender.clone();
        let waiter = Builder::new().spawn(move || {
            process.wait();
            let _ = sender.send(Message::Ended(process));
        });
        match waiter {
            Ok(_) => drop(self.awaited.insert(key)),
            Err(_) => self.survey_in(POLL),
        }
    }
}
