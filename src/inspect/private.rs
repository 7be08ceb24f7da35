//! Untracked files that go to the store and into no commit, although git does not ignore them.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use super::{Class, Item, WorkKind};
use crate::git::Checkout;
use crate::git::index::Index;
use crate::name::RepoPath;
use crate::os::files::Stat;
use crate::os::path;
use crate::state::ignored;

const OTHERS_READ: u32 = 0o044;
const OTHERS_ENTER: u32 = 0o011;

pub fn mark(checkout: &Checkout, index: &Index, items: &mut [Item]) -> Result<()> {
    // `git add -N` has said that the file is meant for git.
    let is_new = |item: &&mut Item| {
        item.class == Class::Work(WorkKind::Untracked) && index.get(&item.path).is_none()
    };
    let untracked: Vec<&mut Item> = items.iter_mut().filter(is_new).collect();
    if untracked.is_empty() {
        return Ok(());
    }
    let once_ignored = ignored::seen_in(checkout)?;
    let is_git_open = is_open_to_others(&checkout.repo.common.join("objects"));
    let mut folders: BTreeSet<RepoPath> = untracked
        .iter()
        .flat_map(|item| path::folders_above(&item.path))
        .map(RepoPath::from)
        .collect();
    let is_closed = |folder: &RepoPath| {
        Stat::of(&checkout.file(folder))
            .ok()
            .flatten()
            .is_some_and(|stat| stat.mode & OTHERS_ENTER == 0)
    };
    folders.retain(|folder| once_ignored.contains(folder) || is_git_open && is_closed(folder));
    for item in untracked {
        item.is_private = once_ignored.contains(&item.path)
            || is_git_open && item.stat.is_some_and(|stat| stat.mode & OTHERS_READ == 0)
            || path::folders_above(&item.path).any(|folder| folders.contains(folder.as_bstr()));
    }
    Ok(())
}

fn is_open_to_others(folder: &Path) -> bool {
    folder.ancestors().all(|above| {
        above
            .metadata()
            .is_ok_and(|found| found.mode() & OTHERS_ENTER != 0)
    })
}
