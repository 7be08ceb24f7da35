//! Whether a command's repository has parked work or is in use, found out without starting git or wt.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// `globals` are the options before git's command.
pub fn may_have_parked_work<'a>(globals: impl Iterator<Item = &'a [u8]>) -> bool {
    // `state/parking.rs` keeps this marker.
    state_folder(globals).is_some_and(|state| state.exists() && !state.join("none-parked").exists())
}

/// True whenever `is_in_use` in `guard/project.rs` is, and sometimes when it is not.
pub fn may_be_in_use<'a>(globals: impl Iterator<Item = &'a [u8]>) -> bool {
    std::env::var_os("WT_GUARD_STARTED_IN").is_some()
        || state_folder(globals)
            .is_some_and(|state| state.exists() && !state.join("not-in-use").exists())
}

fn state_folder<'a>(mut globals: impl Iterator<Item = &'a [u8]>) -> Option<PathBuf> {
    let mut folder = PathBuf::from(".");
    let mut named = std::env::var_os("GIT_DIR");
    while let Some(word) = globals.next() {
        if word == b"-C" {
            folder.extend(globals.next().map(OsStr::from_bytes));
        } else if let Some(rest) = word.strip_prefix(b"--git-dir") {
            named = rest
                .strip_prefix(b"=")
                .or_else(|| globals.next())
                .map(|value| OsStr::from_bytes(value).into());
        }
    }
    let git_dir = named
        .map(|named| folder.join(named))
        .or_else(|| find_git_dir(&folder))?;
    let git_dir = follow(&git_dir, "gitdir: ").unwrap_or(git_dir);
    Some(
        follow(&git_dir.join("commondir"), "")
            .unwrap_or(git_dir)
            .join("wt-state"),
    )
}

fn find_git_dir(folder: &Path) -> Option<PathBuf> {
    let is_bare = |above: &Path| above.join("HEAD").exists() && above.join("objects").exists();
    folder
        .canonicalize()
        .ok()?
        .ancestors()
        .find_map(|above| match above.join(".git") {
            dot_git if dot_git.exists() => Some(dot_git),
            _ => is_bare(above).then(|| above.to_owned()),
        })
}

/// The path in a file such as `.git` or `commondir`, resolved from that file's folder.
fn follow(file: &Path, prefix: &str) -> Option<PathBuf> {
    let content = file.is_file().then(|| std::fs::read(file).ok())??;
    Some(file.parent()?.join(OsStr::from_bytes(
        content.strip_prefix(prefix.as_bytes())?.trim_ascii_end(),
    )))
}
