//! The lock files that a git of wt's leaves when it is killed.
//!
//! Nothing in such a file says who made it, and taking one from a live git can damage the
//! repository. So wt notes which files each of its calls will make, and removes no others.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use bstr::ByteSlice;
use tempfile::NamedTempFile;

use super::{Git, Repo};
use crate::error::OrLog;
use crate::os::files::{self, Stat};
use crate::os::process::{self, Liveness};
use crate::os::{durable, path};
use crate::text::show_path;

/// wt's own folder in the common git folder. Installed hooks know it by name.
pub const STATE_FOLDER: &str = "wt-state";
/// Git gives up on a lock before this, so a file that was made later is somebody else's.
const LONGEST_CALL: Duration = Duration::from_secs(10);
/// How long the gits that are running are given to end.
const PATIENCE: Duration = Duration::from_secs(2);

fn notes_folder(common: &Path) -> PathBuf {
    common.join(STATE_FOLDER).join("git-calls")
}

impl Git {
    /// Notes that the next call locks these refs or files, until the note is dropped.
    pub fn note_locks(&self, names: &[&[u8]]) -> Option<NamedTempFile> {
        let write = || -> Result<NamedTempFile> {
            let mut list = Vec::new();
            for file in self
                .lock_files(names)?
                .iter()
                .filter(|file| !files::exists(file))
            {
                list.extend([path::bytes(file.strip_prefix(&self.common)?), &b"\0"[..]].concat());
            }
            durable::private_folder(&notes_folder(&self.common))?;
            let mut note = NamedTempFile::new_in(notes_folder(&self.common))?;
            note.as_file().lock()?;
            note.write_all(&list)?;
            Ok(note)
        };
        // On a full disk the call must still be tried, as it may free room.
        write().or_log("cannot note git's locks")
    }

    fn lock_files(&self, names: &[&[u8]]) -> Result<Vec<PathBuf>> {
        let mut names = names.to_vec();
        // Git locks HEAD and its branch together.
        let head = files::read(&self.git_dir.join("HEAD"))?.unwrap_or_default();
        if let Some(branch) = head.trim().strip_prefix(b"ref: ")
            && (names.contains(&branch) || names.contains(&&b"HEAD"[..]))
        {
            names.extend([branch, b"HEAD"]);
        }
        let mut locks = Vec::new();
        for name in names {
            let folders = if name == b"HEAD" {
                vec![&self.git_dir]
            } else {
                vec![&self.git_dir, &self.common]
            };
            for folder in folders {
                let locked = [name, &[b"logs/", name].concat(), b"reftable/tables.list"];
                locks.extend(
                    locked.map(|file| path::under(folder, file).with_added_extension("lock")),
                );
            }
            if name == b"packed-refs" {
                locks.push(self.common.join("packed-refs.new"));
            }
        }
        Ok(locks)
    }
}

/// Removes the lock files that the notes of killed calls name.
pub fn remove_leftover_locks(repo: &Repo) -> Result<()> {
    let folder = notes_folder(&repo.common);
    for name in files::names_in(&folder)? {
        let note = path::under(&folder, &name);
        // On NFS, only a file that is open for writing can be locked like this.
        let Some(opened) = files::optional(File::options().write(true).open(&note))? else {
            continue;
        };
        // Its writer holds this lock for as long as it lives.
        if opened.try_lock().is_ok() && remove_locks_in(repo, &note)? {
            files::remove_file(&note)?;
        }
    }
    Ok(())
}

/// False if one of them must be looked at again.
fn remove_locks_in(repo: &Repo, note: &Path) -> Result<bool> {
    let (Some(noted), Some(list)) = (Stat::of(note)?, files::read(note)?) else {
        return Ok(true);
    };
    for name in list.split_str("\0") {
        let is_a_lock = name.ends_with(b".lock") || name == b"packed-refs.new";
        let lock = path::under(&repo.common, name);
        let is_ours = is_a_lock
            && files::is_inside(&repo.common, name)
            && Stat::of(&lock)?
                .is_some_and(|made| made.changed_at() < noted.changed_at() + LONGEST_CALL);
        if is_ours && !remove_lock_unless_held(repo, &lock)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// For a lock file that is wt's, unless a running git has it. False if one may.
pub fn remove_lock_unless_held(repo: &Repo, lock: &Path) -> Result<bool> {
    let before = Stat::of(lock)?;
    let gits = process::gits_in(&repo.places()?);
    let start = Instant::now();
    while Stat::of(lock)? == before {
        if gits.iter().all(|git| git.life() == Liveness::Dead) {
            log::info!(
                "removing {}, which a killed git of wt's left",
                show_path(lock)
            );
            files::remove_file(lock)?;
            break;
        }
        if start.elapsed() > PATIENCE {
            return Ok(false);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(true)
}
