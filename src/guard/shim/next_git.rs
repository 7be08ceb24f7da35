//! The git that the caller would have got without the guard, which may be another wrapper.

use std::env;
use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// `ROUTE:N`: a guard has passed this call on to N gits, along that route.
const PASSED: &str = "WT_GUARD_PASSED";

/// In the guard's folder.
pub const SUBCOMMANDS: &str = "subcommands";

pub struct NextGit {
    pub program: PathBuf,
    /// Without any guard, so that a wrapper that searches it does not come back here.
    path: OsString,
    passed: String,
}

fn folders() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into())).collect()
}

fn is_guard(folder: &Path) -> bool {
    folder.ends_with("wt/guard")
        || folder
            .parent()
            .is_some_and(|above| above.ends_with(Path::new("wt/guard").join(SUBCOMMANDS)))
}

pub fn is_guard_on_path() -> bool {
    folders().iter().any(|folder| is_guard(folder))
}

impl NextGit {
    pub fn find() -> Option<Self> {
        let mut folders = folders();
        let own_place = folders
            .iter()
            .position(|folder| is_guard(folder))
            .unwrap_or(0);
        folders.retain(|folder| !is_guard(folder));
        let path = env::join_paths(&folders).ok()?;
        // Wrappers before the guard have had their turn.
        folders.rotate_left(own_place);
        // A wrapper that knows the guard by its full path sends the call back: try the git after it.
        let route = route(&path);
        let tried = env::var(PASSED)
            .ok()
            .and_then(|mark| mark.strip_prefix(&route)?.parse().ok())
            .unwrap_or(0);
        let program = programs_named(&folders, "git".as_ref()).nth(tried)?;
        Some(Self {
            program,
            path,
            passed: format!("{route}{}", tried + 1),
        })
    }

    /// What to set in its environment.
    pub fn variables(&self) -> [(&str, &OsStr); 2] {
        [("PATH", &self.path), (PASSED, self.passed.as_ref())]
    }
}

pub fn programs_named<'a>(
    folders: &'a [PathBuf],
    name: &'a Path,
) -> impl Iterator<Item = PathBuf> + 'a {
    folders
        .iter()
        .map(move |folder| Path::new(".").join(folder).join(name))
        .filter(|file| is_program(file))
}

fn is_program(file: &Path) -> bool {
    file.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// The real git changes both of these for all that it starts, so a call from one of its hooks or
/// editors is not taken for a call that came back.
fn route(path: &OsStr) -> String {
    let mut hasher = DefaultHasher::new();
    (path, env::var_os("GIT_EXEC_PATH")).hash(&mut hasher);
    format!("{:x}:", hasher.finish())
}
