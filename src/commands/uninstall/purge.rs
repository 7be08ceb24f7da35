//! What `wt uninstall` says of the vaults, and how it deletes them.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::error::refusal;
use crate::history;
use crate::os::files;
use crate::state::{plain, user};
use crate::text::{count, show_path, size};
use crate::ui::terminal::{self, print_line};
use crate::vault::place;

/// The inner ones too.
fn vaults() -> Result<Vec<PathBuf>> {
    let outer = place::all_vaults()?.into_iter().map(|vault| vault.folder);
    let inner = user::repositories()?
        .into_iter()
        .chain(plain::git_dirs()?)
        .map(|it| place::inner(&it));
    let all = outer.chain(inner).chain(place::drafts()?);
    Ok(all.filter(|vault| files::exists(vault)).collect())
}

fn list(vaults: &[PathBuf]) {
    for vault in vaults {
        print_line(format!(
            "{:>9}  {}",
            size(files::disk_usage(vault)),
            show_path(vault)
        ));
    }
}

pub fn tell_where_work_stays() -> Result<()> {
    let vaults = vaults()?;
    if !vaults.is_empty() {
        print_line(format!(
            "Trees stay, and so does the saved work in {}:",
            count(vaults.len(), "vault")
        ));
        list(&vaults);
        print_line("To delete it: wt uninstall --purge");
    }
    Ok(())
}

/// Asked before anything is changed.
pub fn confirm(yes: bool) -> Result<()> {
    let vaults = vaults()?;
    if yes || vaults.is_empty() {
        return Ok(());
    }
    list(&vaults);
    if terminal::can_ask() && terminal::confirm("Delete all saved work in these, for good?") {
        return Ok(());
    }
    Err(refusal(
        "nothing was changed",
        "to delete the vaults, answer y or pass --yes",
    ))
}

pub fn delete_vaults(all_are_resumed: bool) -> Result<()> {
    let vaults = vaults()?;
    for vault in &vaults {
        let permit = history::judge_purge(vault, all_are_resumed).ok_or_else(|| {
            refusal(
                "no vault was deleted, since a tree may still be parked",
                "mend what is named above, and run this again",
            )
        })?;
        history::drop_vault(permit)?;
    }
    for git_dir in plain::git_dirs()? {
        if !place::has_a_vault(&git_dir) {
            files::remove_all(&git_dir)?;
        }
    }
    files::remove_if_empty(&plain::shelf()?);
    vaults
        .iter()
        .filter_map(|vault| vault.parent())
        .for_each(remove_shelf);
    for common in user::repositories()? {
        place::forget_pointer(&common)?;
    }
    print_line(format!(
        "Deleted {}. Trees, and removed trees in .git/wt-state/trash/, stay.",
        count(vaults.len(), "vault")
    ));
    Ok(())
}

/// A folder that the user has named stays.
fn remove_shelf(folder: &Path) {
    if user::data_folder().is_ok_and(|usual| crate::os::path::is_same_file(&usual, folder)) {
        files::remove_if_empty(folder);
    }
}
