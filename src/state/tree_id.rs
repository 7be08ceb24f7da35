//! A tree's id. Names and paths get reused; this outlasts a move, a new name and the removal.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::git::Hasher;

/// A deleted branch that wt keeps has one too.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(into = "String", try_from = "String")]
pub enum TreeId {
    #[default]
    Main,
    Other(u64),
}

impl TreeId {
    pub fn random() -> Self {
        Self::Other(std::hash::BuildHasher::hash_one(
            &std::hash::RandomState::new(),
            std::process::id(),
        ))
    }

    /// The same name always gives the same id.
    pub fn from_name(name: &[u8]) -> Self {
        let digest = Hasher::digest(name);
        let start = digest.as_bytes().first_chunk().copied().unwrap_or_default();
        Self::Other(u64::from_be_bytes(start))
    }

    pub fn from_number(number: u64) -> Self {
        if number == 0 {
            Self::Main
        } else {
            Self::Other(number)
        }
    }

    pub fn number(self) -> u64 {
        match self {
            Self::Main => 0,
            Self::Other(number) => number,
        }
    }

    pub fn parse(text: &[u8]) -> Option<Self> {
        match str::from_utf8(text).ok()? {
            "main" => Some(Self::Main),
            hex if hex.len() == 16 => u64::from_str_radix(hex, 16).ok().map(Self::Other),
            _ => None,
        }
    }
}

impl Display for TreeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Main => f.write_str("main"),
            Self::Other(number) => write!(f, "{number:016x}"),
        }
    }
}

impl From<TreeId> for String {
    fn from(id: TreeId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for TreeId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(text.as_bytes()).ok_or("not a tree's id")
    }
}
