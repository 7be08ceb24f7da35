//! A snapshot as git holds it: a commit shaped like a stash entry.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use bstr::{BString, ByteSlice};

use super::manifest::Manifest;
use super::{Change, Contents};
use crate::error::{Hint, failure};
use crate::git::commit::Commit;
use crate::git::pack::{Kind, Pack};
use crate::git::trees::{Edits, Lookup};
use crate::git::{Hasher, Head, Oid, Repo};
use crate::os;
use crate::state::{FORMAT, Owner, Project, Record, StoreKey, TreeId};
use crate::text::{show, some_of};

/// The roles of a tree's refs. The newest snapshot, with the earlier ones in its reflog:
pub const NEWEST: &str = "snapshot";
/// The snapshot behind the last `wip:` commit or stash.
pub const PARKED: &str = "parked";
/// The last snapshot before files were deleted or reverted.
pub const BEFORE_LOSS: &str = "before-loss";
/// Commits that only a removed tree reached.
pub const HISTORY: &str = "history";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Save,
    SessionEnd,
    Autosave,
    Remove,
    Guard,
    Agent,
    Restore,
    BranchDelete,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Save => "save",
            Self::SessionEnd => "session-end",
            Self::Autosave => "autosave",
            Self::Remove => "remove",
            Self::Guard => "guard",
            Self::Agent => "agent",
            Self::Restore => "restore",
            Self::BranchDelete => "branch-delete",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub id: Oid,
    pub time: u64,
    pub reason: String,
    pub tree_id: TreeId,
    pub head: Head,
    pub change: Change,
    /// Equal for equal states.
    pub(super) state: BString,
    pub manifest_key: Option<StoreKey>,
    commit: Commit,
}

const CHANGES: [(Change, &str); 3] =
    [(Change::Lost, "lost-files"), (Change::OnlyDeleted, "only-deleted"), (Change::OnlyLogs, "only-logs")];

/// The trees of a snapshot that is not yet a commit.
pub(super) struct Draft {
    head: Head,
    index: Oid,
    tracked: Oid,
    untracked: Option<Oid>,
    pub manifest_key: Option<StoreKey>,
}

impl Draft {
    pub fn new(pack: &mut Pack, repo: &Repo, contents: &Contents, manifest_key: Option<StoreKey>) -> Result<Self> {
        let (mut view, base) = (contents.view(repo)?, repo.tree_of(contents.head.commit)?);
        let (mut tracked, mut untracked) = (Edits::new(), Edits::new());
        for path in contents.changed_paths() {
            let file = view.committed.after(&contents.files, path)?;
            let is_tracked = view.in_index(path)?.is_some();
            tracked.insert(path.clone(), if is_tracked { file } else { None });
            if !is_tracked && file.is_some() {
                untracked.insert(path.clone(), file);
            }
        }
        Ok(Self {
            head: contents.head.clone(),
            index: pack.edit_tree(base, &contents.staged)?,
            tracked: pack.edit_tree(base, &tracked)?,
            untracked: (!untracked.is_empty())
                .then(|| pack.edit_tree(Oid::empty_tree(repo.algorithm), &untracked))
                .transpose()?,
            manifest_key,
        })
    }

    pub fn state(&self) -> BString {
        let ids = [self.head.commit, Some(self.index), Some(self.tracked), self.untracked];
        let ids = ids.map(|id| id.map(String::from).unwrap_or_default()).join(" ");
        let ids = format!("{ids} {}", self.manifest_key.map(StoreKey::hex).unwrap_or_default());
        Hasher::digest(&[ids.as_bytes(), self.head.branch.as_ref().map_or(b"", |branch| branch)].join(&b' '))
            .to_string()
            .into()
    }

