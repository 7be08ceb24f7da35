//! A database and its side files are one thing. Mixing their versions destroys rows, or all of it.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use bstr::BString;

use crate::os::files::{self, Stat};
use crate::os::path;
use crate::vault::StoreKey;

const SIDES: [&str; 3] = ["-wal", "-journal", "-shm"];
const ENDINGS: [&str; 4] = [".db", ".db3", ".sqlite", ".sqlite3"];
const SIGNATURE: &[u8] = b"SQLite format 3\0";

/// The database of a side file. For any other path, that path.
pub fn main_of(path: &[u8]) -> &[u8] {
    SIDES
        .iter()
        .find_map(|side| path.strip_suffix(side.as_bytes()))
        .unwrap_or(path)
}

/// The database and its three side files. The last, `-shm`, is only an index, which SQLite makes anew.
pub fn family(main: &[u8]) -> [BString; 4] {
    ["", SIDES[0], SIDES[1], SIDES[2]].map(|side| [main, side.as_bytes()].concat().into())
}

pub fn is_named_like_one(main: &[u8]) -> bool {
    ENDINGS
        .iter()
        .any(|ending| main.ends_with(ending.as_bytes()))
}

/// Whether a file, and not a link, is at this path and is a database.
pub fn is_at(root: &Path, main: &[u8]) -> bool {
    start_of(&path::under(root, main))
        .is_some_and(|start| is_named_like_one(main) || start.starts_with(SIGNATURE))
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
    files: [PathBuf; 4],
    main: Option<Stat>,
    /// A write in the same tick of the clock does not show in the times.
    recent_content: Option<StoreKey>,
    journal: Option<Stat>,
    /// The log may grow meanwhile, as SQLite drops a torn end. Its header changes when it starts again.
    log_header: Option<Vec<u8>>,
}

impl Moment {
    pub fn of(root: &Path, main: &[u8]) -> Result<Self> {
        let (now, files) = (
            SystemTime::now(),
            family(main).map(|member| path::under(root, &member)),
        );
        let [file, log, journal, _] = &files;
        let main = Stat::of(file)?;
        let is_recent = main.is_some_and(|stat| !stat.was_settled_by(now));
        let recent_content = if is_recent {
            Some(StoreKey::of_file(file)?)
        } else {
            None
        };
        Ok(Self {
            main,
            recent_content,
            journal: Stat::of(journal)?,
            log_header: start_of(log),
            files,
        })
    }

    pub fn still_holds(&self) -> Result<bool> {
        let [file, log, journal, _] = &self.files;
        if self.recent_content.is_some() && self.recent_content != Some(StoreKey::of_file(file)?) {
            return Ok(false);
        }
        Ok(self.main == Stat::of(file)?
            && self.journal == Stat::of(journal)?
            && self.log_header == start_of(log))
    }
}
