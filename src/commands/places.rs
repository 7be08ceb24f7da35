//! The paths after `--`. They are plain names: no pattern, and no pathspec.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::BString;

use super::subject::Subject;
use crate::error::failure;
use crate::git::locate::{Location, working_folder};
use crate::os::path;
use crate::state::Project;
use crate::text::show_path;

/// The repository or plain folder whose history a command with these arguments is about.
pub fn locate(subject: &Option<OsString>, paths: &[OsString]) -> Result<Location> {
    Project::locate_history(paths.first().or(subject.as_ref()).map(Path::new))
}

/// A single word after `--` that names a tree or a snapshot is that, and no path.
pub fn take_subject(project: &Project, subject: &mut Option<OsString>, paths: &mut Vec<OsString>) {
    if let (None, [word]) = (&subject, &paths[..])
        && !word.as_encoded_bytes().starts_with(b"./")
        && Subject::find(project, Some(word.as_encoded_bytes())).is_ok()
    {
        *subject = paths.pop();
    }
}

/// Each from the top of whichever checkout it is in, so that it means the same file in any of them.
pub fn resolve(project: &Project, typed: &[OsString]) -> Result<Vec<BString>> {
    if typed.is_empty() {
        return Ok(Vec::new());
    }
    let mut tops: Vec<PathBuf> = project
        .repo
        .worktrees()?
        .into_iter()
        .map(|checkout| checkout.path)
        .collect();
    tops.extend(
        project
            .records()?
            .iter()
            .map(|record| project.path_of(record)),
    );
    tops.push(project.repo.anchor().to_owned());
    let here = working_folder()?;
    let one = |word: &OsString| {
        let full = path::resolve_above(&here.join(word));
        let inside = tops
            .iter()
            .filter_map(|top| full.strip_prefix(top).ok())
            .min_by_key(|rest| rest.as_os_str().len());
        match inside {
            _ if word.is_empty() => Err(failure(
                "an empty word is no path",
                "for the whole folder, write ./",
            )),
            Some(inside) => Ok(path::bytes(inside).into()),
            None => Err(failure(
                format!("{} is outside this repository", show_path(&full)),
                "name a file in one of its checkouts",
            )),
        }
    };
    typed.iter().map(one).collect()
}

/// With no places, every file is among them.
pub fn include(places: &[BString], file: &[u8]) -> bool {
    places.is_empty() || places.iter().any(|place| path::is_within(place, file))
}
