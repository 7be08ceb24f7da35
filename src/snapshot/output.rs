//! A piece of data or output. A snapshot names each piece, and its copy can go while the snapshot stays.
//!
//! A piece is a topmost ignored file or folder. A large file or a database in a folder is a piece by itself.

use anyhow::Result;
use bstr::{BStr, ByteSlice};

use super::keys::CopyKey;
use super::lists::{self, ListRecord};
use super::manifest::{self, Held, Manifest, ManifestLine};
use crate::git::{Algorithm, Hasher};
use crate::inspect::{LARGE, database, kind};
use crate::name::RepoPath;
use crate::os::files::Stat;
use crate::os::path;
use crate::state::{FileKind, Stamp};
use crate::vault::StoreKey;
use crate::vault::store::{Store, StoreWriter};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// A folder, a file or a database.
    pub root: RepoPath,
    /// Source is a piece only where the snapshot has no copy of it as it was.
    pub kind: FileKind,
    /// How much of the root is the topmost ignored file or folder.
    pub top_length: usize,
    /// This and the next four say what was on disk, whatever the snapshot has a copy of.
    pub files: u64,
    pub bytes: u64,
    /// It has too many files to look at, or cannot be read. `files` and `bytes` are then the least that it has.
    pub is_uncounted: bool,
    /// When its newest file was written.
    pub modified: Stamp,
    /// A hash of the names, sizes, modes and times of its files.
    pub digest: u64,
    pub holder: Holder,
    /// If the holder has it only as it was earlier: when that was.
    pub older_copy: Option<Stamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// This list names its files, for as long as they are kept.
    Store(StoreKey),
    /// It is one file or link, which needs no list.
    OneFile(OneFile),
    /// The tree was being removed, so no copy was made.
    Trash,
    /// The same for what a removal does copy, since the disk had no room.
    TrashForLackOfRoom,
    /// It was left out.
    Nobody,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OneFile {
    key: StoreKey,
    is_link: bool,
    mode: u32,
    modified: Option<(i64, u32)>,
}

impl Holder {
    /// For these stored files. The keys of a list that is written are added to `keys`.
    pub(super) fn of(
        root: &[u8],
        files: &Manifest,
        writer: &mut StoreWriter,
        keys: &mut Vec<StoreKey>,
    ) -> Result<Self> {
        if let [line] = files.0.as_slice()
            && line.path == root
            && let Some(key) = line.key
        {
            return Ok(Self::OneFile(OneFile {
                key,
                is_link: line.held == Held::Link,
                mode: line.mode,
                modified: line.modified,
            }));
        }
        let list = lists::write(writer, files.records(), keys)?;
        Ok(list.map_or(Self::Nobody, Self::Store))
    }
}

impl Output {
    /// Of these files, which are in order. It has no holder yet.
    pub(super) fn describe<'f>(
        root: &[u8],
        kind: FileKind,
        files: impl Iterator<Item = (&'f RepoPath, Stat)>,
    ) -> Self {
        let mut piece = Self::empty(root, kind);
        let mut hasher = Hasher::new(Algorithm::Sha256);
        for (file, stat) in files.filter(|(_, stat)| stat.has_content()) {
            // A database's side files come and go, and a mere reader writes to the `-shm`.
            let is_a_side_file = *file != root && database::main_of(file) == root;
            if is_a_side_file && (stat.size == 0 || file.ends_with(b"-shm")) {
                continue;
            }
            if !is_a_side_file {
                piece.files += 1;
                piece.bytes += stat.size;
            }
            // A link does not come back with its time.
            let (seconds, nanoseconds) = if stat.is_link() {
                (0, 0)
            } else {
                stat.modified
            };
            piece.modified = piece.modified.max(Stamp::of_file((seconds, nanoseconds)));
            hasher.update(file);
            hasher.update(&stat.size.to_le_bytes());
            hasher.update(&stat.mode.to_le_bytes());
            hasher.update(&seconds.to_le_bytes());
            hasher.update(&nanoseconds.to_le_bytes());
        }
        let hash = hasher.finish();
        let start = hash.as_bytes().first_chunk().copied().unwrap_or_default();
        piece.digest = u64::from_be_bytes(start);
        piece
    }

    pub fn empty(root: &[u8], kind: FileKind) -> Self {
        Self {
            root: root.into(),
            kind,
            top_length: root.len(),
            files: 0,
            bytes: 0,
            is_uncounted: false,
            modified: Stamp(0),
            digest: 0,
            holder: Holder::Nobody,
            older_copy: None,
        }
    }

    /// The topmost ignored file or folder that it is, or is part of.
    pub fn top(&self) -> &BStr {
        self.root
            .get(..self.top_length)
            .unwrap_or(&self.root)
            .as_bstr()
    }

    /// What stands for its copy in the store, which may have gone since.
    pub fn copy(&self) -> Option<CopyKey> {
        match self.holder {
            Holder::Store(list) => Some(CopyKey::List(list)),
            Holder::OneFile(file) => Some(CopyKey::File(file.key)),
            Holder::Trash | Holder::TrashForLackOfRoom | Holder::Nobody => None,
        }
    }

    pub fn is_in(&self, store: &Store) -> bool {
        self.copy().is_some_and(|copy| store.has(copy.key()))
    }

