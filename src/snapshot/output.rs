//! A snapshot's output. Each piece has a list of its own, so that its copy can go while the snapshot stays.

use anyhow::Result;
use bstr::BString;

use super::lists::{self, Record};
use super::manifest::Manifest;
use crate::inspect::database;
use crate::os::path;
use crate::vault::StoreKey;
use crate::vault::store::Store;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// A folder, a file or a database.
    pub root: BString,
    pub files: u64,
    pub bytes: u64,
    pub holder: Holder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// This list names its files, for as long as they are kept.
    Store(StoreKey),
    /// The tree was being removed, so no copy was made.
    Trash,
    /// The same for work that is no output, since the disk had no room for a copy.
    TrashForLackOfRoom,
    /// It is in the main checkout, and too large to copy. Its files are not even counted.
    Nobody,
}

impl Output {
    /// Of these files and sizes. A database's side files come and go, so they do not count.
    pub(super) fn new<'f>(
        root: &[u8],
        files: impl Iterator<Item = (&'f BString, u64)>,
        holder: Holder,
    ) -> Self {
        let is_a_side_file = |file: &BString| *file != root && database::main_of(file) == root;
        let sizes: Vec<u64> = files
            .filter(|(file, _)| !is_a_side_file(file))
            .map(|(_, size)| size)
            .collect();
        Self {
            root: root.into(),
            files: sizes.len() as u64,
            bytes: sizes.iter().sum(),
            holder,
        }
    }

    pub fn list(&self) -> Option<StoreKey> {
        match self.holder {
            Holder::Store(list) => Some(list),
            Holder::Trash | Holder::TrashForLackOfRoom | Holder::Nobody => None,
        }
    }

    /// None unless the store has every one of its files.
    pub fn stored_files(&self, store: &Store) -> Option<Manifest> {
        Manifest::read(store, self.list()?)
            .ok()
            .filter(|files| files.keys().all(|key| store.has(key)))
    }

    /// The root, and the side files that it has if it is a database.
    pub fn paths(&self) -> [BString; 5] {
        database::family(&self.root)
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let kind = match self.holder {
            Holder::Store(_) | Holder::Trash => "output",
            Holder::TrashForLackOfRoom => "work",
            Holder::Nobody => "left-out",
        };
        let (number, id) = (
            format!("{},{}", self.files, self.bytes),
            self.list().map_or("-".into(), StoreKey::hex),
        );
        Record {
            kind: kind.as_bytes(),
            number: &number,
            id: id.as_bytes(),
            path: &self.root,
        }
        .encode()
    }

    fn decode(record: Record) -> Option<Self> {
        let holder = match (record.kind, record.id) {
            (b"output", b"-") => Holder::Trash,
            (b"output", list) => Holder::Store(StoreKey::parse(list).ok()?),
            (b"work", b"-") => Holder::TrashForLackOfRoom,
            (b"left-out", b"-") => Holder::Nobody,
            _ => return None,
        };
        let (files, bytes) = record.number.split_once(',')?;
        let (files, bytes) = (files.parse().ok()?, bytes.parse().ok()?);
        path::is_confined(record.path).then(|| Self {
            root: record.path.into(),
            files,
            bytes,
            holder,
        })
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
