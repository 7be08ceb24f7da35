//! The checkouts that an agent's hook saves. Outside any repository those are plain folders.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::BString;

use crate::error::OrLog;
use crate::git::locate::Location;
use crate::inspect::plain::{MOST_FILES, repositories_in};
use crate::os::files::Stat;
use crate::os::{account, path};
use crate::snapshot;
use crate::state::{Access, Project, TreeId, named, notices, plain, user};
use crate::text::show_path;

/// For an agent that starts in this folder.
pub fn of_start(folder: &Path) -> Vec<Location> {
    let known = of_folder(folder);
    // The root would come to hold every file that any agent names.
    if !known.is_empty() || is_off_limits(folder) || !folder.is_dir() || folder.parent().is_none() {
        return known;
    }
    let covered = plain::make(folder).and_then(cover);
    covered
        .or_log("the folder is not saved")
        .unwrap_or_default()
}

/// For an agent that has gone to this folder. That makes no plain folder of it.
pub fn of_folder(folder: &Path) -> Vec<Location> {
    if let Some(checkout) = checkout_around(folder) {
        return vec![checkout];
    }
    let nearest = plain_folder_around(folder).filter(|it| plain::is_whole(&it.common));
    let covered = nearest.and_then(|it| cover(it).or_log("the folder is not saved"));
    covered.unwrap_or_default()
}

/// For a file that an edit tool names, which the next snapshot there will have. The path has no links in it,
/// and the file may not exist.
pub fn of_file(file: &Path) -> Option<Location> {
    let folder = file.parent()?;
    let can_be_saved = !is_off_limits(file) && Stat::of(file).ok()?.is_none_or(|it| it.is_file());
    if let Some(checkout) = checkout_around(folder) {
        if can_be_saved && checkout.top.as_deref().is_some_and(path::holds_home) {
            name(&checkout, file).or_log("the file is saved only if it is tracked");
        }
        return Some(checkout);
    }
    if !can_be_saved {
        return None;
    }
    let location = match of_folder(folder)
        .into_iter()
        .next()
        .or_else(|| plain_folder_around(folder))
    {
        Some(location) => location,
        None => {
            let nearest = folder.ancestors().find(|above| above.is_dir())?;
            plain::make(nearest).or_log("the file is not saved")?
        }
    };
    if !plain::is_whole(&location.common) {
        name(&location, file).or_log("the file is not saved")?;
    }
    Some(location)
}

fn checkout_around(folder: &Path) -> Option<Location> {
    Location::nearest_tree(folder).or_else(|| Location::around(folder).ok())
}

fn plain_folder_around(folder: &Path) -> Option<Location> {
    let mut candidates = plain::around(folder).into_iter();
    candidates.find(|it| it.top.as_deref().is_some_and(Path::is_dir))
}

fn name(location: &Location, file: &Path) -> Result<()> {
    let project = Project::open(location, Access::Automatic)?;
    let inside = file.strip_prefix(project.repo.anchor())?;
    named::add(&project, [path::bytes(inside).into()])
}

/// Decides how much of a plain folder is saved. Returns it, and then the repositories in it.
fn cover(location: Location) -> Result<Vec<Location>> {
    let project = Project::open(&location, Access::Automatic)?;
    let top = project.repo.anchor();
    let repositories = if is_no_project(top) {
        None
    } else {
        repositories_in(top, &project.settings)
    };
    if repositories.is_none() && plain::is_whole(&location.common) {
        narrow(&project)?;
    }
    plain::set_whole(&location.common, repositories.is_some())?;
    Ok([location]
        .into_iter()
        .chain(repositories.into_iter().flatten())
        .collect())
}

/// For a folder that has outgrown being saved whole. An undo must still reach the files that it had.
fn narrow(project: &Project) -> Result<()> {
    let Some(newest) = snapshot::latest(project, TreeId::Main)? else {
        return Ok(());
    };
    let contents = newest.contents(project)?;
    let saved = contents.view(&project.repo)?.paths();
    named::add(project, saved.into_iter().map(BString::from))?;
    let news = format!(
        "{} now has over {MOST_FILES} files, so a new one is saved only if an agent's edit tool names it.",
        show_path(project.repo.anchor())
    );
    notices::post(&project.repo.common, news);
    Ok(())
}

/// Whether it holds everybody's or everything's files.
fn is_no_project(folder: &Path) -> bool {
    let mut wide = vec![std::env::temp_dir()];
    wide.extend(["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from));
    wide.extend(account::home_of(account::own_id()));
    wide.extend(own_folders());
    path::holds_home(folder) || wide.iter().any(|it| path::resolve(it).starts_with(folder))
}

/// The kernel's files, wt's own, and those of a tree that has lost its repository.
fn is_off_limits(place: &Path) -> bool {
    let is_the_kernels = ["/proc", "/sys", "/dev"]
        .iter()
        .any(|it| place.starts_with(it));
    let has_a_broken_link =
        |above: &Path| above.join(".git").is_file() && Location::at(above).is_none();
    is_the_kernels && !place.starts_with("/dev/shm")
        || own_folders().any(|own| place.starts_with(own))
        || place.ancestors().any(has_a_broken_link)
}

fn own_folders() -> impl Iterator<Item = PathBuf> {
    let folders = [user::data_folder(), user::location()]
        .into_iter()
        .flatten();
    folders.map(|folder| path::resolve(&folder))
}
