//! A database and its side files are one thing. Mixing their versions destroys rows, or all of it.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::{lock, path};
use crate::vault::StoreKey;

/// `.wal` is DuckDB's, and the others are SQLite's.
const SIDES: [&str; 4] = ["-wal", ".wal", "-journal", "-shm"];
const ENDINGS: [&str; 6] = [".db", ".db3", ".sqlite", ".sqlite3", ".duckdb", ".ddb"];
/// Each with its offset.
const SIGNATURES: [(usize, &[u8]); 2] = [(0, b"SQLite format 3\0"), (8, b"DUCK")];
/// SQLite locks these bytes for as long as the file may be half written.
const SQLITE_LOCK: std::ops::Range<u64> = 0x4000_0000..0x4000_0200;
const SMALLEST_PAGE: u64 = 512;

/// The database of a side file. For any other path, that path.
pub fn main_of(path: &[u8]) -> &[u8] {
    SIDES
        .iter()
        .find_map(|side| path.strip_suffix(side.as_bytes()))
        .unwrap_or(path)
}

/// The same by name alone, so without `work-journal` or `notes.wal`.
pub fn unit_of(path: &[u8]) -> &[u8] {
    let main = main_of(path);
    let is_certain = is_named_like_one(main) || path.ends_with(b"-wal") || path.ends_with(b"-shm");
    if is_certain { main } else { path }
}

/// A mere reader of a database makes an index and an empty log.
pub fn is_a_readers(file: &[u8], key: Option<StoreKey>) -> bool {
    main_of(file) != file && (file.ends_with(b"-shm") || key == Some(StoreKey::of(b"")))
}

/// The database and its side files. The last, `-shm`, is only an index, which SQLite makes anew.
pub fn family(main: &[u8]) -> [RepoPath; 5] {
    ["", SIDES[0], SIDES[1], SIDES[2], SIDES[3]].map(|side| [main, side.as_bytes()].concat().into())
}

pub fn is_named_like_one(main: &[u8]) -> bool {
    ENDINGS
        .iter()
        .any(|ending| main.ends_with(ending.as_bytes()))
}

/// Whether a file, and not a link, is at this path and is a database.
pub fn is_at(root: &Path, main: &[u8]) -> bool {
    start_of(&path::under(root, main))
        .is_some_and(|start| is_named_like_one(main) || has_a_signature(&start))
}

fn has_a_signature(start: &[u8]) -> bool {
    SIGNATURES
        .iter()
        .any(|(offset, signature)| start.get(*offset..offset + signature.len()) == Some(signature))
}

/// A test that opens no file: a database is made of whole pages.
pub fn has_the_size_of_one(stat: &Stat) -> bool {
    stat.is_file() && stat.size > 0 && stat.size.is_multiple_of(SMALLEST_PAGE)
}

/// Whether SQLite may have written half a change, with no side file that would mend a copy. With
/// `journal_mode=MEMORY` or `OFF`, only its lock shows that.
fn is_in_a_write(root: &Path, main: &[u8]) -> bool {
    let [file, log, _, journal, _] = family(main).map(|member| path::under(root, &member));
    // DuckDB locks the whole file while it has it open, and that says nothing of a write.
    lock::start_of_write_lock(&file, SQLITE_LOCK).is_some_and(|start| SQLITE_LOCK.contains(&start))
        && !files::exists(&log)
        && !files::exists(&journal)
}

/// The same after a short wait, which most writes do not outlast.
pub fn stays_in_a_write(root: &Path, main: &[u8]) -> bool {
    for _ in 0..40 {
        if !is_in_a_write(root, main) {
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    true
}

fn start_of(file: &Path) -> Option<Vec<u8>> {
    let mut start = Vec::new();
    files::open(file)
        .ok()?
        .take(32)
        .read_to_end(&mut start)
        .ok()?;
    Some(start)
}

/// A copy of a database is sound if this, from before it was made, still holds afterwards.
pub struct Moment {
    files: [PathBuf; 5],
    main: Option<Stat>,
    /// A write in the same tick of the clock does not show in the times.
    recent_content: Option<StoreKey>,
    journal: Option<Stat>,
    /// The log may grow meanwhile, as SQLite drops a torn end. Its header changes when it starts again.
    log_headers: [Option<Vec<u8>>; 2],
    /// A copy that is made now is torn, even if the rest holds.
    pub is_in_a_write: bool,
}

impl Moment {
    pub fn of(root: &Path, main: &[u8]) -> Result<Self> {
        let now = SystemTime::now();
        let files = family(main).map(|member| path::under(root, &member));
        let [file, sqlite_log, duckdb_log, journal, _] = &files;
        let stat = Stat::of(file)?;
        let is_recent = stat.is_some_and(|stat| !stat.was_settled_by(now));
        let recent_content = if is_recent {
            Some(StoreKey::of_file(file)?)
        } else {
            None
        };
        Ok(Self {
            main: stat,
            recent_content,
            journal: Stat::of(journal)?,
            log_headers: [start_of(sqlite_log), start_of(duckdb_log)],
            // Last, so that a write which begins after it changes what was noted above.
            is_in_a_write: is_in_a_write(root, main),
            files,
        })
    }

    /// Whether the database's own file is sound without any other.
    pub fn stands_alone(&self) -> bool {
        !self.is_in_a_write && self.journal.is_none_or(|journal| journal.size == 0)
    }

    pub fn still_holds(&self) -> Result<bool> {
        let [file, sqlite_log, duckdb_log, journal, _] = &self.files;
        if self.recent_content.is_some() && self.recent_content != Some(StoreKey::of_file(file)?) {
            return Ok(false);
        }
        Ok(self.main == Stat::of(file)?
            && self.journal == Stat::of(journal)?
            && self.log_headers == [start_of(sqlite_log), start_of(duckdb_log)])
    }
}
