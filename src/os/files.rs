//! Reading, copying and deleting files without ever following a link.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use bstr::BString;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::{path, system};
use crate::text::show_path;

/// What `lstat` says of a file. Any write changes it, as nobody can set `changed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat {
    pub mode: u32,
    pub size: u64,
    pub inode: u64,
    pub modified: (i64, u32),
    pub changed: (i64, u32),
}

impl From<rustix::fs::Stat> for Stat {
    // The fields' types differ between systems.
    #[allow(clippy::unnecessary_cast)]
    fn from(raw: rustix::fs::Stat) -> Self {
        Self {
            mode: raw.st_mode as u32,
            size: raw.st_size as u64,
            inode: raw.st_ino as u64,
            modified: (raw.st_mtime as i64, raw.st_mtime_nsec as u32),
            changed: (raw.st_ctime as i64, raw.st_ctime_nsec as u32),
        }
    }
}

impl Stat {
    /// `None` only if there is surely nothing at that path.
    pub fn of(path: &Path) -> Result<Option<Self>> {
        optional(rustix::fs::lstat(path).map(Self::from).map_err(Into::into)).with_context(|| cannot_read(path))
    }

    pub fn of_open(file: &File) -> io::Result<Self> {
        Ok(rustix::fs::fstat(file)?.into())
    }

    pub fn changed_at(&self) -> std::time::SystemTime {
        std::time::UNIX_EPOCH + std::time::Duration::new(self.changed.0.max(0) as u64, self.changed.1)
    }

    fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode as _)
    }

    pub fn is_file(&self) -> bool {
        self.kind() == FileType::RegularFile
    }

    pub fn is_folder(&self) -> bool {
        self.kind() == FileType::Directory
    }

    pub fn is_link(&self) -> bool {
        self.kind() == FileType::Symlink
    }

    pub fn is_fifo(&self) -> bool {
        self.kind() == FileType::Fifo
    }

    /// Sockets, pipes and devices have none.
    pub fn has_content(&self) -> bool {
        self.is_file() || self.is_link()
    }

    pub fn is_executable(&self) -> bool {
        self.mode & 0o100 != 0
    }

    pub fn permissions(&self) -> u32 {
        self.mode & 0o777
    }

    /// Whether a checkout under a common umask would give these permissions.
    pub fn has_usual_permissions(&self) -> bool {
        self.is_link() || matches!(self.permissions(), 0o644 | 0o664 | 0o755 | 0o775)
    }
}

pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", show_path(path))
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", show_path(path))
}

/// Turns "no such file" into `None`, and keeps every other error.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// Whether an error only says that a file went away while it was being read.
pub fn is_gone(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}

/// True in doubt.
pub fn exists(path: &Path) -> bool {
    !matches!(Stat::of(path), Ok(None))
}

/// Opens a regular file. It cannot hang on a pipe that took the file's place.
pub fn open(path: &Path) -> Result<File> {
    open_with(path, OFlags::NOFOLLOW).with_context(|| cannot_read(path))
}

fn open_with(path: &Path, flags: OFlags) -> io::Result<File> {
    let file = File::from(rustix::fs::open(path, flags | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?);
    if Stat::of_open(&file)?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
}

/// All of a small file, if it is there. This one follows links.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let mut content = Vec::new();
    let outcome = open_with(path, OFlags::empty()).and_then(|mut file| file.read_to_end(&mut content));
    Ok(optional(outcome).with_context(|| cannot_read(path))?.map(|_| content))
}

pub fn link_target(path: &Path) -> Result<BString> {
    Ok(path::bytes(&fs::read_link(path).with_context(|| cannot_read(path))?).into())
}

/// An open folder with its names, from which `lstat` needs no walk down the path.
pub struct Folder {
    handle: OwnedFd,
    /// Each name, and whether it may be a folder.
    pub names: Vec<(BString, bool)>,
}

impl Folder {
    /// `None` if there is no folder at that path; a link to one is none.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let list = || -> io::Result<Self> {
            let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            let handle = rustix::fs::open(path, flags, Mode::empty())
                .map_err(|error| if error == rustix::io::Errno::LOOP { rustix::io::Errno::NOTDIR } else { error })?;
            let mut names = Vec::new();
            for entry in Dir::new(handle.try_clone()?)? {
                let entry = entry?;
                let name = entry.file_name().to_bytes();
                if name != b"." && name != b".." {
                    names.push((name.into(), matches!(entry.file_type(), FileType::Directory | FileType::Unknown)));
                }
            }
            Ok(Self { handle, names })
        };
        optional(list()).with_context(|| cannot_read(path))
    }

    pub fn stat(&self, name: &[u8]) -> io::Result<Option<Stat>> {
        optional(rustix::fs::statat(&self.handle, name, AtFlags::SYMLINK_NOFOLLOW).map(Stat::from).map_err(Into::into))
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|(found, _)| found == name)
    }
}

