//! Moving what earlier releases stored into the vault. No other code knows formats 1 and 2.
//!
//! Their snapshots were commits under `refs/wt/`, with a store and labels in the state's folder.
//! Every step can be repeated, and nothing old goes before all of it reads back from the vault.

mod clear_away;
pub mod old;
mod old_refs;
mod owner;

use anyhow::Result;

use crate::git::objects::pack::Writes;
use crate::os::{durable, files};
use crate::state::{FORMAT, Project};
use crate::vault::StoreKey;
use crate::vault::store::Store;

pub fn run(project: &Project) -> Result<()> {
    let _lock = project.lock("import")?;
    if !project.awaits_import() {
        return Ok(());
    }
    durable::private_folder(&project.old_store())?;
    durable::write(
        &project.state().join("format"),
        format!("{FORMAT}\n").as_bytes(),
    )?;

    copy_store(project)?;
    let refs = old_refs::read(project)?;
    for (id, roles) in &refs.by_owner {
        owner::import(project, *id, roles)?;
    }
    clear_away::all(project, &refs)?;
    files::remove_all(&project.old_store())
}

fn copy_store(project: &Project) -> Result<()> {
    let old = Store::in_vaults(&[project.state()]);
    let mut writer = project.store_writer(Writes::ToDisk)?;
    writer.verifies = true;
    let mut keys = Vec::new();
    for name in files::names_in(&project.old_store())? {
        // A damaged file was lost before, and must not hold up the rest.
        if let Ok(key) = StoreKey::parse(&name)
            && StoreKey::of_file(&old.file(key))? == key
        {
            writer.add_from(&old, key)?;
            keys.push(key);
        }
    }
    writer.finish(&keys.into_iter().collect())
}
