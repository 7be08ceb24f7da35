//! The index file, as gitformat-index(5) describes it, read in place.
//!
//! Most commands want a few folders of it. To decode all of 50,000 entries takes longer than all else in an agent's hook.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use gix_index::extension::{Tree as CachedTree, tree};
use memmap2::{MmapMut, MmapOptions};

use crate::git::{Algorithm, Oid};

const HEADER: usize = 12;
/// The ten numbers with which an entry begins. Its id and its flags follow.
const NUMBERS: usize = 40;

/// The places of those numbers.
#[derive(Clone, Copy)]
pub enum Field {
    Changed = 0,
    ChangedNanos = 1,
    Modified = 2,
    ModifiedNanos = 3,
    Inode = 5,
    Mode = 6,
    Size = 9,
}

/// The flags of an entry, with its extended ones in the upper half.
pub const STAGE: u32 = 0x3000;
pub const ASSUME_UNCHANGED: u32 = 0x8000;
pub const INTENT_TO_ADD: u32 = 0x2000 << 16;
pub const SKIP_WORKTREE: u32 = 0x4000 << 16;
const EXTENDED: u32 = 0x4000;
const PATH_LENGTH: u32 = 0xfff;

/// Where the parts of an entry are.
#[derive(Clone, Copy)]
pub struct Slot {
    start: u32,
    path_start: u32,
    path_end: u32,
    pub flags: u32,
}

#[derive(Default)]
pub struct IndexFile {
    map: Option<MmapMut>,
    id_length: usize,
    /// Version 4 stores only how each path differs from the one before, so they are written out here.
    expanded_paths: Option<Vec<u8>>,
    pub slots: Vec<Slot>,
    pub cached_tree: Option<CachedTree>,
    /// A split or sparse index does not list every file itself.
    pub is_partial: bool,
}

fn number_at<const N: usize>(content: &[u8], place: usize) -> Option<[u8; N]> {
    content.get(place..)?.first_chunk().copied()
}

impl IndexFile {
    pub fn read(file: &File, algorithm: Algorithm) -> Result<Self> {
        let length = u32::try_from(file.metadata()?.len()).context("it is over 4 GB")?;
        // A copy, since `cp` over a mapped file would kill wt. Unlike a `Vec`, it gets all its pages at once.
        let mut map = MmapOptions::new()
            .len(length as usize)
            .populate()
            .map_anon()?;
        file.read_exact_at(&mut map, 0)?;
        let mut index = Self {
            id_length: algorithm.len_in_bytes(),
            ..Self::default()
        };
        // It ends with a checksum, which git does not check either.
        let content = &map[..map.len().saturating_sub(index.id_length)];
        let end = index.read_entries(content).context("it has a bad entry")?;
        index
            .read_extensions(&content[end..], algorithm)
            .context("it has a bad extension")?;
        index.map = Some(map);
        Ok(index)
    }

    /// Returns where they end.
    fn read_entries(&mut self, content: &[u8]) -> Option<usize> {
        match content.get(..8)? {
            b"DIRC\0\0\0\x02" | b"DIRC\0\0\0\x03" => {}
            b"DIRC\0\0\0\x04" => self.expanded_paths = Some(Vec::new()),
            _ => return None,
        }
        let count = u32::from_be_bytes(number_at(content, 8)?) as usize;
        self.slots.reserve(count.min(content.len() / NUMBERS));
        let mut start = HEADER;
        for _ in 0..count {
            // Each entry says where the next is, so the processor would not read ahead by itself.
            std::hint::black_box(content.get(start + 2048).copied());
            start = self.read_entry(content, start)?;
        }
        (start <= content.len()).then_some(start)
    }

    /// Returns where the next one starts.
    fn read_entry(&mut self, content: &[u8], start: usize) -> Option<usize> {
        let mut place = start + NUMBERS + self.id_length;
        let mut flags = u32::from(u16::from_be_bytes(number_at(content, place)?));
        place += 2;
        if flags & EXTENDED != 0 {
            flags |= u32::from(u16::from_be_bytes(number_at(content, place)?)) << 16;
            place += 2;
        }
        let rest = content.get(place..)?;
        let (path, next) = if let Some(paths) = &mut self.expanded_paths {
            let previous = self.slots.last().map_or(0, |slot| slot.path_start as usize);
            let path_start = paths.len();
            let used = expand_path(paths, previous, rest)?;
            (path_start..paths.len(), place + used)
        } else {
            let length = match flags & PATH_LENGTH {
                PATH_LENGTH => rest.find_byte(0)?,
                length => length as usize,
            };
            let padded = (place + length + 1 - start).next_multiple_of(8);
            (place..place + length, start + padded)
        };
        self.slots.push(Slot {
            start: start as u32,
            path_start: path.start as u32,
            path_end: u32::try_from(path.end).ok()?,
            flags,
        });
        Some(next)
    }

