//! Names and paths in JSON files.

use std::ops::Deref;

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Bytes in JSON: a string where they are UTF-8, else an array of numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Spelling", into = "Spelling")]
pub struct Raw(pub BString);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelling {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<Spelling> for Raw {
    fn from(spelling: Spelling) -> Self {
        match spelling {
            Spelling::Text(text) => Self(text.into()),
            Spelling::Bytes(bytes) => Self(bytes.into()),
        }
    }
}

impl From<Raw> for Spelling {
    fn from(raw: Raw) -> Self {
        String::from_utf8(raw.0.into())
            .map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Text)
    }
}

impl Raw {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(bytes.as_ref().into())
    }
}

impl Deref for Raw {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl AsRef<[u8]> for Raw {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// These two write a plain `BString` in the same way, under `#[serde(with = "raw")]`.
pub fn serialize<S: Serializer>(bytes: &BString, to: S) -> Result<S::Ok, S::Error> {
    Raw::of(bytes).serialize(to)
}

pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<BString, D::Error> {
    Raw::deserialize(from).map(|raw| raw.0)
}
