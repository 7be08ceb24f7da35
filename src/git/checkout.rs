//! One worktree of an open repository.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::refs::Transaction;
use super::repo::{is_the_repositorys_filter, restrained};
use super::worktree::Link;
use super::{Config, Git, Head, Oid, Programs, Repo, Worktree};
use crate::os::path;

/// One worktree, with the config that git sees there.
pub struct Checkout<'r> {
    pub repo: &'r Repo,
    pub worktree: Worktree,
    pub git: Git,
    pub config: Cow<'r, Config>,
}

impl Checkout<'_> {
    pub fn head(&self) -> Result<Head> {
        self.repo.head_of(&self.worktree.git_dir)
    }

    /// Compares and swaps, together with the changes in `along`.
    pub fn move_head(&self, from: &Head, to: Oid, message: &str) -> Result<()> {
        ensure!(self.head()? == *from, "HEAD moved meanwhile");
        Transaction::default()
            .swap("HEAD", from.commit, Some(to))
            .commit(&self.git, message)
    }

    pub fn file(&self, relative: &[u8]) -> PathBuf {
        path::under(&self.worktree.path, relative)
    }

    pub fn may_run_filter(&self, name: &[u8]) -> bool {
        self.repo.programs == Programs::All || !is_the_repositorys_filter(&self.config, name)
    }
}

impl Repo {
    pub fn checkout(&self, tree: &Worktree) -> Result<Checkout<'_>> {
        let mut git = self.git.with_git_dir(&tree.git_dir);
        let mut config = Cow::Borrowed(&self.config);
        if self.config.varies_by_worktree() {
            config = Cow::Owned(Config::read(&git)?);
            git = restrained(&self.common, &config, self.programs).with_git_dir(&tree.git_dir);
        }
        if tree.is_present() {
            git = git.with_work_tree(&tree.path);
        }
        Ok(Checkout {
            repo: self,
            worktree: tree.clone(),
            git,
            config,
        })
    }

    /// Git with the repository's own settings, at work on a folder that is no worktree.
    pub fn checkout_at(&self, folder: &Path) -> Result<Checkout<'_>> {
        let git_dir = self.common.clone();
        self.checkout(&Worktree {
            path: folder.to_owned(),
            git_dir,
            link: Link::Sound,
            is_main: false,
        })
    }
}
