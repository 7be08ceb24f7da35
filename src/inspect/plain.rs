//! What is in a folder that is in no repository.

use std::path::Path;

use bstr::ByteSlice;

use super::Caches;
use crate::git::Checkout;
use crate::git::locate::Location;
use crate::name::RepoPath;
use crate::os::files::Folder;
use crate::os::path;
use crate::state::{Settings, VaultSetting};

pub const MOST_FILES: usize = 20_000;

/// The repository at this path, if it is near enough to the top to be saved as itself.
fn own_repository(top: &Path, folder: &[u8]) -> Option<Location> {
    let is_near = folder.find_iter("/").count() < 2;
    is_near.then(|| Location::at(&path::under(top, folder)))?
}

/// Whether a plain folder's snapshots pass over this folder: it is such a repository, or has the vaults.
pub(super) fn has_its_own_history(checkout: &Checkout, settings: &Settings, folder: &[u8]) -> bool {
    let has_the_vaults = || match &settings.vault {
        VaultSetting::Under(shelf) => path::is_same_file(shelf, &checkout.file(folder)),
        _ => false,
    };
    checkout.repo.is_plain()
        && (own_repository(&checkout.worktree.path, folder).is_some() || has_the_vaults())
}

/// Those that are saved as themselves. None if it has too many files, not counting caches and git's own.
pub fn repositories_in(top: &Path, settings: &Settings) -> Option<Vec<Location>> {
    let caches = Caches::new(settings);
    let mut repositories = Vec::new();
    let mut files = 0;
    let mut folders = 0;
    // Each folder comes with whether it is part of one of those repositories.
    let mut unread = vec![(RepoPath::default(), false)];
    while let Some((folder, is_taken)) = unread.pop() {
        // So many names are too many files or too many folders.
        let listing =
            Folder::read_at_most(&path::under(top, &folder), 2 * MOST_FILES + 1).unwrap_or(None);
        let names = listing.map(Folder::into_names).unwrap_or_default();
        for (name, may_be_folder) in names {
            let below = path::join(&folder, &name);
            if !may_be_folder {
                files += 1;
                continue;
            }
            folders += 1;
            if !is_taken && let Some(repository) = own_repository(top, &below) {
                repositories.push(repository);
                unread.push((below, true));
            } else if name != ".git" && !caches.matches(top, &below, true) {
                unread.push((below, is_taken));
            }
        }
        if files > MOST_FILES || folders > MOST_FILES {
            return None;
        }
    }
    Some(repositories)
}
