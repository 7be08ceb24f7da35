//! New objects, handed to git as one pack: one process and one flush, however many there are.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::ZlibEncoder;
pub use gix_object::Kind as ObjectKind;
use tempfile::SpooledTempFile;

use super::commit::{Commit, WT_IDENTITY};
use crate::error::retry;
use crate::git::run::command::GitCall;
use crate::git::{Algorithm, Hasher, Oid, Repo};
use crate::os::files::{self, Stat};
use crate::os::path;
use crate::text::show_path;

/// Up to this many new objects are left loose: many small packs would slow git and set off its `gc`.
const MOST_LOOSE: usize = 500;
const IN_MEMORY: usize = 4 << 20;

/// Whether objects are written, or only their ids worked out.
#[derive(Clone, Copy, PartialEq)]
pub enum Writes {
    ToDisk,
    Nothing,
}

/// A private folder of objects, through which git sees the repository's too. It goes when this is dropped.
pub struct Aside(tempfile::TempDir);

impl Aside {
    pub fn new(repo: &Repo) -> Result<Self> {
        let folder = files::temporary_folder()?;
        std::fs::create_dir(folder.path().join("info"))?;
        std::fs::write(
            folder.path().join("info/alternates"),
            path::bytes(&repo.common.join("objects")),
        )?;
        Ok(Self(folder))
    }

    pub fn for_call(&self, call: GitCall) -> GitCall {
        call.env("GIT_OBJECT_DIRECTORY", self.0.path())
            .set("core.fsync", "none")
    }
}

pub struct Pack<'r> {
    pub repo: &'r Repo,
    spool: SpooledTempFile,
    ids: HashSet<Oid>,
    entries: u32,
}

impl<'r> Pack<'r> {
    pub fn new(repo: &'r Repo) -> Self {
        // The system's temporary folder may be memory.
        let spool = SpooledTempFile::new_in(IN_MEMORY, &repo.common);
        Self {
            repo,
            spool,
            ids: HashSet::new(),
            entries: 0,
        }
    }

    pub fn add(&mut self, kind: ObjectKind, content: &[u8]) -> Result<Oid> {
        let id = Oid::of_object(self.repo.algorithm, kind, content);
        if !self.ids.contains(&id) {
            self.append(kind, content.len() as u64, content)
                .context("cannot write git objects")?;
        }
        Ok(id)
    }

    pub fn add_commit(&mut self, commit: &Commit) -> Result<Oid> {
        self.add(ObjectKind::Commit, &commit.encode(WT_IDENTITY.as_bytes())?)
    }

    /// Adds a file or link as a blob, with no conversion.
    pub fn add_file(&mut self, path: &Path, stat: &Stat) -> Result<Oid> {
        if stat.is_link() {
            return self.add(ObjectKind::Blob, &files::link_target(path)?);
        }

        let mut file: File = files::open(path)?;
        let size = Stat::of_open(&file)?.size;
        if size > IN_MEMORY as u64 {
            return self
                .append(ObjectKind::Blob, size, file)
                .with_context(|| format!("cannot save {}", show_path(path)));
        }
        let mut content = Vec::with_capacity(size as usize);
        Read::by_ref(&mut file)
            .take(size)
            .read_to_end(&mut content)
            .with_context(|| files::cannot_read(path))?;
        self.add(ObjectKind::Blob, &content)
    }

    fn append(&mut self, kind: ObjectKind, size: u64, content: impl Read) -> Result<Oid> {
        let spool = &mut self.spool;
        let start = spool.stream_position()?;
        let mut hasher = Hasher::for_object(self.repo.algorithm, kind, size);
        let write = || -> Result<()> {
            spool.write_all(&entry_header(kind, size))?;
            let mut encoder = ZlibEncoder::new(&mut *spool, Compression::fast());
            let copied = io::copy(&mut content.take(size), &mut hasher.tee(&mut encoder))?;
            encoder.finish()?;
            ensure!(copied == size, "it shrank while it was being read");
            Ok(())
        };
        if let Err(error) = write() {
            spool.seek(SeekFrom::Start(start))?;
            return Err(error);
        }
        let id = hasher.finish();
        if self.ids.insert(id) {
            self.entries += 1;
        } else {
            spool.seek(SeekFrom::Start(start))?;
        }
        Ok(id)
    }

    /// Has git write the objects to disk, then reads each one back.
    pub fn write(mut self) -> Result<()> {
        if self.entries == 0 {
            return Ok(());
        }
        let length = self.spool.stream_position()?;
        let new = self
            .ids
            .iter()
            .filter(|id| !self.repo.is_known(**id))
            .count();
        // Unpacking passes over what git has already. A pack would hold a second copy of it.
        let command: &[&str] = if new > MOST_LOOSE {
            &["index-pack", "--stdin"]
        } else {
            &["unpack-objects", "-q"]
        };
        // Git drops an object without a word if a `git gc` deletes its empty folder at that moment.
        retry(|| self.hand_over(command, length))
    }

    /// For objects that are only to be looked at.
    pub fn write_aside(mut self) -> Result<Aside> {
        let aside = Aside::new(self.repo)?;
        let length = self.spool.stream_position()?;
        self.feed(
            aside.for_call(self.repo.git.call(["index-pack", "--stdin"])),
            length,
        )?;
        Ok(aside)
    }

    /// Gives the pack itself, and writes no object.
    pub fn write_to(mut self, out: &mut dyn Write) -> Result<()> {
        if self.entries == 0 {
            return Ok(());
        }
        let length = self.spool.stream_position()?;
        Ok(encode(
            self.repo.algorithm,
            self.entries,
            &mut self.spool,
            length,
            out,
        )?)
    }

    fn hand_over(&mut self, command: &[&str], length: u64) -> Result<()> {
        self.feed(self.repo.git.call(command), length)?;
        self.ids
            .iter()
            .try_for_each(|id| self.repo.stream(*id, &mut io::sink()))
    }

    fn feed(&mut self, git: GitCall, length: u64) -> Result<()> {
        let spool = &mut self.spool;
        let algorithm = self.repo.algorithm;
        let entries = self.entries;
        git.run_with(|input| encode(algorithm, entries, spool, length, input))
    }
}

fn encode(
    algorithm: Algorithm,
    entries: u32,
    spool: &mut SpooledTempFile,
    length: u64,
    out: &mut dyn Write,
) -> io::Result<()> {
    spool.rewind()?;
    let mut out = BufWriter::with_capacity(64 << 10, out);
    let mut hasher = Hasher::new(algorithm);
    let header = [&b"PACK\0\0\0\x02"[..], &entries.to_be_bytes()].concat();
    io::copy(
        &mut header.chain(spool.take(length)),
        &mut hasher.tee(&mut out),
    )?;
    out.write_all(hasher.finish().as_bytes())?;
    out.flush()
}

/// The kind and size, as `gitformat-pack` lays them out.
fn entry_header(kind: ObjectKind, size: u64) -> Vec<u8> {
    let code: u8 = match kind {
        ObjectKind::Commit => 1,
        ObjectKind::Tree => 2,
        ObjectKind::Blob => 3,
        ObjectKind::Tag => 4,
    };
    let mut header = Vec::new();
    let mut byte = code << 4 | (size & 0xf) as u8;
    let mut rest = size >> 4;
    while rest > 0 {
        header.push(byte | 0x80);
        byte = (rest & 0x7f) as u8;
        rest >>= 7;
    }
    header.push(byte);
    header
}
