//! `notes.json`: what it takes, beside the snapshots, to make the repository again.

use std::path::Path;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::git::Oid;
use crate::name::{BranchName, Raw};
use crate::os::time::Time;
use crate::os::{durable, files};
use crate::state::{Project, Stamp};
use crate::text::show_path;

pub(super) const FILE: &str = "notes.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// When they last changed.
    pub time: Time,
    pub uses_sha256: bool,
    /// The keys and values of the remotes, and of what each branch follows. No URL has a password.
    pub settings: Vec<(Raw, Raw)>,
    pub default_branch: Option<BranchName>,
    /// The main checkout's.
    pub current_branch: Option<BranchName>,
    /// The content of `info/exclude`.
    pub exclude: Raw,
    pub branches: Vec<NotedBranch>,
    /// Newest first.
    pub stash: Vec<StashEntry>,
    /// The branches and stash entries that have gone lately, for an undo of the turn that deleted them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deleted: Vec<Deleted>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deleted {
    /// When wt learned of it.
    pub time: Stamp,
    /// None for an entry of the stash.
    pub branch: Option<BranchName>,
    pub commit: Oid,
}

/// What the notes of a repository's vaults say has gone lately.
pub fn deleted(project: &Project) -> Vec<Deleted> {
    let vaults = project.vaults().into_iter();
    let notes = vaults.filter_map(|it| Notes::read(&it).ok()?);
    notes.flat_map(|notes| notes.deleted).collect()
}

pub(super) fn has_a_deletion_since(project: &Project, moment: Option<Stamp>) -> bool {
    moment.is_some_and(|moment| deleted(project).iter().any(|it| it.time > moment))
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotedBranch {
    pub name: BranchName,
    /// The user's own last commit.
    pub commit: Oid,
    /// The `wip:` commit on top of that, which is not kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wip: Option<Oid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StashEntry {
    pub commit: Oid,
    /// wt made it from a snapshot, so it is not kept.
    pub is_wts: bool,
}

impl Notes {
    /// None if the vault has none.
    pub fn read(vault: &Path) -> Result<Option<Self>> {
        let file = vault.join(FILE);
        let Some(content) = files::read(&file)? else {
            return Ok(None);
        };
        serde_json::from_slice(&content).with_context(|| format!("{} is damaged", show_path(&file)))
    }

    pub fn write(&self, vault: &Path) -> Result<()> {
        durable::write(&vault.join(FILE), &serde_json::to_vec_pretty(self)?)
    }

    /// The entries that the user made, newest first.
    pub fn users_stash(&self) -> Vec<Oid> {
        let users = self.stash.iter().filter(|entry| !entry.is_wts);
        users.map(|entry| entry.commit).collect()
    }

    /// Whether they name one remote at most, only the default branch, and no rule of the user's.
    pub fn are_those_of_a_clone(&self) -> bool {
        let urls = self
            .settings
            .iter()
            .filter(|(key, _)| key.ends_with(b"url"));
        let is_the_default =
            |branch: &NotedBranch| Some(&branch.name) == self.default_branch.as_ref();
        let is_no_rule = |line: &[u8]| matches!(line, [] | [b'#', ..] | b"/.worktrees/");
        urls.count() <= 1
            && self.branches.iter().all(is_the_default)
            && self.stash.is_empty()
            && self.exclude.lines().all(is_no_rule)
    }

    /// The commits that the vault keeps for them.
    pub fn commits(&self) -> Vec<Oid> {
        let tips = self.branches.iter().map(|branch| branch.commit);
        tips.chain(self.users_stash()).collect()
    }
}
