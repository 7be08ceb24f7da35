//! Lists in the store: records of `KIND NUMBER ID PATH`, each ended by a NUL byte.
//!
//! A long list is cut into parts where its records say so, and not at fixed places. A change to one
//! record then leaves the other parts as they are, and they are stored once.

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

    pub fn decode(record: &'r [u8]) -> Option<Self> {
        let mut fields = record.splitn(4, |byte| *byte == b' ');
        Some(Self {
            kind: fields.next()?,
            number: fields.next()?.to_str().ok()?,
            id: fields.next()?,
            path: fields.next()?,
        })
    }

    pub fn all_in(list: &'r [u8]) -> impl Iterator<Item = Result<Self>> {
        records_of(list).map(|record| Self::decode(record).context(UNREADABLE))
    }
}

pub const UNREADABLE: &str = "the snapshot's manifest has a line that wt cannot read";

pub fn part_record(part: StoreKey) -> Vec<u8> {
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

pub fn records_of(mut list: &[u8]) -> impl Iterator<Item = &[u8]> {
    let records = std::iter::from_fn(move || {
        let record = &list[..list.find_byte(0).unwrap_or(list.len())];
        let is_the_end = list.is_empty();
        list = list.get(record.len() + 1..).unwrap_or_default();
        (!is_the_end).then_some(record)
    });
    records.filter(|record| !record.is_empty())
}
