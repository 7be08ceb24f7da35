//! The guard's folder: `git`, the shim, which outlives wt, and `.wt`, a link to the installed wt.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::shim::{LINK, is_current};
use crate::error::Hint;
use crate::git::run::program::is_guard_folder;
use crate::os::{account, durable, files, program};
use crate::state::user;
use crate::text::show_path;

/// Empty where `build.rs` made none. wt's own binary then does the job, and starts more slowly.
const SMALL_SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim"));

/// Makes the guard, or brings it up to date. Returns its folder.
pub fn install() -> Result<PathBuf> {
    let folder = user::folder()?.join("guard");
    refresh(&folder).hint("make that folder writable, or set XDG_STATE_HOME to one that is")?;
    Ok(folder)
}

/// PATH with the guard first, and there only.
pub fn path_with_guard() -> Result<OsString> {
    let guard = install()?;
    let others = program::path_folders()
        .into_iter()
        .filter(|folder| !is_guard_folder(folder));
    std::env::join_paths(std::iter::once(guard.clone()).chain(others))
        .with_context(|| format!("{} cannot go on PATH", show_path(&guard)))
        .hint("set XDG_STATE_HOME to a folder with no colon in its path")
}

pub(super) fn folder_on_path() -> Option<PathBuf> {
    program::path_folders()
        .into_iter()
        .find(|folder| folder.is_absolute() && is_guard_folder(folder))
}

pub(super) fn refresh(folder: &Path) -> Result<()> {
    let wt = program::own()?;
    if is_current(folder) && fs::read_link(folder.join(LINK)).is_ok_and(|target| target == wt) {
        return Ok(());
    }
    ensure!(
        !account::is_a_stranger_in(folder),
        "{} belongs to another user",
        show_path(folder)
    );
    durable::private_folder(folder)?;
    replace(folder, &wt).with_context(|| files::cannot_write(&folder.join("git")))
}

/// By rename, since any number of processes may be running the guard or replacing it too.
fn replace(folder: &Path, wt: &Path) -> std::io::Result<()> {
    let drafts = files::temporary_folder_in(folder, ".wt-").map_err(std::io::Error::other)?;
    let copy = drafts.path().join("git");
    let link = drafts.path().join(LINK);
    let modified = fs::metadata(wt)?.modified()?;
    if SMALL_SHIM.is_empty() {
        fs::copy(wt, &copy)?;
    } else {
        fs::write(&copy, SMALL_SHIM)?;
    }
    // Read-only: a file that is open for writing cannot be run.
    let file = File::open(&copy)?;
    file.set_permissions(Permissions::from_mode(0o700))?;
    file.set_modified(modified)?;
    durable::flush(&file)?;
    symlink(wt, &link)?;
    fs::rename(link, folder.join(LINK))?;
    fs::rename(copy, folder.join("git"))
}
