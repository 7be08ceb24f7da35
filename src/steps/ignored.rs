//! The data and output of a state, by topmost ignored file or folder. Each changes and goes back as a whole.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use anyhow::Result;
use bstr::{BStr, ByteSlice};

use crate::inspect::{database, kind};
use crate::name::RepoPath;
use crate::os::{files, path};
use crate::snapshot::manifest::ManifestLine;
use crate::snapshot::{Contents, Output, View};
use crate::state::{FileKind, Project};
use crate::vault::store::Store;

pub type IgnoredFiles = BTreeMap<RepoPath, ManifestLine>;

/// What one state has at one such place. None if nothing was there.
#[derive(Clone, Debug, Default)]
pub struct Pieces(pub Vec<Output>);

/// The place that a piece is part of. A side file is part of its database.
pub fn place_of(piece: &Output) -> &BStr {
    database::unit_of(piece.top()).as_bstr()
}

impl Pieces {
    pub fn by_place(state: &Contents) -> BTreeMap<&BStr, Self> {
        let mut places: BTreeMap<&BStr, Self> = BTreeMap::new();
        for piece in &state.outputs {
            if !kind::is_editor_state(&piece.root) {
                places
                    .entry(place_of(piece))
                    .or_default()
                    .0
                    .push(piece.clone());
            }
        }
        places
    }

    /// None unless the store has all of them as they were.
    pub fn files(&self, store: &Store) -> Option<IgnoredFiles> {
        let mut files = IgnoredFiles::new();
        for piece in &self.0 {
            let lines = piece.current_files(store)?;
            let lines = lines
                .0
                .into_iter()
                .filter(|line| !kind::is_editor_state(&line.path));
            files.extend(lines.map(|line| (line.path.clone(), line)));
        }
        Some(files)
    }

    pub fn left_out(&self) -> impl Iterator<Item = &Output> {
        self.0.iter().filter(|piece| piece.is_left_out())
    }

    fn sum(&self, of: impl Fn(&Output) -> u64) -> u64 {
        self.0.iter().map(of).sum()
    }

    /// Whether files have gone since, and none was made or rewritten. A log may have grown.
    pub fn has_only_lost_files_by(&self, later: &Self, store: &Store) -> bool {
        let Some((old, new)) = self.files(store).zip(later.files(store)) else {
            let newest = |it: &Self| it.0.iter().map(|piece| piece.modified).max();
            return later.sum(|it| it.files) < self.sum(|it| it.files)
                && newest(later) <= newest(self);
        };
        let (lost, written): (Vec<_>, Vec<_>) = differing(&old, &new)
            .into_iter()
            .partition(|file| !new.contains_key(*file));
        !lost.is_empty()
            && written
                .iter()
                .all(|file| has_grown(store, file, &old, &new))
    }

    /// Whether the files had the same content.
    pub fn is_as(&self, other: &Self, store: &Store) -> bool {
        let mut pairs = self.0.iter().zip(&other.0);
        if self.0.len() == other.0.len() && pairs.all(|(one, two)| one.is_as(two)) {
            return true;
        }
        let both = self.files(store).zip(other.files(store));
        both.is_some_and(|(one, two)| differing(&one, &two).is_empty())
    }
}

/// The files that differ.
fn differing<'f>(before: &'f IgnoredFiles, after: &'f IgnoredFiles) -> Vec<&'f RepoPath> {
    let content = |files: &IgnoredFiles, file: &RepoPath| {
        let line = files.get(file)?;
        let is_a_readers = database::is_a_readers(file, line.key);
        (!is_a_readers).then_some((line.held, line.key, line.mode))
    };
    let new = after.keys().filter(|file| !before.contains_key(*file));
    let all = before.keys().chain(new);
    all.filter(|file| content(before, file) != content(after, file))
        .collect()
}

/// How one such place differs between two states.
#[derive(Clone, Debug)]
pub struct Ignored {
    pub place: RepoPath,
    /// Source is here only if one of the two states has no copy of it.
    pub kind: FileKind,
    pub before: Pieces,
    pub after: Pieces,
    /// Whether the earlier state has it as plain source, and the later one left it out.
    pub was_plain: bool,
    /// The same the other way round.
    pub is_plain: bool,
}

