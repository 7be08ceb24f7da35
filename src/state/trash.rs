//! Where a removed tree waits. Files get there and back by rename, so each tree's place is on its
//! own file system.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;

use super::{Project, Record};
use crate::error::OrLog;
use crate::git::Oid;
use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::time::Time;
use crate::os::{durable, path};

/// The name of the trash beside a tree that is on another file system than its repository.
const FAR: &str = ".wt-trash";

/// One tree's part of the trash.
pub struct TrashDir {
    /// In the repository's state.
    near: PathBuf,
    /// The same, unless the tree is on another file system.
    home: PathBuf,
    common: PathBuf,
}

impl TrashDir {
    pub fn of(project: &Project, record: &Record) -> Self {
        let id = record.id.to_string();
        let common = project.repo.common.clone();
        let near = project.state().join("trash").join(&id);
        let tree = project.path_of(record);
        let far = tree.with_file_name(FAR).join(&id);
        let is_far = match files::read(&far.join("repository")).ok().flatten() {
            _ if tree == project.repo.anchor() => false,
            // A copy of the repository has the same ids, and must leave the original's trash alone.
            Some(owner) => {
                *path::bytes(&common) == owner || !files::exists(path::os(&owner).as_ref())
            }
            None => {
                let above = far.ancestors().find(|above| above.exists());
                !files::exists(&near.join("files"))
                    && above.is_some_and(|above| !files::same_mount(above, &common))
            }
        };
        Self {
            home: if is_far { far } else { near.clone() },
            near,
            common,
        }
    }

    pub fn make(&self) -> Result<()> {
        for folder in [&self.near, &self.home] {
            if let Some(trash) = folder.parent()
                && !files::exists(folder)
            {
                durable::private_folder(trash)?;
                durable::private_folder(folder)?;
                durable::sync(trash)?;
            }
        }
        if self.home != self.near {
            durable::write(&self.home.join("repository"), path::bytes(&self.common))?;
        }
        Ok(())
    }

    /// The tree's folder.
    pub fn files(&self) -> PathBuf {
        self.home.join("files")
    }

    /// Its folder from under `.git/worktrees/`.
    pub fn git_dir(&self) -> PathBuf {
        self.near.join("git")
    }

    /// The list of what the reaper has unlinked.
    pub fn reaped(&self) -> PathBuf {
        self.home.join("reaped")
    }

    /// Unlinks those of its files that are still as they were read. Each is listed first, after a word on how it comes back.
    pub fn list_and_unlink(&self, spare: &[(&[u8], &RepoPath, Stat)]) -> Result<()> {
        let mut list = files::read(&self.reaped())?.unwrap_or_default();
        for (how, file, _) in spare {
            list.extend([how, file.as_slice(), b"\0"].concat());
        }
        durable::write(&self.reaped(), &list)?;
        spare.par_iter().for_each(|(_, file, stat)| {
            let full = path::under(&self.files(), file);
            if Stat::of(&full).is_ok_and(|now| now == Some(*stat)) {
                files::remove_file(&full).or_log("a file stays in the trash");
            }
        });
        Ok(())
    }

    /// Where earlier releases kept the files that a stash took out.
    pub fn stashed(&self, snapshot: Oid) -> PathBuf {
        self.home.join(format!("stashed-{snapshot}"))
    }

    pub fn staging_folder(&self) -> PathBuf {
        self.home.join("staging")
    }

    /// An empty folder for files on their way into the tree. It never holds the only copy of anything.
    pub fn staging(&self) -> Result<PathBuf> {
        let staging = self.staging_folder();
        self.make()?;
        files::remove_all(&staging)?;
        files::make_folders(&staging).map(|()| staging)
    }

    pub fn unused_name(&self, kind: &str) -> PathBuf {
        unused_name(&self.home, kind)
    }

    /// Clears a name for new use. What had it stays until the tree is forgotten.
    pub fn set_aside(&self, path: &Path) -> Result<Option<PathBuf>> {
        let Some(folder) = path.parent().filter(|_| files::exists(path)) else {
            return Ok(None);
        };
        let aside = unused_name(folder, &format!("earlier-{}", path::file_name(path)));
        durable::rename(path, &aside).map(|()| Some(aside))
    }

    /// Where files are that a restore has moved out of its way.
    pub fn set_aside_folders(&self) -> Vec<PathBuf> {
        let mut names = files::names_in(&self.home).unwrap_or_default();
        names.retain(|name| name.starts_with(b"earlier-files-") || name.starts_with(b"replaced-"));
        names
            .iter()
            .map(|name| path::under(&self.home, name))
            .collect()
    }

    /// Each folder here that has files under the paths that they had in the tree.
    pub fn folders_of_files(&self) -> Vec<PathBuf> {
        let mut names = files::names_in(&self.home).unwrap_or_default();
        names.retain(|name| name == "files" || name.starts_with(b"stashed-"));
        let folders = names.iter().map(|name| path::under(&self.home, name));
        folders.chain(self.set_aside_folders()).collect()
    }

    /// Sets aside all that an earlier removal of the tree left here. Returns where its files are now.
    pub fn set_tree_aside(&self) -> Result<Option<PathBuf>> {
        let files = self.set_aside(&self.files())?;
        self.set_aside(&self.git_dir())?;
        self.set_aside(&self.reaped())?;
        Ok(files)
    }

    /// Removes these folders as far as they hold no file, and then the trash's own if they are empty.
    pub fn remove_empty_folders(&self, folders: &[PathBuf]) {
        let mut empty = Vec::new();
        for folder in folders {
            let inside = files::everything(folder, b"")
                .unwrap_or_default()
                .into_iter()
                .rev();
            empty.extend(
                inside
                    .filter(|(_, stat)| stat.is_folder())
                    .map(|(inner, _)| path::under(folder, &inner)),
            );
        }
        for folder in &empty {
            files::remove_if_empty(folder);
        }
        if self.home != self.near {
            if files::names_in(&self.home).is_ok_and(|names| names == ["repository"]) {
                files::remove_file(&self.home.join("repository")).or_log("an empty trash stays");
            }
            self.home
                .ancestors()
                .take(2)
                .for_each(files::remove_if_empty);
        }
        files::remove_if_empty(&self.near);
    }

    pub fn delete(&self) -> Result<()> {
        files::remove_all(&self.home)?;
        files::remove_all(&self.near)?;
        self.remove_empty_folders(&[]);
        Ok(())
    }

    pub fn size(&self) -> u64 {
        files::disk_usage(&self.near)
            + if self.home == self.near {
                0
            } else {
                files::disk_usage(&self.home)
            }
    }
}

fn unused_name(folder: &Path, kind: &str) -> PathBuf {
    (Time::now().0..)
        .map(|time| folder.join(format!("{kind}-{time}")))
        .find(|name| !files::exists(name))
        .unwrap_or_default()
}