    fn read_extensions(&mut self, mut rest: &[u8], algorithm: Algorithm) -> Option<()> {
        while !rest.is_empty() {
            let length = u32::from_be_bytes(number_at(rest, 4)?) as usize;
            let data = rest.get(8..8 + length)?;
            match &rest[..4] {
                b"TREE" => self.cached_tree = tree::decode(data, algorithm, Some(1 << 26)),
                b"link" | b"sdir" => self.is_partial = true,
                // Only these may be passed over.
                [b'A'..=b'Z', ..] => {}
                _ => return None,
            }
            rest = &rest[8 + length..];
        }
        Some(())
    }

    fn content(&self) -> &[u8] {
        self.map.as_deref().unwrap_or_default()
    }

    #[inline]
    pub fn path(&self, slot: &Slot) -> &[u8] {
        let paths = self.expanded_paths.as_deref().unwrap_or(self.content());
        &paths[slot.path_start as usize..slot.path_end as usize]
    }

    pub fn number(&self, slot: &Slot, field: Field) -> u32 {
        let place = slot.start as usize + field as usize * 4;
        number_at(self.content(), place).map_or(0, u32::from_be_bytes)
    }

    pub fn id(&self, slot: &Slot) -> Oid {
        let place = slot.start as usize + NUMBERS;
        let bytes = &self.content()[place..place + self.id_length];
        Oid(gix_hash::ObjectId::from_bytes_or_panic(bytes))
    }
}

/// Adds the path that `stored` makes of the last one, which starts at `previous`. Returns how many bytes that has used.
fn expand_path(paths: &mut Vec<u8>, previous: usize, stored: &[u8]) -> Option<usize> {
    let mut dropped = usize::from(stored.first()? & 0x7f);
    let mut used = 1;
    while stored[used - 1] & 0x80 != 0 {
        dropped = (dropped + 1).checked_mul(0x80)? + usize::from(stored.get(used)? & 0x7f);
        dropped = dropped.min(paths.len() + 1);
        used += 1;
    }
    let kept = (paths.len() - previous).checked_sub(dropped)?;
    let added = stored[used..].find_byte(0)?;
    paths.extend_from_within(previous..previous + kept);
    paths.extend_from_slice(&stored[used..used + added]);
    Some(used + added + 1)
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::Command;

    use super::*;

    /// An index with long and shared paths, an extended flag and a cached tree, and git's listing of it.
    fn made_by_git(version: u8) -> (Vec<u8>, String) {
        let folder = tempfile::tempdir().unwrap();
        let script = format!(
            r#"git init -q; id=$(git hash-object -w /dev/null); long=$(printf %0200d 0)
            for path in a d/b d/bb d/e/c "$long/x" "$(printf "$long/%.0s" $(seq 21))y" z; do
                git update-index --add --cacheinfo "100755,$id,$path"
            done
            git write-tree > /dev/null
            [ {version} = 2 ] || git update-index --skip-worktree d/bb
            git update-index --index-version {version}; git ls-files --stage"#
        );
        let output = Command::new("sh")
            .args(["-ec", &script])
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        let index = std::fs::read(folder.path().join(".git/index")).unwrap();
        (index, String::from_utf8(output.stdout).unwrap())
    }

    fn listing(content: &[u8]) -> Result<String> {
        let mut file = tempfile::tempfile()?;
        file.write_all(content)?;
        let index = IndexFile::read(&file, Algorithm::Sha1)?;
        let line = |slot| {
            let mode = index.number(slot, Field::Mode);
            let path = index.path(slot).as_bstr();
            format!("{mode:o} {} 0\t{path}\n", index.id(slot))
        };
        Ok(index.slots.iter().map(line).collect())
    }

    #[test]
    fn each_version_reads_as_git_lists_it() {
        for version in 2..=4 {
            let (content, by_git) = made_by_git(version);
            assert_eq!(listing(&content).unwrap(), by_git);
        }
    }

    #[test]
    fn damage_is_an_error_or_other_entries_and_never_a_panic() {
        for version in 2..=4 {
            let (content, _) = made_by_git(version);
            assert!(listing(&content[..content.len() - 30]).is_err());
            for place in (0..600).chain((600..content.len()).step_by(97)) {
                let mut damaged = content.clone();
                damaged[place] = 0xff;
                drop(listing(&damaged));
                drop(listing(&content[..place]));
            }
        }
    }
}
