//! All that differs between two states, as the things that each have one author.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::BString;

use super::ignored::Ignored;
use crate::inspect::kind;
use crate::snapshot::Contents;
use crate::snapshot::compare::{self, Changed};
use crate::snapshot::manifest::Held;
use crate::state::Project;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Thing {
    /// A file of source, or a submodule.
    File(BString),
    /// A topmost ignored file or folder.
    Ignored(BString),
    /// HEAD, the index, an operation under way, and the empty folders.
    Rest,
}

impl Thing {
    pub fn path(&self) -> Option<&BString> {
        match self {
            Self::File(path) | Self::Ignored(path) => Some(path),
            Self::Rest => None,
        }
    }
}

pub struct Difference {
    pub files: Vec<Changed>,
    pub ignored: Vec<Ignored>,
    /// Whether HEAD, the index or an operation differs.
    pub in_git: bool,
    pub in_folders: bool,
}

impl Difference {
    pub fn between(project: &Project, before: &Contents, after: &Contents) -> Result<Self> {
        let mut files = compare::files(project, before, after)?;
        files.retain(|file| is_source(file, before, after) && !kind::is_editor_state(&file.path));
        let folders = |state: &Contents| state.manifest.only(&[Held::Folder, Held::Fifo]);
        Ok(Self {
            files,
            ignored: Ignored::between(project, before, after)?,
            in_git: before.head != after.head
                || compare::index_differs(before, after)
                || compare::operation_of(before) != compare::operation_of(after),
            in_folders: folders(before) != folders(after),
        })
    }

    pub fn things(self) -> BTreeSet<Thing> {
        let files = self.files.into_iter().map(|file| Thing::File(file.path));
        let ignored = self.ignored.into_iter().map(|it| Thing::Ignored(it.place));
        let rest = (self.in_git || self.in_folders).then_some(Thing::Rest);
        files.chain(ignored).chain(rest).collect()
    }

    pub fn keep_only(&mut self, things: &BTreeSet<Thing>) {
        self.files
            .retain(|file| things.contains(&Thing::File(file.path.clone())));
        self.ignored
            .retain(|it| things.contains(&Thing::Ignored(it.place.clone())));
        self.in_git &= things.contains(&Thing::Rest);
        self.in_folders &= things.contains(&Thing::Rest);
    }
}

/// In at least one of the two states, and left out of neither.
fn is_source(file: &Changed, before: &Contents, after: &Contents) -> bool {
    let sides = [(file.before, before), (file.after, after)];
    let pieces = sides.map(|(version, state)| (version, state.output_at(&file.path)));
    let is_left_out = pieces
        .iter()
        .any(|(version, piece)| version.is_none() && piece.is_some_and(|it| it.is_left_out()));
    let is_plain = pieces
        .iter()
        .any(|(version, piece)| version.is_some() && piece.is_none());
    file.place == compare::Place::Submodule || is_plain && !is_left_out
}
