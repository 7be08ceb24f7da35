//! Deleting, within one mount.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Folder, Stat, optional, same_mount, set_permissions};
use crate::os::path;
use crate::text::show_path;

pub fn remove_file(path: &Path) -> Result<()> {
    optional(fs::remove_file(path))
        .map(drop)
        .with_context(|| format!("cannot delete {}", show_path(path)))
}

pub fn remove_if_empty(folder: &Path) {
    // It fails, as it should, on a folder that holds anything.
    let _ = fs::remove_dir(folder);
}

/// Finder leaves one in every folder that it shows.
pub const FINDERS_NOTE: &str = ".DS_Store";

/// Whether it is a folder with nothing in it, or only Finder's `.DS_Store`.
pub fn is_as_good_as_empty(folder: &Path) -> bool {
    let is_finders = |entry: fs::DirEntry| {
        entry.file_name() == FINDERS_NOTE && entry.file_type().is_ok_and(|it| it.is_file())
    };
    folder
        .read_dir()
        .is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_finders)))
}

/// Removes a folder that is as good as empty, and says whether nothing is at that path now.
pub fn vacate(folder: &Path) -> bool {
    if !folder.is_symlink() && is_as_good_as_empty(folder) {
        let _ = fs::remove_file(folder.join(FINDERS_NOTE));
        remove_if_empty(folder);
    }
    !super::exists(folder)
}

/// Removes the folders above `relative` as long as they are empty.
pub fn remove_empty_folders_above(root: &Path, relative: &[u8]) {
    for folder in path::folders_above(relative) {
        if fs::remove_dir(path::under(root, folder)).is_err() {
            break;
        }
    }
}

/// Deletes a path and all below it, read-only folders too, except what `spare` names and other
/// mounts. Says whether it is all gone.
pub fn remove_except(path: &Path, spare: &dyn Fn(&Path, Option<&Folder>) -> bool) -> Result<bool> {
    let Some(stat) = Stat::of(path)? else {
        return Ok(true);
    };
    if !stat.is_folder() {
        return if spare(path, None) {
            Ok(false)
        } else {
            remove_file(path).map(|()| true)
        };
    }
    if !path
        .parent()
        .is_some_and(|above| same_mount(&above.join("."), path))
    {
        return Ok(false);
    }
    if stat.permissions() & 0o700 != 0o700 {
        set_permissions(path, stat.permissions() | 0o700)?;
    }
    let Some(folder) = Folder::read(path)? else {
        return Ok(true);
    };
    if spare(path, Some(&folder)) {
        return Ok(false);
    }
    let mut emptied = true;
    for (name, _) in &folder.into_names() {
        emptied &= remove_except(&path::under(path, name), spare)?;
    }
    Ok(emptied && fs::remove_dir(path).is_ok())
}

pub fn remove_all(path: &Path) -> Result<()> {
    let is_gone = remove_except(path, &|_, _| false)?;
    anyhow::ensure!(
        is_gone,
        "cannot delete {}: something is mounted or still writing in it",
        show_path(path)
    );
    Ok(())
}
