//! What wt remembers of ignore rules, so that no secret reaches a commit when they change, or when
//! the keeper has other ones than the user's shell.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use super::{LockedTree, Project, TreeId};
use crate::git::{Checkout, STATE_FOLDER};
use crate::name::{Raw, RepoPath};
use crate::os::{durable, files, path};

/// How the name of a tree's list ends.
pub(super) const ENDING: &str = ".ignored";
const RULE_FILES: &str = "ignore-files";

fn read_list(file: &Path) -> Result<BTreeSet<RepoPath>> {
    let list = files::read(file)?.unwrap_or_default();
    Ok(list
        .split_str("\0")
        .filter(|entry| !entry.is_empty())
        .map(RepoPath::from)
        .collect())
}

fn write_list(file: &Path, list: &BTreeSet<RepoPath>) -> Result<()> {
    if read_list(file)? == *list {
        Ok(())
    } else {
        durable::write_unsynced(file, &bstr::join("\0", list))
    }
}

/// The files and folders of a checkout that an earlier snapshot found ignored.
pub fn seen_in(checkout: &Checkout) -> Result<BTreeSet<RepoPath>> {
    let tree = &checkout.worktree;
    let Some(id) = (if tree.is_main {
        Some(TreeId::Main)
    } else {
        Project::id_in(&tree.git_dir)?
    }) else {
        return Ok(BTreeSet::new());
    };
    seen_by_snapshots(&checkout.repo.common, id)
}

fn seen_by_snapshots(common: &Path, id: TreeId) -> Result<BTreeSet<RepoPath>> {
    read_list(
        &common
            .join(STATE_FOLDER)
            .join(format!("trees/{id}{ENDING}")),
    )
}

/// Adds to the tree's list of ignored paths, and drops from it those that are no longer on disk.
pub fn note_seen(tree: &LockedTree, ignored: &[RepoPath]) -> Result<()> {
    let file = tree.project.file_of(tree.record.id, ENDING);
    let mut list = read_list(&file)?;
    let ignored = BTreeSet::from_iter(ignored.iter().cloned());
    list.retain(|path| !ignored.contains(path) && files::exists(&tree.checkout.file(path)));
    list.extend(ignored);
    write_list(&file, &list)
}

/// The files of global ignore rules that the sessions' shells have.
pub fn rule_files(common: &Path) -> Result<Vec<PathBuf>> {
    let list = read_list(&common.join(STATE_FOLDER).join(RULE_FILES))?;
    Ok(list.iter().map(|file| path::os(file).into()).collect())
}

pub fn note_rule_files(project: &Project, files: impl Iterator<Item = Raw>) -> Result<()> {
    write_list(
        &project.state().join(RULE_FILES),
        &files.map(RepoPath::of).collect(),
    )
}
