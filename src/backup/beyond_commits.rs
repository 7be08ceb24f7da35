//! What unpushed commits name and do not hold: files in Git LFS, and commits of submodules.

use std::collections::HashSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::git::Repo;
use crate::git::pack::Writes;
use crate::git::trees::{Edits, Entry, SUBMODULE};
use crate::os::files::{self, Stat};
use crate::snapshot::Contents;
use crate::snapshot::manifest::{Held, Line};
use crate::state::Project;
use crate::vault::StoreKey;

/// What HEAD has changed since it left the remote's default branch.
fn unpublished_changes(repo: &Repo, contents: &Contents) -> Result<Edits> {
    let base = match (
        contents.head.commit,
        repo.default_branch().remote_tip(repo)?,
    ) {
        (Some(head), Some(published)) => repo.merge_base(head, published)?,
        _ => None,
    };
    repo.diff(repo.tree_of(base)?, repo.tree_of(contents.head.commit)?)
}

/// LFS names a file by its SHA-256, as the store does.
fn key_in_pointer(repo: &Repo, entry: Entry) -> Result<Option<StoreKey>> {
    const LARGEST_POINTER: u64 = 1024;
    if !entry.is_file() || repo.size_of(entry.id)? > LARGEST_POINTER {
        return Ok(None);
    }
    Ok(repo
        .read(entry.id)?
        .lines()
        .find_map(|line| StoreKey::parse(line.strip_prefix(b"oid sha256:")?).ok()))
}

/// Adds the LFS files of unpushed commits to the store, since no LFS server has them yet.
/// Returns those that are too large.
pub fn add_lfs_files(project: &Project, contents: &mut Contents) -> Result<Vec<BString>> {
    let (repo, objects) = (&project.repo, project.repo.common.join("lfs/objects"));
    if !files::exists(&objects) {
        return Ok(Vec::new());
    }
    let mut changes = unpublished_changes(repo, contents)?;
    let view = contents.view(repo)?;
    changes.retain(|path, _| !view.has_its_own(path));
    let (mut intake, mut added, mut too_large) =
        (project.intake(Writes::ToDisk)?, HashSet::new(), Vec::new());
    for (path, entry) in changes
        .into_iter()
        .filter_map(|(path, entry)| Some((path, entry?)))
    {
        let Some(key) = key_in_pointer(repo, entry)? else {
            continue;
        };
        let name = key.hex();
        let file = objects.join(&name[..2]).join(&name[2..4]).join(&name);
        match Stat::of(&file)? {
            Some(stat) if stat.size > project.settings.backup_max_size => too_large.push(path),
            Some(stat) if intake.has(key, stat.size) || intake.add_file(&file, &stat)? == key => {
                added.insert(key);
                contents.manifest.0.push(Line {
                    held: Held::File,
                    path,
                    mode: entry.mode & 0o777,
                    key: Some(key),
                    id: None,
                });
            }
            _ => {}
        }
    }
    contents.manifest.0.sort();
    intake.finish(&added).map(|()| too_large)
}

/// The submodules that were moved to another commit. Only a tree's snapshot has its submodules' git folders.
pub fn moved_submodules(repo: &Repo, contents: &Contents) -> Result<Vec<BString>> {
    if !files::exists(&repo.common.join("modules")) {
        return Ok(Vec::new());
    }
    let changes = unpublished_changes(repo, contents)?
        .into_iter()
        .chain(contents.staged.clone());
    Ok(changes
        .filter(|(_, entry)| entry.is_some_and(|it| it.mode == SUBMODULE))
        .map(|(path, _)| path)
        .collect())
}
