//! A repository's worktrees, and the two links that tie each one to it.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::Repo;
use super::locate::{Location, read_gitfile, read_path};
use crate::os::process::{self, Process};
use crate::os::{durable, files, path};

/// How a tree's `.git` file and its git folder's `gitdir` file stand to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Sound,
    /// The tree is surely this repository's, and one of the two was moved.
    Moved,
    /// The tree's folder is not there.
    Absent,
    /// The folder is there and does not name this repository: it is a copy's original, or damaged.
    Foreign,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Worktree {
    pub path: PathBuf,
    pub git_dir: PathBuf,
    pub link: Link,
    pub is_main: bool,
}

impl Worktree {
    /// A git that is changing its files, its index or its HEAD, and not those of a checkout inside it.
    pub fn git_at_work(&self) -> Option<Process> {
        let is_here = |git: &Process| {
            let mut locations = git.folders.iter().flat_map(|it| Location::around(it));
            locations.any(|location| location.git_dir == self.git_dir)
        };
        process::gits_at_work_in(&self.path)
            .into_iter()
            .find(is_here)
    }

    pub fn is_present(&self) -> bool {
        matches!(self.link, Link::Sound | Link::Moved)
    }

    pub fn is_absent(&self) -> bool {
        self.link == Link::Absent
    }

    /// Absent, and not locked: a locked tree may be on a drive that is not mounted.
    pub fn has_vanished(&self) -> bool {
        self.is_absent() && self.lock_reason().is_none()
    }

    /// A program that writes a log can make the folder of a deleted tree anew.
    pub fn is_replaced_by_a_folder(&self) -> bool {
        self.link == Link::Foreign && !files::exists(&self.path.join(".git"))
    }

    /// The reason that `git worktree lock` was given, perhaps empty.
    pub fn lock_reason(&self) -> Option<BString> {
        let file = self.git_dir.join("locked");
        files::exists(&file).then(|| {
            files::read(&file)
                .ok()
                .flatten()
                .unwrap_or_default()
                .trim()
                .into()
        })
    }

    /// The time of the tree's `.git` file. A save takes older files for untouched since their checkout.
    fn link_time(&self) -> Option<SystemTime> {
        self.path
            .join(".git")
            .symlink_metadata()
            .and_then(|link| link.modified())
            .ok()
    }

    /// Where it fails, the time stays as it is.
    pub fn set_link_time(&self, time: Option<SystemTime>) {
        if let Some((link, time)) = files::open(&self.path.join(".git")).ok().zip(time) {
            let _ = link.set_modified(time);
        }
    }

    /// For a tree that `git worktree add` has just made: a time before which only the checkout wrote.
    /// Git writes the link, the files and `ORIG_HEAD`, and then runs a hook that may do anything.
    pub fn end_of_checkout(&self) -> Option<SystemTime> {
        let log = files::read(&self.git_dir.join("logs/HEAD")).ok().flatten();
        let is_gits_own = log.is_none_or(|log| log.lines().count() <= 2);
        let written = self
            .git_dir
            .join("ORIG_HEAD")
            .metadata()
            .and_then(|file| file.modified());
        if is_gits_own && written.is_ok() {
            written.ok()
        } else {
            self.link_time()
        }
    }

    /// `git worktree add` holds a lock until the files are there.
    pub fn is_being_made(&self) -> bool {
        self.lock_reason()
            .is_some_and(|reason| reason == "initializing" || !self.git_dir.join("index").exists())
    }
}

impl Repo {
    pub fn main_worktree(&self) -> Option<Worktree> {
        Some(Worktree {
            path: self.main.clone()?,
            git_dir: self.common.clone(),
            link: Link::Sound,
            is_main: true,
        })
    }

    pub fn linked_git_dirs(&self) -> Result<Vec<PathBuf>> {
        let folder = self.common.join("worktrees");
        Ok(files::names_in(&folder)?
            .iter()
            .map(|name| path::under(&folder, name))
            .collect())
    }

    pub fn linked_worktrees(&self) -> Result<Vec<Worktree>> {
        Ok(self
            .linked_git_dirs()?
            .iter()
            .filter_map(|git_dir| self.worktree_of(git_dir))
            .collect())
    }

    /// The main checkout first, if there is one.
    pub fn worktrees(&self) -> Result<Vec<Worktree>> {
        Ok(self
            .main_worktree()
            .into_iter()
            .chain(self.linked_worktrees()?)
            .collect())
    }

    /// Every folder in which a git of this repository may run.
    pub fn places(&self) -> Result<Vec<PathBuf>> {
        Ok(self
            .worktrees()?
            .into_iter()
            .map(|tree| tree.path)
            .chain([self.common.clone()])
            .collect())
    }

    /// None in a copy of a tree, which still names the original's git folder.
    pub fn worktree_at(&self, location: &Location) -> Option<Worktree> {
        self.worktree_of(&location.git_dir)
            .filter(|tree| location.top.as_ref() == Some(&tree.path))
    }

