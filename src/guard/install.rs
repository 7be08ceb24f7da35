//! The guard's folder: `git`, a copy of wt that outlives it, and `.wt`, a link to the installed wt.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::error::Hint;
use crate::git::program::{is_guard_folder, path_folders};
use crate::os::{child, durable, files};
use crate::state::user;
use crate::text::show_path;

pub(super) const LINK: &str = ".wt";

/// Makes the guard, or brings it up to date. Returns its folder.
pub fn install() -> Result<PathBuf> {
    let folder = user::folder()?.join("guard");
    refresh(&folder).hint("make that folder writable, or set XDG_STATE_HOME to one that is")?;
    Ok(folder)
}

/// PATH with the guard first, and there only.
pub fn path_with_guard() -> Result<OsString> {
    let guard = install()?;
    let others = path_folders().into_iter().filter(|folder| !is_guard_folder(folder));
    std::env::join_paths(std::iter::once(guard.clone()).chain(others))
        .with_context(|| format!("{} cannot go on PATH", show_path(&guard)))
        .hint("set XDG_STATE_HOME to a folder with no colon in its path")
}

pub(super) fn refresh(folder: &Path) -> Result<()> {
    let wt = child::own_program()?;
    if is_current(folder) && fs::read_link(folder.join(LINK)).is_ok_and(|target| target == wt) {
        return Ok(());
    }
    durable::private_folder(folder)?;
    replace(folder, &wt).with_context(|| files::cannot_write(&folder.join("git")))
}

/// Whether the guard is a copy of what its link names, going by size and time.
pub(super) fn is_current(folder: &Path) -> bool {
    let stamp = |name| fs::metadata(folder.join(name)).and_then(|file| Ok((file.len(), file.modified()?))).ok();
    stamp("git").is_some_and(|copy| Some(copy) == stamp(LINK))
}

/// By rename, since any number of processes may be running the guard or replacing it too.
fn replace(folder: &Path, wt: &Path) -> std::io::Result<()> {
    let drafts = tempfile::Builder::new().prefix(".wt-").tempdir_in(folder)?;
    let (copy, link) = (drafts.path().join("git"), drafts.path().join(LINK));
    let modified = fs::metadata(wt)?.modified()?;
    fs::copy(wt, &copy)?;
    // Read-only: a file that is open for writing cannot be run.
    let file = File::open(&copy)?;
    file.set_modified(modified)?;
    file.sync_all()?;
    symlink(wt, &link)?;
    fs::rename(link, folder.join(LINK))?;
    fs::rename(copy, folder.join("git"))
}
