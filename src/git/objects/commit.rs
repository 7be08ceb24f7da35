//! Commit objects, read and composed without git, so that no identity, hook or signing is needed.

use anyhow::{Context, Result};
use bstr::{BStr, BString, ByteSlice};
use gix_object::{CommitRef, WriteTo};

use crate::git::{Algorithm, Oid, Repo};
use crate::os::time::Time;

pub const WT_IDENTITY: &str = "wt <wt@localhost>";

#[derive(Clone, Debug)]
pub struct Commit {
    pub tree: Oid,
    pub parents: Vec<Oid>,
    pub time: Time,
    pub message: BString,
}

/// Who first made a commit, and when. A rebase or an amendment keeps both.
pub struct CommitAuthor {
    /// As `NAME <ADDRESS>`.
    pub identity: BString,
    pub time: Time,
}

impl Commit {
    pub fn encode(&self, identity: &[u8]) -> Result<Vec<u8>> {
        let signature = [identity, format!(" {} +0000", self.time).as_bytes()].concat();
        let tree = self.tree.to_string();
        let parents = self.parents.iter().map(Oid::to_string).collect::<Vec<_>>();
        let commit = CommitRef {
            tree: tree.as_str().into(),
            parents: parents
                .iter()
                .map(|parent| parent.as_str().into())
                .collect(),
            author: signature.as_bstr(),
            committer: signature.as_bstr(),
            encoding: None,
            message: self.message.as_bstr(),
            extra_headers: Vec::new(),
        };
        let mut object = Vec::new();
        commit.write_to(&mut object)?;
        Ok(object)
    }

    pub fn decode(object: &[u8], algorithm: Algorithm) -> Option<Self> {
        let commit = CommitRef::from_bytes(object, algorithm).ok()?;
        Some(Self {
            tree: Oid(commit.tree()),
            parents: commit.parents().map(Oid).collect(),
            time: commit
                .time()
                .map_or(Time(0), |time| Time(time.seconds.max(0).unsigned_abs())),
            message: commit.message.into(),
        })
    }

    pub fn subject(&self) -> &BStr {
        self.message.lines().next().unwrap_or_default().as_bstr()
    }

    /// Each `Name: value` below the subject. Of two with one name, the later counts.
    pub fn trailers(&self) -> impl Iterator<Item = (&[u8], &BStr)> {
        self.message.lines().skip(1).filter_map(|line| {
            let (name, rest) = line.split_at(line.find_byte(b':')?);
            Some((name, rest.strip_prefix(b": ")?.as_bstr()))
        })
    }

    pub fn trailer(&self, name: &str) -> Option<&BStr> {
        self.trailers()
            .filter(|(found, _)| *found == name.as_bytes())
            .last()
            .map(|(_, value)| value)
    }
}

impl Repo {
    pub fn commit(&self, id: Oid) -> Result<Commit> {
        Commit::decode(&self.read(id)?, self.algorithm)
            .with_context(|| format!("{id} is not a commit"))
    }

    pub fn author_of(&self, id: Oid) -> Result<CommitAuthor> {
        let object = self.read(id)?;
        let author = CommitRef::from_bytes(&object, self.algorithm)
            .ok()
            .and_then(|commit| commit.author().ok());
        let author = author.with_context(|| format!("{id} is not a commit"))?;
        let identity = [author.name.as_bytes(), b" <", author.email, b">"]
            .concat()
            .into();
        Ok(CommitAuthor {
            identity,
            time: Time(author.seconds().max(0).unsigned_abs()),
        })
    }

    /// A commit's tree; the empty one for no commit.
    pub fn tree_of(&self, commit: Option<Oid>) -> Result<Oid> {
        commit.map_or(Ok(Oid::empty_tree(self.algorithm)), |id| {
            Ok(self.commit(id)?.tree)
        })
    }

    /// The user's name and address if git knows both, as `commit --amend` keeps the author.
    pub fn identity(&self) -> BString {
        let part = |key| {
            self.config
                .get(key)
                .filter(|value| !value.is_empty() && value.find_byteset("<>\n").is_none())
        };
        match (part("user.name"), part("user.email")) {
            (Some(name), Some(address)) => [name.as_bytes(), b" <", address, b">"].concat().into(),
            _ => WT_IDENTITY.into(),
        }
    }
}
