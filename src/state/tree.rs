//! A tree whose lock this process holds.

use anyhow::Result;

use super::{Project, Raw, Record};
use crate::error::{failure, refusal};
use crate::git::worktree::Link;
use crate::git::{Checkout, Worktree};
use crate::os::lock::Lock;
use crate::os::path;
use crate::text::{show, word};

pub struct Tree<'p> {
    pub project: &'p Project,
    pub checkout: Checkout<'p>,
    pub record: Record,
    lock: Lock,
}

impl Project {
    pub fn lock_tree(&self, tree: &Worktree) -> Result<Tree<'_>> {
        let id = self.identify(self.ensure_ours(tree)?)?;
        self.tree_under(self.lock(&id)?, &id, tree)
    }

    pub fn ensure_ours<'w>(&self, tree: &'w Worktree) -> Result<&'w Worktree> {
        if tree.link == Link::Foreign {
            let cause = format!("{} does not link back to this repository", self.shown(&tree.path));
            return Err(refusal(
                cause,
                "if this repository is a copy, use the original; otherwise run `git worktree repair`",
            ));
        }
        Ok(tree)
    }

    /// `lock` must be the lock of `id`. The tree is looked at anew, as it may have gone meanwhile.
    pub fn tree_under(&self, lock: Lock, id: &str, tree: &Worktree) -> Result<Tree<'_>> {
        let current = self
            .repo
            .worktree_of(&tree.git_dir)
            .filter(|current| self.id_of(current).is_ok_and(|found| found.as_deref() == Some(id)));
        let Some(mut current) = current else {
            return Err(failure(
                format!("{} has just been removed", self.shown(&tree.path)),
                "`wt log` lists what was saved",
            ));
        };
        self.ensure_ours(&current)?;
        self.register();
        self.repo.mend_links(&mut current)?;
        let stored = self.record(id)?;
        let mut record = stored.clone().unwrap_or_else(|| Record { id: id.into(), ..self.new_record(b"") });
        if record.name.is_empty() || !current.path.ends_with(path::os(&record.name)) {
            record.name = Raw::of(path::file_name(&current.path));
        }
        let relative = current.path.strip_prefix(self.repo.anchor()).unwrap_or(&current.path);
        record.path = if current.is_main { Raw::of(".") } else { Raw::of(path::bytes(relative)) };
        record.git_name = Raw::of(path::file_name(&current.git_dir));
        if stored.as_ref() != Some(&record) {
            self.save_record(&record)?;
        }
        Ok(Tree { project: self, checkout: self.repo.checkout(&current)?, record, lock })
    }
}

impl Tree<'_> {
    pub fn save_record(&self) -> Result<()> {
        self.project.save_record(&self.record)
    }

    /// For messages.
    pub fn name(&self) -> String {
        show(&self.record.name)
    }

    pub fn ensure_present(&self) -> Result<()> {
        if self.checkout.tree.is_present() {
            return Ok(());
        }
        let cause = format!("the folder {} is gone", self.project.shown(&self.checkout.tree.path));
        Err(failure(cause, format!("bring it back with: wt restore {}", word(&self.record.name))))
    }

    pub fn into_record(self) -> (Record, Lock) {
        (self.record, self.lock)
    }
}
