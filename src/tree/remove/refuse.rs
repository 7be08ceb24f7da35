//! The reasons to leave a tree where it is, although its work could be saved.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::RemoveError;
use super::proof::may_ever_go;
use crate::error::Explained;
use crate::git::Worktree;
use crate::git::objects::merged;
use crate::os::process::{self, Process};
use crate::snapshot::Taken;
use crate::state::{LockedTree, Project};
use crate::tree::park;

#[derive(Clone, Copy, Debug, Default)]
pub struct RemoveOptions {
    pub ignore_lock: bool,
    pub ignore_processes: bool,
    pub keep_branch: bool,
    /// Refuse if the tree holds anything uncommitted but ignored files, or commits that are not merged.
    pub only_if_finished: bool,
    /// Nobody used the tree, so no trace of it is kept unless something was saved.
    pub unused: bool,
}

/// These change nothing, and come before `wt.teardown`.
pub fn refuse_early(project: &Project, tree: &Worktree, options: RemoveOptions) -> Result<()> {
    let is_inner = |other: &Worktree| {
        other.git_dir != tree.git_dir && other.is_present() && other.path.starts_with(&tree.path)
    };
    let inner: Vec<PathBuf> = project
        .repo
        .worktrees()?
        .into_iter()
        .filter(is_inner)
        .map(|inner| inner.path)
        .collect();
    may_ever_go(project, tree, &inner)?;
    if options.ignore_lock {
        return Ok(());
    }
    let Some(reason) = tree.lock_reason() else {
        return Ok(());
    };
    let name = project.name_of(tree);
    Err(RemoveError::Locked { name, reason }.refused())
}

/// The processes in a folder, apart from the command line that ran wt.
pub fn users_of(folder: &Path) -> Vec<Process> {
    let users = || -> Vec<Process> {
        process::inside(folder)
            .into_iter()
            .filter(|user| !process::is_part_of_this_command(user.pid))
            .collect()
    };
    let found = users();
    // A shell's prompt or an editor's git call is gone in a moment.
    if found.iter().any(|user| user.name == "git") {
        std::thread::sleep(std::time::Duration::from_millis(200));
        return users();
    }
    found
}

pub fn refuse_if_in_use(tree: &LockedTree) -> Result<()> {
    let users = users_of(tree.path());
    if users.is_empty() {
        return Ok(());
    }
    let name = tree.record.name.0.clone();
    Err(RemoveError::InUse { name, users }.refused())
}

pub fn refuse_if_unfinished(tree: &LockedTree, taken: &Taken) -> Result<()> {
    let inspection = &taken.inspection;
    let is_merged = |tip| merged::is_merged(&tree.project.repo, tip);
    let is_unfinished = inspection.has_uncommitted_work()
        || park::is_parked(tree.project, &tree.checkout.worktree)?
        || !inspection.unpushed.is_empty()
            && !inspection.head.commit.map_or(Ok(false), is_merged)?;
    if is_unfinished {
        let name = tree.record.name.0.clone();
        return Err(RemoveError::Unfinished { name }.refused());
    }
    Ok(())
}
