//! What the engine is asked to do.

use std::collections::BTreeSet;

use super::Newer;
use crate::name::RepoPath;
use crate::snapshot::Contents;
use crate::state::Move;

pub struct WriteRequest<'a> {
    /// The checkout as it is. Git or a snapshot must hold whatever of this is to be replaced.
    pub now: &'a Contents,
    pub wanted: &'a Contents,
    /// The files to make as `wanted` has them.
    pub paths: BTreeSet<RepoPath>,
    pub newer: Newer,
    pub extent: Extent,
}

/// What is written besides those files.
#[derive(PartialEq)]
pub enum Extent {
    FilesAlone,
    /// Their entries in the index.
    WithEntries,
    /// The index, empty folders, and an operation that was under way.
    AllButHead,
    /// HEAD too, with these moves of branches.
    Checkout(Vec<Move>),
}

impl WriteRequest<'_> {
    pub(super) fn is_for_the_whole(&self) -> bool {
        matches!(self.extent, Extent::AllButHead | Extent::Checkout(_))
    }

    /// Whether HEAD is, or will be, at the commit on which `wanted` stands.
    pub fn is_same_start(&self) -> bool {
        matches!(self.extent, Extent::Checkout(_))
            || self.now.head.commit == self.wanted.head.commit
    }
}
