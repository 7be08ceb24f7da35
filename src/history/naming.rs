//! `wt save -m`.

use anyhow::Result;

use crate::git::Oid;
use crate::snapshot::{self, Reason, pins};
use crate::state::{About, Label, LockedTree};

/// Takes a snapshot even of a clean checkout, and keeps it until it is forgotten.
pub fn name_the_present(tree: &mut LockedTree, name: &str) -> Result<Oid> {
    let snapshot = snapshot::take(tree, Reason::Save)?
        .complete()?
        .snapshot
        .clone();
    tree.add_label(Label::at(snapshot.stamp, About::Name(name.into())))?;
    let (project, id) = (tree.project, tree.record.id);
    pins::pin_labelled(project, id, &snapshot::history(project, id)?).map(|()| snapshot.id)
}
