//! macOS: libproc and FSEvents.

use std::collections::HashSet;
use std::ffi::CStr;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use libc::{c_char, c_int};
use notify::{RecommendedWatcher, RecursiveMode, Watcher as _};

use super::{FileEvent, Process, Status};
use crate::os::path;

pub const OWN_DESCRIPTORS: &str = "/dev/fd";

pub const TERMINAL_SIGNALS_HAVE_A_SENDER: bool = true;
/// FSEvents tells of a write when the file is closed.
pub const REPORTS_WRITES_TO_OPEN_FILES: bool = false;
/// A process in the background needs leave to read `~/Documents`, `~/Desktop` and `~/Downloads`.
pub const HAS_FOLDER_PRIVACY: bool = true;

// From <sys/proc_info.h> and <sys/fcntl.h>; the libc crate lacks them.
const PROC_PIDFDVNODEPATHINFO: c_int = 2;
const FWRITE: u32 = 2;

#[repr(C)]
struct OpenFile {
    open_flags: u32,
    status: u32,
    offset: i64,
    kind: i32,
    guard_flags: u32,
    vnode: libc::vnode_info_path,
}

fn text(characters: &[c_char]) -> Vec<u8> {
    characters
        .iter()
        .take_while(|c| **c != 0)
        .map(|c| *c as u8)
        .collect()
}

fn path_of(vnode: &libc::vnode_info_path) -> PathBuf {
    path::os(&text(vnode.vip_path.as_flattened())).into()
}

/// Has libproc fill one of its plain C structures.
fn filled<T>(fill: impl FnOnce(*mut libc::c_void, c_int) -> c_int) -> Option<T> {
    let mut info = std::mem::MaybeUninit::<T>::zeroed();
    let size = size_of::<T>() as c_int;
    // SAFETY: `T` is made of integers, for which any bytes are valid.
    (fill(info.as_mut_ptr().cast(), size) == size).then(|| unsafe { info.assume_init() })
}

fn process_info<T>(pid: u32, flavour: c_int) -> Option<T> {
    // SAFETY: the buffer has the size that is passed with it.
    filled(|buffer, size| unsafe { libc::proc_pidinfo(pid as c_int, flavour, 0, buffer, size) })
}

/// The hardware's id, since the host name follows the network.
pub fn host() -> String {
    let mut id = [0u8; 16];
    let patience = libc::timespec {
        tv_sec: 1,
        tv_nsec: 0,
    };
    // SAFETY: the buffer has the 16 bytes of a UUID.
    unsafe { libc::gethostuuid(id.as_mut_ptr(), &patience) };
    format!("{:032x}", u128::from_be_bytes(id))
}

pub fn machine_id() -> String {
    host()
}

pub fn is_short_lived(_folder: &Path) -> bool {
    false
}

pub fn boot_id() -> String {
    let mut id = [0u8; 64];
    let mut size = id.len() - 1;
    // SAFETY: the buffer has at least the size that is passed with it.
    unsafe {
        libc::sysctlbyname(
            c"kern.bootsessionuuid".as_ptr(),
            id.as_mut_ptr().cast(),
            &mut size,
            std::ptr::null_mut(),
            0,
        )
    };
    CStr::from_bytes_until_nul(&id)
        .map(|id| id.to_string_lossy().into())
        .unwrap_or_default()
}

pub fn pid_namespace() -> String {
    String::new()
}

pub fn pids() -> Vec<u32> {
    let mut pids = vec![0u32; 1 << 15];
    // SAFETY: the buffer has the size that is passed with it.
    let count = unsafe {
        libc::proc_listallpids(
            pids.as_mut_ptr().cast(),
            size_of_val(pids.as_slice()) as c_int,
        )
    };
    pids.truncate(count.max(0) as usize);
    pids
}

pub fn status(pid: u32) -> Option<Status> {
    let info = process_info::<libc::proc_bsdinfo>(pid, libc::PROC_PIDTBSDINFO)
        .filter(|info| info.pbi_status != libc::SZOMB)?;
    let name = String::from_utf8_lossy(&text(&info.pbi_comm)).into();
    Some(Status {
        page_faults: 0,
        name,
        parent: info.pbi_ppid,
        started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
    })
}

pub fn command_line(pid: u32) -> String {
    let listed = std::process::Command::new("/bin/ps")
        .args(["-o", "command=", "-p", &pid.to_string()])
        .output();
    listed
        .map(|output| String::from_utf8_lossy(&output.stdout).into())
        .unwrap_or_default()
}

