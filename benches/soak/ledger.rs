//! Every write, what became of it, and by when it had to be safe.

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::TREES;

const AFTER_A_PAUSE: Duration = Duration::from_secs(2);
const CONSTANT_WRITING: Duration = Duration::from_secs(30);
pub const LARGE_FILE: Duration = Duration::from_secs(300);
/// For taking the snapshot, behind other trees' and beside `git gc`, and for noticing it.
pub const SLACK: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Tracked,
    Untracked,
    Ignored,
    Database,
}

impl Kind {
    pub const SMALL: [Self; 3] = [Self::Tracked, Self::Untracked, Self::Ignored];
    pub const ALL: [Self; 4] = [
        Self::Tracked,
        Self::Untracked,
        Self::Ignored,
        Self::Database,
    ];

    pub fn file(self) -> &'static str {
        match self {
            Self::Tracked => "part0/area0/module0/file0.txt",
            Self::Untracked => "draft.txt",
            Self::Ignored => ".env",
            Self::Database => "data.db",
        }
    }
}

/// What a write puts at the start of its file. All stamps have one length.
pub fn stamp(number: usize) -> String {
    format!("write {number:09}\n")
}

pub fn read_stamp(line: &str) -> Option<usize> {
    line.strip_prefix("write ")?.get(..9)?.parse().ok()
}

#[derive(Clone, Copy)]
enum Fate {
    Saved(Instant),
    Lost(Instant),
    /// It came back after `rm -rf`. That is all that is ever known of the database.
    Restored,
}

struct Write {
    tree: usize,
    kind: Kind,
    at: Instant,
    fate: Option<Fate>,
    /// When it was first seen in a snapshot.
    in_the_vault: Option<Instant>,
}

pub struct Ledger {
    start: Instant,
    /// By their numbers.
    writes: Vec<Write>,
    /// For each tree, in order, every change that may put off its autosave.
    activity: [Vec<Instant>; TREES],
    /// In order, the times from killing a keeper until something woke a new one.
    outages: Vec<Range<Instant>>,
}

impl Ledger {
    pub fn new() -> Self {
        Self {
            start: Instant::now(),
            writes: Vec::new(),
            activity: Default::default(),
            outages: Vec::new(),
        }
    }

    pub fn writes(&self) -> usize {
        self.writes.len()
    }

    /// Returns the write's number.
    pub fn record_write(&mut self, tree: usize, kind: Kind) -> usize {
        let at = Instant::now();
        self.activity[tree].push(at);
        self.writes.push(Write {
            tree,
            kind,
            at,
            fate: None,
            in_the_vault: None,
        });
        self.writes.len() - 1
    }

    pub fn record_activity(&mut self, tree: usize) {
        self.activity[tree].push(Instant::now());
    }

    pub fn record_outage(&mut self, outage: Range<Instant>) {
        self.outages.push(outage);
    }

    /// A branch or a snapshot holds this write, and with it the earlier ones to the same file.
    pub fn record_saved(&mut self, number: usize) {
        let Some(&Write { tree, kind, .. }) = self.writes.get(number) else {
            return;
        };
        let earlier = self.writes[..=number].iter_mut().rev();
        let same_file = earlier.filter(|write| write.tree == tree && write.kind == kind);
        for write in same_file.take_while(|write| write.fate.is_none()) {
            write.fate = Some(Fate::Saved(Instant::now()));
        }
    }

    pub fn record_in_the_vault(&mut self, number: usize) {
        self.record_saved(number);
        if let Some(write) = self.writes.get_mut(number) {
            write.in_the_vault.get_or_insert_with(Instant::now);
        }
    }

    /// The file was deleted, and came back as write `number` left it. Later writes are lost,
    /// even those once seen in a snapshot.
    pub fn record_restored(
        &mut self,
        tree: usize,
        kind: Kind,
        number: Option<usize>,
        deleted: Instant,
    ) {
        let all = self.writes.iter_mut().enumerate();
        for (this, write) in all.filter(|(_, write)| write.tree == tree && write.kind == kind) {
            match write.fate {
                Some(Fate::Lost(_)) => {}
                _ if Some(this) > number => write.fate = Some(Fate::Lost(deleted)),
                None => write.fate = Some(Fate::Restored),
                Some(_) => {}
            }
        }
    }

    /// The writes that were still unsafe when their window had closed.
    pub fn late(&self) -> Vec<String> {
        let second = |time: Instant| (time - self.start).as_secs_f64();
        let late = self.writes.iter().enumerate().filter_map(|(number, write)| {
            let (what, when) = match write.fate? {
                Fate::Saved(when) => ("saved", when),
                Fate::Lost(when) => ("lost", when),
                Fate::Restored => return None,
            };
            let due = self.due(write);
            (when > due + SLACK).then(|| {
                let (file, tree) = (write.kind.file(), write.tree);
                let [at, due, when] = [write.at, due, when].map(second);
                format!(
                    "write {number} to {file} in tree {tree} at {at:.1} s: due at {due:.1} s, {what} at {when:.1} s"
                )
            })
        });
        late.collect()
    }

    /// No window excuses these: the vault had them before the deletion began.
    pub fn lost_though_saved(&self) -> Vec<String> {
        let mut lost = Vec::new();
        for (number, write) in self.writes.iter().enumerate() {
            if let (Some(saved), Some(Fate::Lost(deleted))) = (write.in_the_vault, write.fate)
                && saved < deleted
            {
                lost.push(format!(
                    "write {number} to {} in tree {} was in the vault, and lost at {:.1} s",
                    write.kind.file(),
                    write.tree,
                    (deleted - self.start).as_secs_f64()
                ));
            }
        }
        lost
    }

    /// Seconds until a write was seen saved, of those with or without a pause right after them.
    pub fn delays(&self, before_a_pause: bool) -> Vec<f64> {
        let delays = self.writes.iter().filter_map(|write| {
            let Some(Fate::Saved(saved)) = write.fate else {
                return None;
            };
            let held_up = self
                .outages
                .iter()
                .any(|outage| outage.start < saved && outage.end > write.at);
            let paused = self.next_pause(write.tree, write.at) == write.at;
            (!held_up && paused == before_a_pause).then(|| (saved - write.at).as_secs_f64())
        });
        delays.collect()
    }

    pub fn oldest_loss(&self, kinds: &[Kind]) -> Duration {
        let ages = self.writes.iter().filter_map(|write| match write.fate {
            Some(Fate::Lost(deleted)) if kinds.contains(&write.kind) => Some(deleted - write.at),
            _ => None,
        });
        ages.max().unwrap_or_default()
    }

    fn due(&self, write: &Write) -> Instant {
        let window = |from: Instant| {
            (self.next_pause(write.tree, from) + AFTER_A_PAUSE).min(from + CONSTANT_WRITING)
        };
        let mut due = match write.kind {
            Kind::Database => write.at + LARGE_FILE,
            _ => window(write.at),
        };
        for outage in &self.outages {
            if outage.end > write.at && outage.start < due + SLACK {
                due = due.max(window(outage.end));
            }
        }
        due
    }

    /// The first moment, `from` or later, after which the tree is still for long enough to be saved.
    fn next_pause(&self, tree: usize, from: Instant) -> Instant {
        let activity = &self.activity[tree];
        let mut last = from;
        for &next in &activity[activity.partition_point(|time| *time <= from)..] {
            if next - last > AFTER_A_PAUSE + SLACK || last - from > CONSTANT_WRITING {
                break;
            }
            last = next;
        }
        last
    }
}
