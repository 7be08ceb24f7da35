//! Writes that survive a crash: whole or not at all, and on disk when they return.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;
use rustix::fs::{CWD, RenameFlags};
use rustix::io::Errno;

use super::files::{self, cannot_write};
use super::hands_off::{self, MayCreate};
use super::{path, system};
use crate::text::show_path;

/// Makes one folder that only the user can read. Its parent must exist, so that a background
/// process never brings back a repository that was deleted under it.
pub fn private_folder(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    hands_off::ensure_may_create(path)?;
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        other => other.with_context(|| cannot_write(path)),
    }
}

/// Replaces a file by rename, and waits for the disk.
pub fn write(path: &Path, content: &[u8]) -> Result<()> {
    replace(path, content, flush)?;
    sync_folder_of(path)
}

/// Like [`write`], for a file that is there and keeps its permissions.
pub fn rewrite(path: &Path, content: &[u8]) -> Result<()> {
    replace(path, content, |draft| {
        draft
            .set_permissions(path.metadata()?.permissions())
            .and_then(|()| flush(draft))
    })?;
    sync_folder_of(path)
}

/// Replaces a file by rename. For what may be lost in a power cut.
pub fn write_unsynced(path: &Path, content: &[u8]) -> Result<()> {
    if hands_off::may_create(path) == MayCreate::Anything {
        return replace(path, content, |_| Ok(()));
    }
    let mut options = File::options();
    options
        .write(true)
        .truncate(true)
        .custom_flags(libc::O_NOFOLLOW);
    let written = options
        .open(path)
        .and_then(|mut file| file.write_all(content));
    files::optional(written)
        .map(drop)
        .with_context(|| cannot_write(path))
}

/// Adds a line, and waits for the disk.
pub fn append_line(path: &Path, line: &[u8]) -> Result<()> {
    let is_new = !path.exists();
    let file = append_line_unsynced(path, line)?;
    flush(&file).with_context(|| cannot_write(path))?;
    if is_new {
        sync_folder_of(path)?;
    }
    Ok(())
}

/// A line that a crash has torn is ended first.
pub fn append_line_unsynced(path: &Path, line: &[u8]) -> Result<File> {
    let append = || -> io::Result<File> {
        let mut options = File::options();
        options.read(true).append(true).create(true).mode(0o600);
        let mut file = options.open(path)?;
        let length = file.metadata()?.len();
        let mut last = *b"\n";
        file.read_at(&mut last, length.saturating_sub(1))?;
        let start: &[u8] = if last == *b"\n" { b"" } else { b"\n" };
        file.write_all(&[start, line, b"\n"].concat())?;
        Ok(file)
    };
    append().with_context(|| cannot_write(path))
}

fn replace(path: &Path, content: &[u8], finish: impl Fn(&File) -> io::Result<()>) -> Result<()> {
    hands_off::ensure_may_create(path)?;
    let attempt = || -> io::Result<()> {
        let mut draft = tempfile::Builder::new()
            .prefix(".wt-")
            .tempfile_in(path.parent().unwrap_or(path))?;
        draft.as_file_mut().write_all(content)?;
        finish(draft.as_file())?;
        draft.persist(path)?;
        Ok(())
    };
    attempt().with_context(|| cannot_write(path))
}

/// Waits until a file is on the disk itself, or as near to that as its file system goes: SMB has no full flush.
pub fn flush(file: &File) -> io::Result<()> {
    match file.sync_all() {
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENOTSUP | libc::ENOTTY)) => {
            Ok(rustix::fs::fsync(file)?)
        }
        other => other,
    }
}

pub fn sync(path: &Path) -> Result<()> {
    match File::open(path).and_then(|file| flush(&file)) {
        // Some file systems cannot sync a folder.
        Err(error) if error.kind() == ErrorKind::InvalidInput && path.is_dir() => Ok(()),
        other => other.with_context(|| cannot_write(path)),
    }
}

pub fn sync_folder_of(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), sync)
}

/// Syncs files of one file system, all at once where that is quicker than one by one.
pub fn sync_all(paths: &[PathBuf]) -> Result<()> {
    const MANY: usize = 64;
    match paths {
        [first, ..] if paths.len() > MANY && system::sync_file_system(first).is_ok() => Ok(()),
        [] => Ok(()),
        [only] => sync(only),
        // On a Mac a plain fsync only reaches the drive, and one full flush then empties the drive's cache for all.
        [.., last] => {
            // Side by side, they share one wait for the disk.
            paths.par_iter().try_for_each(|path| {
                File::open(path)
                    .and_then(|file| Ok(rustix::fs::fsync(file)?))
                    .with_context(|| cannot_write(path))
            })?;
            if cfg!(target_os = "macos") {
                sync(last)
            } else {
                Ok(())
            }
        }
    }
}

/// Renames without ever replacing what is at `to`.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    let renamed = match rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) if !files::exists(to) => {
            fs::rename(from, to)
        }
        other => other.map_err(Into::into),
    };
    renamed.with_context(|| format!("cannot move {} to {}", show_path(from), show_path(to)))
}

/// Like [`rename`], and waits for the disk.
pub fn rename_synced(from: &Path, to: &Path) -> Result<()> {
    rename(from, to)?;
    sync_folder_of(to)?;
    sync_folder_of(from)
}

/// Renames `relative` from one root into another. Only an empty folder makes way.
pub fn move_between(from: &Path, to: &Path, relative: &[u8]) -> Result<()> {
    let target = files::make_room(to, relative)?;
    files::remove_if_empty(&target);
    rename(&path::under(from, relative), &target)
}
