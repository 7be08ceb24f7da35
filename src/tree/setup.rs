//! Running `wt.setup`, `wt.check` and `wt.teardown`. None runs in a stranger's tree.

use std::collections::HashSet;
use std::ffi::OsString;
use std::process::Command;

use anyhow::{Result, anyhow};
use bstr::BString;

use super::pull_request::is_a_strangers;
use crate::error::Explained;
use crate::git::{Worktree, without_repository_variables};
use crate::os::{child, path};
use crate::state::Project;
use crate::text::show;

#[derive(Debug, thiserror::Error)]
pub enum UserCommandError {
    #[error("wt.check must pass first, and does not run in a stranger's tree")]
    Untrusted { name: BString },
    #[error("the {key} command `{}` failed: {cause}", show(.program.as_encoded_bytes()))]
    Failed {
        key: &'static str,
        program: OsString,
        /// As `Project::shown` gives it.
        folder: String,
        cause: anyhow::Error,
    },
    #[error("{0:#}")]
    Check(anyhow::Error),
}

pub fn set_up(project: &Project, tree: &Worktree) -> Result<()> {
    run(project, tree, "wt.setup", &project.settings.setup)
}

pub fn tear_down(project: &Project, tree: &Worktree) -> Result<()> {
    run(project, tree, "wt.teardown", &project.settings.teardown)
}

pub fn refuse_unless_checks_may_run(project: &Project, tree: &Worktree) -> Result<()> {
    if !project.settings.check.is_empty() && is_a_strangers(project, tree)? {
        let name = project.name_of(tree);
        return Err(UserCommandError::Untrusted { name }.refused());
    }
    Ok(())
}

/// A check that fails is a refusal (exit 1), and no failure of wt's.
pub fn check(project: &Project, tree: &Worktree) -> Result<()> {
    run(project, tree, "wt.check", &project.settings.check)
        .map_err(|error| UserCommandError::Check(error).refused())
}

/// The tree is not locked meanwhile, so that a command may call wt.
fn run(
    project: &Project,
    tree: &Worktree,
    key: &'static str,
    commands: &[Vec<OsString>],
) -> Result<()> {
    if commands.is_empty() || is_a_strangers(project, tree)? {
        return Ok(());
    }
    for (program, args) in commands.iter().filter_map(|words| words.split_first()) {
        let mut command = Command::new(program);
        // wt's own output is a path that scripts read.
        without_repository_variables(&mut command)
            .args(args)
            .current_dir(&tree.path)
            .stdout(std::io::stderr());
        command
            .env("PWD", &tree.path)
            .env("WT_NAME", path::os(&project.name_of(tree)))
            .env("WT_MAIN", project.repo.anchor());
        let cause = match child::run(command.env("WT_SLOT", slot_of(project, tree)?.to_string())) {
            Ok(status) if status.success() => continue,
            Ok(status) => anyhow!(status),
            Err(error) => anyhow!(error),
        };
        let error = UserCommandError::Failed {
            key,
            program: program.clone(),
            folder: project.shown(&tree.path),
            cause,
        };
        return Err(error.failed());
    }
    Ok(())
}

/// The smallest number that no other live tree has.
fn slot_of(project: &Project, tree: &Worktree) -> Result<u32> {
    let mut locked = project.lock_tree(tree)?;
    if let Some(slot) = locked.record.slot {
        return Ok(slot);
    }
    let _lock = project.lock("slots")?;
    let taken: HashSet<u32> = project
        .repo
        .linked_worktrees()?
        .iter()
        .filter_map(|other| project.record_of(other).ok()??.slot)
        .collect();
    let slot = (1..).find(|slot| !taken.contains(slot)).unwrap_or(0);
    locked.record.slot = Some(slot);
    locked.save_record().map(|()| slot)
}
