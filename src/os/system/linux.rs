//! Linux: `/proc` and pidfd.

use std::fs::{self, DirEntry, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;
use rustix::event::{PollFd, PollFlags};
use rustix::fs::{AtFlags, CWD, StatxFlags};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags};

use super::{Process, Status};
use crate::os::path;

pub const OWN_DESCRIPTORS: &str = "/proc/self/fd";

pub const TERMINAL_SIGNALS_HAVE_A_SENDER: bool = false;
pub const REPORTS_WRITES_TO_OPEN_FILES: bool = true;
pub const HAS_FOLDER_PRIVACY: bool = false;

pub fn host() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}

/// A container seldom has an id, and goes by its host name.
pub fn machine_id() -> String {
    let id = fs::read_to_string("/etc/machine-id").unwrap_or_default();
    if id.trim().is_empty() { host() } else { id }
}

/// Whether a folder is on tmpfs or overlayfs, which end with the machine's run or the container.
pub fn is_short_lived(folder: &Path) -> bool {
    rustix::fs::statfs(folder).is_ok_and(|it| matches!(it.f_type as u32, 0x0102_1994 | 0x794C_7630))
}

pub fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id")
        .unwrap_or_default()
        .trim()
        .into()
}

pub fn pid_namespace() -> String {
    fs::read_link("/proc/self/ns/pid")
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}

pub fn pids() -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

/// In one read, as there may be hundreds of them.
fn small_file(pid: u32, name: &str) -> Option<Vec<u8>> {
    let mut content = [0; 1024];
    let mut file = File::open(format!("/proc/{pid}/{name}")).ok()?;
    let length = file.read(&mut content).ok()?;
    Some(content[..length].to_vec())
}

/// Quicker than [`status`].
pub fn name(pid: u32) -> Option<String> {
    Some(small_file(pid, "comm")?.trim_end().to_str_lossy().into())
}

pub fn status(pid: u32) -> Option<Status> {
    let line = small_file(pid, "stat")?;
    let (start, fields) = line.rsplit_once_str(") ")?;
    let fields: Vec<&str> = fields.to_str().ok()?.split(' ').collect();
    if matches!(fields.first(), Some(&"Z" | &"X")) {
        return None;
    }
    let name = start.split_once_str("(")?.1.to_str_lossy().into();
    let number = |place: usize| fields.get(place)?.parse::<u64>().ok();
    Some(Status {
        name,
        parent: fields.get(1)?.parse().ok()?,
        started: number(19)?,
        page_faults: (7..=10).map(number).sum::<Option<u64>>()?,
    })
}

pub fn command_line(pid: u32) -> String {
    fs::read(format!("/proc/{pid}/cmdline"))
        .unwrap_or_default()
        .to_str_lossy()
        .into()
}

/// `None` for the kernel's threads and for other users' processes, which `/proc` hides.
pub fn describe(pid: u32) -> Option<Process> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()?;
    let folder = fs::read_link(format!("/proc/{pid}/cwd")).ok();
    let mut process = Process {
        pid,
        name: status(pid)?.name,
        folders: folder.into_iter().collect(),
        ..Process::default()
    };
    for descriptor in descriptors(pid) {
        let list = if is_for_writing(&descriptor) {
            &mut process.writing
        } else {
            &mut process.reading
        };
        list.extend(file_behind(&descriptor));
    }
    Some(process)
}

pub fn files_open_for_writing(pid: u32) -> Vec<PathBuf> {
    let writing = descriptors(pid).filter(is_for_writing);
    writing.filter_map(|it| file_behind(&it)).collect()
}

fn descriptors(pid: u32) -> impl Iterator<Item = DirEntry> {
    let listing = fs::read_dir(format!("/proc/{pid}/fd"));
    listing.into_iter().flatten().flatten()
}

