//! Giving a snapshot a name, for `wt save -m`.

use anyhow::Result;

use crate::git::Oid;
use crate::snapshot::{self, Reason};
use crate::state::LockedTree;
use crate::vault::{About, Label};

/// Takes a snapshot even of a clean checkout, and keeps it until it is forgotten.
pub fn name_the_present(tree: &mut LockedTree, name: &str) -> Result<Oid> {
    let snapshot = snapshot::take(tree, Reason::Save)?
        .complete()?
        .snapshot
        .clone();
    tree.add_label(Label::at(snapshot.stamp, About::Name(name.into())))?;
    Ok(snapshot.id)
}
