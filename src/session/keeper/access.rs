//! Folders that the keeper may not read, although the user's shell may.

use std::io::ErrorKind;
use std::path::Path;

use super::state::Keeper;
use crate::os;
use crate::state::notices;
use crate::text::show_path;

/// What to tell the user, if the keeper may not read this folder.
pub fn denial(folder: &Path) -> Option<String> {
    let error = std::fs::read_dir(folder).err()?;
    let remedy = if os::HAS_FOLDER_PRIVACY {
        "give wt Full Disk Access in System Settings, or move the folder"
    } else {
        "check its permissions"
    };
    (error.kind() == ErrorKind::PermissionDenied)
        .then(|| format!("wt's keeper may not read {}; {remedy}", show_path(folder)))
}

impl Keeper {
    /// The next prompt says so, once for as long as it lasts.
    pub(super) fn is_denied(&mut self, folder: &Path) -> bool {
        let Some(denial) = denial(folder) else {
            self.denied.remove(folder);
            return false;
        };
        if self.denied.insert(folder.to_owned()) {
            notices::post(&self.common, format!("Autosave is paused: {denial}."));
        }
        true
    }
}
