//! The reasons to leave a tree where it is, although its work could be saved.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::proof::may_ever_go;
use crate::error::refusal;
use crate::git::Worktree;
use crate::git::objects::merged;
use crate::os::process::{self, Process};
use crate::snapshot::Taken;
use crate::state::{LockedTree, Project};
use crate::text::{show, some_of, word};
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
    let name = project.name_of(tree);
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
    let reason = if reason.is_empty() {
        String::new()
    } else {
        format!(" ({})", show(reason))
    };
    let hint = format!(
        "unlock it, or save and remove anyway: wt rm --force {}",
        word(&name)
    );
    Err(refusal(format!("{} is locked{reason}", show(&name)), hint))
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
    let found = users_of(tree.path());
    if found.is_empty() {
        return Ok(());
    }
    let cause = format!(
        "{} is in use by {}",
        tree.name(),
        some_of(found.iter().map(ToString::to_string))
    );
    Err(refusal(
        cause,
        format!(
            "stop it, or save and remove anyway: wt rm --force {}",
            word(&tree.record.name)
        ),
    ))
}

pub fn refuse_if_unfinished(tree: &LockedTree, taken: &Taken) -> Result<()> {
    let (inspection, repo) = (&taken.inspection, &tree.project.repo);
    let has_work = inspection.has_uncommitted_work()
        || park::is_parked(tree.project, &tree.checkout.worktree)?;
    if has_work
        || !inspection.unpushed.is_empty()
            && !inspection
                .head
                .commit
                .map_or(Ok(false), |tip| merged::is_merged(repo, tip))?
    {
        return Err(refusal(
            format!("{} holds new work", tree.name()),
            format!("see it with: wt check {}", word(&tree.record.name)),
        ));
    }
    Ok(())
}
