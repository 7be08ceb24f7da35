//! Reading files into the store, and sparing those that the last snapshot has read.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use bstr::ByteSlice;

use super::fingerprints::{Fingerprint, Fingerprints};
use super::limits::{Limits, Wanted};
use super::manifest::{Held, Manifest};
use crate::git::objects::pack::Writes;
use crate::inspect::database::{self, Moment};
use crate::inspect::{LARGE, Problems};
use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::path;
use crate::os::time::Time;
use crate::vault::store::StoreWriter;

/// A fingerprint's rule, for a file that git does not hold.
pub const STORED: &str = "store";
pub const DATABASE_ATTEMPTS: usize = 5;
/// An autosave begins no attempt after this, since the tree's other files wait meanwhile.
const AUTOSAVES_PATIENCE: Duration = Duration::from_millis(500);

pub struct Reader<'a> {
    pub root: &'a Path,
    pub began: SystemTime,
    pub writes: Writes,
    pub known: &'a Fingerprints,
    pub writer: StoreWriter,
    pub limits: Option<Limits>,
    pub manifest: Manifest,
    pub seen: Fingerprints,
    pub problems: Problems,
    /// Databases that never held still. The snapshot has their earlier version, if there is one.
    pub busy: Vec<RepoPath>,
    /// How much more data and output may be copied.
    pub room: u64,
    /// Their files that did not fit. The snapshot has their earlier version too, if there is one.
    pub no_room: Vec<RepoPath>,
    /// The changed files that were not read, for whichever reason.
    pub passed_over: HashSet<RepoPath>,
}

/// Whether a file has to be read.
pub enum Need {
    Read,
    /// No: it is unchanged, or is to wait. The snapshot has this reading of it, if any.
    Reuse(Option<Fingerprint>),
}

impl<'a> Reader<'a> {
    pub fn fingerprint(&self, path: &[u8], stat: Stat, rule: &str) -> Fingerprint {
        let earlier = self
            .known
            .get(path.as_bstr())
            .filter(|earlier| Time::now() < earlier.saved_at + 600);
        let churn = earlier.map_or(0, |earlier| earlier.churn + u32::from(earlier.stat != stat));
        let is_settled = stat.was_settled_by(self.began);
        Fingerprint {
            stat,
            is_settled,
            rule: rule.into(),
            blob: None,
            key: None,
            is_converted: false,
            saved_at: Time::now(),
            churn,
        }
    }

