//! Reading, copying and deleting files. A link is not followed unless a function says so.

mod folder;
mod make;
mod mount;
mod remove;
mod stat;

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::BString;
pub use folder::*;
pub use make::*;
pub use mount::*;
pub use remove::*;
use rustix::fs::{Mode, OFlags};
pub use stat::{Stat, are_usual_permissions};

use super::path;
use crate::text::show_briefly;

/// The context of an error that concerns one file.
#[derive(Debug)]
pub struct Trouble {
    pub verb: &'static str,
    pub path: PathBuf,
}

impl Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot {} {}", self.verb, show_briefly(&self.path))
    }
}

pub fn cannot_read(path: &Path) -> Trouble {
    Trouble {
        verb: "read",
        path: path.to_owned(),
    }
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", show_briefly(path))
}

fn is_not_found(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Turns "no such file" into `None`, and keeps every other error.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if is_not_found(&error) => Ok(None),
        other => other.map(Some),
    }
}

/// Whether an error only says that a file went away while it was being read.
pub fn is_gone(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(is_not_found)
}

/// Whether an error comes from permissions, a read-only mount or a sandbox.
pub fn is_forbidden(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    matches!(
        kind,
        Some(ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
    )
}

pub fn is_for_lack_of_room(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    matches!(
        kind,
        Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
    )
}

/// Also true if that cannot be found out.
pub fn exists(path: &Path) -> bool {
    !matches!(Stat::of(path), Ok(None))
}

/// Whether `relative` stays inside `root`: it has no `..`, and no folder above it is a link.
pub fn is_inside(root: &Path, relative: &[u8]) -> bool {
    path::is_confined(relative)
        && !path::folders_above(relative).any(|folder| path::under(root, folder).is_symlink())
}

/// Whether a file or link is at this path, reached through real folders only.
pub fn is_file_at(root: &Path, relative: &[u8]) -> Result<bool> {
    Ok(is_inside(root, relative)
        && Stat::of(&path::under(root, relative))?.is_some_and(|stat| stat.has_content()))
}

/// Opens a regular file. It cannot hang on a pipe that took the file's place.
pub fn open(path: &Path) -> Result<File> {
    open_with(path, OFlags::NOFOLLOW).with_context(|| cannot_read(path))
}

fn open_with(path: &Path, flags: OFlags) -> io::Result<File> {
    let file = File::from(rustix::fs::open(
        path,
        flags | OFlags::NONBLOCK | OFlags::CLOEXEC,
        Mode::empty(),
    )?);
    if Stat::of_open(&file)?.is_file() {
        Ok(file)
    } else {
        Err(io::Error::other("not a regular file"))
    }
}

/// All of a small file, if it is there. This one follows links.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let mut content = Vec::new();
    let outcome =
        open_with(path, OFlags::empty()).and_then(|mut file| file.read_to_end(&mut content));
    Ok(optional(outcome)
        .with_context(|| cannot_read(path))?
        .map(|_| content))
}

pub fn link_target(path: &Path) -> Result<BString> {
    Ok(path::bytes(&fs::read_link(path).with_context(|| cannot_read(path))?).into())
}

/// What a file of this size takes on a usual disk.
pub fn in_blocks(size: u64) -> u64 {
    size.next_multiple_of(4096)
}

/// Free and total bytes of the file system that holds a path.
pub fn disk_space(path: &Path) -> Option<(u64, u64)> {
    let disk = rustix::fs::statvfs(path).ok()?;
    Some((
        disk.f_bavail.saturating_mul(disk.f_frsize),
        disk.f_blocks.saturating_mul(disk.f_frsize),
    ))
}

/// What wt may use of the free room there, leaving 200 MB, or 5% of a small disk.
pub fn spare_room(path: &Path) -> u64 {
    // Some file systems report no size at all.
    let space = disk_space(path).filter(|(_, total)| *total > 0);
    space.map_or(u64::MAX, |(free, total)| {
        free.saturating_sub((total / 20).min(200 << 20))
    })
}

pub fn same_content(a: &Path, b: &Path) -> Result<bool> {
    const CHUNK: u64 = 64 << 10;
    let mut files = [open(a)?, open(b)?];
    let mut chunks = [Vec::new(), Vec::new()];
    loop {
        for ((file, chunk), path) in files.iter_mut().zip(&mut chunks).zip([a, b]) {
            chunk.clear();
            file.take(CHUNK)
                .read_to_end(chunk)
                .with_context(|| cannot_read(path))?;
        }
        if chunks[0] != chunks[1] || chunks[0].is_empty() {
            return Ok(chunks[0] == chunks[1]);
        }
    }
}
