//! Lists in the store: records of `KIND NUMBER ID PATH`, each ended by a NUL byte.
//!
//! A long list is cut into parts where its records say so, and not at fixed places. A change to one
//! record then leaves the other parts as they are, and they are stored once.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use bstr::ByteSlice;

use crate::vault::StoreKey;
use crate::vault::store::{Store, StoreWriter};

/// A list with more records than this is written in parts.
const LONGEST_WHOLE: usize = 256;

/// About one record in 128.
fn ends_a_part(record: &[u8]) -> bool {
    StoreKey::of(record).first_byte() < 2
}

pub struct ListRecord<'r> {
    pub kind: &'r [u8],
    pub number: &'r str,
    pub id: &'r [u8],
    pub path: &'r [u8],
}

impl<'r> ListRecord<'r> {
    pub fn encode(&self) -> Vec<u8> {
        [
            self.kind,
            b" ",
            self.number.as_bytes(),
            b" ",
            self.id,
            b" ",
            self.path,
            b"\0",
        ]
        .concat()
    }

    fn decode(record: &'r [u8]) -> Option<Self> {
        let mut fields = record.splitn(4, |byte| *byte == b' ');
        Some(Self {
            kind: fields.next()?,
            number: fields.next()?.to_str().ok()?,
            id: fields.next()?,
            path: fields.next()?,
        })
    }

    fn all_in(list: &'r [u8]) -> impl Iterator<Item = Result<Self>> {
        records_of(list).map(|record| Self::decode(record).context(UNREADABLE))
    }
}

const UNREADABLE: &str = "the snapshot's manifest has a line that wt cannot read";

fn part_record(part: StoreKey) -> Vec<u8> {
    ListRecord {
        kind: b"part",
        number: "0",
        id: part.hex().as_bytes(),
        path: b"-",
    }
    .encode()
}

/// None for an empty list. The keys of the list and its parts are added to `written`.
pub fn write(
    writer: &mut StoreWriter,
    mut records: Vec<Vec<u8>>,
    written: &mut Vec<StoreKey>,
) -> Result<Option<StoreKey>> {
    let mut add = |records: &[Vec<u8>]| {
        writer
            .add_bytes(&records.concat())
            .inspect(|key| written.push(*key))
    };
    while records.len() > LONGEST_WHOLE {
        let mut parts = Vec::new();
        for part in records.split_inclusive(|record| ends_a_part(record)) {
            parts.push(part_record(add(part)?));
        }
        records = parts;
    }
    if records.is_empty() {
        Ok(None)
    } else {
        add(&records).map(Some)
    }
}

pub fn read<T>(
    store: &Store,
    key: StoreKey,
    decode: fn(ListRecord) -> Option<T>,
) -> Result<Vec<T>> {
    let mut all = Vec::new();
    for record in ListRecord::all_in(&store.read(key)?) {
        match record? {
            ListRecord {
                kind: b"part", id, ..
            } => all.extend(read(store, StoreKey::parse(id)?, decode)?),
            record => all.push(decode(record).context(UNREADABLE)?),
        }
    }
    Ok(all)
}

/// Compares lists on a way back through a history. It does not check what it reads, so it is only for listings.
pub struct Comparer<'s> {
    store: &'s Store,
    /// The lists and parts that were on the older side, until they have been on the newer.
    read: HashMap<StoreKey, Vec<u8>>,
}

impl<'s> Comparer<'s> {
    const MOST_IN_MEMORY: usize = 1024;

    pub fn new(store: &'s Store) -> Self {
        Self {
            store,
            read: HashMap::new(),
        }
    }

    fn take(&mut self, key: StoreKey) -> Result<Vec<u8>> {
        let known = self.read.remove(&key);
        known.map_or_else(|| self.store.skim(key), Ok)
    }

    /// Whether an older and a newer list both name this part themselves.
    pub fn share(&mut self, [older, newer]: [StoreKey; 2], part: StoreKey) -> Result<bool> {
        let record = part_record(part);
        let mut is_shared = true;
        for key in [newer, older] {
            let list = self.take(key)?;
            is_shared &= records_of(&list).any(|it| Some(it) == record.strip_suffix(b"\0"));
            self.read.insert(key, list);
        }
        if is_shared {
            self.read.remove(&newer);
        }
        Ok(is_shared)
    }