/// The link's own mode tells how the file was opened.
fn is_for_writing(descriptor: &DirEntry) -> bool {
    let link = descriptor.metadata();
    link.is_ok_and(|link| link.mode() & 0o200 != 0)
}

/// None for a pipe or a socket.
fn file_behind(descriptor: &DirEntry) -> Option<PathBuf> {
    let target = fs::read_link(descriptor.path()).ok();
    target.filter(|file| file.is_absolute())
}

/// Of all its threads, as of when each last went to sleep or met a clock tick.
pub fn cpu_time(pid: u32) -> Option<Duration> {
    // What `clock_getcpuclockid` gives, which would take a system call of its own.
    let clock = (!(pid as i32) << 3) | 2;
    let mut time = libc::timespec::default();
    // SAFETY: the pointer is to a live local of the right type.
    let is_read = unsafe { libc::clock_gettime(clock, &mut time) } == 0;
    let time = Duration::new(time.tv_sec as u64, time.tv_nsec as u32);
    // A sandbox's kernel may not count at all.
    (is_read && !time.is_zero()).then_some(time)
}

/// Files in shared mappings, which can be written with no descriptor left open.
pub fn mapped_files(pid: u32) -> Vec<PathBuf> {
    let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    let shared = maps.lines().filter(|line| {
        line.fields()
            .nth(1)
            .is_some_and(|access| access.ends_with(b"s"))
    });
    shared
        .filter_map(|line| Some(path::os(&line[line.find_byte(b'/')?..]).into()))
        .collect()
}

pub fn reads_our_output(pid: u32) -> bool {
    fs::read_link(format!("/proc/{pid}/fd/0")).is_ok_and(|input| {
        path::bytes(&input).starts_with(b"pipe:")
            && [1, 2].iter().any(|fd| {
                fs::read_link(format!("/proc/self/fd/{fd}")).is_ok_and(|output| output == input)
            })
    })
}

/// Returns early where the kernel has no pidfd. `is_alive` is asked once the pid cannot be reused.
pub fn wait_for_exit(pid: u32, is_alive: impl Fn() -> bool) {
    let handle = Pid::from_raw(pid as i32)
        .and_then(|pid| rustix::process::pidfd_open(pid, PidfdFlags::empty()).ok());
    if let Some(handle) = handle
        && is_alive()
    {
        while rustix::event::poll(&mut [PollFd::new(&handle, PollFlags::IN)], None)
            == Err(Errno::INTR)
        {}
    }
}

/// The device and, since a bind mount shares that, the mount.
pub fn mount_of(path: &Path) -> io::Result<(u64, u64)> {
    match rustix::fs::statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::MNT_ID) {
        Ok(stat) => Ok((
            rustix::fs::makedev(stat.stx_dev_major, stat.stx_dev_minor),
            stat.stx_mnt_id,
        )),
        Err(_) => Ok((fs::symlink_metadata(path)?.dev(), 0)),
    }
}

/// Whether others may write to a folder past this kernel: over a network, from a virtual machine's host, or behind FUSE.
/// That goes for any file system that is not known to be local.
pub fn is_shared(folder: &Path) -> bool {
    is_local(folder) == Some(false)
}

pub fn reports_every_write(folder: &Path) -> bool {
    is_local(folder) == Some(true)
}

fn is_local(folder: &Path) -> Option<bool> {
    // ext4, XFS, Btrfs, tmpfs, F2FS, ZFS, overlayfs and bcachefs
    const LOCAL: [u32; 8] = [
        0xEF53,
        0x5846_5342,
        0x9123_683E,
        0x0102_1994,
        0xF2F5_2010,
        0x2FC1_2FC1,
        0x794C_7630,
        0xCA45_1A4E,
    ];
    let found = rustix::fs::statfs(folder).ok()?;
    Some(LOCAL.contains(&(found.f_type as u32)))
}

pub fn sync_file_system(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(File::open(path)?)?)
}

/// Gives freed memory back to the system.
pub fn release_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `malloc_trim` has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}
