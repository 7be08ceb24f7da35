//! The words for a deleted repository.

use std::path::Path;

use crate::os::path;
use crate::os::time::Time;
use crate::text::{ago, show_path, word};
use crate::vault::place::Vault;

pub fn news(anchor: &Path) -> String {
    format!(
        "The repository {} is gone. If it was deleted, bring it back with: wt restore {}",
        show_path(anchor),
        word(path::bytes(anchor))
    )
}

/// Such as "the repository /home/me/shop".
pub fn name_of(vault: &Vault) -> String {
    let is_plain = vault.repository.is_of_a_plain_folder();
    let kind = if is_plain { "folder" } else { "repository" };
    format!("the {kind} {}", show_path(&vault.repository.anchor()))
}

pub fn last_saved(vault: &Vault) -> String {
    ago(Time(vault.written_at().as_secs()).age())
}
