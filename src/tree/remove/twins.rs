//! What a removed tree would keep twice, besides its committed files.

use anyhow::Result;
use bstr::BString;

use crate::git::Oid;
use crate::git::index::Index;
use crate::inspect::database;
use crate::inspect::output::LARGE;
use crate::os::files::{self, Stat};
use crate::os::path;
use crate::snapshot::{Contents, Version};
use crate::state::{Project, Removal, TrashDir};
use crate::vault::StoreKey;

/// How a listed file is put back.
pub const AS_SAVED: &[u8] = b"saved ";

/// Unlinks the large files that the snapshot holds, byte for byte, and returns their size. Small ones stay,
/// as a second way to get at the work.
pub fn reap_large_files(
    project: &Project,
    trash: &TrashDir,
    removal: &Removal,
    saved: &Contents,
) -> Result<u64> {
    let (repo, root) = (&project.repo, trash.files());
    if removal.base != saved.head.commit {
        return Ok(0);
    }
    let (mut view, mut twins) = (saved.view(repo)?, Vec::new());
    for file in view
        .paths()
        .into_iter()
        .filter(|file| files::is_inside(&root, file) && database::main_of(file) == *file)
    {
        let full = path::under(&root, file);
        let Some(stat) = Stat::of(&full)?.filter(|stat| stat.is_file() && stat.size >= LARGE)
        else {
            continue;
        };
        let is_a_twin = match view.version(file)? {
            Some(Version::Git(entry)) => {
                Oid::of_file(repo.algorithm, &full, &stat)? == entry.id
                    && saved
                        .stream(project, entry.id, &mut std::io::sink())
                        .is_ok()
            }
            Some(Version::Stored { key, .. }) => {
                StoreKey::of_file(&full)? == key
                    && files::same_content(&full, &project.store().file(key))?
            }
            None => false,
        };
        if is_a_twin {
            twins.push((BString::from(file), stat));
        }
    }
    if !twins.is_empty() {
        trash.list_and_unlink(
            &twins
                .iter()
                .map(|(file, stat)| (AS_SAVED, file, *stat))
                .collect::<Vec<_>>(),
        )?;
    }
    Ok(twins.iter().map(|(_, stat)| stat.size).sum())
}

/// An index lists every file of the repository. One that says no more than HEAD is made anew by a restore.
pub fn reap_index(project: &Project, trash: &TrashDir, removal: &Removal) -> Result<()> {
    let (repo, file) = (&project.repo, trash.git_dir().join("index"));
    let index = Index::read(&file, repo.algorithm)?;
    if index.is_whole()
        && !index.has_flags_or_conflicts()
        && index
            .staged_since(repo, repo.tree_of(removal.head)?)?
            .is_empty()
    {
        files::remove_file(&file)?;
    }
    Ok(())
}
