//! `wt restore --to`: saved work as plain files.

use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use crate::error::{failure, refusal};
use crate::git::locate::working_folder;
use crate::history::Choice;
use crate::os::{files, path};
use crate::snapshot::{Holder, Output};
use crate::state::Project;
use crate::text::show_path;
use crate::tree::apply::materialise;

/// Writes all of a snapshot's files into a new folder, which is no worktree.
pub fn copy_to(project: &Project, work: &Choice, folder: &Path) -> Result<()> {
    if folder.as_os_str().is_empty() {
        return Err(failure("the folder has no name", "give --to a folder"));
    }
    let folder = path::resolve(&if folder.is_absolute() { folder.to_owned() } else { working_folder()?.join(folder) });
    if files::exists(&folder) && !(folder.is_dir() && files::names_in(&folder)?.is_empty()) {
        return Err(refusal(format!("{} is not empty", show_path(&folder)), "give --to a new folder"));
    }
    if folder.starts_with(&project.settings.root) && project.check_root().is_ok() {
        project.hide_root()?;
    }
    let contents = &work.contents;
    files::make_folders(&folder)?;
    materialise::all(&project.repo.checkout_at(&folder)?, project, contents, &folder)?;
    if let Some((trash, outputs)) = &work.in_trash {
        outputs.iter().try_for_each(|output| copy_from_trash(trash, output, &folder))?;
    }
    // A submodule's `.git` file would lead back into the real tree's git folder.
    for line in contents.manifest.stored_files().filter(|line| line.path.ends_with_str("/.git")) {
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
