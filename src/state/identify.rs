//! From a worktree to its id, and from an id to what is left of its tree.

use std::path::Path;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::{Project, Record, StateError, TreeId};
use crate::error::Explained;
use crate::git::locate::read_gitfile;
use crate::git::worktree::Link;
use crate::git::{Oid, Worktree};
use crate::os::files::{self, Stat};
use crate::os::{durable, path};

/// In a tree's git folder, so that it goes wherever that goes.
const ID_FILE: &str = "wt-id";

pub enum Whereabouts {
    /// Git lists it, though its folder may be absent.
    Listed(Worktree),
    /// Its folder is there, and git has forgotten it: `git worktree prune` ran where it could not be seen.
    Unregistered,
    Gone,
}

impl Project {
    /// The id that a tree has been given, if any.
    pub fn id_of(&self, tree: &Worktree) -> Result<Option<TreeId>> {
        if tree.is_main {
            Ok(Some(TreeId::Main))
        } else {
            Self::id_in(&tree.git_dir)
        }
    }

    pub fn id_in(git_dir: &Path) -> Result<Option<TreeId>> {
        let file = git_dir.join(ID_FILE);
        let Some(text) = files::read(&file)? else {
            return Ok(None);
        };
        TreeId::parse(text.trim())
            .map(Some)
            .ok_or_else(|| StateError::DamagedId(file).failed())
    }

    pub fn write_id(git_dir: &Path, id: TreeId) -> Result<()> {
        durable::write(&git_dir.join(ID_FILE), format!("{id}\n").as_bytes())
    }

    /// The tree's id, given now if it has none.
    pub fn identify(&self, tree: &Worktree) -> Result<TreeId> {
        if let Some(id) = self.id_of(self.ensure_ours(tree)?)? {
            return Ok(id);
        }
        let _lock = self.lock("ids")?;
        // A file that is written while git deletes the folder would make git fail.
        let is_being_removed = self
            .repo
            .worktree_of(&tree.git_dir)
            .is_none_or(|now| now.is_absent() && !tree.is_absent());
        if self.id_of(tree)?.is_none() && !is_being_removed {
            Self::write_id(&tree.git_dir, TreeId::random())?;
        }
        self.id_of(tree)?.context("the tree is gone")
    }

    /// The worktree that has this id, even if its folder is absent.
    pub fn worktree_with(&self, id: TreeId) -> Result<Option<Worktree>> {
        if id == TreeId::Main {
            return Ok(self.repo.main_worktree());
        }
        let mut git_dirs = self.repo.linked_git_dirs()?.into_iter();
        let found =
            git_dirs.find(|git_dir| Self::id_in(git_dir).is_ok_and(|found| found == Some(id)));
        Ok(found.and_then(|git_dir| self.repo.worktree_of(&git_dir)))
    }

    pub fn whereabouts(&self, record: &Record) -> Result<Whereabouts> {
        // Where the record last saw it is the quick place to look.
        let git_dirs = self.repo.common.join("worktrees");
        let last_seen = path::under(&git_dirs, path::last_part(&record.git_name));
        let listed = match Self::id_in(&last_seen) {
            Ok(Some(id)) if id == record.id => self.repo.worktree_of(&last_seen),
            _ => self.worktree_with(record.id)?,
        };
        if let Some(tree) = listed {
            return Ok(Whereabouts::Listed(tree));
        }
        let folder = self.path_of(record);
        if record.removal().is_some()
            || !files::exists(&folder)
            || self
                .repo
                .worktrees()?
                .iter()
                .any(|other| other.path == folder)
        {
            return Ok(Whereabouts::Gone);
        }
        let is_ours = match read_gitfile(&folder) {
            Some(git_dir) => git_dir.parent() == Some(&git_dirs),
            None => {
                let noted = record.noted.as_ref().and_then(|noted| noted.commit);
                let known = [
                    self.repo.branch_tip(&record.name)?,
                    record.began_at,
                    noted,
                    self.repo.resolve("HEAD")?,
                ];
                let holds = |commit| {
                    self.holds_a_checkout(&folder, Some(commit))
                        .unwrap_or(false)
                };
                known.into_iter().flatten().any(holds)
            }
        };
        Ok(if is_ours {
            Whereabouts::Unregistered
        } else {
            Whereabouts::Gone
        })
    }

    /// Whether git lists the tree and its files are there, but its `.git` file is lost.
    pub fn has_lost_its_link(&self, tree: &Worktree) -> Result<bool> {
        Ok(tree.link == Link::Foreign
            && read_gitfile(&tree.path).is_none()
            && self.holds_a_checkout(&tree.path, self.repo.head_of(&tree.git_dir)?.commit)?)
    }

    /// Tells a tree without its `.git` from a stranger's folder in its place: by one file of the commit.
    fn holds_a_checkout(&self, folder: &Path, commit: Option<Oid>) -> Result<bool> {
        if folder.join(".git").is_dir() {
            return Ok(false);
        }
        for (name, entry) in self.repo.all_entries(self.repo.tree_of(commit)?)? {
            let file = path::under(folder, &name);
            if let Some(stat) = Stat::of(&file)?.filter(Stat::has_content)
                && Oid::of_file(self.repo.algorithm, &file, &stat)? == entry.id
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
