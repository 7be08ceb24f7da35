//! `wt new --move`: taking changes out of a checkout, once another one is seen to have them.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::BString;

use super::replace::{self, Staged};
use crate::git::index::Index;
use crate::git::index_edit::IndexEdit;
use crate::inspect::{Class, Item, Kind};
use crate::snapshot::compare::{self, Changed, Place};
use crate::snapshot::{self, Contents, Reason};
use crate::state::{About, Label, LockedTree};

pub struct Moved {
    pub is_empty: bool,
    /// The paths that `git status` still lists.
    pub left: BTreeSet<BString>,
}

/// `copy` is the saved state of the checkout that has them now.
pub fn take_out(tree: &mut LockedTree, copy: &Contents, command: &str) -> Result<Moved> {
    let (project, taken) = (tree.project, snapshot::take(tree, Reason::Save)?);
    replace::ensure_held(tree, &taken)?;
    let (mut now, clean) = (
        taken.contents.clone(),
        Contents::clean(taken.contents.head.clone()),
    );
    now.add_stored_output(&project.store());
    let (mut here, mut there, mut committed) = (
        now.view(&project.repo)?,
        copy.view(&project.repo)?,
        clean.view(&project.repo)?,
    );
    let shown = taken
        .inspection
        .items
        .iter()
        .filter(|item| item.is_shown_by_git())
        .map(|item| &item.path);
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
            changes.push(Changed {
                path: file.clone(),
                before,
                after,
                place: Place::Plain,
            });
        }
        unstaged
            .entries
            .insert(file.clone(), committed.in_index(file)?);
    }

    let staged = Staged::new(tree)?;
    staged.add(tree, &clean, &changes)?;
    left.extend(staged.swap_in(tree, &clean, &changes, taken.inspection.began)?);
    unstaged.entries.retain(|file, _| !left.contains(file));
    unstaged.refreshes = true;
    let is_empty = unstaged.entries.is_empty();
    tree.checkout.edit_index(
        &taken.inspection.index,
        &unstaged.keeping_flags_of(&Index::of(&tree.checkout)?),
    )?;
    // Not a loss: the work has moved, and the clean state is the last work here.
    let after = snapshot::take(tree, Reason::Undo)?;
    let upto = after.snapshot.stamp;
    tree.add_label(Label {
        after: taken.snapshot.stamp,
        upto,
        about: About::Git(command.into()),
    })?;
    // A repository cannot be carried, and an ignore rule that has moved no longer hides its files.
    let is_listed = |item: &&Item| {
        item.is_shown_by_git()
            || matches!(
                item.class,
                Class::Work(Kind::NestedRepository | Kind::Submodule)
            )
    };
    left.extend(
        after
            .inspection
            .items
            .iter()
            .filter(is_listed)
            .map(Item::name),
    );
    Ok(Moved { is_empty, left })
}
