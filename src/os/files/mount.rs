//! Which file system a path is on.

use std::path::{Path, PathBuf};

use crate::os::system;

/// Whether a rename between two existing paths can work.
pub fn same_mount(a: &Path, b: &Path) -> bool {
    system::mount_of(a).is_ok_and(|mount| system::mount_of(b).is_ok_and(|other| other == mount))
}

/// Whether a file system begins at this folder. A sandbox's bind mount of a part of one does not count.
pub fn is_mount_point(folder: &Path) -> bool {
    let device = |path| system::mount_of(path).ok().map(|(device, _)| device);
    let Some(above) = folder.parent() else {
        return true;
    };
    device(folder).is_some_and(|own| Some(own) != device(above))
}

pub fn mount_point(path: &Path) -> PathBuf {
    let found = path.ancestors().find(|folder| is_mount_point(folder));
    found.unwrap_or(path).to_owned()
}

/// Whether files in a folder can be expected to last as long as those in another.
pub fn outlasts(folder: &Path, other: &Path) -> bool {
    !system::is_short_lived(folder) || same_mount(folder, other)
}
