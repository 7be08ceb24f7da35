//! Copying a removed tree's output, large data and databases from the trash, so that they outlive the repository.

use std::path::Path;

use anyhow::Result;

use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::path;
use crate::snapshot::{Amendment, Contents, Holder, Output, Snapshot};
use crate::state::{Project, Removal};

/// Copies the output at `root` into the vault, smallest first and up to the budget's size, and
/// makes it part of the removal's snapshot.
pub fn copy_to_the_vault(
    project: &Project,
    snapshot: &Snapshot,
    root: &Path,
    removal: &Removal,
) -> Result<()> {
    let mut contents = snapshot.contents(project)?;
    let mut pieces = Vec::new();
    let mut room = project.settings.autosave_budget;
    for (place, output) in contents.outputs.iter().enumerate() {
        if output.copy().is_some() {
            room = room.saturating_sub(output.bytes);
        } else if output.holder == Holder::Trash {
            pieces.push((place, files_of(project, &contents, output, root, removal)?));
        }
    }
    pieces.sort_by_key(|(_, files)| size_of(files));

    // A copy that nobody waits for must not be what fills the disk.
    room = room.min(files::spare_room(project.vault_disk()) / 2);
    let mut fitting = Vec::new();
    for (place, files) in pieces {
        let Some(left) = room.checked_sub(size_of(&files)) else {
            break;
        };
        room = left;
        fitting.push((place, files));
    }
    if fitting.is_empty() {
        return Ok(());
    }
    let _store = project.hold_store()?;
    let mut amendment = Amendment::new(project, snapshot.tree_id)?;
    for (place, files) in fitting {
        let output = &mut contents.outputs[place];
        if let Some(copy) = amendment.copy_output(output, root, &files)? {
            *output = copy;
        }
    }
    amendment.replace(snapshot, &contents)?;
    amendment.finish()
}

fn size_of(files: &[(RepoPath, Stat)]) -> u64 {
    files
        .iter()
        .map(|(_, stat)| files::in_blocks(stat.size))
        .sum()
}

/// Without the caches, the source and the other output that lie inside it.
fn files_of(
    project: &Project,
    contents: &Contents,
    output: &Output,
    root: &Path,
    removal: &Removal,
) -> Result<Vec<(RepoPath, Stat)>> {
    let mut view = contents.view(&project.repo)?;
    let mut found = Vec::new();
    for place in output.paths() {
        if !files::is_inside(root, &place) {
            continue;
        }
        for (file, stat) in files::everything(root, &place)? {
            let is_a_cache = removal
                .caches
                .iter()
                .any(|cache| path::is_within(cache, &file));
            if stat.has_content()
                && !is_a_cache
                && contents.output_at(&file) == Some(output)
                && view.version(file.as_bstr())?.is_none()
            {
                found.push((file, stat));
            }
        }
    }
    Ok(found)
}
