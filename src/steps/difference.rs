//! All that differs between two states, as the things that each have one author.

use std::collections::BTreeSet;

use anyhow::Result;

use super::ignored::Ignored;
use super::submodules;
use crate::git::locate::Location;
use crate::inspect::{EVERYWHERE, database, kind};
use crate::name::RepoPath;
use crate::os::path::{self, Footprint};
use crate::snapshot::Contents;
use crate::snapshot::compare::{self, Changed};
use crate::snapshot::manifest::Held;
use crate::state::{FileKind, Project};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Thing {
    /// A file of source with its side files, a submodule, or a folder of source that was left out.
    File(RepoPath),
    /// A topmost ignored file or folder.
    Ignored(RepoPath),
    /// HEAD, the index, an operation under way, and the empty folders.
    Rest,
}

impl Thing {
    fn of_file(file: &[u8]) -> Self {
        Self::File(database::unit_of(file).into())
    }

    fn of_ignored(ignored: &Ignored) -> Self {
        match ignored.kind {
            FileKind::Source => Self::File(ignored.place.clone()),
            FileKind::Data | FileKind::Output => Self::Ignored(ignored.place.clone()),
        }
    }

    pub fn path(&self) -> Option<&RepoPath> {
        match self {
            Self::File(path) | Self::Ignored(path) => Some(path),
            Self::Rest => None,
        }
    }
}

pub struct Difference {
    pub files: Vec<Changed>,
    pub ignored: Vec<Ignored>,
    /// Source that has changed, and that one of the two states did not read.
    pub unread: BTreeSet<RepoPath>,
    /// Whether HEAD, the index or an operation differs.
    pub in_git: bool,
    pub in_folders: bool,
}

impl Difference {
    pub fn between(project: &Project, before: &Contents, after: &Contents) -> Result<Self> {
        let mut files = changed_files(project, before, after)?;
        files.retain(|file| is_source(file, before, after) && !kind::is_editor_state(&file.path));
        files.extend(new_repositories(project, before, after));
        let outdated = after.manifest.all(Held::Outdated).map(|line| &line.path);
        let newly_outdated = outdated.filter(|file| !before.is_outdated(file));
        let mut unread: BTreeSet<RepoPath> = newly_outdated.cloned().collect();
        if before.manifest.all(Held::Outdated).next().is_some() {
            let paths = files.iter().map(|file| &file.path);
            unread.extend(paths.filter(|file| before.is_outdated(file)).cloned());
        }
        let folders = |state: &Contents| state.manifest.only(&[Held::Folder, Held::Fifo]);
        Ok(Self {
            files,
            unread,
            ignored: Ignored::between(project, before, after)?,
            in_git: before.head != after.head
                || compare::index_differs(before, after)
                || compare::operation_of(before) != compare::operation_of(after),
            in_folders: folders(before) != folders(after),
        })
    }

    pub fn things(self) -> BTreeSet<Thing> {
        let files = self.files.iter().map(|file| &file.path).chain(&self.unread);
        let files = files.map(|file| Thing::of_file(file));
        let ignored = self.ignored.iter().map(Thing::of_ignored);
        let rest = (self.in_git || self.in_folders).then_some(Thing::Rest);
        files.chain(ignored).chain(rest).collect()
    }

    /// `all` are the things that anybody changed meanwhile. What is none of them has changed its kind on the
    /// way, as by a new ignore rule, and goes with the things in its place.
    pub fn keep_only(&mut self, things: &BTreeSet<Thing>, all: &BTreeSet<Thing>) {
        let own = footprint(things.iter());
        let others = footprint(all.difference(things));
        let keeps = |thing: Thing| {
            things.contains(&thing)
                || thing
                    .path()
                    .is_some_and(|it| own.touches(it) && !others.touches(it))
        };
        self.files.retain(|file| keeps(Thing::of_file(&file.path)));
        self.unread.retain(|file| keeps(Thing::of_file(file)));
        self.ignored.retain(|it| keeps(Thing::of_ignored(it)));
        self.in_git &= things.contains(&Thing::Rest);
        self.in_folders &= things.contains(&Thing::Rest);
    }
}

fn footprint<'t>(things: impl Iterator<Item = &'t Thing>) -> Footprint<'t> {
    Footprint::of(things.filter_map(Thing::path).map(|path| path.as_slice()))
}

/// With the files in submodules, and without the traces of a database's reader.
pub fn changed_files(
    project: &Project,
    before: &Contents,
    after: &Contents,
) -> Result<Vec<Changed>> {
    let mut files = compare::files(project, before, after)?;
    let is_a_readers = |file: &Changed| {
        let versions = [(file.before, before), (file.after, after)];
        let mut keys = versions
            .into_iter()
            .filter_map(|(version, state)| Some(state.key_of(version?)));
        database::unit_of(&file.path) != file.path
            && keys.all(|key| database::is_a_readers(&file.path, key))
    };
    let written = files.iter().filter(|file| !is_a_readers(file));
    let written: BTreeSet<Thing> = written.map(|file| Thing::of_file(&file.path)).collect();
    files.retain(|file| written.contains(&Thing::of_file(&file.path)));
    submodules::open(project, before, after, &mut files)?;
    Ok(files)
}

/// A plain folder's snapshots do not look into a repository, so they cannot tell what became of its files.
fn new_repositories(project: &Project, before: &Contents, after: &Contents) -> Vec<Changed> {
    let was_unseen = |folder: &RepoPath| {
        before
            .manifest
            .all(Held::Unseen)
            .any(|it| it.path == *folder || it.path == EVERYWHERE)
    };
    let is_a_repository =
        |folder: &RepoPath| Location::at(&path::under(project.repo.anchor(), folder)).is_some();
    let unseen = after.manifest.all(Held::Unseen).map(|line| &line.path);
    unseen
        .filter(|folder| {
            project.repo.is_plain()
                && *folder != EVERYWHERE
                && !was_unseen(folder)
                && is_a_repository(folder)
        })
        .map(|folder| Changed::of_submodule(folder.clone()))
        .collect()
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
    file.place == compare::ChangeSite::Submodule || is_plain && !is_left_out
}
