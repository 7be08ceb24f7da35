//! The name and the folder of a new tree.

use std::path::PathBuf;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use crate::error::{Hint, failure};
use crate::git::Worktree;
use crate::git::refs::is_branch_name;
use crate::os::{files, path};
use crate::state::Project;
use crate::text::{quote, show, word};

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
        .context("cannot invent a name")
        .hint("give one")
}

pub fn free_folder(project: &Project, name: &[u8]) -> Result<PathBuf> {
    // Git adds `.lock` to a ref's file name, which may have 255 bytes.
    let is_usable = |part: &[u8]| part.len() <= 240 && !part.eq_ignore_ascii_case(b".git");
    if !is_branch_name(name) || name.len() > 1000 || !name.split_str("/").all(is_usable) {
        let shown: String = quote(show(name).as_bytes()).chars().take(60).collect();
        return Err(failure(
            format!("{shown} cannot be the name of a tree"),
            "use a name that a branch could have, such as fix/login",
        ));
    }
    let folder = path::under(&project.settings.root, name);
    let is_in_the_way = |tree: &Worktree| folder.starts_with(&tree.path);
    if let Some(taken) = project
        .repo
        .linked_worktrees()?
        .into_iter()
        .find(is_in_the_way)
    {
        let hint = format!(
            "pick another name, or go there: wt switch {}",
            word(project.name_of(&taken))
        );
        return Err(failure(
            format!("{} is a tree already", project.shown(&taken.path)),
            hint,
        ));
    }
    if files::exists(&folder)
        && !(folder.join(files::FINDERS_NOTE).exists() && files::vacate(&folder))
    {
        return Err(failure(
            format!("{} exists already", project.shown(&folder)),
            "pick another name",
        ));
    }
    Ok(folder)
}
