//! The data and output of a state, by topmost ignored file or folder. Each changes and goes back as a whole.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};

use crate::inspect::{database, kind};
use crate::os::files;
use crate::snapshot::manifest::Line;
use crate::snapshot::{Contents, Output, View};
use crate::state::{FileKind, Project};
use crate::vault::StoreKey;
use crate::vault::store::Store;

pub type IgnoredFiles = BTreeMap<BString, Line>;

/// What one state has at one such place. None if nothing was there.
#[derive(Clone, Debug, Default)]
pub struct Pieces(pub Vec<Output>);

/// The place that a piece is part of. A side file is part of its database.
pub fn place_of(piece: &Output) -> &BStr {
    database::main_of(piece.top()).as_bstr()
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
            let lines = piece.stored_files(store).filter(|_| !piece.is_left_out())?;
            let lines = lines
                .0
                .into_iter()
                .filter(|line| !kind::is_editor_state(&line.path));
            files.extend(lines.map(|line| (line.path.clone(), line)));
        }
        Some(files)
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

/// The files that differ. A mere reader of a database makes an index and an empty log, which do not count.
fn differing<'f>(before: &'f IgnoredFiles, after: &'f IgnoredFiles) -> Vec<&'f BString> {
    let empty = Some(StoreKey::of(b""));
    let content = |files: &IgnoredFiles, file: &BString| {
        let line = files.get(file)?;
        let is_a_side_file = database::main_of(file) != *file;
        let is_a_readers = is_a_side_file && (file.ends_with(b"-shm") || line.key == empty);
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
    pub place: BString,
    /// Source is here only if one of the two states has no copy of it.
    pub kind: FileKind,
    pub before: Pieces,
    pub after: Pieces,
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
            let has_only_moved = match (old.0.as_slice(), new.0.as_slice()) {
                ([], pieces) if kind != FileKind::Source => {
                    are_source_in(&mut old_view, pieces, &store)?
                }
                (pieces, []) => are_source_in(&mut new_view, pieces, &store)?,
                _ => false,
            };
            if !is_unknown && !has_only_moved && !old.is_as(&new, &store) {
                found.push(Self {
                    place: place.into(),
                    kind,
                    before: old,
                    after: new,
                });
            }
        }
        Ok(found)
    }

    pub fn is_deleted(&self) -> bool {
        self.after.0.is_empty()
    }

    /// Whether files went, and none was written.
    pub fn has_only_lost_files(&self, store: &Store) -> bool {
        let both = || self.before.files(store).zip(self.after.files(store));
        self.is_deleted()
            || both().is_some_and(|(old, new)| {
                differing(&old, &new)
                    .iter()
                    .all(|file| !new.contains_key(*file))
            })
    }

    /// As a log grows. A database's journal grows too, but that changes its rows.
    pub fn was_only_appended_to(&self, store: &Store) -> bool {
        let Some((old, new)) = self.before.files(store).zip(self.after.files(store)) else {
            return false;
        };
        differing(&old, &new).into_iter().all(|file| {
            let key = |files: &IgnoredFiles| files.get(file)?.key;
            let keys = key(&old).zip(key(&new));
            database::main_of(file) == *file
                && keys.is_some_and(|(start, whole)| starts_with(store, whole, start))
        })
    }
}

/// Whether the other state has all these files, but not as pieces.
fn are_source_in(view: &mut View, pieces: &[Output], store: &Store) -> Result<bool> {
    for piece in pieces {
        let Some(lines) = piece.stored_files(store).filter(|_| !piece.is_left_out()) else {
            let files = view.files_at(&piece.root)?;
            if files.keys().all(|file| kind::is_precious(file)) {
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

fn starts_with(store: &Store, whole: StoreKey, start: StoreKey) -> bool {
    let compare = || -> Result<bool> {
        let mut start = files::open(&store.file(start))?;
        let mut whole = files::open(&store.file(whole))?;
        let mut left = start.metadata()?.len();
        if left == 0 || left >= whole.metadata()?.len() {
            return Ok(false);
        }
        let mut blocks = [vec![0; 1 << 16], vec![0; 1 << 16]];
        while left > 0 {
            let length = left.min(1 << 16) as usize;
            start.read_exact(&mut blocks[0][..length])?;
            whole.read_exact(&mut blocks[1][..length])?;
            if blocks[0] != blocks[1] {
                return Ok(false);
            }
            left -= length as u64;
        }
        Ok(true)
    };
    compare().unwrap_or(false)
}
