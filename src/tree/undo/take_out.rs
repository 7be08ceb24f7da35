//! `wt new --move`: taking changes out of a checkout, once another one is seen to have them.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::inspect::{Class, Item, WorkKind};
use crate::name::RepoPath;
use crate::snapshot::{self, Contents, Reason, compare};
use crate::state::{LockedTree, Occasion};
use crate::vault::{About, Label};
use crate::write::{self, Extent, Newer, WriteRequest};

pub struct Moved {
    pub is_empty: bool,
    /// The paths that `git status` still lists.
    pub left: BTreeSet<RepoPath>,
}

/// `copy` is the saved state of the checkout that has them now.
pub fn take_out(tree: &mut LockedTree, copy: &Contents, command: &str) -> Result<Moved> {
    let project = tree.project;
    let taken = snapshot::take_on(tree, Reason::Save, Occasion::Carry)?;
    write::ensure_held(tree, &taken)?;
    let mut now = taken.contents.clone();
    now.add_current_output(&project.store());
    let mut here = now.view(&project.repo)?;
    let mut there = copy.view(&project.repo)?;
    let mut paths = BTreeSet::new();
    let mut left = BTreeSet::new();
    for file in taken.inspection.shown_by_git() {
        let is_there = compare::is_the_same(project, &mut here, &mut there, &file)?
            && here.in_index(&file)? == there.in_index(&file)?;
        if is_there {
            paths.insert(file);
        } else {
            left.insert(file);
        }
    }

    let clean = Contents::clean(now.head.clone());
    let request = WriteRequest {
        now: &now,
        wanted: &clean,
        paths,
        newer: Newer::Replace,
        extent: Extent::WithEntries,
    };
    left.extend(
        write::plan(tree, &request)?
            .stage(tree, taken.inspection.began)?
            .write(tree)?,
    );
    let is_empty = request.paths.is_subset(&left);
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
                Class::Work(WorkKind::NestedRepository | WorkKind::Submodule)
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
