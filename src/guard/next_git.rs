//! The git that the caller would have got without the guard, which may be another wrapper.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::keep_inherited_signals;
use crate::error::failure;
use crate::git::program::{is_guard_folder, path_folders, path_without_guards, programs_in};
use crate::os::terminal;
use crate::text::show_path;

/// `ROUTE:N`: a guard has passed this call on to N gits, along that route.
const PASSED: &str = "WT_GUARD_PASSED";

pub struct NextGit {
    pub program: PathBuf,
    /// Without any guard, so that a wrapper that searches it does not come back here.
    path: OsString,
    passed: String,
}

impl NextGit {
    pub fn find() -> Result<Self> {
        let mut folders = path_folders();
        // Wrappers before the guard have had their turn.
        let own_place = folders.iter().position(|folder| is_guard_folder(folder)).unwrap_or(0);
        folders.rotate_left(own_place);
        folders.retain(|folder| !is_guard_folder(folder));
        let path = path_without_guards();
        let route = route(&path);
        // A wrapper that knows the guard by its full path sends the call back: try the git after it.
        let tried = std::env::var(PASSED).ok().and_then(|mark| mark.strip_prefix(&route)?.parse().ok()).unwrap_or(0);
        let program = programs_in(&folders, "git").nth(tried).ok_or_else(|| {
            failure("wt's guard found no real git on PATH", "install git 2.39 or later, or add its folder to PATH")
        })?;
        Ok(Self { program, path, passed: format!("{route}{}", tried + 1) })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        keep_inherited_signals(&mut command).env("PATH", &self.path).env(PASSED, &self.passed);
        command
    }

    /// Becomes git. Returns only if that fails, with the status that a shell would give.
    pub fn exec(&self, args: &[OsString]) -> u8 {
        let error = self.command().args(args).exec();
        terminal::report(&failure(format!("cannot run {}: {error}", show_path(&self.program)), "reinstall git"));
        126
    }
}

/// The real git changes both of these for all that it starts, so a call from one of its hooks or
/// editors is not taken for a call that came back.
fn route(path: &OsString) -> String {
    let mut hasher = DefaultHasher::new();
    (path, std::env::var_os("GIT_EXEC_PATH")).hash(&mut hasher);
    format!("{:x}:", hasher.finish())
}