    pub fn worktree_of(&self, git_dir: &Path) -> Option<Worktree> {
        if git_dir == self.common {
            return self.main_worktree();
        }
        let listed = read_path(git_dir, "gitdir", "")?.parent()?.to_owned();
        let tree = |path: &Path, link| Worktree {
            path: path.to_owned(),
            git_dir: git_dir.to_owned(),
            link,
            is_main: false,
        };
        if read_gitfile(&listed).is_some_and(|named| named == git_dir) {
            return Some(tree(&listed, Link::Sound));
        }
        let ending = Path::new("worktrees").join(git_dir.file_name()?);
        let is_ours = |top: &PathBuf| {
            read_gitfile(top).is_some_and(|named| {
                named == git_dir || named.ends_with(&ending) && !files::exists(&named)
            })
        };
        Some(
            match self.places_after_a_move(&listed).into_iter().find(is_ours) {
                Some(found) => tree(&found, Link::Moved),
                None => tree(
                    &listed,
                    if is_vacant(&listed) {
                        Link::Absent
                    } else {
                        Link::Foreign
                    },
                ),
            },
        )
    }

    /// Where a tree that was at `listed` may be now, if it or the repository was moved.
    fn places_after_a_move(&self, listed: &Path) -> Vec<PathBuf> {
        let endings: Vec<&Path> = listed
            .ancestors()
            .skip(1)
            .filter_map(|above| listed.strip_prefix(above).ok())
            .collect();
        let mut places = vec![listed.to_owned()];
        for base in self.anchor().ancestors().take(2) {
            places.extend(endings.iter().map(|ending| base.join(ending)));
        }
        if !files::exists(listed) {
            let here = std::env::current_dir()
                .ok()
                .and_then(|folder| Location::nearest_tree(&folder));
            places.extend(here.and_then(|location| location.top));
        }
        places
    }

    /// Writes a tree's `.git` file, dated `checked_out` or else now. Inside the repository it is
    /// relative, or `git clean` would delete the tree once the repository is moved.
    pub fn write_gitfile(&self, tree: &Worktree, checked_out: Option<SystemTime>) -> Result<()> {
        let is_inside =
            tree.path.starts_with(self.anchor()) && self.common.starts_with(self.anchor());
        let target = if is_inside {
            path::relative(&tree.path, &tree.git_dir)
        } else {
            tree.git_dir.clone()
        };
        write_link(&tree.path.join(".git"), "gitdir: ", &target)?;
        tree.set_link_time(checked_out);
        Ok(())
    }

    /// Writes the links of a tree's git folder into `git_dir`, for when that is at `tree.git_dir`.
    pub fn write_back_links(&self, tree: &Worktree, git_dir: &Path) -> Result<()> {
        write_link(&git_dir.join("gitdir"), "", &tree.path.join(".git"))?;
        write_link(&git_dir.join("commondir"), "", Path::new("../.."))
    }

    pub fn mend_links(&self, tree: &mut Worktree) -> Result<()> {
        if tree.link == Link::Moved {
            self.write_back_links(tree, &tree.git_dir)?;
            self.write_gitfile(tree, tree.link_time())?;
            tree.link = Link::Sound;
        }
        Ok(())
    }

    /// The worktree that has a branch checked out, or is rebasing or bisecting it.
    pub fn worktree_on(&self, branch: &[u8]) -> Result<Option<Worktree>> {
        self.other_worktree_on(branch, Path::new(""))
    }

    /// The same, leaving out the tree with this git folder.
    pub fn other_worktree_on(&self, branch: &[u8], except: &Path) -> Result<Option<Worktree>> {
        let names_it = |file: PathBuf| {
            let content = files::read(&file).ok().flatten().unwrap_or_default();
            content
                .trim()
                .strip_prefix(b"refs/heads/")
                .unwrap_or(content.trim())
                == branch
        };
        let is_on_it = |git_dir: &PathBuf| {
            let mut set_aside = [
                "rebase-merge/head-name",
                "rebase-apply/head-name",
                "BISECT_START",
            ]
            .iter();
            self.branch_of(git_dir)
                .ok()
                .flatten()
                .is_some_and(|current| self.git.is_same_name(&current, branch))
                || set_aside.any(|file| names_it(git_dir.join(file)))
        };
        let git_dirs = self
            .main
            .iter()
            .map(|_| self.common.clone())
            .chain(self.linked_git_dirs()?);
        Ok(git_dirs
            .filter(|git_dir| git_dir != except)
            .filter(is_on_it)
            .find_map(|git_dir| self.worktree_of(&git_dir)))
    }
}

/// `rm -rf` may leave the folder itself, and so does a drive that is unmounted.
fn is_vacant(folder: &Path) -> bool {
    !files::exists(folder) || files::is_as_good_as_empty(folder)
}

/// Replaces one of git's link files, which others must be able to read as before.
pub fn write_link(file: &Path, prefix: &str, target: &Path) -> Result<()> {
    // The draft lies among the user's files. With a fixed name, the retry after a kill takes it away.
    let draft = file.with_added_extension("wt-draft");
    files::remove_file(&draft)?;
    let write = || -> std::io::Result<()> {
        let mut new = std::fs::File::create_new(&draft)?;
        new.write_all(&[prefix.as_bytes(), path::bytes(target), b"\n"].concat())?;
        new.set_permissions(std::fs::Permissions::from_mode(0o644))?;
        durable::flush(&new)?;
        std::fs::rename(&draft, file)
    };
    write()
        .inspect_err(|_| drop(std::fs::remove_file(&draft)))
        .with_context(|| files::cannot_write(file))?;
    durable::sync_folder_of(file)
}
