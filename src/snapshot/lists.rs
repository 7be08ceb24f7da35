//! Lists in the store: records of `KIND NUMBER ID PATH`, each ended by a NUL byte.
//!
//! A long list is cut into parts where its records say so, and not at fixed places. A change to one
//! record then leaves the other parts as they are, and they are stored once.

use std::collections::HashSet;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use crate::vault::StoreKey;
use crate::vault::store::{Intake, Store};

/// A list with more records than this is written in parts.
const LONGEST_WHOLE: usize = 256;

/// About one record in 128.
fn ends_a_part(record: &[u8]) -> bool {
    StoreKey::of(record).first_byte() < 2
}

pub struct Record<'r> {
    pub kind: &'r [u8],
    pub number: &'r str,
    pub id: &'r [u8],
    pub path: &'r [u8],
}

impl<'r> Record<'r> {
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
        let mut fields = record.splitn_str(4, " ");
        Some(Self {
            kind: fields.next()?,
            number: fields.next()?.to_str().ok()?,
            id: fields.next()?,
            path: fields.next()?,
        })
    }

    fn all_in(list: &'r [u8]) -> impl Iterator<Item = Result<Self>> {
        let records = list.split_str("\0").filter(|record| !record.is_empty());
        records.map(|record| Self::decode(record).context(UNREADABLE))
    }
}

const UNREADABLE: &str = "the snapshot's manifest has a line that wt cannot read";

/// None for an empty list. The keys of the list and its parts are added to `written`.
pub fn write(
    intake: &mut Intake,
    mut records: Vec<Vec<u8>>,
    written: &mut Vec<StoreKey>,
) -> Result<Option<StoreKey>> {
    let mut add = |records: &[Vec<u8>]| {
        intake
            .add_bytes(&records.concat())
            .inspect(|key| written.push(*key))
    };
    while records.len() > LONGEST_WHOLE {
        let mut parts = Vec::new();
        for part in records.split_inclusive(|record| ends_a_part(record)) {
            parts.push(
                Record {
                    kind: b"part",
                    number: "0",
                    id: add(part)?.hex().as_bytes(),
                    path: b"-",
                }
                .encode(),
            );
        }
        records = parts;
    }
    if records.is_empty() {
        Ok(None)
    } else {
        add(&records).map(Some)
    }
}

pub fn read<T>(store: &Store, key: StoreKey, decode: fn(Record) -> Option<T>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    for record in Record::all_in(&store.read(key)?) {
        match record? {
            Record {
                kind: b"part", id, ..
            } => all.extend(read(store, StoreKey::parse(id)?, decode)?),
            record => all.push(decode(record).context(UNREADABLE)?),
        }
    }
    Ok(all)
}

/// The records that each of two lists has and the other lacks, or a few more. A part that both have is not read.
pub fn unshared<T>(
    store: &Store,
    lists: [Option<StoreKey>; 2],
    decode: fn(Record) -> Option<T>,
) -> Result<[Vec<T>; 2]> {
    let mut found = [Vec::new(), Vec::new()];
    let mut unread = lists.map(Vec::from_iter);
    while unread.iter().any(|keys| !keys.is_empty()) {
        let mut contents = [Vec::new(), Vec::new()];
        for side in 0..2 {
            for key in unread[side].drain(..) {
                contents[side].extend(store.read(key)?);
            }
        }
        let middles = without_common_ends(&contents[0], &contents[1]);
        let records = middles.map(|middle| HashSet::<&[u8]>::from_iter(middle.split_str("\0")));
        for side in 0..2 {
            for record in records[side]
                .difference(&records[1 - side])
                .filter(|record| !record.is_empty())
            {
                match Record::decode(record).context(UNREADABLE)? {
                    Record {
                        kind: b"part", id, ..
                    } => unread[side].push(StoreKey::parse(id)?),
                    record => found[side].push(decode(record).context(UNREADABLE)?),
                }
            }
        }
    }
    Ok(found)
}

/// Leaves out the records with which both begin, and those with which both end.
fn without_common_ends<'l>(one: &'l [u8], other: &'l [u8]) -> [&'l [u8]; 2] {
    let mut both = [one, other];
    while let Some(end) = both[0].find_byte(0)
        && both[1].starts_with(&both[0][..=end])
    {
        both = both.map(|list| &list[end + 1..]);
    }
    while let Some(start) = both[0]
        .strip_suffix(b"\0")
        .and_then(|rest| rest.rfind_byte(0))
        && both[1].ends_with(&both[0][start..])
    {
        let length = both[0].len() - start - 1;
        both = both.map(|list| &list[..list.len() - length]);
    }
    both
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
            for record in Record::all_in(&store.read(list)?) {
                match record? {
                    Record {
                        kind: b"part", id, ..
                    } => queue.push(StoreKey::parse(id)?),
                    Record {
                        kind: b"file" | b"link" | b"git-file",
                        id,
                        ..
                    } => {
                        let key = id.split_str(",").next().unwrap_or_default();
                        new.all.insert(StoreKey::parse(key)?);
                    }
                    Record {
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