/// The names in a folder, sorted; none if it is missing.
pub fn names_in(folder: &Path) -> Result<Vec<BString>> {
    let listed = Folder::read(&folder.join("."))?.map(|folder| folder.names).unwrap_or_default();
    let mut names: Vec<BString> = listed.into_iter().map(|(name, _)| name).collect();
    names.sort();
    Ok(names)
}

/// `relative` and all below it, each folder before its contents.
pub fn everything(root: &Path, relative: &[u8]) -> Result<Vec<(BString, Stat)>> {
    let (mut found, mut queue) = (Vec::new(), vec![BString::from(relative)]);
    while let Some(next) = queue.pop() {
        let full = path::under(root, &next);
        let Some(stat) = Stat::of(&full)? else { continue };
        if stat.is_folder() {
            queue.extend(names_in(&full)?.iter().map(|name| path::join(&next, name)));
        }
        found.push((next, stat));
    }
    Ok(found)
}

pub fn disk_usage(path: &Path) -> u64 {
    everything(path, b"").unwrap_or_default().iter().filter(|(_, stat)| stat.is_file()).map(|(_, stat)| stat.size).sum()
}

/// Free and total bytes of the file system that holds a path.
pub fn disk_space(path: &Path) -> Option<(u64, u64)> {
    let disk = rustix::fs::statvfs(path).ok()?;
    Some((disk.f_bavail.saturating_mul(disk.f_frsize), disk.f_blocks.saturating_mul(disk.f_frsize)))
}

pub fn same_content(a: &Path, b: &Path) -> Result<bool> {
    const CHUNK: u64 = 64 << 10;
    let (mut files, mut chunks) = ([open(a)?, open(b)?], [Vec::new(), Vec::new()]);
    loop {
        for (file, chunk) in files.iter_mut().zip(&mut chunks) {
            chunk.clear();
            file.take(CHUNK).read_to_end(chunk).with_context(|| cannot_read(a))?;
        }
        if chunks[0] != chunks[1] || chunks[0].is_empty() {
            return Ok(chunks[0] == chunks[1]);
        }
    }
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
    for folder in above.into_iter().rev().map(|folder| path::under(root, folder)) {
        if !Stat::of(&folder)?.is_some_and(|stat| stat.is_folder()) {
            fs::create_dir(&folder).with_context(|| cannot_write(&folder))?;
        }
    }
    Ok(path::under(root, relative))
}

pub fn set_permissions(path: &Path, mode: u32) -> Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode)).with_context(|| cannot_write(path))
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
    copied.map(drop).with_context(|| format!("cannot copy {} to {}", show_path(from), show_path(to)))
}

/// Copies `relative` and all below it into another root, with links and file times.
pub fn copy_between(from: &Path, to: &Path, relative: &[u8]) -> Result<()> {
    for (relative, stat) in everything(from, relative)? {
        let (source, target) = (path::under(from, &relative), make_room(to, &relative)?);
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

pub fn remove_file(path: &Path) -> Result<()> {
    optional(fs::remove_file(path)).map(drop).with_context(|| format!("cannot delete {}", show_path(path)))
}

/// Removes the folders above `relative` as long as they are empty.
pub fn remove_empty_folders_above(root: &Path, relative: &[u8]) {
    for folder in path::folders_above(relative) {
        if fs::remove_dir(path::under(root, folder)).is_err() {
            break;
        }
    }
}

/// Whether a rename between two existing paths can work.
pub fn same_mount(a: &Path, b: &Path) -> bool {
    system::mount_of(a).is_ok_and(|mount| system::mount_of(b).is_ok_and(|other| other == mount))
}

/// Deletes a path and all below it, read-only folders too, except what `spare` names and other
/// mounts. Says whether it is all gone.
pub fn remove_except(path: &Path, spare: &dyn Fn(&Path, Option<&Folder>) -> bool) -> Result<bool> {
    let Some(stat) = Stat::of(path)? else { return Ok(true) };
    if !stat.is_folder() {
        return if spare(path, None) { Ok(false) } else { remove_file(path).map(|()| true) };
    }
    if !path.parent().is_some_and(|above| same_mount(&above.join("."), path)) {
        return Ok(false);
    }
    if stat.permissions() & 0o700 != 0o700 {
        set_permissions(path, stat.permissions() | 0o700)?;
    }
    let Some(folder) = Folder::read(path)? else { return Ok(true) };
    if spare(path, Some(&folder)) {
        return Ok(false);
    }
    let mut emptied = true;
    for (name, _) in &folder.names {
        emptied &= remove_except(&path::under(path, name), spare)?;
    }
    Ok(emptied && fs::remove_dir(path).is_ok())
}

pub fn remove_all(path: &Path) -> Result<()> {
    let is_gone = remove_except(path, &|_, _| false)?;
    anyhow::ensure!(is_gone, "cannot delete {}: something is mounted or still writing in it", show_path(path));
    Ok(())
}
