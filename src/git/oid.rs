//! Object ids, and the hashing that gives them.

use std::fmt::{self, Display};
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};
use sha1::Digest;

use crate::os::files::{self, Stat};
use crate::text::show;

pub type Algorithm = gix_hash::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Oid(pub ObjectId);

impl Oid {
    pub fn parse(hex: &[u8]) -> Result<Self> {
        ObjectId::from_hex(hex)
            .map(Self)
            .map_err(|_| anyhow!("`{}` is no object id", show(hex)))
    }

    pub fn null(algorithm: Algorithm) -> Self {
        Self(ObjectId::null(algorithm))
    }

    pub fn empty_tree(algorithm: Algorithm) -> Self {
        Self(ObjectId::empty_tree(algorithm))
    }

    pub fn of_object(algorithm: Algorithm, kind: impl Display, content: &[u8]) -> Self {
        let mut hasher = Hasher::for_object(algorithm, kind, content.len() as u64);
        hasher.update(content);
        hasher.finish()
    }

    /// The id that a file or link would have as a blob, with no conversion.
    pub fn of_file(algorithm: Algorithm, path: &Path, stat: &Stat) -> Result<Self> {
        if stat.is_link() {
            return Ok(Self::of_object(
                algorithm,
                "blob",
                &files::link_target(path)?,
            ));
        }
        Hasher::for_object(algorithm, "blob", stat.size).finish_with_file(path)
    }

    pub fn short(&self) -> String {
        self.0.to_hex_with_len(8).to_string()
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_slice()
    }
}

impl Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<Oid> for String {
    fn from(id: Oid) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for Oid {
    type Error = anyhow::Error;

    fn try_from(hex: String) -> Result<Self> {
        Self::parse(hex.as_bytes())
    }
}

/// Uses the processor's SHA instructions, which git's collision-detecting SHA-1 cannot.
pub enum Hasher {
    Sha1(sha1::Sha1),
    Sha256(sha2::Sha256),
}

impl Hasher {
    pub fn new(algorithm: Algorithm) -> Self {
        if algorithm == Algorithm::Sha1 {
            Self::Sha1(sha1::Sha1::new())
        } else {
            Self::Sha256(sha2::Sha256::new())
        }
    }

    pub fn for_object(algorithm: Algorithm, kind: impl Display, size: u64) -> Self {
        let mut hasher = Self::new(algorithm);
        hasher.update(format!("{kind} {size}\0").as_bytes());
        hasher
    }

    /// The plain SHA-256 of some bytes.
    pub fn digest(content: &[u8]) -> Oid {
        let mut hasher = Self::new(Algorithm::Sha256);
        hasher.update(content);
        hasher.finish()
    }

    /// The plain SHA-256 of a file.
    pub fn digest_file(path: &Path) -> Result<Oid> {
        Self::new(Algorithm::Sha256).finish_with_file(path)
    }

    pub fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha1(hasher) => hasher.update(bytes),
            Self::Sha256(hasher) => hasher.update(bytes),
        }
    }

    pub fn finish(self) -> Oid {
        Oid(match self {
            Self::Sha1(hasher) => ObjectId::Sha1(hasher.finalize().into()),
            Self::Sha256(hasher) => ObjectId::Sha256(hasher.finalize().into()),
        })
    }

    fn finish_with_file(mut self, path: &Path) -> Result<Oid> {
        let mut file = files::open(path)?;
        let mut buffer = [0; 32 << 10];
        loop {
            match file
                .read(&mut buffer)
                .with_context(|| files::cannot_read(path))?
            {
                0 => return Ok(self.finish()),
                length => self.update(&buffer[..length]),
            }
        }
    }

    /// A writer that hashes all that passes through it.
    pub fn tee<'a>(&'a mut self, inner: impl Write + 'a) -> impl Write + 'a {
        Tee(self, inner)
    }
}

struct Tee<'a, W>(&'a mut Hasher, W);

impl<W: Write> Write for Tee<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.1.write(bytes)?;
        self.0.update(&bytes[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.flush()
    }
}
