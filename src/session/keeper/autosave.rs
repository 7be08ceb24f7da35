//! One watched tree: what has changed in it, and when its next snapshot is due.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use super::knowledge::Knowledge;
use crate::error::OrLog;
use crate::git::Worktree;
use crate::inspect::{Options, Scope};
use crate::name::RepoPath;
use crate::os::hands_off::{self, MayCreate};
use crate::os::time::Time;
use crate::os::watch::{REPORTS_WRITES_TO_OPEN_FILES, Watcher, reports_every_write};
use crate::os::{self, files, path};
use crate::state::questions::Known;
use crate::state::{Access, LOOKED, Project, TreeId, notices};
use crate::text::{show, show_path, some_of};
use crate::ui::words;
use crate::{history, tree};

const QUIET: Duration = Duration::from_secs(2);
/// Leaves the snapshot itself some of the 30 seconds that are promised.
const LONGEST_DELAY: Duration = Duration::from_secs(25);
/// With more paths than this, a full scan is as cheap.
const MOST_PATHS: usize = 2000;

pub struct Watched {
    pub tree: Worktree,
    pub id: Option<TreeId>,
    pub started: Option<Instant>,
    /// Its last snapshot is being taken.
    pub is_leaving: bool,
    pub knowledge: Knowledge,
    /// All that may differ from the index; `None` if anything may.
    suspects: Option<HashSet<RepoPath>>,
    /// The first and the last change since the last scan began.
    changed: Option<(Instant, Instant)>,
    /// When to scan even if no change is reported.
    revisit: Option<Instant>,
    has_been_scanned: bool,
    failures: u32,
    /// How many scans in a row could not copy a database.
    busy_scans: u32,
    told: HashSet<String>,
}

pub enum ScanOutcome {
    Scanned {
        saved: Box<history::Autosaved>,
        has_events: bool,
        /// Some after a whole walk.
        learned: Option<Option<Known>>,
    },
    /// The tree is being made, or another process of wt's has it.
    Busy,
    DiskFull,
    Gone,
}

impl Watched {
    pub fn new(tree: Worktree) -> Self {
        Self {
            tree,
            id: None,
            started: None,
            is_leaving: false,
            knowledge: Knowledge::default(),
            suspects: None,
            changed: None,
            // Nothing is missed meanwhile, and whatever brought the keeper here has the tree to itself.
            revisit: Some(Instant::now() + os::paced(QUIET)),
            has_been_scanned: false,
            failures: 0,
            busy_scans: 0,
            told: HashSet::new(),
        }
    }

    /// The empty path is the tree's own folder.
    pub fn note_change(&mut self, relative: &[u8]) {
        if relative.is_empty() || !self.knowledge.note(relative) {
            return self.lose_track();
        }
        self.put_off();
        let bears_on_others = matches!(
            path::last_part(relative),
            b".gitignore" | b".gitattributes" | b".gitmodules"
        );
        match &mut self.suspects {
            Some(suspects) if !bears_on_others && suspects.len() < MOST_PATHS => {
                suspects.insert(relative.into());
            }
            _ => self.suspects = None,
        }
    }

    /// Of the index, HEAD or an operation. What is known of the files still holds.
    pub fn note_change_in_git(&mut self) {
        self.put_off();
        self.suspects = None;
    }

    /// Anything may have changed.
    pub fn lose_track(&mut self) {
        self.note_change_in_git();
        self.knowledge.forget();
    }

    /// Like [`Self::lose_track`], but a snapshot that is due comes no later for it.
    pub fn walk_again(&mut self) {
        let pending = self.changed;
        self.lose_track();
        self.changed = pending.or(self.changed);
    }

    fn put_off(&mut self) {
        let now = Instant::now();
        self.changed = Some((self.changed.map_or(now, |(first, _)| first), now));
    }

    /// For a checkout in which a shell stands: the user's first step begins at once.
    pub fn hurry(&mut self) {
        if !self.has_been_scanned {
            self.revisit = Some(Instant::now());
        }
    }

    /// Ends the watch with one more scan, as events may still be on their way.
    pub fn leave(&mut self) {
        if !self.is_leaving {
            self.is_leaving = true;
            self.suspects = None;
            self.revisit = Some(Instant::now());
        }
    }

    pub fn stay(&mut self) {
        if self.is_leaving {
            self.is_leaving = false;
            self.suspects = None;
            self.revisit = Some(Instant::now());
        }
    }

