//! Writes hook scripts, and the launcher by which they all find wt.

use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use bstr::ByteSlice;
use rustix::fs::Access;
use tempfile::{NamedTempFile, TempPath};

use crate::os::files::cannot_write;
use crate::os::{durable, program};

/// The name of the script by which every hook finds wt.
pub const LAUNCHER: &str = "wt-hook";
const LAUNCHER_TEXT: &str = include_str!("../../hooks/wt-hook");

/// What `wt __hook probe` prints. Installed launchers know wt by it.
pub const PROBE_ANSWER: &str = "wt answers hooks";

pub fn write_launcher(path: &Path) -> Result<()> {
    write(path, &launcher()?)
}

/// Whether the launcher reaches a wt. One that another wt wrote is asked, if it may be run.
pub fn launcher_works(path: &Path, may_run: bool) -> bool {
    let is_current =
        || launcher().is_ok_and(|ours| fs::read(path).is_ok_and(|found| found == ours));
    let answers = || {
        let output = Command::new(path)
            .arg("probe")
            .stdin(Stdio::null())
            .output();
        output.is_ok_and(|output| output.stdout.trim() == PROBE_ANSWER.as_bytes())
    };
    is_executable(path) && (is_current() || (may_run && answers()))
}

fn launcher() -> Result<Vec<u8>> {
    Ok(LAUNCHER_TEXT.as_bytes().replace(
        "@WT@",
        program::own_lasting()?
            .as_os_str()
            .as_bytes()
            .replace("'", r"'\''"),
    ))
}

pub fn write(path: &Path, script: &[u8]) -> Result<()> {
    prepare(path, script)?
        .persist(path)
        .with_context(|| cannot_write(path))
}

/// The script on disk beside `path`, closed so that it can be run, and ready to be renamed there.
pub fn prepare(path: &Path, script: &[u8]) -> Result<TempPath> {
    let write = || -> std::io::Result<TempPath> {
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(script)?;
        file.as_file()
            .set_permissions(fs::Permissions::from_mode(0o755))?;
        durable::flush(file.as_file())?;
        Ok(file.into_temp_path())
    };
    write().with_context(|| cannot_write(path))
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok()
}
