//! Who owns a file, and acting as that user.

use std::ffi::CStr;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::path;

const ROOT: u32 = 0;

pub fn own_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

pub fn is_root() -> bool {
    own_id() == ROOT
}

/// Whether a file that this process made in a folder would not be that folder's owner's. Some file
/// systems give all files to one user, whoever makes them, so this tries it.
pub fn is_a_stranger_in(folder: &Path) -> bool {
    let Some(owner) = folder
        .metadata()
        .ok()
        .map(|found| found.uid())
        .filter(|owner| *owner != own_id())
    else {
        return false;
    };
    tempfile::tempfile_in(folder)
        .and_then(|file| file.metadata())
        .is_ok_and(|made| made.uid() != owner)
        || rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_err()
}

/// Like [`is_a_stranger_in`], but writes nothing there. Only a private folder's owner and root can list it.
pub fn belongs_to_another(folder: &Path) -> bool {
    folder.metadata().is_ok_and(|found| {
        let is_private = found.mode() & 0o077 == 0;
        let is_ours_under_another_id = is_private && !is_root() && folder.read_dir().is_ok();
        found.uid() != own_id() && !is_ours_under_another_id
    })
}

/// Whether permissions, a read-only mount or a sandbox keep this process from writing in a folder.
pub fn may_not_write_in(folder: &Path) -> bool {
    use io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
    tempfile::tempfile_in(folder)
        .is_err_and(|error| matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem))
}

pub fn home_of(user: u32) -> Option<PathBuf> {
    let mut strings = [0; 4096];
    let mut found = std::ptr::null_mut();
    // SAFETY: an all-zero `passwd` is valid, and once `found` is set, its home is a C string in `strings`.
    unsafe {
        let mut entry: libc::passwd = std::mem::zeroed();
        libc::getpwuid_r(
            user,
            &mut entry,
            strings.as_mut_ptr(),
            strings.len(),
            &mut found,
        );
        (!found.is_null()).then(|| path::os(CStr::from_ptr(entry.pw_dir).to_bytes()).into())
    }
}

/// For root: gives up its rights for those of a folder's owner, for good. Call it before any thread starts.
pub fn become_the_owner_of(folder: &Path) -> io::Result<()> {
    let owner = folder.metadata()?;
    let is_theirs = |name| {
        std::env::var_os(name).is_some_and(|at| {
            Path::new(&at)
                .metadata()
                .is_ok_and(|it| it.uid() == owner.uid())
        })
    };
    // SAFETY: there is no other thread that could read the environment, and the one group is passed with its count.
    unsafe {
        if !is_theirs("HOME") {
            std::env::set_var("HOME", home_of(owner.uid()).unwrap_or("/".into()));
        }
        for name in ["XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"]
            .into_iter()
            .filter(|name| !is_theirs(name))
        {
            std::env::remove_var(name);
        }
        if libc::setgroups(1, &owner.gid()) != 0
            || libc::setgid(owner.gid()) != 0
            || libc::setuid(owner.uid()) != 0
        {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}
