//! `wt restore --to`: saved work as plain files.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use super::RestoreError;
use crate::error::Explained;
use crate::git::locate::working_folder;
use crate::history::LastWork;
use crate::name::RepoPath;
use crate::os::{files, path};
use crate::snapshot::{Holder, Output};
use crate::state::Project;
use crate::write::materialise;

/// Writes a snapshot's files at `places`, or else all of them, into a new folder, which is no worktree.
pub fn copy_to(
    project: &Project,
    work: &LastWork,
    places: &[RepoPath],
    folder: &Path,
) -> Result<()> {
    if folder.as_os_str().is_empty() {
        return Err(RestoreError::UnnamedFolder.failed());
    }
    let folder = path::resolve(&if folder.is_absolute() {
        folder.to_owned()
    } else {
        working_folder()?.join(folder)
    });
    if files::exists(&folder) && !(folder.is_dir() && files::names_in(&folder)?.is_empty()) {
        return Err(RestoreError::FolderNotEmpty { folder }.refused());
    }
    if folder.starts_with(&project.settings.root) && project.check_root().is_ok() {
        project.hide_root()?;
    }
    let contents = &work.contents;
    let in_trash = work
        .in_trash
        .iter()
        .flat_map(|(trash, outputs)| outputs.iter().map(move |output| (trash, output)));
    let mut view = contents.view(&project.repo)?;
    let mut chosen = BTreeSet::new();
    let mut from_trash = Vec::new();
    for place in places {
        let saved = view.files_at(place)?;
        let outputs = in_trash
            .clone()
            .filter(|(_, it)| path::is_within(place, &it.root) || path::is_within(&it.root, place));
        let outputs: Vec<_> = outputs.collect();
        if saved.is_empty() && outputs.is_empty() {
            let error = RestoreError::NotInSnapshot {
                snapshot: work.snapshot.id,
                path: place.clone(),
            };
            return Err(error.failed());
        }
        chosen.extend(saved.into_keys());
        from_trash.extend(outputs);
    }
    files::make_folders(&folder)?;
    let checkout = project.repo.checkout_at(&folder)?;
    if places.is_empty() {
        materialise::all(&checkout, project, contents, &folder)?;
        from_trash.extend(in_trash);
    } else {
        let chosen: Vec<_> = chosen.iter().map(|file| file.as_bstr()).collect();
        materialise::some(&checkout, project, contents, &chosen, &folder)?;
    }
    for (trash, output) in from_trash {
        copy_from_trash(trash, output, &folder)?;
    }
    // A submodule's `.git` file would lead back into the real tree's git folder.
    for line in contents
        .manifest
        .stored_files()
        .filter(|line| line.path.ends_with_str("/.git"))
    {
        files::remove_file(&path::under(&folder, &line.path))?;
    }
    Ok(())
}

fn copy_from_trash(trash: &Path, output: &Output, folder: &Path) -> Result<()> {
    // What is there is the committed version of a changed file.
    if output.holder == Holder::TrashForLackOfRoom && files::is_file_at(folder, &output.root)? {
        files::remove_file(&path::under(folder, &output.root))?;
    }
    for root in output.paths() {
        for (file, stat) in files::everything(trash, &root)? {
            if stat.has_content() && !files::exists(&path::under(folder, &file)) {
                files::copy_between(trash, folder, &file)?;
            }
        }
    }
    Ok(())
}
