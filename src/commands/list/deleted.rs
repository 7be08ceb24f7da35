//! A deleted repository in `wt list --all`.

use serde_json::{Value, json};

use crate::os::path;
use crate::text::{show_path, word};
use crate::ui::terminal::print_line;
use crate::ui::words::deleted_repository::last_saved;
use crate::vault::place::Vault;

pub fn print(vault: &Vault) {
    let anchor = vault.repository.anchor();
    print_line(console::style(show_path(&anchor)).bold().to_string());
    print_line(format!(
        "deleted; last saved {}. To bring it back: wt restore {}",
        last_saved(vault),
        word(path::bytes(&anchor))
    ));
}

/// With the fields of a main checkout whose folder is gone.
pub fn json(vault: &Vault) -> Value {
    let anchor = vault.repository.anchor();
    let last_save = vault.written_at().as_secs();
    json!({
        "name": anchor.file_name().unwrap_or_default().to_string_lossy(),
        "path": anchor.to_string_lossy(),
        "repository": anchor.to_string_lossy(),
        "branch": null,
        "main": true,
        "current": false,
        "missing": true,
        "deleted": true,
        "locked": false,
        "clean": false,
        "unsaved": false,
        "changed": null,
        "ignored": null,
        "operation": null,
        "parked": null,
        "buried_wip": null,
        "last_save": last_save,
        "last_active": last_save,
        "subject": null,
        "ahead": null,
        "behind": null,
        "merged": false,
        "processes": [],
        "error": null,
    })
}
