//! Putting saved work into a tree that is there, whether or not that is parked.

use anyhow::Result;

use super::wip;
use crate::error::is_refusal;
use crate::git::Oid;
use crate::snapshot::{Contents, Snapshot};
use crate::state::{Life, LockedTree};
use crate::tree::apply::{self, Extent, Plan, materialise};

/// For a stash entry whose work is back in the tree. The snapshot stays.
pub fn drop_stash_entry(tree: &mut LockedTree, snapshot: Oid) -> Result<()> {
    if tree.record.has_stashed(snapshot) {
        let _lock = tree.project.lock("stash")?;
        tree.project.repo.drop_stash_entry(snapshot)?;
        tree.record
            .stashes
            .retain(|stash| stash.snapshot != snapshot);
    }
    Ok(())
}

/// Puts saved work into a tree, in place of a `wip:` commit or of the stash entry that held it.
pub fn put_in(
    tree: &mut LockedTree,
    snapshot: Oid,
    saved: &Contents,
    extent: Extent,
) -> Result<Plan> {
    let (plan, before) = (
        apply::plan(tree, snapshot, saved, extent)?,
        tree.record.clone(),
    );
    if !plan.changes_nothing() {
        wip::undo(tree)?;
        apply::carry_out(tree, snapshot, saved, &plan)?;
    }
    if extent != Extent::WhatGitHolds {
        materialise::empties(saved, tree.path())?;
    }
    drop_stash_entry(tree, snapshot)?;
    tree.record.become_live();
    if !plan.changes_nothing() || tree.record != before {
        tree.save_record()?;
    }
    Ok(plan)
}

/// Puts back the files of a stash, or the rest of a restore, that was cut off.
pub fn finish_applying(tree: &mut LockedTree) -> Result<()> {
    let (snapshot, extent) = match *tree.record.life() {
        Life::Stashing(snapshot) => (snapshot, Extent::WhatGitHolds),
        Life::Applying(snapshot) => (snapshot, Extent::Everything),
        _ => return Ok(()),
    };
    let mut saved = Snapshot::load(&tree.project.repo, snapshot)?.contents(tree.project)?;
    saved.add_stored_output(&tree.project.store());
    match put_in(tree, snapshot, &saved, extent) {
        // The user has gone on working since. The snapshot stays for them to restore.
        Err(error) if is_refusal(&error) => log::info!("{} stays as it is: {error:#}", tree.name()),
        other => return other.map(drop),
    }
    tree.record.become_live();
    tree.save_record()
}