    /// `pins` becomes a second parent of the index's commit, where `git stash` does not look.
    pub fn commit(
        &self,
        pack: &mut Pack,
        owner: &Owner,
        reason: Reason,
        change: Change,
        pins: Option<Oid>,
    ) -> Result<Oid> {
        let (time, name) = (os::now(), show(owner.name()));
        let empty = if self.head.commit.is_none() { Some(pack.add(Kind::Tree, b"")?) } else { None };
        let mut add = |tree, parents, message: BString| pack.add_commit(&Commit { tree, parents, time, message });
        let base = match empty {
            Some(empty) => add(empty, Vec::new(), "wt: no commit yet\n".into())?,
            None => self.head.commit.context("no HEAD")?,
        };
        let mut parents = vec![
            base,
            add(self.index, [base].into_iter().chain(pins).collect(), format!("wt: index of {name}\n").into())?,
        ];
        parents.extend(
            self.untracked
                .map(|tree| add(tree, Vec::new(), format!("wt: untracked files of {name}\n").into()))
                .transpose()?,
        );
        let mut message = BString::from(format!("wt: {name} ({})\n\n", reason.name()));
        let trailers = [
            ("Wt-Format", Some(FORMAT.to_string().into())),
            ("Wt-Tree", Some(owner.id().to_string().into())),
            ("Wt-Reason", Some(reason.name().into())),
            ("Wt-Branch", self.head.branch.clone()),
            ("Wt-Unborn", empty.map(|_| "true".into())),
            ("Wt-Manifest", self.manifest_key.map(|key| key.hex().into())),
            ("Wt-Change", CHANGES.iter().find(|(known, _)| *known == change).map(|(_, name)| (*name).into())),
            ("Wt-State", Some(self.state())),
        ];
        for (key, value) in trailers.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            message.extend([key.as_bytes(), b": ", &value, b"\n"].concat());
        }
        add(self.tracked, parents, message)
    }
}

impl Snapshot {
    pub fn load(repo: &Repo, id: Oid) -> Result<Self> {
        let commit = repo.commit(id)?;
        let text = |name| commit.trailer(name).map(show);
        let format = text("Wt-Format").and_then(|format| format.parse::<u32>().ok());
        let tree_id = commit.trailer("Wt-Tree").and_then(|id| TreeId::parse(id));
        if format > Some(FORMAT) {
            let cause = format!("snapshot {} was written by a newer wt", id.short());
            return Err(failure(cause, "upgrade wt; nothing was changed"));
        }
        let (Some(_), Some(tree_id), [base, _, ..]) = (format, tree_id, &commit.parents[..]) else {
            bail!("{} is not a snapshot", id.short());
        };
        let base = if commit.trailer("Wt-Unborn").is_some() { None } else { Some(*base) };
        Ok(Self {
            id,
            time: commit.time,
            reason: text("Wt-Reason").unwrap_or_default(),
            tree_id,
            head: Head { commit: base, branch: commit.trailer("Wt-Branch").map(BString::from) },
            change: CHANGES
                .iter()
                .find(|(_, name)| text("Wt-Change").as_deref() == Some(name))
                .map_or(Change::Grew, |(change, _)| *change),
            state: commit.trailer("Wt-State").unwrap_or_default().into(),
            manifest_key: commit.trailer("Wt-Manifest").map(|key| StoreKey::parse(key)).transpose()?,
            commit,
        })
    }

    /// Whether nobody asked for it.
    pub fn is_autosave_of(&self, record: &Record) -> bool {
        self.reason == Reason::Autosave.name() && !record.claimed.contains(&self.id)
    }

    /// Whether the user saved or removed the tree in just this state.
    pub fn was_asked_for(&self, record: &Record) -> bool {
        [Reason::Save.name(), Reason::Remove.name()].contains(&self.reason.as_str())
            || record.claimed.contains(&self.id)
    }

    /// Whether it has any change that `git status` would show.
    pub fn has_changes(&self, repo: &Repo) -> Result<bool> {
        let base = repo.tree_of(self.head.commit)?;
        Ok(self.parent(2).is_some() || self.commit.tree != base || self.index_tree(repo)? != base)
    }

