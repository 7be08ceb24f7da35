//! Where a removed tree waits. Files get there and back by rename, so each tree's place is on its
//! own file system.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::git::Oid;
use crate::os::{self, durable, files, path};
use crate::state::{Project, Record};

/// Beside a tree that is on another file system than its repository.
const FAR: &str = ".wt-trash";

/// One tree's part of the trash.
pub struct Area {
    /// In the repository's state.
    near: PathBuf,
    /// The same, unless the tree is on another file system.
    home: PathBuf,
    common: PathBuf,
}

impl Area {
    pub fn of(project: &Project, record: &Record) -> Self {
        let (near, common, tree) =
            (project.state().join("trash").join(&record.id), project.repo.common.clone(), project.path_of(record));
        let beside = tree.parent().filter(|_| !record.is_branch_only() && tree != project.repo.anchor());
        let far = beside.map(|folder| folder.join(FAR).join(&record.id)).filter(|far| {
            // A copy of the repository has the same ids, and must leave the original's trash alone.
            let owner =
                files::read(&far.join("repository")).ok().flatten().map(|owner| PathBuf::from(path::os(&owner)));
            match owner {
                Some(owner) => owner == common || !files::exists(&owner),
                None => {
                    !files::exists(&near.join("files"))
                        && far
                            .ancestors()
                            .find(|above| above.exists())
                            .is_some_and(|above| !files::same_mount(above, &common))
                }
            }
        });
        Self { home: far.unwrap_or_else(|| near.clone()), near, common }
    }

    pub fn make(&self) -> Result<()> {
        for folder in [&self.near, &self.home] {
            if let Some(trash) = folder.parent().filter(|_| !files::exists(folder)) {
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

    pub fn stashed(&self, snapshot: Oid) -> PathBuf {
        self.home.join(format!("stashed-{snapshot}"))
    }

    /// An empty folder for files on their way into the tree. It never holds the only copy of anything.
    pub fn staging(&self) -> Result<PathBuf> {
        let staging = self.home.join("staging");
        self.make()?;
        files::remove_all(&staging)?;
        files::make_folders(&staging).map(|()| staging)
    }

    pub fn unused_name(&self, kind: &str) -> PathBuf {
        unused_name(&self.home, kind)
    }

    /// Clears a name for new use. What had it stays until the tree is forgotten.
    pub fn set_aside(&self, path: &Path) -> Result<()> {
        match path.parent().filter(|_| files::exists(path)) {
            Some(folder) => durable::rename(path, &unused_name(folder, &format!("earlier-{}", path::file_name(path)))),
            None => Ok(()),
        }
    }

    /// The same for all that an earlier removal of the tree left here.
    pub fn set_tree_aside(&self) -> Result<()> {
        [self.files(), self.git_dir(), self.reaped()].iter().try_for_each(|name| self.set_aside(name))
    }

    /// Removes these folders as far as they hold no file, and then the area if it is empty.
    pub fn remove_empty_folders(&self, folders: &[PathBuf]) {
        for folder in folders {
            for (inner, _) in
                files::everything(folder, b"").unwrap_or_default().iter().rev().filter(|(_, stat)| stat.is_folder())
            {
                let _ = std::fs::remove_dir(path::under(folder, inner));
            }
        }
        if files::names_in(&self.home).is_ok_and(|names| names == ["repository"]) {
            let _ = files::remove_file(&self.home.join("repository"));
        }
        for folder in [Some(&*self.home), self.home.parent().filter(|_| self.home != self.near), Some(&self.near)]
            .into_iter()
            .flatten()
        {
            let _ = std::fs::remove_dir(folder);
        }
    }

    pub fn delete(&self) -> Result<()> {
        files::remove_all(&self.home)?;
        files::remove_all(&self.near)?;
        self.remove_empty_folders(&[]);
        Ok(())
    }

    pub fn size(&self) -> u64 {
        files::disk_usage(&self.near) + if self.home == self.near { 0 } else { files::disk_usage(&self.home) }
    }
}

fn unused_name(folder: &Path, kind: &str) -> PathBuf {
    (os::now()..)
        .map(|time| folder.join(format!("{kind}-{time}")))
        .find(|name| !files::exists(name))
        .unwrap_or_default()
}

/// The bytes of all trees' trash, on every file system.
pub fn trash_size(project: &Project) -> Result<u64> {
    Ok(project.records()?.iter().map(|record| Area::of(project, record).size()).sum())
}
