//! A tree whose lock this process holds.

use std::path::Path;

use anyhow::Result;

use super::clock;
use super::{Policy, Project, Record, StateError, TreeId, WhyForeign};
use crate::error::Explained;
use crate::git::worktree::Link;
use crate::git::{Checkout, Worktree};
use crate::name::Raw;
use crate::os::lock::Lock;
use crate::os::path;
use crate::os::process::Liveness;
use crate::text::show;

pub struct LockedTree<'p> {
    pub project: &'p Project,
    pub checkout: Checkout<'p>,
    pub record: Record,
    pub lock: Lock,
}

impl Project {
    /// For a new tree, or a change of its record alone. All else goes through `tree::lock`.
    pub fn lock_tree(&self, tree: &Worktree) -> Result<LockedTree<'_>> {
        let id = self.identify(tree)?;
        self.tree_under(self.lock(id)?, id, tree)
    }

    pub fn ensure_ours<'w>(&self, tree: &'w Worktree) -> Result<&'w Worktree> {
        if tree.link != Link::Foreign {
            return Ok(tree);
        }
        let reason = if self.has_lost_its_link(tree)? {
            WhyForeign::LostLink
        } else if tree.is_replaced_by_a_folder() {
            WhyForeign::ReplacedByAFolder
        } else {
            WhyForeign::Unknown
        };
        let error = StateError::ForeignTree {
            shown: self.shown(&tree.path),
            path: tree.path.clone(),
            reason,
        };
        Err(error.refused())
    }

    /// `lock` must be the lock of `id`. The tree is looked at anew, as it may have gone meanwhile.
    pub fn tree_under(&self, lock: Lock, id: TreeId, tree: &Worktree) -> Result<LockedTree<'_>> {
        let has_the_id =
            |current: &Worktree| self.id_of(current).is_ok_and(|found| found == Some(id));
        let Some(mut current) = self.repo.worktree_of(&tree.git_dir).filter(has_the_id) else {
            let shown = self.shown(&tree.path);
            return Err(StateError::JustRemoved { shown }.failed());
        };
        self.ensure_ours(&current)?;
        self.register();
        clock::read(self);
        self.repo.mend_links(&mut current)?;
        let stored = self.record(id)?;
        let mut record = stored.clone().unwrap_or_else(|| Record::new(id));
        if record.name.is_empty() || !current.path.ends_with(path::os(&record.name)) {
            record.name = Raw::of(path::file_name(&current.path));
        }
        let relative = current
            .path
            .strip_prefix(self.repo.anchor())
            .unwrap_or(&current.path);
        record.path = if current.is_main {
            Raw::of(".")
        } else {
            Raw::of(path::bytes(relative))
        };
        record.git_name = Raw::of(path::file_name(&current.git_dir));
        if stored.as_ref() != Some(&record) {
            self.save_record(&record, &lock)?;
        }
        Ok(LockedTree {
            project: self,
            checkout: self.repo.checkout(&current)?,
            record,
            lock,
        })
    }
}

impl LockedTree<'_> {
    pub fn save_record(&self) -> Result<()> {
        self.project.save_record(&self.record, &self.lock)
    }

    /// For when the record was changed on disk under this lock.
    pub fn reload_record(&mut self) -> Result<()> {
        if let Some(record) = self.project.record(self.record.id)? {
            self.record = record;
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.checkout.worktree.path
    }

    pub fn policy(&self) -> Policy {
        self.project.policy(&self.checkout.worktree)
    }

    pub fn git_dir(&self) -> &Path {
        &self.checkout.worktree.git_dir
    }

    /// For messages.
    pub fn name(&self) -> String {
        show(&self.record.name)
    }

    pub fn ensure_present(&self) -> Result<()> {
        if self.checkout.worktree.is_present() {
            return Ok(());
        }
        let shown = self.project.shown(self.path());
        let name = self.record.name.0.clone();
        Err(StateError::FolderGone { shown, name }.failed())
    }

    /// While another process merges it, its work is out of the way and its commits are not yet final.
    pub fn ensure_no_merge(&self) -> Result<()> {
        match &self.record.merging {
            Some(merging)
                if merging.process.pid != std::process::id()
                    && merging.process.life() != Liveness::Dead =>
            {
                let pid = merging.process.pid;
                let name = self.record.name.0.clone();
                Err(StateError::MergeAtWork { pid, name }.refused())
            }
            _ => Ok(()),
        }
    }

    pub fn into_lock(self) -> Lock {
        self.lock
    }
}
