//! A tree's id, which outlasts a move, a new name and its removal.

use std::path::Path;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::{Project, Record};
use crate::error::failure;
use crate::git::Worktree;
use crate::os::{durable, files, path};
use crate::text::show_path;

/// In a tree's git folder, so that it goes wherever that goes.
const ID_FILE: &str = "wt-id";
/// The main checkout's id.
const MAIN: &str = "main";

pub(super) fn random_hex() -> String {
    format!("{:016x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id()))
}

pub(super) fn is_id(text: &[u8]) -> bool {
    text == MAIN.as_bytes() || text.len() == 16 && text.iter().all(u8::is_ascii_hexdigit)
}

impl Project {
    /// The id that a tree has been given, if any.
    pub fn id_of(&self, tree: &Worktree) -> Result<Option<String>> {
        if tree.is_main { Ok(Some(MAIN.into())) } else { Self::id_in(&tree.git_dir) }
    }

    pub fn id_in(git_dir: &Path) -> Result<Option<String>> {
        let file = git_dir.join(ID_FILE);
        match files::read(&file)? {
            None => Ok(None),
            Some(id) if is_id(id.trim()) => Ok(Some(id.trim().to_str_lossy().into())),
            Some(_) => Err(failure(
                format!("{} is damaged", show_path(&file)),
                "delete that one file; `wt log` still lists what was saved",
            )),
        }
    }

    pub fn write_id(git_dir: &Path, id: &str) -> Result<()> {
        durable::write(&git_dir.join(ID_FILE), format!("{id}\n").as_bytes())
    }

    /// The tree's id, given now if it has none.
    pub fn identify(&self, tree: &Worktree) -> Result<String> {
        if let Some(id) = self.id_of(tree)? {
            return Ok(id);
        }
        let _lock = self.lock("ids")?;
        if self.id_of(tree)?.is_none() {
            Self::write_id(&tree.git_dir, &random_hex())?;
        }
        self.id_of(tree)?.context("the tree is gone")
    }

    /// As [`Self::worktree_with`], looking first where the record last saw it.
    pub fn worktree_for(&self, record: &Record) -> Result<Option<Worktree>> {
        let git_dir = path::under(&self.repo.common.join("worktrees"), &record.git_name);
        if path::is_confined(&record.git_name) && Self::id_in(&git_dir).is_ok_and(|id| id.as_ref() == Some(&record.id))
        {
            return Ok(self.repo.worktree_of(&git_dir));
        }
        self.worktree_with(&record.id)
    }

    /// The worktree that has this id, even if its folder is absent.
    pub fn worktree_with(&self, id: &str) -> Result<Option<Worktree>> {
        if id == MAIN {
            return Ok(self.repo.main_worktree());
        }
        let mut git_dirs = self.repo.linked_git_dirs()?.into_iter();
        let found = git_dirs.find(|git_dir| Self::id_in(git_dir).is_ok_and(|found| found.as_deref() == Some(id)));
        Ok(found.and_then(|git_dir| self.repo.worktree_of(&git_dir)))
    }
}
