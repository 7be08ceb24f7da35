//! Which stored files some lists need.

use std::collections::HashSet;

use anyhow::Result;
use bstr::ByteSlice;

use super::lists::ListRecord;
use crate::vault::StoreKey;
use crate::vault::store::Store;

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
