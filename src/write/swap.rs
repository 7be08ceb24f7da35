//! Replacing and deleting files of a checkout, each in one step. It can be cut off anywhere and run again.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, anyhow};

use super::job::{FileChange, Job, Left};
use super::materialise;
use crate::git::Oid;
use crate::git::files::convert::Converter;
use crate::git::index::Index;
use crate::git::objects::pack::Writes;
use crate::git::objects::trees::{TreeEntry, mode_of};
use crate::inspect::database;
use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::{durable, path, process};
use crate::snapshot::Version;
use crate::snapshot::manifest::Held;
use crate::state::LockedTree;
use crate::vault::StoreKey;

#[derive(PartialEq)]
enum OnDisk {
    Nothing,
    /// Just what the job is to replace.
    Held,
    /// The wanted version has been moved in, or was there.
    Done,
    Unsaved,
}

struct Swap<'a> {
    tree: &'a LockedTree<'a>,
    job: &'a Job,
    new_files: &'a Path,
}

pub fn files(tree: &LockedTree, job: &Job, new_files: &Path) -> Result<Left> {
    let swap = Swap {
        tree,
        job,
        new_files,
    };
    let root = tree.path();
    let mut left = swap.files_to_leave();
    let kept_folders = wanted_folders(job);
    // A file may have to make way for a folder, and a folder for a file.
    let (deletions, writes): (Vec<_>, Vec<_>) =
        job.files.iter().partition(|change| change.is_deletion);
    for change in deletions.into_iter().chain(writes) {
        let file = &change.path;
        if left.contains(file) {
            continue;
        }
        let outcome = match swap.look(change).unwrap_or(OnDisk::Unsaved) {
            OnDisk::Done => continue,
            OnDisk::Unsaved => Err(anyhow!("it has just been written")),
            OnDisk::Nothing | OnDisk::Held if !change.is_deletion => swap.move_in(file),
            OnDisk::Held => files::remove_file(&path::under(root, file)),
            OnDisk::Nothing => Ok(()),
        };
        match outcome {
            Err(error) if files::is_for_lack_of_room(&error) => return Err(error),
            Err(error) => {
                log::info!("{file:?} stays as it is: {error:#}");
                left.insert(file.clone());
            }
            Ok(()) if change.is_deletion => {
                // A submodule leaves a folder, where a file leaves nothing.
                let is_there = files::exists(&path::under(root, file));
                let lowest = if is_there {
                    file.as_slice()
                } else {
                    path::parent(file)
                };
                remove_empty_folders(root, lowest, &kept_folders)
            }
            Ok(()) => {}
        }
    }
    Ok(left)
}

pub fn folders(tree: &LockedTree, job: &Job) -> Result<()> {
    if let Some(old_folders) = &job.old_folders {
        let kept = wanted_folders(job);
        for line in &old_folders.0 {
            if materialise::git_dir_around(tree.path(), &line.path).is_none() {
                remove_empty_folders(tree.path(), &line.path, &kept);
            }
        }
        materialise::empties(&job.folders, tree.path())?;
    }
    materialise::keep_folders_private(&job.folders, tree.path())
}

fn wanted_folders(job: &Job) -> HashSet<&[u8]> {
    job.folders
        .all(Held::Folder)
        .map(|line| line.path.as_slice())
        .collect()
}

