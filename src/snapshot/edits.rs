//! The lists of changed files and of staged ones. A record has the name of the bytes in the store, and
//! the id that git would give them, by which they compare with what is committed.

use std::collections::BTreeMap;

use anyhow::Result;
use bstr::ByteSlice;

use super::comparer::Comparer;
use super::lists::{self, ListRecord};
use crate::git::Oid;
use crate::git::objects::trees::{Edits, TreeEntry};
use crate::name::RepoPath;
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
        ListRecord {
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
    path: Option<RepoPath>,
    entry: Option<TreeEntry>,
    key: Option<StoreKey>,
}

fn decode(record: ListRecord) -> Option<Line> {
    let path = path::is_confined(record.path).then(|| RepoPath::from(record.path))?;
    if record.kind == b"deleted" {
        return Some(Line {
            path: Some(path),
            entry: None,
            key: None,
        });
    }
    let (key, id) = record.id.split_at(record.id.find_byte(b',')?);
    let entry = TreeEntry {
        mode: u32::from_str_radix(record.number, 8).ok()?,
        id: Oid::parse(&id[1..]).ok()?,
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
pub type Differences = BTreeMap<RepoPath, [Option<StoreKey>; 2]>;

/// Finds them at some places, or with none anywhere. As with a [`Comparer`], that is only for listings.
pub struct Differ<'a> {
    comparer: Comparer<'a>,
    places: &'a [RepoPath],
    /// A part that begins before the places and ends after them. The paths of a list are in order, so two lists
    /// that have it do not differ there.
    around: Option<StoreKey>,
}

impl<'a> Differ<'a> {
    pub fn new(store: &'a Store, places: &'a [RepoPath]) -> Self {
        Self {
            comparer: Comparer::new(store),
            places,
            around: None,
        }
    }

    /// The older list comes first.
    pub fn between(&mut self, lists: [Option<StoreKey>; 2]) -> Result<Differences> {
        let mut paths = Differences::new();
        if let ([Some(older), Some(newer)], Some(part)) = (lists, self.around)
            && self.comparer.share([older, newer], part)?
        {
            return Ok(paths);
        }
        let places = self.places;
        let note = |part, [first, last]: [ListRecord; 2]| {
            let is_inside = |place: &RepoPath| {
                first.path < &place[..] && &place[..] < last.path && !last.path.starts_with(place)
            };
            let have_paths = [&first, &last].map(|it| matches!(it.kind, b"changed" | b"deleted"));
            if have_paths == [true; 2] && !places.is_empty() && places.iter().all(is_inside) {
                self.around = Some(part);
            }
        };
        let is_wanted = |file: &RepoPath| {
            places.is_empty() || places.iter().any(|place| path::is_within(place, file))
        };
        let sides = self.comparer.unshared(lists, decode, note)?;
        for (side, lines) in sides.into_iter().enumerate() {
            for line in lines {
                if let Some(path) = line.path.filter(is_wanted) {
                    paths.entry(path).or_default()[side] = line.key;
                }
            }
        }
        Ok(paths)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::Algorithm;
    use crate::git::objects::pack::Writes;
    use crate::vault::store::StoreWriter;

    #[test]
    fn a_differ_finds_what_comparing_whole_lists_finds() {
        let vault = tempfile::tempdir().unwrap();
        let store = Store::in_vaults(&[vault.path().into()]);
        std::fs::create_dir(vault.path().join("store")).unwrap();
        let mut writer = StoreWriter::new(vault.path().join("store"), Writes::ToDisk);
        let mut random = fastrand::Rng::with_seed(1);
        let name = |number: usize| RepoPath::from(format!("{}/{}", number / 10, number % 10));
        let mut edits = Edits::new();
        let mut written = Vec::new();
        let mut history = Vec::new();
        for round in 0..120 {
            for _ in 0..if round % 40 == 10 { 400 } else { 2 } {
                let id = Oid::of_object(Algorithm::Sha1, "blob", &[random.u8(..)]);
                let entry = (random.u8(..9) > 0).then_some(TreeEntry { mode: 0o100644, id });
                edits.insert(name(random.usize(..800)), entry);
            }
            edits.remove(&name(random.usize(..800)));
            let records = records(&edits, &[], &Blobs::new());
            let list = lists::write(&mut writer, records, &mut written).unwrap();
            history.push((list, edits.clone()));
        }
        writer.finish(&written.into_iter().collect()).unwrap();

        for place in (0..80).step_by(3) {
            let places = [RepoPath::from(place.to_string())];
            let mut differ = Differ::new(&store, &places);
            for pair in history.windows(2).rev() {
                let [(older, before), (newer, after)] = [&pair[0], &pair[1]];
                let mut differing: Vec<RepoPath> =
                    (place * 10..place * 10 + 10).map(name).collect();
                differing.retain(|file| before.get(file) != after.get(file));
                let found = differ.between([*older, *newer]).unwrap();
                // Between a whole list and one in parts, it finds more.
                if (before.len() > 256) == (after.len() > 256) {
                    assert_eq!(found.len(), differing.len());
                }
                assert!(differing.iter().all(|file| found.contains_key(file)));
            }
        }
    }
}
