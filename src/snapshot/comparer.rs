//! Finding the records in which two lists differ, without reading the parts that they share.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::lists::{ListRecord, UNREADABLE, part_record, records_of};
use crate::vault::StoreKey;
use crate::vault::store::Store;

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
