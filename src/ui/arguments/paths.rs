//! Paths as arguments. Those after `--` are plain names: no pattern, and no pathspec.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::subject::Subject;
use crate::error::failure;
use crate::git::locate::{Location, working_folder};
use crate::history::Stored;
use crate::name::RepoPath;
use crate::os::{files, path};
use crate::state::{Access, Project, named, plain};
use crate::text::show_path;

/// The repository or plain folder whose history a command with these arguments is about.
pub fn locate(subject: &Option<OsString>, paths: &[OsString]) -> Result<Location> {
    match checkout_behind_a_link(paths) {
        Some(location) => Ok(location),
        None => Project::locate_history(paths.first().or(subject.as_ref()).map(Path::new)),
    }
}

/// Where the first path leads, if that is a link which stands for its file.
pub fn checkout_behind_a_link(paths: &[OsString]) -> Option<Location> {
    let link = working_folder().ok()?.join(paths.first()?);
    with_history_of(&behind_a_link(&link)?)
}

pub fn with_history_of(file: &Path) -> Option<Location> {
    Project::locate(file)
        .ok()
        .or_else(|| plain::with_history_of(file))
}

/// The file that a link stands for: one that an edit tool has named, or any if no snapshot can have the link itself.
fn behind_a_link(link: &Path) -> Option<PathBuf> {
    if !link.is_symlink() || link.is_dir() {
        return None;
    }
    let target = path::really_written(link)?;
    let location = with_history_of(&target)?;
    let inside = target.strip_prefix(location.top.as_ref()?).ok()?;
    let named = named::files(&location.common).ok()?;
    let is_named = named.iter().any(|file| file == path::bytes(inside));
    (is_named || with_history_of(&path::resolve_above(link)).is_none()).then_some(target)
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
pub fn resolve(project: &Project, typed: &[OsString]) -> Result<Vec<RepoPath>> {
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
        let typed = here.join(word);
        let full = behind_a_link(&typed).unwrap_or_else(|| path::resolve_above(&typed));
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
pub fn include(places: &[RepoPath], file: &[u8]) -> bool {
    places.is_empty() || places.iter().any(|place| path::is_within(place, file))
}

/// Files kept outside git may be secrets, so a patch has them only if paths were given.
pub fn stored_in_a_patch(places: &[RepoPath]) -> Stored {
    if places.is_empty() {
        Stored::Named
    } else {
        Stored::Shown
    }
}

/// Whether a file or folder is among them, or has one of them in it.
pub fn are_near(places: &[RepoPath], root: &[u8]) -> bool {
    include(places, root) || places.iter().any(|place| path::is_within(root, place))
}

/// The path that a word names, unless it is a tree of the repository around the working directory.
/// With no word, the working directory if that is in no repository.
pub fn of_a_repository(typed: Option<&OsStr>) -> Option<PathBuf> {
    let here = working_folder().ok();
    let Some(typed) = typed else {
        return here.filter(|here| !files::exists(here) || Project::locate(here).is_err());
    };
    let is_a_name = !typed.as_encoded_bytes().contains(&b'/');
    if typed.is_empty() || is_a_name && is_known_here(typed) {
        return None;
    }
    Some(path::resolve(&here.unwrap_or_default().join(typed))).filter(|it| it.is_absolute())
}

fn is_known_here(name: &OsStr) -> bool {
    let here = Project::locate_history(None);
    let Ok(project) = here.and_then(|here| Project::for_a_command(&here, Access::Automatic)) else {
        return false;
    };
    Subject::find(&project, Some(name.as_encoded_bytes())).is_ok()
}
