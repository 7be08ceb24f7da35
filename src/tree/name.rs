//! The name and the folder of a new tree.

use std::path::PathBuf;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::error::Explained;
use crate::git::Worktree;
use crate::git::refs::is_branch_name;
use crate::os::{files, path};
use crate::state::Project;
use crate::text::{quote, show};

/// Its folders are from `Project::shown`.
#[derive(Debug, thiserror::Error)]
pub enum NameError {
    #[error("cannot invent a name")]
    NoneLeft,
    #[error("{} cannot be the name of a tree", shortened(.0))]
    Invalid(BString),
    #[error("{folder} is a tree already")]
    TreeExists { folder: String, name: BString },
    #[error("{folder} exists already")]
    FolderExists { folder: String },
}

fn shortened(name: &[u8]) -> String {
    quote(show(name).as_bytes()).chars().take(60).collect()
}

pub(super) fn invent_name(project: &Project) -> Result<BString> {
    const FIRST: [&str; 12] = [
        "amber", "brisk", "calm", "deft", "eager", "fair", "gentle", "keen", "lucid", "mellow",
        "quiet", "swift",
    ];
    const SECOND: [&str; 12] = [
        "alder", "aspen", "birch", "cedar", "elm", "fir", "hazel", "larch", "maple", "oak",
        "rowan", "willow",
    ];
    let pick = |words: [&'static str; 12]| fastrand::choice(words).unwrap_or_default();
    let mut names = (0..100).map(|_| {
        BString::from(format!(
            "{}-{}-{}",
            pick(FIRST),
            pick(SECOND),
            fastrand::u16(10..1000)
        ))
    });
    names
        .find(|name| {
            free_folder(project, name).is_ok()
                && project.repo.branch_tip(name).is_ok_and(|tip| tip.is_none())
        })
        .ok_or_else(|| NameError::NoneLeft.failed())
}

pub fn free_folder(project: &Project, name: &[u8]) -> Result<PathBuf> {
    // Git adds `.lock` to a ref's file name, which may have 255 bytes.
    let is_usable = |part: &[u8]| part.len() <= 240 && !part.eq_ignore_ascii_case(b".git");
    if !is_branch_name(name) || name.len() > 1000 || !name.split_str("/").all(is_usable) {
        return Err(NameError::Invalid(name.into()).failed());
    }
    let folder = path::under(&project.settings.root, name);
    let is_in_the_way = |tree: &Worktree| folder.starts_with(&tree.path);
    if let Some(taken) = project
        .repo
        .linked_worktrees()?
        .into_iter()
        .find(is_in_the_way)
    {
        let error = NameError::TreeExists {
            folder: project.shown(&taken.path),
            name: project.name_of(&taken),
        };
        return Err(error.failed());
    }
    if files::exists(&folder)
        && !(folder.join(files::FINDERS_NOTE).exists() && files::vacate(&folder))
    {
        let folder = project.shown(&folder);
        return Err(NameError::FolderExists { folder }.failed());
    }
    Ok(folder)
}