    /// 0 is HEAD, 1 has the index, and 2 the untracked files.
    pub fn parent(&self, number: usize) -> Option<Oid> {
        self.commit.parents.get(number).copied()
    }

    pub fn index_tree(&self, repo: &Repo) -> Result<Oid> {
        repo.tree_of(self.parent(1))
    }

    /// From HEAD to the index.
    pub(super) fn staged(&self, repo: &Repo) -> Result<Edits> {
        repo.diff(repo.tree_of(self.head.commit)?, self.index_tree(repo)?)
    }

    /// From HEAD to the files that git holds, untracked ones included.
    pub(super) fn files(&self, repo: &Repo) -> Result<Edits> {
        let base = repo.tree_of(self.head.commit)?;
        let mut files = repo.diff(base, self.commit.tree)?;
        files.extend(repo.diff(Oid::empty_tree(repo.algorithm), repo.tree_of(self.parent(2))?)?);
        Lookup::new(repo, base).effective(files)
    }

    pub fn manifest(&self, project: &Project) -> Result<Manifest> {
        let read = |key| Manifest::decode(&project.store().read(key)?);
        let hint = format!("`git stash apply --index {}` still gives what git holds", self.id.short());
        self.manifest_key.map_or(Ok(Manifest::default()), read).hint(hint)
    }

    pub fn contents(&self, project: &Project) -> Result<Contents> {
        let repo = &project.repo;
        let staged = self.staged(repo)?;
        Ok(Contents { head: self.head.clone(), staged, files: self.files(repo)?, manifest: self.manifest(project)? })
    }
}

pub fn latest(project: &Project, id: TreeId) -> Result<Option<Snapshot>> {
    project.repo.resolve(id.ref_name(NEWEST))?.map(|id| Snapshot::load(&project.repo, id)).transpose()
}

pub fn history_ids(project: &Project, id: TreeId) -> Result<Vec<Oid>> {
    let repo = &project.repo;
    let mut ids: Vec<Oid> = repo.resolve(id.ref_name(NEWEST))?.into_iter().collect();
    if !ids.is_empty() {
        ids.extend(repo.git.reflog(id.ref_name(NEWEST))?);
    }
    // These outlive `git reflog expire`.
    let mut pinned: Vec<Oid> = repo.resolve(id.ref_name(BEFORE_LOSS))?.into_iter().collect();
    pinned.extend(repo.resolve(id.ref_name(PARKED))?);
    pinned.sort_by_key(|id| std::cmp::Reverse(repo.commit(*id).map_or(0, |commit| commit.time)));
    ids.extend(pinned);
    let mut seen = HashSet::new();
    ids.retain(|id| seen.insert(*id));
    Ok(ids)
}

/// A tree's snapshots, newest first.
pub fn history(project: &Project, id: TreeId) -> Result<Vec<Snapshot>> {
    history_ids(project, id)?.into_iter().map(|id| Snapshot::load(&project.repo, id)).collect()
}

/// The snapshot whose id starts with `prefix`, if that is four or more hex digits.
pub fn find(project: &Project, prefix: &[u8]) -> Result<Option<Snapshot>> {
    let Some(prefix) =
        prefix.to_str().ok().filter(|text| text.len() >= 4 && text.bytes().all(|byte| byte.is_ascii_hexdigit()))
    else {
        return Ok(None);
    };
    let candidates = project.repo.git.objects_starting_with(prefix)?;
    let mut found: Vec<Snapshot> =
        candidates.into_iter().filter_map(|id| Snapshot::load(&project.repo, id).ok()).collect();
    if found.len() > 1 {
        let cause = format!("{prefix} could be {}", some_of(found.iter().map(|snapshot| snapshot.id.to_string())));
        return Err(failure(cause, "give more of the id"));
    }
    Ok(found.pop())
}
