//! Writes hook scripts, and the launcher by which they all find wt.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result};
use bstr::ByteSlice;
use rustix::fs::Access;
use tempfile::{NamedTempFile, TempPath};

use crate::git::program;
use crate::os::files::cannot_write;

const LAUNCHER: &str = include_str!("../../hooks/wt-hook");

/// What `wt __hook probe` prints. Installed launchers know wt by it.
pub const PROBE_ANSWER: &str = "wt answers hooks";

pub fn write_launcher(path: &Path) -> Result<()> {
    write(path, &launcher()?)
}

/// Whether the launcher reaches a wt. One that another wt wrote is asked, if it may be run.
pub fn launcher_works(path: &Path, may_run: bool) -> bool {
    let is_current = || launcher().is_ok_and(|ours| fs::read(path).is_ok_and(|found| found == ours));
    let answers = || {
        let output = Command::new(path).arg("probe").stdin(Stdio::null()).output();
        output.is_ok_and(|output| output.stdout.trim() == PROBE_ANSWER.as_bytes())
    };
    is_executable(path) && (is_current() || (may_run && answers()))
}

fn launcher() -> Result<Vec<u8>> {
    Ok(LAUNCHER.as_bytes().replace("@WT@", lasting_path()?.as_os_str().as_bytes().replace("'", r"'\''")))
}

/// This binary by its name on PATH, which outlasts an upgrade where that is a link.
fn lasting_path() -> Result<PathBuf> {
    let binary = env::current_exe().context("cannot find wt's own binary")?;
    let mut named = program::path_folders().into_iter().map(|folder| folder.join("wt"));
    Ok(named.find(|link| link.is_absolute() && is_same_file(link, &binary)).unwrap_or(binary))
}

pub fn write(path: &Path, script: &[u8]) -> Result<()> {
    prepare(path, script)?.persist(path).with_context(|| cannot_write(path))
}

/// The script on disk beside `path`, closed so that it can be run, and ready to be renamed there.
pub fn prepare(path: &Path, script: &[u8]) -> Result<TempPath> {
    let write = || -> std::io::Result<TempPath> {
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(script)?;
        file.as_file().set_permissions(fs::Permissions::from_mode(0o755))?;
        file.as_file().sync_all()?;
        Ok(file.into_temp_path())
    };
    write().with_context(|| cannot_write(path))
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok()
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}