    pub fn earlier(&self, path: &RepoPath, rule: &str) -> Option<&'a Fingerprint> {
        let earlier = self
            .known
            .get(path)
            .filter(|earlier| earlier.rule == rule)?;
        earlier
            .key
            .is_none_or(|key| self.writer.has(key, earlier.stat.size))
            .then_some(earlier)
    }

    pub fn need(&mut self, file: &Wanted, rule: &str) -> Need {
        let earlier = self.earlier(&file.path, rule);
        if earlier.is_some_and(|earlier| earlier.holds_for(&file.stat)) {
            return Need::Reuse(earlier.cloned());
        }
        if self.passes_over(file, earlier) {
            self.passed_over.insert(file.path.clone());
            return Need::Reuse(earlier.cloned());
        }
        Need::Read
    }

    fn passes_over(&mut self, file: &Wanted, earlier: Option<&Fingerprint>) -> bool {
        if self
            .limits
            .as_mut()
            .is_some_and(|limits| limits.hold_back(file, earlier))
        {
            return true;
        }
        if self.writes == Writes::ToDisk
            && database::has_the_size_of_one(&file.stat)
            && database::stays_in_a_write(self.root, &file.path)
        {
            self.note_as_busy(&file.path);
            return true;
        }
        if file.gives_way {
            let Some(left) = self.room.checked_sub(files::in_blocks(file.stat.size)) else {
                self.no_room.push(file.path.clone());
                return true;
            };
            self.room = left;
        }
        false
    }

    pub fn note_as_busy(&mut self, database: &[u8]) {
        self.busy.push(database.into());
        self.passed_over.insert(database.into());
        if let Some(limits) = &mut self.limits {
            limits.retry_by(Time::now() + 10);
        }
    }

    /// `name` is the fingerprint's name for the file at `location`.
    fn copy(&mut self, name: &[u8], location: &Path, stat: Stat) -> Result<Fingerprint> {
        let is_large_and_new = stat.size > LARGE && !self.known.contains_key(name.as_bstr());
        let key = if is_large_and_new {
            self.writer.add_new_file(location)?
        } else {
            self.writer.add_file(location, &stat)?
        };
        Ok(Fingerprint {
            key: Some(key),
            ..self.fingerprint(name, stat, STORED)
        })
    }

    fn copy_if_needed(&mut self, file: &Wanted, location: &Path) -> Option<Fingerprint> {
        match self.need(file, STORED) {
            Need::Reuse(earlier) => earlier,
            Need::Read => {
                let copied = self.copy(&file.path, location, file.stat);
                self.problems.or_note(copied)
            }
        }
    }

    fn list(&mut self, path: &RepoPath, fingerprint: Fingerprint) {
        let held = if fingerprint.stat.is_link() {
            Held::Link
        } else {
            Held::File
        };
        self.manifest
            .add_stored(held, path, fingerprint.stat.permissions(), fingerprint.key);
        self.seen.insert(path.clone(), fingerprint);
    }

    pub fn store(&mut self, file: &Wanted) {
        if file.stat.is_folder() || file.stat.is_fifo() {
            let held = if file.stat.is_fifo() {
                Held::Fifo
            } else {
                Held::Folder
            };
            self.manifest
                .add(held, &file.path, file.stat.permissions(), None);
        } else if file.stat.has_content()
            && let Some(fingerprint) =
                self.copy_if_needed(file, &path::under(self.root, &file.path))
        {
            self.list(&file.path, fingerprint);
        }
    }

    pub fn store_from_git_dir(&mut self, git_dir: &Path, path: &[u8], stat: Stat) {
        // No path in a tree starts with a slash.
        let file = Wanted {
            path: [b"/", path].concat().into(),
            stat,
            gives_way: false,
        };
        if stat.is_folder() {
            self.manifest
                .add(Held::GitFolder, path, stat.permissions(), None);
        } else if stat.is_file()
            && let Some(fingerprint) = self.copy_if_needed(&file, &path::under(git_dir, path))
        {
            self.manifest.add_stored(
                Held::GitFile,
                path,
                fingerprint.stat.permissions(),
                fingerprint.key,
            );
            self.seen.insert(file.path, fingerprint);
        }
    }

    /// Stores a database with its side files as they were at one moment, or else keeps the earlier set.
    pub fn store_database(&mut self, main: &[u8], found: &[Wanted]) {
        let mut must_wait = false;
        for file in found {
            let is_unchanged = self
                .earlier(&file.path, STORED)
                .is_some_and(|earlier| earlier.holds_for(&file.stat));
            must_wait |= !is_unchanged && matches!(self.need(file, STORED), Need::Reuse(_));
        }
        let attempts = if must_wait { 0 } else { DATABASE_ATTEMPTS };
        let began = Instant::now();
        let drafts_before = self.writer.drafts();
        for _ in 0..attempts {
            let attempt = self.copy_database(main);
            if let Some(Some(copies)) = self.problems.or_note(attempt) {
                for (path, fingerprint) in copies {
                    self.list(&path, fingerprint);
                }
                return;
            }
            self.writer.keep_only_first(drafts_before);
            if self.limits.is_some() && began.elapsed() > AUTOSAVES_PATIENCE {
                break;
            }
        }
        if !must_wait {
            self.note_as_busy(main);
        }
        let members = database::family(main)
            .into_iter()
            .filter(|member| self.known.contains_key(member));
        let earlier: Option<Vec<_>> = members
            .map(|member| Some((self.earlier(&member, STORED)?, member)))
            .collect();
        for (fingerprint, member) in earlier.unwrap_or_default() {
            self.list(&member, fingerprint.clone());
        }
    }

    /// None if it was written to meanwhile.
    fn copy_database(&mut self, main: &[u8]) -> Result<Option<Vec<(RepoPath, Fingerprint)>>> {
        let before = Moment::of(self.root, main)?;
        let mut copies = Vec::new();
        for member in database::family(main) {
            let location = path::under(self.root, &member);
            let Some(stat) = Stat::of(&location)?.filter(Stat::has_content) else {
                continue;
            };
            let fingerprint = match self.earlier(&member, STORED) {
                Some(earlier) if earlier.holds_for(&stat) => earlier.clone(),
                _ if before.is_in_a_write && self.writes == Writes::ToDisk => {
                    std::thread::sleep(Duration::from_millis(10));
                    return Ok(None);
                }
                _ => self.copy(&member, &location, stat)?,
            };
            copies.push((member, fingerprint));
        }
        // A mere look must see what is there, however it changes.
        let is_sound = self.writes == Writes::Nothing || before.still_holds()?;
        Ok(is_sound.then_some(copies))
    }
}
