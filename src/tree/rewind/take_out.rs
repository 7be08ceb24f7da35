//! `wt new --move`: taking changes out of a checkout, once another one is seen to have them.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::BString;

use super::replace::{self, Staged};
use crate::git::index::Index;
use crate::git::index_edit::IndexEdit;
use crate::snapshot::compare::{self, Changed, Place};
use crate::snapshot::{self, Contents, Reason};
use crate::state::{About, Label, LockedTree};

/// `copy` is the saved state of the checkout that has them now. Returns the paths that stay changed.
pub fn take_out(tree: &mut LockedTree, copy: &Contents, command: &str) -> Result<BTreeSet<BString>> {
    let (project, taken) = (tree.project, snapshot::take(tree, Reason::Save)?);
    replace::ensure_held(tree, &taken)?;
    let (mut now, clean) = (taken.contents.clone(), Contents::clean(taken.contents.head.clone()));
    now.add_stored_output(&project.store());
    let (mut here, mut there, mut committed) =
        (now.view(&project.repo)?, copy.view(&project.repo)?, clean.view(&project.repo)?);
    let shown = taken.inspection.items.iter().filter(|item| item.is_shown_by_git()).map(|item| &item.path);
    let (mut changes, mut unstaged, mut left) = (Vec::new(), IndexEdit::default(), BTreeSet::new());
    for file in shown.chain(now.staged.keys()).collect::<BTreeSet<_>>() {
        let is_there = compare::is_the_same(project, &mut here, &mut there, file)?
            && here.in_index(file)? == there.in_index(file)?;
        if !is_there {
            left.insert(file.clone());
            continue;
        }
        let (before, after) = (here.version(file)?, committed.version(file)?);
        if before != after {
            changes.push(Changed { path: file.clone(), before, after, place: Place::Plain });
        }
        unstaged.entries.insert(file.clone(), committed.in_index(file)?);
    }

    let staged = Staged::new(tree)?;
    staged.add(tree, &clean, &changes)?;
    left.extend(staged.swap_in(tree, &clean, &changes, taken.inspection.began)?);
    unstaged.entries.retain(|file, _| !left.contains(file));
    unstaged.refreshes = true;
    tree.checkout.edit_index(&taken.inspection.index, &unstaged.keeping_flags_of(&Index::of(&tree.checkout)?))?;
    // Not a loss: the work has moved, and the clean state is the last work here.
    let upto = snapshot::take(tree, Reason::Undo)?.snapshot.stamp;
    tree.add_label(Label { after: taken.snapshot.stamp, upto, about: About::Git(command.into()) })?;
    Ok(left)
}