    /// The records that each of an older and a newer list has and the other lacks, or a few more. A part that both
    /// have is not read. `note` is shown the first and the last record of what is read on the older side.
    pub fn unshared<T>(
        &mut self,
        lists: [Option<StoreKey>; 2],
        decode: fn(ListRecord) -> Option<T>,
        mut note: impl FnMut(StoreKey, [ListRecord; 2]),
    ) -> Result<[Vec<T>; 2]> {
        if self.read.len() > Self::MOST_IN_MEMORY {
            self.read.clear();
        }
        let mut found = [Vec::new(), Vec::new()];
        let mut unread = lists.map(Vec::from_iter);
        while unread.iter().any(|keys| !keys.is_empty()) {
            let keys = std::mem::take(&mut unread);
            let mut pieces = [Vec::new(), Vec::new()];
            for side in 0..2 {
                for key in &keys[side] {
                    pieces[side].push(self.take(*key)?);
                }
            }
            let [older, newer] = pieces.each_ref().map(|pieces| match &pieces[..] {
                [only] => Cow::from(only),
                several => several.concat().into(),
            });
            let middles = without_common_ends(&older, &newer);
            let shared: HashSet<&[u8]> = {
                let newer: HashSet<&[u8]> = records_of(middles[1]).collect();
                let older = records_of(middles[0]);
                older.filter(|record| newer.contains(record)).collect()
            };
            for side in 0..2 {
                for record in records_of(middles[side]).filter(|it| !shared.contains(it)) {
                    match ListRecord::decode(record).context(UNREADABLE)? {
                        ListRecord {
                            kind: b"part", id, ..
                        } => unread[side].push(StoreKey::parse(id)?),
                        record => found[side].push(decode(record).context(UNREADABLE)?),
                    }
                }
            }
            let [older, _] = pieces;
            for (key, piece) in keys[0].iter().zip(older) {
                if let Some(ends) = ends_of(&piece) {
                    note(*key, ends);
                }
                self.read.insert(*key, piece);
            }
        }
        Ok(found)
    }
}

fn records_of(mut list: &[u8]) -> impl Iterator<Item = &[u8]> {
    let records = std::iter::from_fn(move || {
        let record = &list[..list.find_byte(0).unwrap_or(list.len())];
        let is_the_end = list.is_empty();
        list = list.get(record.len() + 1..).unwrap_or_default();
        (!is_the_end).then_some(record)
    });
    records.filter(|record| !record.is_empty())
}

fn ends_of(list: &[u8]) -> Option<[ListRecord<'_>; 2]> {
    let last = &list[list.strip_suffix(b"\0")?.rfind_byte(0)?..];
    let [first, last] = [list, last].map(|it| ListRecord::decode(records_of(it).next()?));
    Some([first?, last?])
}

/// Leaves out most of the records with which both begin, and of those with which both end.
fn without_common_ends<'l>(one: &'l [u8], other: &'l [u8]) -> [&'l [u8]; 2] {
    const BLOCK: usize = 256;
    let length = |(a, b): (&[u8], &[u8])| (a == b).then_some(a.len());
    let blocks = one.chunks(BLOCK).zip(other.chunks(BLOCK));
    let same: usize = blocks.map_while(length).sum();
    let start = one[..same].rfind_byte(0).map_or(0, |end| end + 1);
    let [one, other] = [one, other].map(|list| &list[start..]);

    let blocks = one.rchunks(BLOCK).zip(other.rchunks(BLOCK));
    let same: usize = blocks.map_while(length).sum();
    let end = &one[one.len() - same..];
    let left_out = end.find_byte(0).map_or(0, |first| same - first - 1);
    [one, other].map(|list| &list[..list.len() - left_out])
}

/// What stands for some saved files in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CopyKey {
    List(StoreKey),
    File(StoreKey),
}

impl CopyKey {
    pub fn key(self) -> StoreKey {
        match self {
            Self::List(key) | Self::File(key) => key,
        }
    }
}

impl From<StoreKey> for CopyKey {
    fn from(list: StoreKey) -> Self {
        Self::List(list)
    }
}

/// Lists, and the files that they name. Each part is read once, however many lists share it.
#[derive(Default)]
pub struct Keys {
    pub all: HashSet<StoreKey>,
    pub lists: HashSet<StoreKey>,
}

impl Keys {
    /// What a list would add to these. One that is not in the store adds nothing.
    pub fn missing_of(&self, store: &Store, copy: impl Into<CopyKey>) -> Result<Self> {
        let mut new = Self::default();
        let mut queue = Vec::new();
        match copy.into() {
            CopyKey::List(list) => queue.push(list),
            CopyKey::File(file) => new.all.extend(store.has(file).then_some(file)),
        }
        while let Some(list) = queue.pop() {
            if self.lists.contains(&list) || !new.lists.insert(list) || !store.has(list) {
                continue;
            }
            new.all.insert(list);
            for record in ListRecord::all_in(&store.read(list)?) {
                match record? {
                    ListRecord {
                        kind: b"part", id, ..
                    } => queue.push(StoreKey::parse(id)?),
                    ListRecord {
                        kind: b"file" | b"link" | b"git-file",
                        id,
                        ..
                    } => {
                        let key = id.split_str(",").next().unwrap_or_default();
                        new.all.insert(StoreKey::parse(key)?);
                    }
                    ListRecord {
                        kind: b"changed" | b"blob",
                        id,
                        ..
                    } => {
                        let key = id.split_str(",").next().unwrap_or_default();
                        new.all.extend(StoreKey::parse(key).ok());
                    }
                    _ => {}
                }
            }
        }
        new.all.retain(|key| !self.all.contains(key));
        Ok(new)
    }

    pub fn extend(&mut self, other: Self) {
        self.all.extend(other.all);
        self.lists.extend(other.lists);
    }

    /// Returns the room that the new ones take.
    pub fn add(
        &mut self,
        store: &Store,
        lists: impl IntoIterator<Item = impl Into<CopyKey>>,
    ) -> Result<u64> {
        let mut room = 0;
        for list in lists {
            let new = self.missing_of(store, list)?;
            room += store.room_of(&new.all);
            self.extend(new);
        }
        Ok(room)
    }
}