    pub fn due(&self) -> Option<Instant> {
        if self.is_leaving {
            return self.revisit;
        }
        let debounced = self
            .changed
            .map(|(first, last)| (last + os::paced(QUIET)).min(first + os::paced(LONGEST_DELAY)));
        debounced.into_iter().chain(self.revisit).min()
    }

    /// Begins a scan, and returns its scope.
    pub fn start(&mut self) -> Option<Scope> {
        // No event has named what this scan is to find.
        if !REPORTS_WRITES_TO_OPEN_FILES && self.revisit.is_some_and(|due| due <= Instant::now()) {
            self.suspects = None;
        }
        self.started = Some(Instant::now());
        self.changed = None;
        self.revisit = None;
        self.has_been_scanned = true;
        if self.suspects.is_none() {
            self.knowledge.begin_walk();
        }
        self.suspects.replace(HashSet::new()).map(Scope::of)
    }

    pub fn conclude(&mut self, common: &Path, outcome: Result<ScanOutcome>) {
        let took = self
            .started
            .take()
            .map_or(Duration::ZERO, |started| started.elapsed());
        let name = show(path::file_name(&self.tree.path));
        let mut known = None;
        let is_about_the_disk = matches!(outcome, Ok(ScanOutcome::DiskFull));
        let (pause, notices) = match outcome {
            Ok(ScanOutcome::Scanned {
                saved,
                has_events,
                learned,
            }) => {
                if let Some(learned) = learned {
                    self.knowledge.end_walk(learned);
                }
                self.failures = 0;
                self.busy_scans = if saved.busy.is_empty() {
                    0
                } else {
                    self.busy_scans + 1
                };
                let retry_in = saved.retry_in;
                let notices = complaints(&name, &saved, self.busy_scans);
                if has_events && saved.interesting.len() < MOST_PATHS {
                    known = Some(saved.interesting);
                }
                let poll = pause_before_polling(has_events, REPORTS_WRITES_TO_OPEN_FILES, took);
                (retry_in.into_iter().chain(poll).min(), notices)
            }
            Ok(ScanOutcome::Busy) => (Some(Duration::from_millis(500)), Vec::new()),
            Ok(ScanOutcome::Gone) => (Some(QUIET), Vec::new()),
            Ok(ScanOutcome::DiskFull) => {
                let above = show_path(common);
                (
                    Some(QUIET * 5),
                    vec![format!(
                        "Autosave is paused: the disk that holds {above} is nearly full."
                    )],
                )
            }
            Err(error) => {
                self.failures += 1;
                // One failure is often a file that went away under the scan.
                let is_news = self.failures > 1 || self.is_leaving;
                let notice =
                    format!("Autosave of {name} failed: {error:#}. To look into it: wt doctor");
                (
                    Some(Duration::from_secs(1 << (self.failures - 1).min(5))),
                    is_news.then_some(notice).into_iter().collect(),
                )
            }
        };
        // Each is told once for as long as it stays true.
        for notice in notices.iter().filter(|notice| !self.told.contains(*notice)) {
            if is_about_the_disk {
                notices::post(common, notice);
            } else {
                notices::post_about(common, path::file_name(&self.tree.path), notice);
            }
        }
        self.told = notices.into_iter().collect();
        self.suspects = self
            .suspects
            .take()
            .zip(known)
            .map(|(since, known)| since.into_iter().chain(known).collect());
        if !self.is_leaving {
            self.revisit = self
                .revisit
                .or(pause.map(|pause| Instant::now() + os::paced(pause)));
        }
    }
}

/// None if every write will be reported.
fn pause_before_polling(
    has_events: bool,
    covers_open_files: bool,
    last_scan: Duration,
) -> Option<Duration> {
    match (has_events, covers_open_files) {
        (true, true) => None,
        (true, false) => Some(LONGEST_DELAY),
        (false, _) => Some((last_scan * 10).clamp(QUIET, LONGEST_DELAY)),
    }
}

fn complaints(name: &str, saved: &history::Autosaved, busy_scans: u32) -> Vec<String> {
    let mut complaints = Vec::new();
    if let Some(problem) = &saved.problem {
        complaints.push(format!("The autosave of {name} is incomplete: {problem}"));
    }
    // Once is often a write that happened to be under way.
    if busy_scans > 1 {
        let databases = some_of(saved.busy.iter().map(show));
        complaints.push(format!(
            "Autosave cannot copy {databases} in {name}, which a program keeps writing or keeps locked."
        ));
    }
    if !saved.no_room.is_empty() {
        let output = some_of(saved.no_room.iter().map(show));
        complaints.push(format!(
            "The disk has no room to autosave {output} in {name}. To see what takes it: wt doctor"
        ));
    }
    complaints
}

