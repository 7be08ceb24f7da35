//! Making folders, links, pipes and copies.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use tempfile::TempDir;

use super::{Stat, cannot_write, everything, link_target, open};
use crate::os::path;
use crate::text::show_path;

/// A temporary folder that only the user can enter. It may come to hold decrypted files.
pub fn temporary_folder() -> Result<TempDir> {
    temporary_folder_in(&std::env::temp_dir(), "wt-")
}

pub fn temporary_folder_in(parent: &Path, prefix: &str) -> Result<TempDir> {
    let made = tempfile::Builder::new()
        .prefix(prefix)
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent);
    made.with_context(|| cannot_write(parent))
}

pub fn make_folders(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| cannot_write(path))
}

pub fn make_folders_above(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), make_folders)
}

/// Makes the folders above `relative`, and fails where a file or link stands in their place.
pub fn make_room(root: &Path, relative: &[u8]) -> Result<std::path::PathBuf> {
    let above: Vec<&[u8]> = path::folders_above(relative).collect();
    for folder in above
        .into_iter()
        .rev()
        .map(|folder| path::under(root, folder))
    {
        if !Stat::of(&folder)?.is_some_and(|stat| stat.is_folder()) {
            fs::create_dir(&folder).with_context(|| cannot_write(&folder))?;
        }
    }
    Ok(path::under(root, relative))
}

pub fn set_permissions(path: &Path, mode: u32) -> Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode)).with_context(|| cannot_write(path))
}

pub fn set_modified(path: &Path, (seconds, nanoseconds): (i64, u32)) -> Result<()> {
    let time = Timespec {
        tv_sec: seconds,
        tv_nsec: nanoseconds as _,
    };
    let times = Timestamps {
        last_access: time,
        last_modification: time,
    };
    rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)
        .with_context(|| cannot_write(path))
}

pub fn make_link(target: &[u8], at: &Path) -> Result<()> {
    std::os::unix::fs::symlink(path::os(target), at).with_context(|| cannot_write(at))
}

pub fn make_fifo(at: &Path) -> Result<()> {
    let name = std::ffi::CString::new(path::bytes(at).to_vec())?;
    // SAFETY: `name` is a valid C string for the length of the call.
    match unsafe { libc::mkfifo(name.as_ptr(), 0o600) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()).with_context(|| cannot_write(at)),
    }
}

/// Copies a regular file to a new name, by reflink where the file system can.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let mut source = open(from)?;
    if reflink_copy::reflink(from, to).is_ok() {
        return Ok(());
    }
    let copied = File::create_new(to).and_then(|mut target| {
        target.set_permissions(source.metadata()?.permissions())?;
        io::copy(&mut source, &mut target)
    });
    copied
        .map(drop)
        .with_context(|| format!("cannot copy {} to {}", show_path(from), show_path(to)))
}

/// Copies `relative` and all below it into another root, with links and file times.
pub fn copy_between(from: &Path, to: &Path, relative: &[u8]) -> Result<()> {
    for (relative, stat) in everything(from, relative)? {
        let source = path::under(from, &relative);
        let target = make_room(to, &relative)?;
        if stat.is_folder() {
            make_folders(&target)?;
        } else if stat.is_link() {
            make_link(&link_target(&source)?, &target)?;
        } else if stat.is_file() {
            copy(&source, &target)?;
            open(&target)?.set_modified(fs::metadata(&source)?.modified()?)?;
        }
    }
    Ok(())
}
