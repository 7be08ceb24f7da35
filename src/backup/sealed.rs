//! A backup as the host has it: one commit for each push, whose tree has `age` files and nothing else.

use std::io::{self, Seek, Write};

use anyhow::{Context, Result, ensure};

use super::index::PushIndex;
use super::key::Key;
use crate::git::objects::commit::Commit;
use crate::git::objects::pack::{ObjectKind, Pack};
use crate::git::objects::packing;
use crate::git::objects::trees::{self, Edits, TreeEntry};
use crate::git::{Oid, Repo, SideRepo};
use crate::os::time::Time;

/// Hosts refuse large files, and git holds a whole one in memory.
const PIECE: usize = 8 << 20;
const INDEX: &str = "index.age";
const MESSAGE: &str = "wt backup [skip ci]\n";

pub fn is_a_backup(commit: &Commit) -> bool {
    commit.message == MESSAGE
}

/// Cuts what is written to it into pieces, and encrypts each.
struct Cutter<'a, 'r> {
    key: &'a Key,
    pack: &'a mut Pack<'r>,
    waiting: Vec<u8>,
    pieces: Vec<Oid>,
    bytes: u64,
}

impl Cutter<'_, '_> {
    fn cut(&mut self) -> Result<()> {
        if !self.waiting.is_empty() {
            let sealed = self.key.seal(&self.waiting)?;
            self.pieces.push(self.pack.add(ObjectKind::Blob, &sealed)?);
            self.bytes += sealed.len() as u64;
            self.waiting.clear();
        }
        Ok(())
    }
}

impl Write for Cutter<'_, '_> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if self.waiting.len() == PIECE {
            self.cut().map_err(io::Error::other)?;
        }
        let taken = data.len().min(PIECE - self.waiting.len());
        self.waiting.extend(&data[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Makes the commit of one push.
pub struct Sealer<'a> {
    key: &'a Key,
    side: &'a Repo,
    pack: Pack<'a>,
    /// About what the host has to keep for it.
    bytes: u64,
}

impl<'a> Sealer<'a> {
    pub fn new(key: &'a Key, side: &'a SideRepo) -> Self {
        const COMMIT_AND_TREE: u64 = 400;
        Self {
            key,
            side,
            pack: Pack::new(side),
            bytes: COMMIT_AND_TREE,
        }
    }

    /// Adds all that `write` gives. Returns its pieces, and their length.
    pub fn add(
        &mut self,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<(Vec<Oid>, u64)> {
        let mut cutter = Cutter {
            key: self.key,
            pack: &mut self.pack,
            waiting: Vec::new(),
            pieces: Vec::new(),
            bytes: 0,
        };
        write(&mut cutter)?;
        cutter.cut()?;
        self.bytes += cutter.bytes;
        Ok((cutter.pieces, cutter.bytes))
    }

    /// `last_commits` end in the index's parent, and afterwards in the new commit. Returns that, and its bytes in all.
    pub fn finish(
        mut self,
        index: &PushIndex,
        last_commits: &mut Vec<String>,
    ) -> Result<(Oid, u64)> {
        const KEPT: usize = 4;
        let sealed = self.key.seal(&serde_json::to_vec_pretty(index)?)?;
        let blob = self.pack.add(ObjectKind::Blob, &sealed)?;
        let mut time = Time::now();
        for earlier in last_commits.iter() {
            self.pack.add(ObjectKind::Commit, earlier.as_bytes())?;
            // Git walks further back among commits that are not each newer than the last.
            time = time.max(
                Commit::decode(earlier.as_bytes(), self.side.algorithm)
                    .map_or(Time(0), |it| it.time + 1),
            );
        }
        let tree = self
            .pack
            .edit_tree(Oid::empty_tree(self.side.algorithm), &files_of(index, blob))?;
        let parents = index.parent.into_iter().collect();
        let tip = self.pack.add_commit(&Commit {
            tree,
            parents,
            time,
            message: MESSAGE.into(),
        })?;
        self.pack.write()?;
        last_commits.push(String::from_utf8(self.side.read(tip)?)?);
        last_commits.drain(..last_commits.len().saturating_sub(KEPT));
        Ok((tip, self.bytes + sealed.len() as u64))
    }
}

/// The tree of a push.
fn files_of(index: &PushIndex, its_blob: Oid) -> Edits {
    let mut files = vec![(INDEX.to_owned(), its_blob)];
    for (kind, pieces) in [
        ("objects", &index.object_pieces),
        ("store", &index.store_pieces),
    ] {
        files.extend(
            pieces
                .iter()
                .enumerate()
                .map(|(n, piece)| (format!("{kind}-{n:05}.age"), *piece)),
        );
    }
    files
        .into_iter()
        .map(|(name, id)| {
            (
                name.into(),
                Some(TreeEntry {
                    mode: trees::FILE,
                    id,
                }),
            )
        })
        .collect()
}

fn open(key: &Key, side: &Repo, blob: Oid) -> Result<Vec<u8>> {
    ensure!(
        side.size_of(blob)? <= 32 * PIECE as u64,
        "a piece is too large"
    );
    key.open(&side.read(blob)?)
        .context("a piece does not decrypt")
}

/// The index of one push that has been fetched.
pub fn index_at(key: &Key, side: &Repo, id: Oid) -> Result<PushIndex> {
    let commit = side.commit(id)?;
    let found = side.diff(Oid::empty_tree(side.algorithm), commit.tree)?;
    let blob = found
        .get(INDEX.as_bytes())
        .copied()
        .flatten()
        .context("it has no index")?
        .id;
    let index = PushIndex::decode(&open(key, side, blob)?)?;
    ensure!(
        found == files_of(&index, blob),
        "its pieces are not those that were sent"
    );
    ensure!(
        commit.parents == index.parent.as_slice(),
        "its pushes are not those that were sent"
    );
    Ok(index)
}

/// The indexes of all pushes up to one, oldest first.
pub fn indexes(key: &Key, side: &Repo, tip: Oid) -> Result<Vec<PushIndex>> {
    let mut all = Vec::new();
    let mut next = Some(tip);
    while let Some(id) = next {
        let index = index_at(key, side, id)?;
        next = index.parent;
        all.push(index);
    }
    all.reverse();
    Ok(all)
}

/// Decrypts every piece, and puts the objects in them into the side repository.
pub fn unseal(key: &Key, side: &SideRepo, pushes: &[PushIndex]) -> Result<()> {
    let packs = pushes
        .iter()
        .flat_map(|push| [&push.object_pieces, &push.store_pieces]);
    for pieces in packs.filter(|pieces| !pieces.is_empty()) {
        let mut pack = tempfile::tempfile_in(&side.common)?;
        for piece in pieces {
            pack.write_all(&open(key, side, *piece)?)?;
        }
        let length = pack.stream_position()?;
        pack.rewind()?;
        packing::unpack(side, pack, length)?;
    }
    Ok(())
}
