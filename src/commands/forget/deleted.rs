//! `wt forget PATH`: the vaults of a deleted repository.

use anyhow::Result;

use crate::error::refusal;
use crate::history::{self, VaultGround};
use crate::os::files;
use crate::text::{show_path, size};
use crate::ui::terminal::{print_line, say};
use crate::ui::words::deleted_repository::{last_saved, name_of};
use crate::vault::place::Vault;

/// Drops the vaults of the repositories that stood at one path, once `confirm` agrees.
pub fn forget(vaults: &[Vault], confirm: impl Fn(&str) -> Result<()>) -> Result<u8> {
    let Some(first) = vaults.first() else {
        return Ok(0);
    };
    let name = show_path(&first.repository.anchor());
    for vault in vaults {
        print_line(format!(
            "{}: {}, last saved {}",
            show_path(&vault.folder),
            size(files::disk_usage(&vault.folder)),
            last_saved(vault)
        ));
    }
    confirm(&format!("all that was saved of {}", name_of(first)))?;
    for vault in vaults {
        let Some(permit) = history::judge_vault(vault, VaultGround::Confirmed)? else {
            return Err(refusal(
                format!(
                    "{name} may still be there, on a drive that is not mounted or on another machine"
                ),
                format!(
                    "if it is gone for good, delete {}",
                    show_path(&vault.folder)
                ),
            ));
        };
        history::drop_vault(permit)?;
    }
    say(format!("Forgot what was saved of {name}."));
    Ok(0)
}
