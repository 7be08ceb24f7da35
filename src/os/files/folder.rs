//! Listing folders.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use anyhow::{Context, Result};
use bstr::BString;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags};

use super::{Stat, cannot_read, optional};
use crate::name::RepoPath;
use crate::os::path;

/// An open folder with its names, from which `lstat` needs no walk down the path.
pub struct Folder {
    handle: OwnedFd,
    /// Each name, and whether it may be a folder.
    pub names: Vec<(BString, bool)>,
}

impl Folder {
    /// `None` if there is no folder at that path; a link to one is none.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        Self::read_at_most(path, usize::MAX)
    }

    /// The same, with no more than so many of its names.
    pub fn read_at_most(path: &Path, most: usize) -> Result<Option<Self>> {
        let list = || -> io::Result<Self> {
            let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            let handle = rustix::fs::open(path, flags, Mode::empty()).map_err(|error| {
                if error == rustix::io::Errno::LOOP {
                    rustix::io::Errno::NOTDIR
                } else {
                    error
                }
            })?;
            let mut names = Vec::new();
            for entry in Dir::new(handle.try_clone()?)? {
                if names.len() >= most {
                    break;
                }
                let entry = entry?;
                let name = entry.file_name().to_bytes();
                if name != b"." && name != b".." {
                    names.push((
                        name.into(),
                        matches!(entry.file_type(), FileType::Directory | FileType::Unknown),
                    ));
                }
            }
            Ok(Self { handle, names })
        };
        optional(list()).with_context(|| cannot_read(path))
    }

    pub fn stat(&self, name: &[u8]) -> io::Result<Option<Stat>> {
        Ok(self.stat_and_links(name)?.map(|(stat, _)| stat))
    }

    /// Also tells whether it is a file with another name somewhere.
    pub fn stat_and_links(&self, name: &[u8]) -> io::Result<Option<(Stat, bool)>> {
        let raw = optional(
            rustix::fs::statat(&self.handle, name, AtFlags::SYMLINK_NOFOLLOW).map_err(Into::into),
        )?;
        Ok(raw.map(|raw| {
            (
                Stat::from(raw),
                Stat::from(raw).is_file() && raw.st_nlink > 1,
            )
        }))
    }

    /// Closes the folder, and keeps its names.
    pub fn into_names(self) -> Vec<(BString, bool)> {
        self.names
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|(found, _)| found == name)
    }
}

/// The names in a folder, sorted; none if it is missing.
pub fn names_in(folder: &Path) -> Result<Vec<BString>> {
    let listed = Folder::read(&folder.join("."))?
        .map(Folder::into_names)
        .unwrap_or_default();
    let mut names: Vec<BString> = listed.into_iter().map(|(name, _)| name).collect();
    names.sort();
    Ok(names)
}

/// `relative` and all below it, each folder before its contents.
pub fn everything(root: &Path, relative: &[u8]) -> Result<Vec<(RepoPath, Stat)>> {
    let mut found = Vec::new();
    let mut queue = vec![RepoPath::from(relative)];
    while let Some(next) = queue.pop() {
        let full = path::under(root, &next);
        let Some(stat) = Stat::of(&full)? else {
            continue;
        };
        if stat.is_folder() {
            queue.extend(names_in(&full)?.iter().map(|name| path::join(&next, name)));
        }
        found.push((next, stat));
    }
    Ok(found)
}

/// The same in no order, but it stops once it has more than `most`.
pub fn everything_up_to(
    root: &Path,
    relative: &[u8],
    most: usize,
) -> Result<Vec<(RepoPath, Stat)>> {
    let mut found = Vec::new();
    let mut queue = vec![RepoPath::from(relative)];
    while let Some(next) = queue.pop() {
        let full = path::under(root, &next);
        let Some(stat) = Stat::of(&full)? else {
            continue;
        };
        let wanted = most
            .saturating_add(1)
            .saturating_sub(found.len() + queue.len());
        if stat.is_folder()
            && let Some(folder) = Folder::read_at_most(&full, wanted)?
        {
            queue.extend(folder.names.iter().map(|(name, _)| path::join(&next, name)));
        }
        found.push((next, stat));
    }
    Ok(found)
}

pub fn disk_usage(path: &Path) -> u64 {
    everything(path, b"")
        .unwrap_or_default()
        .iter()
        .filter(|(_, stat)| stat.is_file())
        .map(|(_, stat)| stat.size)
        .sum()
}
