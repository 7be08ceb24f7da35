//! Replacing and deleting files of a checkout, each in one step. It can be cut off anywhere and run again.

use std::collections::{BTreeSet, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use bstr::{BStr, BString, ByteSlice};

use crate::git::Oid;
use crate::inspect::database;
use crate::os::files::{self, Stat};
use crate::os::{durable, path, process};
use crate::snapshot::compare::Changed;
use crate::snapshot::manifest::Held;
use crate::snapshot::{Contents, Taken, Version};
use crate::state::{LockedTree, StoreKey, TrashDir};
use crate::tree::apply::materialise;

/// The new versions, on disk and waiting in the trash.
pub struct Staged {
    folder: PathBuf,
}

#[derive(PartialEq)]
enum Found {
    Nothing,
    /// The snapshot has just this.
    Held,
    /// It is the wanted version already.
    Done,
    Unsaved,
}

/// Fails unless all that the snapshot lacks is what this user cannot read. Such a file is left alone.
pub fn ensure_held(tree: &LockedTree, taken: &Taken) -> Result<()> {
    let mut problems = taken.inspection.problems.clone();
    let is_closed = |file: &PathBuf| {
        file.starts_with(tree.path())
            && std::fs::File::open(file).is_err_and(|it| it.kind() == ErrorKind::PermissionDenied)
    };
    problems
        .0
        .retain(|problem| !problem.path.as_ref().is_some_and(is_closed));
    problems.ensure_none()
}

impl Staged {
    pub fn new(tree: &LockedTree) -> Result<Self> {
        Ok(Self {
            folder: TrashDir::of(tree.project, &tree.record).staging()?,
        })
    }

    pub fn add(&self, tree: &LockedTree, wanted: &Contents, changes: &[Changed]) -> Result<()> {
        let written: Vec<&BStr> = changes
            .iter()
            .filter(|it| it.after.is_some())
            .map(|it| it.path.as_bstr())
            .collect();
        materialise::some(&tree.checkout, tree.project, wanted, &written, &self.folder)?;
        // Of a file that is as HEAD has it no permissions are saved, so a private one stays private.
        let view = wanted.view(&tree.project.repo)?;
        for file in written.iter().filter(|file| !view.has_its_own(file)) {
            let staged = path::under(&self.folder, file);
            if let (Some(old), Some(new)) = (
                Stat::of(&tree.checkout.file(file)).unwrap_or(None),
                Stat::of(&staged)?,
            ) && old.is_file()
                && new.is_file()
                && old.permissions() & 0o077 == 0
            {
                files::set_permissions(&staged, new.permissions() & 0o700)?;
            }
        }
        let staged = written.iter().map(|file| path::under(&self.folder, file));
        durable::sync_all(&staged.filter(|file| !file.is_symlink()).collect::<Vec<_>>())
    }

    /// Each change is from what a snapshot holds, which began to read at `read_at`. Returns the paths left as they are.
    pub fn swap_in(
        &self,
        tree: &LockedTree,
        wanted: &Contents,
        changes: &[Changed],
        read_at: SystemTime,
    ) -> Result<BTreeSet<BString>> {
        let root = tree.path();
        let look = |change: &Changed| self.look(tree, change, read_at).unwrap_or(Found::Unsaved);
        let unsaved = changes
            .iter()
            .filter(|change| look(change) == Found::Unsaved);
        let mut left: BTreeSet<BString> = unsaved.map(|change| change.path.clone()).collect();
        // A program would go on writing to the old files, and lose all of that.
        let mains: BTreeSet<&[u8]> = changes
            .iter()
            .map(|change| database::main_of(&change.path))
            .collect();
        let is_open = |main: &&[u8]| {
            database::is_at(root, main) && !process::with_open(&path::under(root, main)).is_empty()
        };
        left.extend(mains.into_iter().filter(is_open).map(BString::from));
        let databases = left
            .iter()
            .map(|file| database::main_of(file))
            .filter(|main| database::is_at(root, main));
        let side_files: Vec<BString> = databases.flat_map(database::family).collect();
        left.extend(
            side_files
                .into_iter()
                .filter(|file| changes.iter().any(|change| change.path == *file)),
        );

        let kept_folders: HashSet<&[u8]> = wanted
            .manifest
            .all(Held::Folder)
            .map(|line| line.path.as_slice())
            .collect();
        // A file may have to make way for a folder, and a folder for a file.
        let (deletions, writes): (Vec<_>, Vec<_>) =
            changes.iter().partition(|change| change.after.is_none());
        for change in deletions.into_iter().chain(writes) {
            let file = &change.path;
            let outcome = match look(change) {
                _ if left.contains(file) => continue,
                Found::Done => continue,
                Found::Unsaved => Err(anyhow::anyhow!("it has just been written")),
                Found::Nothing | Found::Held if change.after.is_some() => self.move_in(root, file),
                Found::Held => files::remove_file(&path::under(root, file)),
                Found::Nothing => Ok(()),
            };
            match outcome {
                Err(error) if files::is_for_lack_of_room(&error) => return Err(error),
                Err(error) => {
                    log::info!("{file:?} stays as it is: {error:#}");
                    left.insert(file.clone());
                }
                Ok(()) if change.after.is_none() => {
                    remove_empty_folders(root, path::parent(file), &kept_folders)
                }
                Ok(()) => {}
            }
        }
        Ok(left)
    }

    fn look(&self, tree: &LockedTree, change: &Changed, read_at: SystemTime) -> Result<Found> {
        let (file, algorithm) = (
            tree.checkout.file(&change.path),
            tree.project.repo.algorithm,
        );
        let found = if files::is_inside(tree.path(), &change.path) {
            Stat::of(&file)?
        } else {
            None
        };
        let Some(stat) = found.filter(|stat| !stat.is_folder()) else {
            return Ok(Found::Nothing);
        };
        let is_readable = stat.is_link() || files::open(&file).is_ok();
        let is_held = match change.before {
            None => false,
            Some(_) if is_readable && stat.was_settled_by(read_at) => true,
            Some(Version::Git(entry)) => Oid::of_file(algorithm, &file, &stat)? == entry.id,
            Some(Version::Stored { key, .. }) if stat.is_link() => {
                StoreKey::of(&files::link_target(&file)?) == key
            }
            Some(Version::Stored { key, .. }) => StoreKey::of_file(&file)? == key,
        };
        if is_held {
            return Ok(Found::Held);
        }
        let wanted = path::under(&self.folder, &change.path);
        Ok(match Stat::of(&wanted)? {
            Some(new)
                if Oid::of_file(algorithm, &wanted, &new)?
                    == Oid::of_file(algorithm, &file, &stat)? =>
            {
                Found::Done
            }
            _ => Found::Unsaved,
        })
    }

    fn move_in(&self, root: &Path, file: &[u8]) -> Result<()> {
        let target = files::make_room(root, file)?;
        if !target.is_symlink() && target.is_dir() {
            let inside = files::everything(&target, b"")?;
            inside
                .iter()
                .rev()
                .for_each(|(folder, _)| files::remove_if_empty(&path::under(&target, folder)));
        }
        std::fs::rename(path::under(&self.folder, file), &target)
            .with_context(|| files::cannot_write(&target))
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        // The next use of the folder empties it too.
        let _ = files::remove_all(&self.folder);
    }
}

/// Removes a folder and those above it while they are empty. As with git, the one that the user stands in stays.
pub fn remove_empty_folders(root: &Path, lowest: &[u8], kept: &HashSet<&[u8]>) {
    let here = std::env::current_dir().unwrap_or_default();
    for folder in std::iter::once(lowest).chain(path::folders_above(lowest)) {
        let full = path::under(root, folder);
        if !files::is_inside(root, folder)
            || kept.contains(folder)
            || full == here
            || std::fs::remove_dir(full).is_err()
        {
            break;
        }
    }
}