impl Ignored {
    /// What has only come to be ignored or saved, or ceased to be, has not changed.
    pub fn between(project: &Project, before: &Contents, after: &Contents) -> Result<Vec<Self>> {
        if before.outputs == after.outputs {
            return Ok(Vec::new());
        }
        let store = project.store();
        let mut old = Pieces::by_place(before);
        let mut pairs = Vec::new();
        for (place, pieces) in Pieces::by_place(after) {
            pairs.push((place, old.remove(place).unwrap_or_default(), pieces));
        }
        pairs.extend(
            old.into_iter()
                .map(|(place, it)| (place, it, Pieces::default())),
        );

        let mut old_view = before.view(&project.repo)?;
        let mut new_view = after.view(&project.repo)?;
        let mut found = Vec::new();
        for (place, old, new) in pairs {
            let kinds = old.0.iter().chain(&new.0).map(|piece| piece.kind);
            let kind = kinds.min().unwrap_or(FileKind::Output);
            let is_unknown = !old_view.has_seen(place)? || !new_view.has_seen(place)?;
            let has_files = |view: &mut View| {
                Ok::<_, anyhow::Error>(
                    !view.files_at(place)?.keys().all(|it| kind::is_precious(it)),
                )
            };
            let was_plain =
                old.0.is_empty() && new.left_out().next().is_some() && has_files(&mut old_view)?;
            let is_plain =
                new.0.is_empty() && old.left_out().next().is_some() && has_files(&mut new_view)?;
            let has_only_moved = match (old.0.as_slice(), new.0.as_slice()) {
                // A snapshot copies whatever is as the one before has it, so what it leaves out has changed.
                _ if was_plain => kind == FileKind::Output,
                _ if is_plain => {
                    kind == FileKind::Output
                        || old
                            .left_out()
                            .all(|it| it.is_uncounted || after.has_caught_up_with(it))
                }
                ([], pieces) => are_source_in(&mut old_view, pieces, &store)?,
                (pieces, []) => are_source_in(&mut new_view, pieces, &store)?,
                _ => false,
            };
            if !is_unknown && !has_only_moved && !old.is_as(&new, &store) {
                found.push(Self {
                    place: place.into(),
                    kind,
                    before: old,
                    after: new,
                    was_plain,
                    is_plain,
                });
            }
        }
        Ok(found)
    }

    /// A side file that goes by itself does not count.
    pub fn is_deleted(&self) -> bool {
        let is_no_side_file = |piece: &Output| piece.top() == self.place;
        self.after.0.is_empty() && !self.is_plain && self.before.0.iter().any(is_no_side_file)
    }

    /// As a log grows. A database's journal grows too, but that changes its rows. Where the later state has no
    /// copy, the files under `root` tell.
    pub fn was_only_appended_to(&self, store: &Store, root: &Path) -> bool {
        let Some(old) = self.before.files(store) else {
            return false;
        };
        if let Some(new) = self.after.files(store) {
            return differing(&old, &new)
                .into_iter()
                .all(|file| has_grown(store, file, &old, &new));
        }
        let length_on_disk = |line: &ManifestLine| {
            let file = path::under(root, &line.path);
            let is_no_side_file = database::main_of(&line.path) == line.path;
            length_if_it_starts_with(&file, &store.file(line.key?)).filter(|_| is_no_side_file)
        };
        let bytes = self.after.sum(|it| it.bytes);
        self.after.sum(|it| it.files) == self.before.sum(|it| it.files)
            && bytes > self.before.sum(|it| it.bytes)
            && old.values().map(length_on_disk).sum::<Option<u64>>() >= Some(bytes)
    }
}

/// Whether the other state has all these files, but not as pieces.
fn are_source_in(view: &mut View, pieces: &[Output], store: &Store) -> Result<bool> {
    for piece in pieces {
        let Some(lines) = piece.current_files(store) else {
            if view
                .files_at(&piece.root)?
                .keys()
                .all(|file| kind::is_precious(file))
            {
                return Ok(false);
            }
            continue;
        };
        for line in lines.0 {
            if view.version(&line.path)?.is_none() {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

fn has_grown(store: &Store, file: &RepoPath, old: &IgnoredFiles, new: &IgnoredFiles) -> bool {
    let copy = |files: &IgnoredFiles| Some(store.file(files.get(file)?.key?));
    let copies = copy(old).zip(copy(new));
    database::main_of(file) == *file
        && copies.is_some_and(|(start, whole)| {
            start != whole && length_if_it_starts_with(&whole, &start).is_some()
        })
}

/// Nothing starts with an empty file, since any first content would then pass for appended.
fn length_if_it_starts_with(whole: &Path, start: &Path) -> Option<u64> {
    let mut start = files::open(start).ok()?;
    let mut whole = files::open(whole).ok()?;
    let mut left = start.metadata().ok()?.len();
    let length = whole.metadata().ok()?.len();
    if left == 0 && length > 0 || left > length {
        return None;
    }
    let mut blocks = [vec![0; 1 << 16], vec![0; 1 << 16]];
    while left > 0 {
        let size = left.min(1 << 16) as usize;
        start.read_exact(&mut blocks[0][..size]).ok()?;
        whole.read_exact(&mut blocks[1][..size]).ok()?;
        if blocks[0] != blocks[1] {
            return None;
        }
        left -= size as u64;
    }
    Some(length)
}
