//! Swapping a new index in together with HEAD, so that a crash leaves both old or both new.

use std::fs;
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;

use super::Index;
use super::edit::IndexEdit;
use super::scratch::copy_index;
use crate::error::Explained;
use crate::git::{Checkout, GitError, Oid};
use crate::os::files::{self, Stat};
use crate::os::{durable, path};

/// The next index of a tree, waiting in its git folder. It becomes `index.lock` by a hard link, so
/// after a crash wt can tell its own lock from one of git's. Without hard links, the lock is a folder.
const DRAFT: &str = "wt-index";
/// The commit that HEAD is at if the draft is to be used.
const DRAFT_HEAD: &str = "wt-index-head";
const LOCK_PATIENCE: Duration = Duration::from_millis(1500);

impl Checkout<'_> {
    /// Applies `edit` to the index that was read as `index`. With the index locked, `move_head`
    /// brings HEAD to `head`; then the new index takes its place.
    pub fn swap_index(
        &self,
        index: &Index,
        edit: &IndexEdit,
        head: Option<Oid>,
        move_head: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let file = |name: &str| self.worktree.git_dir.join(name);
        self.finish_index_swap()?;
        let swap = || -> Result<()> {
            fs::write(file(DRAFT_HEAD), head.map(String::from).unwrap_or_default())
                .with_context(|| files::cannot_write(&file(DRAFT_HEAD)))?;
            if index.stat.is_some() {
                copy_index(&file("index"), &file(DRAFT))?;
            } else {
                self.git
                    .call(["read-tree", "--empty"])
                    .index(&file(DRAFT))
                    .run()?;
            }
            edit.apply(&self.git, self.repo.algorithm, &file(DRAFT))?;
            durable::sync_all(&[file(DRAFT), file(DRAFT_HEAD)])?;
            self.lock_index()?;
            // `git status` rewrites the index without changing what it says.
            if Stat::of(&file("index"))? != index.stat && !Index::of(self)?.says_the_same_as(index)
            {
                self.unlock_index()?;
                return Err(GitError::IndexChanged.refused());
            }
            move_head().or_else(|error| {
                // Git can fail after it has moved the ref; then the new index belongs with it.
                ensure!(self.head()?.commit == head, error);
                Ok(())
            })
        };
        let outcome = swap();
        self.finish_index_swap().and(outcome)
    }

    /// Applies `edit`, and leaves HEAD where it is.
    pub fn edit_index(&self, index: &Index, edit: &IndexEdit) -> Result<()> {
        self.swap_index(index, edit, self.head()?.commit, || Ok(()))
    }

    /// Writes the index of a git folder that has lost its own.
    pub fn rebuild_index(&self, tree: Oid, edit: &IndexEdit) -> Result<()> {
        let draft = self.worktree.git_dir.join("wt-rebuilt-index");
        files::remove_file(&draft)?;
        files::remove_file(&draft.with_extension("lock"))?;
        self.git
            .call(["read-tree", &tree.to_string()])
            .index(&draft)
            .set("core.sparseCheckout", "false")
            .run()?;
        edit.apply(&self.git, self.repo.algorithm, &draft)?;
        durable::sync(&draft)?;
        fs::rename(&draft, self.worktree.git_dir.join("index"))
            .with_context(|| files::cannot_write(&draft))
    }

    fn lock_index(&self) -> Result<()> {
        let lock = self.worktree.git_dir.join("index.lock");
        let start = Instant::now();
        loop {
            match self.try_to_lock_index() {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                    return Err(error).with_context(|| files::cannot_write(&lock));
                }
                Err(_) if start.elapsed() < LOCK_PATIENCE => {
                    std::thread::sleep(Duration::from_millis(10))
                }
                Err(_) => {
                    return Err(GitError::IndexLocked { lock }.refused());
                }
                Ok(()) => return Ok(()),
            }
        }
    }

    fn try_to_lock_index(&self) -> io::Result<()> {
        let draft = self.worktree.git_dir.join(DRAFT);
        let lock = self.worktree.git_dir.join("index.lock");
        match fs::hard_link(&draft, &lock) {
            Ok(()) if path::is_same_file(&draft, &lock) => return Ok(()),
            // sshfs gives each name an inode of its own.
            Ok(()) => fs::remove_file(&lock)?,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Err(error),
            Err(_) => {}
        }
        fs::create_dir(lock)
    }

    fn unlock_index(&self) -> Result<()> {
        let lock = self.worktree.git_dir.join("index.lock");
        if lock.is_dir() {
            fs::remove_dir(&lock).with_context(|| files::cannot_write(&lock))
        } else {
            files::remove_file(&lock)
        }
    }

    /// Ends a swap, perhaps one that was cut off: forwards if HEAD has moved, else backwards.
    pub fn finish_index_swap(&self) -> Result<()> {
        let file = |name: &str| self.worktree.git_dir.join(name);
        let Some(wanted) = files::read(&file(DRAFT_HEAD))? else {
            return Ok(());
        };
        let draft = Stat::of(&file(DRAFT))?;
        let lock = Stat::of(&file("index.lock"))?;
        let is_a_folder = lock.is_some_and(|lock| lock.is_folder());
        let is_a_link = draft
            .zip(lock)
            .is_some_and(|(draft, lock)| draft.inode == lock.inode);
        if is_a_link || is_a_folder {
            let head = self.head()?.commit.map(String::from).unwrap_or_default();
            let goes_forwards = draft.is_some() && head.as_bytes() == wanted.as_bytes();
            if goes_forwards {
                let next = file(if is_a_link { "index.lock" } else { DRAFT });
                fs::rename(next, file("index"))
                    .with_context(|| files::cannot_write(&file("index")))?;
                durable::sync(&self.worktree.git_dir)?;
            }
            if is_a_folder || !goes_forwards {
                self.unlock_index()?;
            }
        }
        [DRAFT, "wt-index.lock", DRAFT_HEAD]
            .iter()
            .try_for_each(|name| files::remove_file(&file(name)))
    }

    pub fn has_unfinished_index_swap(&self) -> bool {
        files::exists(&self.worktree.git_dir.join(DRAFT_HEAD))
    }
}

impl Index {
    fn says_the_same_as(&self, other: &Self) -> bool {
        fn lines(index: &Index) -> impl Iterator<Item = impl PartialEq> {
            index.all().iter().map(|t| {
                (
                    t.path(),
                    t.entry(),
                    t.stage(),
                    t.is_intent_to_add(),
                    t.is_assumed_unchanged(),
                    t.skips_worktree(),
                )
            })
        }
        lines(self).eq(lines(other))
    }
}
