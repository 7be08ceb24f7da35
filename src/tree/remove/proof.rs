//! The one decision whether a tree may go.
//!
//! Nothing moves or deletes a tree without a [`Proof`], and only [`Proof::after`] makes one. Every
//! `?` in it means keep.
//!
//! It takes a snapshot, reads that back, and pins the commits that only the tree reaches: it keeps them
//! in the vault. A finding is something that the removal would destroy. `refuse.rs` has the reasons to
//! leave a tree that could be saved, such as a process inside it.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::RemoveError;
use crate::error::Explained;
use crate::git::Worktree;
use crate::git::objects::trees::SUBMODULE;
use crate::inspect::{self, Options};
use crate::snapshot::{Contents, Reason, Taken, latest, pins, take_on};
use crate::state::{LockedTree, Occasion, Project};
use crate::text::show;

/// Every finding of this tree is saved, on disk and read back, or is left for the trash to keep. It holds
/// the tree's lock.
pub struct Proof<'p> {
    tree: LockedTree<'p>,
    /// None if the tree's folder is gone already.
    taken: Option<Taken>,
}

impl<'p> Proof<'p> {
    pub fn of(tree: LockedTree<'p>, reason: Reason) -> Result<Self> {
        Self::after(tree, reason, |_, _| Ok(()))
    }

    /// `then` runs once the snapshot is verified: it may refuse, or add a `wip:` commit or stash.
    pub fn after(
        mut tree: LockedTree<'p>,
        reason: Reason,
        then: impl FnOnce(&mut LockedTree<'p>, &Taken) -> Result<()>,
    ) -> Result<Self> {
        may_ever_go(tree.project, &tree.checkout.worktree, &[])?;
        tree.ensure_no_merge()?;
        if !tree.checkout.worktree.is_present() {
            // A snapshot of nothing would displace the last one of the work.
            let inspection =
                inspect::inspect(&tree.checkout, &tree.project.settings, &Options::default())?;
            pins::pin_history(&tree, inspection.complete()?)?;
            return Ok(Self { tree, taken: None });
        }
        let taken = take_on(&mut tree, reason, Occasion::Deletion)?;
        // Fails if the inspection fell short, as with a file that could not be read.
        taken.complete()?;
        if reason == Reason::Remove {
            // wt moves this tree to the trash. Only now has the walk found the worktrees inside it.
            let inner = &taken.inspection.inner_worktrees;
            may_ever_go(tree.project, &tree.checkout.worktree, inner)?;
        } else {
            // Git deletes this tree, so no trash will have what the snapshot could not copy.
            taken.ensure_output()?;
            if let Some(piece) = taken.contents.left_out().first() {
                bail!("the snapshot has no copy of {}", show(&piece.root));
            }
        }
        verify_snapshot(&tree, &taken.contents)?;
        then(&mut tree, &taken)?;
        pins::pin_history(&tree, &taken.inspection)?;
        Ok(Self {
            tree,
            taken: Some(taken),
        })
    }

    pub fn into_parts(self) -> (LockedTree<'p>, Option<Taken>) {
        (self.tree, self.taken)
    }
}

/// The refusals that no `--force` lifts. `inner` are the worktrees known to lie inside the tree,
/// which a move would cut off from their repository.
pub fn may_ever_go(project: &Project, tree: &Worktree, inner: &[PathBuf]) -> Result<()> {
    if !project.policy(tree).is_disposable {
        return Err(RemoveError::MainCheckout.refused());
    }
    let Some(inner) = inner.first() else {
        return Ok(());
    };
    let error = RemoveError::HoldsWorktree {
        name: project.name_of(tree),
        inner: project.shown(inner),
    };
    Err(error.refused())
}

/// Reads the snapshot back from its log, as a restore would, and reads again all that only the vault will hold.
fn verify_snapshot(tree: &LockedTree, saved: &Contents) -> Result<()> {
    let project = tree.project;
    let store = project.store();
    let stored = latest(project, tree.record.id)?
        .map(|snapshot| snapshot.contents(project))
        .transpose()?;
    ensure!(
        stored.as_ref() == Some(saved),
        "the snapshot does not read back as it was written"
    );
    for key in saved.blobs.values().copied().chain(saved.manifest.keys()) {
        store.verify(key)?;
    }
    for (path, entry) in saved.files.iter().chain(&saved.staged) {
        let is_held = entry
            .is_none_or(|entry| entry.mode == SUBMODULE || saved.blobs.contains_key(&entry.id));
        ensure!(is_held, "git's copy of {} is missing", show(path));
    }
    // Only a removal leaves output without a list, and its rename into the trash keeps that.
    for output in saved.outputs.iter().filter(|it| it.copy().is_some()) {
        ensure!(
            output.stored_files(&store).is_some(),
            "the stored copy of {} is missing",
            show(&output.root)
        );
    }
    Ok(())
}