pub fn describe(pid: u32) -> Option<Process> {
    let folders = process_info::<libc::proc_vnodepathinfo>(pid, libc::PROC_PIDVNODEPATHINFO)?;
    let mut process = Process {
        pid,
        name: status(pid)?.name,
        folders: vec![path_of(&folders.pvi_cdir)],
        ..Process::default()
    };
    let mut descriptors = vec![
        libc::proc_fdinfo {
            proc_fd: 0,
            proc_fdtype: 0
        };
        1 << 14
    ];
    let room = size_of_val(descriptors.as_slice()) as c_int;
    // SAFETY: the buffer has the size that is passed with it.
    let used = unsafe {
        libc::proc_pidinfo(
            pid as c_int,
            libc::PROC_PIDLISTFDS,
            0,
            descriptors.as_mut_ptr().cast(),
            room,
        )
    };
    descriptors.truncate(used.max(0) as usize / size_of::<libc::proc_fdinfo>());
    for descriptor in descriptors
        .iter()
        .filter(|descriptor| descriptor.proc_fdtype == libc::PROX_FDTYPE_VNODE as u32)
    {
        // SAFETY: the buffer has the size that is passed with it.
        let file = filled::<OpenFile>(|buffer, size| unsafe {
            libc::proc_pidfdinfo(
                pid as c_int,
                descriptor.proc_fd,
                PROC_PIDFDVNODEPATHINFO,
                buffer,
                size,
            )
        });
        match file {
            Some(file) if file.open_flags & FWRITE != 0 => {
                process.writing.push(path_of(&file.vnode))
            }
            Some(file) => process.reading.push(path_of(&file.vnode)),
            None => {}
        }
    }
    Some(process)
}

/// Not looked for here: a mapping whose descriptor is closed goes unseen.
pub fn mapped_files(_pid: u32) -> Vec<PathBuf> {
    Vec::new()
}

pub fn name(pid: u32) -> Option<String> {
    Some(status(pid)?.name)
}

pub fn files_open_for_writing(pid: u32) -> Vec<PathBuf> {
    describe(pid).map_or(Vec::new(), |process| process.writing)
}

/// Not needed here, where no keeper answers questions.
pub fn cpu_time(_pid: u32) -> Option<std::time::Duration> {
    None
}

/// Not looked for here: the rest of a pipeline counts as any other process.
pub fn reads_our_output(_pid: u32) -> bool {
    false
}

/// Returns at once, and the caller polls.
pub fn wait_for_exit(_pid: u32, _is_alive: impl Fn() -> bool) {}

pub fn mount_of(path: &Path) -> io::Result<(u64, u64)> {
    Ok((std::fs::symlink_metadata(path)?.dev(), 0))
}

/// Whether another machine may write to a folder.
pub fn is_shared(folder: &Path) -> bool {
    rustix::fs::statfs(folder).is_ok_and(|found| found.f_flags & libc::MNT_LOCAL as u32 == 0)
}

/// All processes see a file under the same path here.
pub struct Mounts;

impl Mounts {
    pub fn read() -> Self {
        Self
    }

    pub fn translate<const N: usize>(&mut self, _pid: u32, _lists: [&mut Vec<PathBuf>; N]) {}
}

/// FSEvents holds a write back until the file is closed.
pub fn reports_every_write(_folder: &Path) -> bool {
    false
}

pub fn sync_file_system(_path: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The allocator here does so by itself.
pub fn release_memory() {}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// FSEvents reports all below a root, so events are narrowed to the folders that were asked for.
pub struct Watcher {
    streams: Mutex<(RecommendedWatcher, Vec<PathBuf>)>,
    folders: Arc<Mutex<HashSet<PathBuf>>>,
}

impl Watcher {
    pub fn new(_shares: &Path, report: impl Fn(FileEvent) + Send + 'static) -> io::Result<Self> {
        let folders = Arc::new(Mutex::new(HashSet::<PathBuf>::new()));
        let wanted = Arc::clone(&folders);
        let watcher =
            notify::recommended_watcher(move |event: notify::Result<notify::Event>| match event {
                Ok(event) if !event.need_rescan() => {
                    let wanted = locked(&wanted);
                    let paths = event.paths.into_iter().filter(|path| {
                        path.ancestors()
                            .take(2)
                            .any(|folder| wanted.contains(folder))
                    });
                    paths.for_each(|path| report(FileEvent::Changed(path)));
                }
                _ => report(FileEvent::Overflow),
            });
        Ok(Self {
            streams: Mutex::new((watcher.map_err(io::Error::other)?, Vec::new())),
            folders,
        })
    }

    pub fn watch(&self, folder: &Path) -> io::Result<()> {
        std::fs::symlink_metadata(folder)?;
        locked(&self.folders).insert(folder.to_owned());
        let (watcher, roots) = &mut *locked(&self.streams);
        if !roots.iter().any(|root| folder.starts_with(root)) {
            watcher
                .watch(folder, RecursiveMode::Recursive)
                .map_err(io::Error::other)?;
            roots.push(folder.to_owned());
        }
        Ok(())
    }

    pub fn unwatch_all_under(&self, root: &Path) {
        locked(&self.folders).retain(|folder| !folder.starts_with(root));
        let (watcher, roots) = &mut *locked(&self.streams);
        for gone in roots.extract_if(.., |watched| watched.starts_with(root)) {
            let _ = watcher.unwatch(&gone);
        }
    }
}
