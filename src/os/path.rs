//! Paths as bytes.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use bstr::{BStr, ByteSlice};

use crate::name::RepoPath;

pub fn bytes(path: &Path) -> &BStr {
    path.as_os_str().as_bytes().as_bstr()
}

pub fn os(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(bytes)
}

pub fn file_name(path: &Path) -> &BStr {
    path.file_name().unwrap_or_default().as_bytes().as_bstr()
}

pub fn under(root: &Path, relative: &[u8]) -> PathBuf {
    if relative.is_empty() {
        root.to_owned()
    } else {
        root.join(os(relative))
    }
}

/// Joins two parts of a path as git spells it, where the top folder is the empty path.
pub fn join(folder: &[u8], name: &[u8]) -> RepoPath {
    if folder.is_empty() {
        name.into()
    } else {
        [folder, b"/", name].concat().into()
    }
}

pub fn parent(path: &[u8]) -> &[u8] {
    &path[..path.rfind_byte(b'/').unwrap_or(0)]
}

pub fn last_part(path: &[u8]) -> &[u8] {
    &path[path.rfind_byte(b'/').map_or(0, |slash| slash + 1)..]
}

/// The folders above a path, nearest first, without the top one.
pub fn folders_above(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(parent(path)), |path| Some(parent(path)))
        .take_while(|path| !path.is_empty())
}

/// Whether a path is `place` or below it. The empty path is the top folder.
pub fn is_within(place: &[u8], path: &[u8]) -> bool {
    place.is_empty()
        || path
            .strip_prefix(place)
            .is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
}

/// Relative paths, and the folders above them.
pub struct Footprint<'p> {
    paths: HashSet<&'p [u8]>,
    folders: HashSet<&'p [u8]>,
}

impl<'p> Footprint<'p> {
    pub fn of(paths: impl Iterator<Item = &'p [u8]>) -> Self {
        let paths: HashSet<&[u8]> = paths.collect();
        Self {
            folders: paths.iter().flat_map(|path| folders_above(path)).collect(),
            paths,
        }
    }

    /// Whether a file at this path would be above or below one of the paths.
    pub fn displaces(&self, path: &[u8]) -> bool {
        self.folders.contains(path) || folders_above(path).any(|folder| self.paths.contains(folder))
    }

    /// The same, or in its very place.
    pub fn touches(&self, path: &[u8]) -> bool {
        self.paths.contains(path) || self.displaces(path)
    }
}

/// Whether joining this to a folder stays inside that folder.
pub fn is_confined(path: &[u8]) -> bool {
    path.split_str("/")
        .all(|part| !matches!(part, b"" | b"." | b".."))
}

/// Resolves links in as much of an absolute path as exists.
pub fn resolve(path: &Path) -> PathBuf {
    if let Ok(real) = path.canonicalize() {
        return real;
    }
    let Some(above) = path.parent() else {
        return path.to_owned();
    };
    let mut resolved = resolve(above);
    match path.components().next_back() {
        Some(Component::ParentDir) => drop(resolved.pop()),
        Some(Component::Normal(name)) => resolved.push(name),
        _ => {}
    }
    resolved
}

/// The same without following a link at its end.
pub fn resolve_above(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(above), Some(name)) => resolve(above).join(name),
        _ => resolve(path),
    }
}

/// The file that a write to this path reaches or makes. None where links lead in a circle.
pub fn really_written(path: &Path) -> Option<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = resolve_above(path);
    for _ in 0..MOST_LINKS {
        let Ok(target) = path.read_link() else {
            return Some(path);
        };
        path = resolve_above(&path.parent()?.join(target));
    }
    None
}

/// Whether the user's home is this folder, or below it.
pub fn holds_home(folder: &Path) -> bool {
    std::env::home_dir().is_some_and(|home| resolve(&home).starts_with(folder))
}

/// The way from one absolute folder to another absolute path.
pub fn relative(from: &Path, to: &Path) -> PathBuf {
    let shared = from
        .components()
        .zip(to.components())
        .take_while(|(a, b)| a == b)
        .count();
    from.components()
        .skip(shared)
        .map(|_| Component::ParentDir)
        .chain(to.components().skip(shared))
        .collect()
}

/// Links are followed.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}