/// Takes a snapshot, and watches each folder before reading it, so that no write falls between.
pub fn perform(
    common: &Path,
    git_dir: &Path,
    scope: Option<Scope>,
    watcher: &Watcher,
) -> Result<ScanOutcome> {
    let project = Project::at(common, Access::Automatic)?;
    let present = || {
        project
            .repo
            .worktree_of(git_dir)
            .filter(Worktree::is_present)
    };
    let Some(worktree) = present() else {
        return Ok(ScanOutcome::Gone);
    };
    if worktree.is_being_made() {
        return Ok(ScanOutcome::Busy);
    }
    if files::spare_room(project.vault_disk()) == 0 {
        return Ok(ScanOutcome::DiskFull);
    }
    // A change of the config leads to a whole scan.
    if scope.is_none() {
        for outcome in tree::take_off_unchecked(&project) {
            notices::post(common, words::unchecked(&outcome));
        }
    }
    let outcome = scan(&project, &worktree, scope, watcher);
    outcome.or_else(|error| {
        if present().is_some() {
            Err(error)
        } else {
            Ok(ScanOutcome::Gone)
        }
    })
}

fn scan(
    project: &Project,
    worktree: &Worktree,
    scope: Option<Scope>,
    watcher: &Watcher,
) -> Result<ScanOutcome> {
    let tree = tree::lock_within(project, worktree, Duration::from_secs(5))?;
    // The states that a merge goes through are no work of the user's.
    let Some(mut tree) = tree.filter(|tree| tree.record.merging.is_none()) else {
        return Ok(ScanOutcome::Busy);
    };
    let has_events = AtomicBool::new(true);
    let has_all_events = AtomicBool::new(true);
    let watch = |folder: &Path| {
        has_events.fetch_and(watcher.watch(folder), Ordering::Relaxed);
        if !reports_every_write(folder) && files::exists(folder) {
            has_all_events.store(false, Ordering::Relaxed);
        }
    };
    watch(&worktree.git_dir);
    for folder in ["logs", "reftable"] {
        watch(&worktree.git_dir.join(folder));
    }
    let began = SystemTime::now();
    let is_whole = scope.is_none();
    let walked = Mutex::new(None);
    let remember = |known: Option<Known>| drop(walked.lock().map(|mut walked| *walked = known));
    let mut options = Options {
        scope,
        on_folder: Some(&watch),
        ..Options::default()
    };
    if is_whole {
        options.on_whole_walk = Some(&remember);
    }
    let saved = history::autosave(&mut tree, &options)?;
    if saved.is_new {
        words::left_out::tell_once(&mut tree);
    }
    if is_whole && hands_off::may_create(&project.repo.common) == MayCreate::Anything {
        let note = File::create(project.file_of(tree.record.id, LOOKED))
            .and_then(|file| file.set_modified(began));
        note.or_log("a shell that has just entered waits a moment longer");
    }
    let lease_has_aged = tree
        .record
        .watched_since
        .is_some_and(|since| since.age() > 60);
    if lease_has_aged && saved.is_new {
        tree.record.watched_since = Some(Time::now());
        tree.save_record()?;
    }
    let has_events = has_events.into_inner();
    let known = if has_events && has_all_events.into_inner() {
        walked.into_inner().unwrap_or_default()
    } else {
        None
    };
    Ok(ScanOutcome::Scanned {
        saved: saved.into(),
        has_events,
        learned: is_whole.then_some(known),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loss_of_a_tree_inside_it_puts_off_no_snapshot() {
        let link = crate::git::worktree::Link::Sound;
        let mut main = Watched::new(Worktree {
            path: "/app".into(),
            git_dir: "/app/.git".into(),
            link,
            is_main: true,
        });
        main.start();
        main.note_change(b"notes.md");
        let due = main.due();

        main.walk_again();

        assert_eq!(main.due(), due);
        assert!(main.start().is_none());
    }

    #[test]
    fn a_file_that_stays_open_is_looked_at_even_where_no_event_tells_of_it() {
        let pause = |has_events, covers_open_files| {
            pause_before_polling(has_events, covers_open_files, Duration::ZERO)
        };
        assert_eq!(
            [pause(true, true), pause(true, false), pause(false, true)],
            [None, Some(LONGEST_DELAY), Some(QUIET)]
        );
    }
}
