//! A snapshot's changes as git objects, for a `wip:` commit or a stash entry.

use anyhow::Result;

use crate::git::files::convert::Converter;
use crate::git::objects::pack::Writes;
use crate::git::objects::trees::{Edits, Lookup, TreeEntry};
use crate::name::RepoPath;
use crate::snapshot::Taken;
use crate::snapshot::manifest::Held;
use crate::state::LockedTree;

/// The files as `git add -A` would have them. Git has all of their blobs.
pub struct Added {
    /// From the snapshot's HEAD.
    pub files: Edits,
    /// From the index.
    pub unstaged: Edits,
}

/// A snapshot has plain bytes, so line endings are converted and filters run only here.
pub fn add_all(tree: &LockedTree, taken: &Taken) -> Result<Added> {
    let repo = &tree.project.repo;
    let index = &taken.inspection.index;
    let mut unstaged = taken.unstaged.clone();
    let exact = taken.contents.manifest.all(Held::File);
    let to_convert: Vec<(RepoPath, Option<TreeEntry>)> = exact
        .filter(|line| unstaged.get(&line.path).is_some_and(Option::is_some))
        .map(|line| {
            (
                line.path.clone(),
                index.get(&line.path).map(|tracked| tracked.entry()),
            )
        })
        .collect();
    let converter = Converter::new(&tree.checkout, index.attribute_files());
    for ((path, _), blob) in to_convert
        .iter()
        .zip(converter.clean(&to_convert, Writes::ToDisk))
    {
        if let Some(Some(entry)) = unstaged.get_mut(path) {
            entry.id = blob?;
        }
    }

    let mut files = taken.contents.files.clone();
    files.extend(unstaged.clone());
    let files = Lookup::new(repo, repo.tree_of(taken.contents.head.commit)?).effective(files)?;
    let blobs = files.values().flatten().map(|entry| entry.id);
    taken.contents.give_to_git(tree.project, blobs)?;
    Ok(Added { files, unstaged })
}