    /// Whether the snapshot lacks it as it was on disk. It may have an older copy.
    pub fn is_left_out(&self) -> bool {
        self.holder == Holder::Nobody || self.older_copy.is_some()
    }

    pub fn is_large(&self) -> bool {
        self.bytes > LARGE || self.is_uncounted
    }

    /// Such data is compared, searched and undone file by file, as source is.
    pub fn is_small_data(&self) -> bool {
        self.kind == FileKind::Data && !self.is_large() && !database::is_named_like_one(&self.root)
    }

    /// The files of small data, if the store has them as they were.
    pub fn small_data(&self, store: &Store) -> Option<Manifest> {
        self.is_small_data().then(|| self.current_files(store))?
    }

    /// Whether the disk had the same at both times, even if one of the two was left out.
    pub fn is_as(&self, other: &Self) -> bool {
        let look = |it: &Self| (it.files, it.bytes, it.modified, it.digest);
        let are_both_copied = [self, other]
            .iter()
            .all(|it| it.copy().is_some() && !it.is_left_out());
        look(self) == look(other) && (!are_both_copied || self.holder == other.holder)
    }

    /// The files that its copy names. None once that has gone.
    pub fn listed_files(&self, store: &Store) -> Result<Option<Manifest>> {
        match self.holder {
            _ if !self.is_in(store) => Ok(None),
            Holder::Store(list) => Manifest::read(store, list).map(Some),
            Holder::OneFile(file) => Ok(Some(Manifest(vec![ManifestLine {
                held: if file.is_link { Held::Link } else { Held::File },
                path: self.root.clone(),
                mode: file.mode,
                key: Some(file.key),
                id: None,
                modified: file.modified,
            }]))),
            Holder::Trash | Holder::TrashForLackOfRoom | Holder::Nobody => Ok(None),
        }
    }

    /// None unless the store has every one of its files.
    pub fn stored_files(&self, store: &Store) -> Option<Manifest> {
        self.listed_files(store)
            .ok()?
            .filter(|files| files.keys().all(|key| store.has(key)))
    }

    /// The same, but none for an older copy.
    pub fn current_files(&self, store: &Store) -> Option<Manifest> {
        (!self.is_left_out()).then(|| self.stored_files(store))?
    }

    /// The root, and the side files that it has if it is a database.
    pub fn paths(&self) -> [RepoPath; 5] {
        database::family(&self.root)
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut number = format!(
            "{}{},{},{},{},{},{:x},{}",
            self.files,
            if self.is_uncounted { "+" } else { "" },
            self.bytes,
            self.kind.name(),
            self.top_length,
            self.modified.0,
            self.digest,
            self.older_copy.map_or("-".into(), |it| it.0.to_string()),
        );
        let (kind, id) = match self.holder {
            Holder::Store(list) => ("output", list.hex()),
            Holder::OneFile(file) => {
                number += &format!(",{:03o}", file.mode);
                let kind = if file.is_link { "one-link" } else { "one-file" };
                (kind, manifest::with_time(file.key, file.modified))
            }
            Holder::Trash => ("output", "-".into()),
            Holder::TrashForLackOfRoom => ("work", "-".into()),
            Holder::Nobody => ("left-out", "-".into()),
        };
        ListRecord {
            kind: kind.as_bytes(),
            number: &number,
            id: id.as_bytes(),
            path: &self.root,
        }
        .encode()
    }

    fn decode(record: ListRecord) -> Option<Self> {
        let mut fields = record.number.split(',');
        let files = fields.next()?;
        let mut piece = Self {
            files: files.trim_end_matches('+').parse().ok()?,
            is_uncounted: files.ends_with('+'),
            bytes: fields.next()?.parse().ok()?,
            ..Self::empty(record.path, kind::by_name(record.path))
        };
        // A record of format 2 ends here.
        if let Some(kind) = fields.next() {
            piece.kind = FileKind::named(kind)?;
            piece.top_length = fields.next()?.parse().ok()?;
            piece.modified = Stamp(fields.next()?.parse().ok()?);
            piece.digest = u64::from_str_radix(fields.next()?, 16).ok()?;
            piece.older_copy = fields.next()?.parse().ok().map(Stamp);
        }
        piece.holder = match (record.kind, record.id) {
            (b"output", b"-") => Holder::Trash,
            (b"output", list) => Holder::Store(StoreKey::parse(list).ok()?),
            (b"one-file" | b"one-link", id) => {
                let (key, modified) = manifest::key_and_time(id)?;
                Holder::OneFile(OneFile {
                    key,
                    is_link: record.kind == b"one-link",
                    mode: u32::from_str_radix(fields.next()?, 8).ok()?,
                    modified,
                })
            }
            (b"work", b"-") => Holder::TrashForLackOfRoom,
            (b"left-out", b"-") => Holder::Nobody,
            _ => return None,
        };
        path::is_confined(record.path).then_some(piece)
    }

    /// In the order of their roots.
    pub(super) fn read_all(store: &Store, key: StoreKey) -> Result<Vec<Self>> {
        lists::read(store, key, Self::decode)
    }

    /// `all` are in the order of their roots.
    pub fn find<'o>(all: &'o [Self], root: &[u8]) -> Option<&'o Self> {
        all.get(
            all.binary_search_by(|output| output.root.as_slice().cmp(root))
                .ok()?,
        )
    }
}
