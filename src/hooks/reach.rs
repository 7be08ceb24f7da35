//! The checkouts that an agent's hook saves.

use std::path::Path;

use crate::git::locate::Location;

/// For an agent that works in this folder.
pub fn of_folder(folder: &Path) -> Vec<Location> {
    let found = Location::nearest_tree(folder).or_else(|| Location::around(folder).ok());
    found.into_iter().collect()
}

/// For a file that an edit tool names. The path has no links in it, and the file may not exist.
pub fn of_file(file: &Path) -> Option<Location> {
    of_folder(file.parent()?).pop()
}
