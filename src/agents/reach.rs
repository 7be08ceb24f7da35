//! The checkouts that an agent's hook saves. Outside any repository those are plain folders.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::error::OrLog;
use crate::git::locate::{Location, is_plain};
use crate::inspect::plain::{MOST_FILES, repositories_in};
use crate::name::RepoPath;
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
    begin(folder)
        .or_log("the folder is not saved")
        .unwrap_or_default()
}

fn begin(folder: &Path) -> Result<Vec<Location>> {
    let is_new = plain::around(folder)
        .iter()
        .all(|it| it.top.as_deref() != Some(folder));
    let location = plain::make(folder)?;
    let covered = cover(location.clone())?;
    if is_new && !is_no_project(folder) && !plain::is_whole(&location.common) {
        tell_of_too_many(&location.common, folder);
    }
    Ok(covered)
}

fn tell_of_too_many(common: &Path, top: &Path) {
    let news = format!(
        "{} has over {MOST_FILES} files, so wt saves a file there only once an agent's edit tool names it.",
        show_path(top)
    );
    notices::post(common, news);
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

/// For the files that an edit tool names, which the next snapshots there will have. The paths have no
/// links in them, and the files may not exist.
pub fn of_files(files: &[PathBuf]) -> Vec<Location> {
    let mut holders: Vec<(Location, Vec<&Path>)> = Vec::new();
    for file in files {
        let Some(holder) = holder_of(file) else {
            continue;
        };
        match holders
            .iter_mut()
            .find(|(it, _)| it.git_dir == holder.git_dir)
        {
            Some((_, held)) => held.push(file),
            None => holders.push((holder, vec![file])),
        }
    }
    for (holder, held) in &holders {
        take_in(holder, held).or_log("the files may not be saved");
    }
    holders.into_iter().map(|(holder, _)| holder).collect()
}

fn holder_of(file: &Path) -> Option<Location> {
    let folder = file.parent()?;
    if let Some(checkout) = checkout_around(folder) {
        return Some(checkout);
    }
    if !can_be_saved(file) {
        return None;
    }
    plain_folder_around(folder).or_else(|| {
        let nearest = folder.ancestors().find(|above| above.is_dir())?;
        plain::make(nearest).or_log("the file is not saved")
    })
}

fn can_be_saved(file: &Path) -> bool {
    !is_off_limits(file) && Stat::of(file).is_ok_and(|stat| stat.is_none_or(|it| it.is_file()))
}

/// Names the files, where no other untracked file is saved.
fn take_in(holder: &Location, files: &[&Path]) -> Result<()> {
    if plain::is_whole(&holder.common) {
        cover(holder.clone())?;
    }
    let is_too_wide = if is_plain(&holder.common) {
        !plain::is_whole(&holder.common)
    } else {
        holder.top.as_deref().is_some_and(path::holds_home)
    };
    if !is_too_wide {
        return Ok(());
    }
    let project = Project::open(holder, Access::Automatic)?;
    let inside = files
        .iter()
        .filter(|file| can_be_saved(file))
        .filter_map(|file| file.strip_prefix(project.repo.anchor()).ok());
    named::add(&project, inside.map(|file| path::bytes(file).into()))
}

fn checkout_around(folder: &Path) -> Option<Location> {
    Location::nearest_tree(folder).or_else(|| Location::around(folder).ok())
}

fn plain_folder_around(folder: &Path) -> Option<Location> {
    let mut candidates = plain::around(folder).into_iter();
    candidates.find(|it| it.top.as_deref().is_some_and(Path::is_dir))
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
    named::add(project, saved.into_iter().map(RepoPath::from))?;
    tell_of_too_many(&project.repo.common, project.repo.anchor());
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