impl Swap<'_> {
    /// Before any is touched, so that a database stays whole.
    fn files_to_leave(&self) -> Left {
        let root = self.tree.path();
        let changes = &self.job.files;
        // A program would go on writing to the old file, and lose all of that.
        let open = if changes.is_empty() {
            HashSet::new()
        } else {
            process::written_under(root)
        };
        let mut left = Left::new();
        for change in changes {
            let main = database::main_of(&change.path);
            let is_open = |file: &[u8]| open.contains(&path::under(root, file));
            let must_stay = match self.look(change).unwrap_or(OnDisk::Unsaved) {
                OnDisk::Done => false,
                OnDisk::Unsaved => true,
                _ => is_open(&change.path) || is_open(main) && database::is_at(root, main),
            };
            if must_stay {
                left.insert(change.path.clone());
            }
        }
        let databases = left
            .iter()
            .map(|file| database::main_of(file))
            .filter(|main| database::is_at(root, main));
        let members: HashSet<RepoPath> = databases.flat_map(database::family).collect();
        left.extend(
            changes
                .iter()
                .map(|change| &change.path)
                .filter(|file| members.contains(*file))
                .cloned(),
        );
        left
    }

    fn look(&self, change: &FileChange) -> Result<OnDisk> {
        let new = path::under(self.new_files, &change.path);
        let new_stat = if change.is_deletion {
            None
        } else {
            Stat::of(&new)?
        };
        if !change.is_deletion && new_stat.is_none() {
            return Ok(OnDisk::Done);
        }
        let file = self.tree.checkout.file(&change.path);
        let found = if files::is_inside(self.tree.path(), &change.path) {
            Stat::of(&file)?
        } else {
            None
        };
        let Some(stat) = found.filter(|stat| !stat.is_folder()) else {
            return Ok(OnDisk::Nothing);
        };
        if self.is_held(change, &file, &stat)? {
            return Ok(OnDisk::Held);
        }
        let algorithm = self.tree.project.repo.algorithm;
        let is_as_wanted = match new_stat.filter(Stat::has_content) {
            Some(new_stat) => {
                Oid::of_file(algorithm, &new, &new_stat)? == Oid::of_file(algorithm, &file, &stat)?
            }
            None => false,
        };
        Ok(if is_as_wanted {
            OnDisk::Done
        } else {
            OnDisk::Unsaved
        })
    }

    fn is_held(&self, change: &FileChange, file: &Path, stat: &Stat) -> Result<bool> {
        let is_readable = stat.is_link() || files::open(file).is_ok();
        let is_untouched = is_readable
            && self
                .job
                .read_at
                .is_some_and(|read_at| stat.was_settled_by(read_at));
        match change.before {
            None => Ok(false),
            Some(_) if is_untouched => Ok(true),
            Some(Version::Git(entry)) => {
                Ok(
                    Oid::of_file(self.tree.project.repo.algorithm, file, stat)? == entry.id
                        || self.is_checkout_of(&change.path, entry, stat)?,
                )
            }
            Some(Version::Stored { key, .. }) if stat.is_link() => {
                Ok(StoreKey::of(&files::link_target(file)?) == key)
            }
            Some(Version::Stored { key, .. }) => Ok(StoreKey::of_file(file)? == key),
        }
    }

    /// A file that git has only just checked out may differ from its blob by a filter or by its line ends.
    fn is_checkout_of(&self, file: &RepoPath, entry: TreeEntry, stat: &Stat) -> Result<bool> {
        let checkout = &self.tree.checkout;
        let converter = Converter::new(checkout, Index::of(checkout)?.attribute_files());
        let cleaned = converter
            .clean(&[(file.clone(), Some(entry))], Writes::Nothing)
            .pop()
            .transpose()?;
        Ok(cleaned == Some(entry.id) && mode_of(stat) == entry.mode)
    }

    fn move_in(&self, file: &[u8]) -> Result<()> {
        let target = files::make_room(self.tree.path(), file)?;
        let new = path::under(self.new_files, file);
        if !target.is_symlink() && target.is_dir() {
            // The folder of a submodule stays, with all that is in it.
            if !new.is_symlink() && new.is_dir() {
                return Ok(());
            }
            for (folder, _) in files::everything(&target, b"")?.iter().rev() {
                files::remove_if_empty(&path::under(&target, folder));
            }
        }
        match std::fs::rename(&new, &target) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => copy_in(&new, &target),
            moved => moved.with_context(|| files::cannot_write(&target)),
        }
    }
}

/// For a file on another file system than the git folder, as those of a plain folder may be.
fn copy_in(new: &Path, target: &Path) -> Result<()> {
    // With a fixed name, the retry after a kill takes it away.
    let draft = target.with_file_name(".wt-draft");
    files::remove_file(&draft)?;
    let copy = || {
        if new.is_symlink() {
            files::make_link(&files::link_target(new)?, &draft)?;
        } else {
            files::copy(new, &draft)?;
            durable::sync(&draft)?;
        }
        std::fs::rename(&draft, target).with_context(|| files::cannot_write(target))
    };
    copy().inspect_err(|_| drop(files::remove_file(&draft)))?;
    files::remove_file(new)
}

/// Removes a folder and those above it while they are empty. As with git, the one that the user stands in stays.
fn remove_empty_folders(root: &Path, lowest: &[u8], kept: &HashSet<&[u8]>) {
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
