//! Commit objects, read and composed without git, so that no identity, hook or signing is needed.

use anyhow::{Context, Result};
use bstr::{BStr, BString, ByteSlice};

use super::{Oid, Repo};

pub const WT_IDENTITY: &str = "wt <wt@localhost>";

#[derive(Clone, Debug)]
pub struct Commit {
    pub tree: Oid,
    pub parents: Vec<Oid>,
    pub time: u64,
    pub message: BString,
}

impl Commit {
    pub fn encode(&self, identity: &[u8]) -> Vec<u8> {
        let mut object = format!("tree {}\n", self.tree).into_bytes();
        for parent in &self.parents {
            object.extend(format!("parent {parent}\n").bytes());
        }
        for role in ["author ", "committer "] {
            object.extend([role.as_bytes(), identity, format!(" {} +0000\n", self.time).as_bytes()].concat());
        }
        [&object[..], b"\n", &self.message].concat()
    }

    pub fn decode(object: &[u8]) -> Option<Self> {
        let (head, message) = object.split_once_str("\n\n").unwrap_or((object, b""));
        let values = |name: &'static str| head.lines().filter_map(move |line| line.strip_prefix(name.as_bytes()));
        Some(Self {
            tree: Oid::parse(values("tree ").next()?).ok()?,
            parents: values("parent ").map(|id| Oid::parse(id).ok()).collect::<Option<_>>()?,
            time: values("committer ")
                .next()?
                .rsplit_str(" ")
                .nth(1)
                .and_then(|time| time.to_str().ok()?.parse().ok())
                .unwrap_or(0),
            message: message.into(),
        })
    }

    pub fn subject(&self) -> &BStr {
        self.message.lines().next().unwrap_or_default().as_bstr()
    }

    pub fn trailer(&self, name: &str) -> Option<&BStr> {
        let value = self
            .message
            .lines()
            .skip(1)
            .filter_map(|line| line.strip_prefix(name.as_bytes())?.strip_prefix(b": "))
            .last();
        value.map(ByteSlice::as_bstr)
    }
}

impl Repo {
    pub fn commit(&self, id: Oid) -> Result<Commit> {
        Commit::decode(&self.read(id)?).with_context(|| format!("{id} is not a commit"))
    }

    /// A commit's tree; the empty one for no commit.
    pub fn tree_of(&self, commit: Option<Oid>) -> Result<Oid> {
        commit.map_or(Ok(Oid::empty_tree(self.algorithm)), |id| Ok(self.commit(id)?.tree))
    }

    /// The user's name and address if git knows both, as `commit --amend` keeps the author.
    pub fn identity(&self) -> BString {
        let part = |key| self.config.get(key).filter(|value| !value.is_empty() && value.find_byteset("<>\n").is_none());
        match (part("user.name"), part("user.email")) {
            (Some(name), Some(address)) => [name.as_bytes(), b" <", address, b">"].concat().into(),
            _ => WT_IDENTITY.into(),
        }
    }
}
