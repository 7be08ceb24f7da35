//! Deleting what formats 1 and 2 kept in the repository, once the vault has it all.

use anyhow::Result;
use bstr::ByteSlice;

use super::old_refs::{OldRefs, SHELF};
use crate::git::Repo;
use crate::git::lock_files;
use crate::git::refs::Transaction;
use crate::os::{files, path};
use crate::state::Project;
use crate::vault::labels::LABELS;

/// What wt wrote into the `.keep` files of its own packs.
const KEEP_MARK: &[u8] = b"wt: snapshots that may yet be thinned\n";

pub fn all(project: &Project, refs: &OldRefs) -> Result<()> {
    let repo = &project.repo;
    // The shelves go first: without the attic, what they name could be half gone.
    for ending in [SHELF, LABELS, ".seen", ".seen-output"] {
        for id in project.ids_with(ending)? {
            files::remove_all(&project.file_of(id, ending))?;
        }
    }
    files::remove_file(&project.state().join("dropped"))?;
    lock_files::remove_leftover_locks(repo)?;
    let deletions = refs
        .names
        .iter()
        .fold(Transaction::default(), |all, name| all.set(name, None));
    deletions.commit(&repo.git, "wt")?;
    release_packs(repo)?;
    repo.git.remove_value(b"fetch.hiderefs", b"^refs/wt$")
}

fn release_packs(repo: &Repo) -> Result<()> {
    let folder = repo.common.join("objects/pack");
    for name in files::names_in(&folder)? {
        let file = path::under(&folder, &name);
        if name.ends_with_str(".keep") && files::read(&file)?.as_deref() == Some(KEEP_MARK) {
            files::remove_file(&file)?;
        }
    }
    Ok(())
}
