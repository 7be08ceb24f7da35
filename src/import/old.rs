//! A snapshot of formats 1 and 2: a commit shaped like a stash entry, with trailers.

use anyhow::Result;
use bstr::ByteSlice;

use crate::git::objects::trees::Lookup;
use crate::git::{Head, Oid, Repo};
use crate::name::{BranchName, Raw};
use crate::snapshot::manifest::Manifest;
use crate::snapshot::{ChangeKind, Contents};
use crate::state::{Stamp, TreeId};
use crate::text::show;
use crate::vault::StoreKey;
use crate::vault::log::{Lists, LogEntry};
use crate::vault::store::Store;

const PIN_MESSAGE: &str = "wt: keep from gc\n";

pub struct OldSnapshot {
    pub owner: TreeId,
    /// It has no name, no path, and no lists of files and index yet.
    pub entry: LogEntry,
    /// Format 1 has only the time.
    pub has_a_stamp: bool,
    tracked: Oid,
    index: Oid,
    untracked: Option<Oid>,
}

impl OldSnapshot {
    /// None for any other commit.
    pub fn load(repo: &Repo, id: Oid) -> Result<Option<Self>> {
        let commit = repo.commit(id)?;
        let owner = commit.trailer("Wt-Tree").and_then(|id| TreeId::parse(id));
        let (Some(_), Some(owner), [base, index, ..]) =
            (commit.trailer("Wt-Format"), owner, &commit.parents[..])
        else {
            return Ok(None);
        };
        let has = |name| commit.trailer(name).is_some();
        let key = |name| {
            commit
                .trailer(name)
                .map(|key| StoreKey::parse(key))
                .transpose()
        };
        let stamp = commit
            .trailer("Wt-Stamp")
            .and_then(|stamp| stamp.to_str().ok()?.parse().ok())
            .map(Stamp);
        let second = Stamp::from(commit.time);
        let entry = LogEntry {
            id,
            time: stamp
                .filter(|stamp| stamp.time() == commit.time)
                .unwrap_or(second),
            stamp: stamp.unwrap_or(second),
            reason: commit.trailer("Wt-Reason").map(show).unwrap_or_default(),
            change: match commit.trailer("Wt-Change").map(|name| name.as_bytes()) {
                Some(b"lost-files") => ChangeKind::Lost,
                Some(b"only-deleted") => ChangeKind::OnlyDeleted,
                Some(b"only-logs") => ChangeKind::OnlyLogs,
                _ => ChangeKind::Grew,
            },
            commit: (!has("Wt-Unborn")).then_some(*base),
            branch: commit.trailer("Wt-Branch").map(BranchName::of),
            lists: Lists {
                manifest: key("Wt-Manifest")?,
                output: key("Wt-Output")?,
                ..Lists::default()
            },
            objects: repo
                .commit(*index)?
                .parents
                .get(1)
                .map_or(Ok(Vec::new()), |pin| pinned_by(repo, *pin))?,
            is_amid_git: false,
            has_ignored_files: owner != TreeId::Main || has("Wt-Ignored"),
            name: Raw::default(),
            path: Raw::default(),
        };
        Ok(Some(Self {
            owner,
            entry,
            has_a_stamp: stamp.is_some(),
            tracked: commit.tree,
            index: *index,
            untracked: commit.parents.get(2).copied(),
        }))
    }

    /// Without its output. Only git has its blobs. A manifest that is lost counts as empty.
    pub fn contents(&self, repo: &Repo, store: &Store) -> Result<Contents> {
        let base = repo.tree_of(self.entry.commit)?;
        let mut files = repo.diff(base, self.tracked)?;
        files.extend(repo.diff(
            Oid::empty_tree(repo.algorithm),
            repo.tree_of(self.untracked)?,
        )?);
        let manifest = self
            .entry
            .lists
            .manifest
            .and_then(|key| Manifest::read(store, key).ok());
        let head = Head {
            commit: self.entry.commit,
            branch: self.entry.branch.clone(),
        };
        Ok(Contents {
            files: Lookup::new(repo, base).effective(files)?,
            staged: repo.diff(base, repo.tree_of(Some(self.index))?)?,
            manifest: manifest.unwrap_or_default(),
            ..Contents::clean(head)
        })
    }
}

/// What a commit keeps that was made only for that. Any other object keeps itself.
pub fn pinned_by(repo: &Repo, id: Oid) -> Result<Vec<Oid>> {
    let Some(pin) = repo
        .commit(id)
        .ok()
        .filter(|commit| commit.message == PIN_MESSAGE)
    else {
        return Ok(vec![id]);
    };
    let mut pinned: Vec<Oid> = repo
        .listing(Some(pin.tree))?
        .values()
        .map(|entry| entry.id)
        .collect();
    for parent in pin.parents {
        pinned.extend(pinned_by(repo, parent)?);
    }
    Ok(pinned)
}
