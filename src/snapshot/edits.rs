//! The lists of changed files and of staged ones. A record has the name of the bytes in the store, and
//! the id that git would give them, by which they compare with what is committed.

use std::collections::BTreeMap;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::lists::{self, Record};
use crate::git::Oid;
use crate::git::trees::{Edits, Entry};
use crate::os::path;
use crate::vault::StoreKey;
use crate::vault::store::Store;

/// Where the store has the bytes of blobs that git may lack.
pub type Blobs = BTreeMap<Oid, StoreKey>;

/// `others` are blobs that are at no path, such as the sides of a conflict.
pub(super) fn records(edits: &Edits, others: &[Oid], blobs: &Blobs) -> Vec<Vec<u8>> {
    let ids = |id: &Oid| {
        let key = blobs.get(id).map_or("-".into(), |key| key.hex());
        format!("{key},{id}")
    };
    let encode = |kind: &[u8], mode: u32, id: &str, path: &[u8]| {
        Record {
            kind,
            number: &format!("{mode:o}"),
            id: id.as_bytes(),
            path,
        }
        .encode()
    };
    let at_paths = edits.iter().map(|(path, entry)| match entry {
        Some(entry) => encode(b"changed", entry.mode, &ids(&entry.id), path),
        None => encode(b"deleted", 0, "-", path),
    });
    at_paths
        .chain(others.iter().map(|id| encode(b"blob", 0, &ids(id), b"-")))
        .collect()
}

struct Line {
    path: Option<BString>,
    entry: Option<Entry>,
    key: Option<StoreKey>,
}

fn decode(record: Record) -> Option<Line> {
    let path = path::is_confined(record.path).then(|| BString::from(record.path))?;
    if record.kind == b"deleted" {
        return Some(Line {
            path: Some(path),
            entry: None,
            key: None,
        });
    }
    let (key, id) = record.id.split_once_str(",")?;
    let entry = Entry {
        mode: u32::from_str_radix(record.number, 8).ok()?,
        id: Oid::parse(id).ok()?,
    };
    Some(Line {
        path: (record.kind == b"changed").then_some(path),
        entry: Some(entry),
        key: StoreKey::parse(key).ok(),
    })
}

/// The list's blobs are added to `blobs`.
pub(super) fn read(store: &Store, list: Option<StoreKey>, blobs: &mut Blobs) -> Result<Edits> {
    let mut edits = Edits::new();
    let Some(list) = list else {
        return Ok(edits);
    };
    for line in lists::read(store, list, decode)? {
        blobs.extend(line.entry.map(|entry| entry.id).zip(line.key));
        edits.extend(line.path.map(|path| (path, line.entry)));
    }
    Ok(edits)
}

/// Paths at which two lists may differ, each with its stored bytes in both, where a list has any.
pub type Differences = BTreeMap<BString, [Option<StoreKey>; 2]>;

pub fn differences(store: &Store, lists: [Option<StoreKey>; 2]) -> Result<Differences> {
    let mut paths = Differences::new();
    for (side, lines) in lists::unshared(store, lists, decode)?
        .into_iter()
        .enumerate()
    {
        for line in lines {
            if let Some(path) = line.path {
                paths.entry(path).or_default()[side] = line.key;
            }
        }
    }
    Ok(paths)
}
