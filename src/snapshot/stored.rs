//! A snapshot as git holds it: a commit shaped like a stash entry.

use std::collections::HashSet;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::contents::Change;
use super::manifest::Manifest;
use super::{BEFORE_LOSS, Contents, NEWEST, PARKED};
use crate::error::{Hint, failure};
use crate::git::commit::Commit;
use crate::git::pack::Pack;
use crate::git::trees::{Edits, Lookup};
use crate::git::{Hasher, Head, Oid, Repo};
use crate::os;
use crate::state::{FORMAT, Project, Record};
use crate::text::{show, some_of};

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
    /// The id of its tree's record.
    pub tree_id: String,
    pub head: Head,
    pub change: Change,
    /// Equal for equal states.
    pub(super) state: BString,
    pub(super) manifest_key: Option<Oid>,
    commit: Commit,
}

const CHANGES: [(Change, &str); 2] = [(Change::Lost, "lost-files"), (Change::OnlyDeleted, "only-deleted")];

/// The trees of a snapshot that is not yet a commit.
pub(super) struct Draft {
    head: Head,
    index: Oid,
    tracked: Oid,
    untracked: Option<Oid>,
    manifest_key: Option<Oid>,
}

impl Draft {
    pub fn new(pack: &mut Pack, repo: &Repo, contents: &Contents, manifest_key: Option<Oid>) -> Result<Self> {
        let (mut view, base) = (contents.view(repo)?, repo.tree_of(contents.head.commit)?);
        let (mut tracked, mut untracked) = (Edits::new(), Edits::new());
        for path in contents.changed_paths() {
            let file = view.committed.after(&contents.files, path)?;
            let is_tracked = view.in_index(path)?.is_some();
            tracked.insert(path.clone(), file.filter(|_| is_tracked));
            untracked.extend(file.filter(|_| !is_tracked).map(|file| (path.clone(), Some(file))));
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
        let ids = [self.head.commit, Some(self.index), Some(self.tracked), self.untracked, self.manifest_key];
        let ids = ids.map(|id| id.map(String::from).unwrap_or_default()).join(" ");
        Hasher::digest(&[ids.as_bytes(), self.head.branch.as_ref().map_or(b"", |branch| branch)].join(&b' '))
            .to_string()
            .into()
    }

    /// `pins` becomes a second parent of the index's commit, where `git stash` does not look.
    pub fn commit(
        &self,
        pack: &mut Pack,
        repo: &Repo,
        record: &Record,
        reason: Reason,
        change: Change,
        pins: Option<Oid>,
    ) -> Result<Oid> {
        let (time, name) = (os::now(), show(&record.name));
        let empty = self
            .head
            .commit
            .is_none()
            .then(|| pack.edit_tree(Oid::empty_tree(repo.algorithm), &Edits::new()))
            .transpose()?;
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
            ("Wt-Tree", Some(record.id.as_str().into())),
            ("Wt-Reason", Some(reason.name().into())),
            ("Wt-Branch", self.head.branch.clone()),
            ("Wt-Unborn", empty.map(|_| "true".into())),
            ("Wt-Manifest", self.manifest_key.map(|key| key.to_string().into())),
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
        let format = text("Wt-Format")
            .filter(|_| commit.parents.len() >= 2)
            .with_context(|| format!("{} is not a snapshot", id.short()))?;
        if format != FORMAT.to_string() {
            return Err(failure(
                format!("snapshot {} was written by a newer wt", id.short()),
                "upgrade wt; nothing was changed",
            ));
        }
        let base = commit.parents.first().copied().filter(|_| commit.trailer("Wt-Unborn").is_none());
        Ok(Self {
            id,
            time: commit.time,
            reason: text("Wt-Reason").unwrap_or_default(),
            tree_id: text("Wt-Tree").unwrap_or_default(),
            head: Head { commit: base, branch: commit.trailer("Wt-Branch").map(BString::from) },
            change: CHANGES
                .iter()
                .find(|(_, name)| text("Wt-Change").as_deref() == Some(name))
                .map_or(Change::Grew, |(change, _)| *change),
            state: commit.trailer("Wt-State").unwrap_or_default().into(),
            manifest_key: commit.trailer("Wt-Manifest").map(|key| Oid::parse(key)).transpose()?,
            commit,
        })
    }

    /// Whether nobody asked for it.
    pub fn is_autosave_of(&self, record: &Record) -> bool {
        self.reason == Reason::Autosave.name() && !record.claimed.contains(&self.id)
    }

    pub fn only_deleted_files(&self) -> bool {
        self.change == Change::OnlyDeleted
    }

    /// 0 is HEAD, 1 has the index, and 2 the untracked files.
    pub fn parent(&self, number: usize) -> Option<Oid> {
        self.commit.parents.get(number).copied()
    }

    pub fn index_tree(&self, repo: &Repo) -> Result<Oid> {
        repo.tree_of(self.parent(1))
    }

    /// From HEAD to the files that git holds, untracked ones included.
    pub fn files(&self, repo: &Repo) -> Result<Edits> {
        let base = repo.tree_of(self.head.commit)?;
        let mut files = repo.diff(base, self.commit.tree)?;
        files.extend(repo.diff(Oid::empty_tree(repo.algorithm), repo.tree_of(self.parent(2))?)?);
        Lookup::new(repo, base).effective(files)
    }

    /// Writes the tree of a commit of everything.
    pub fn whole_tree(&self, repo: &Repo) -> Result<Oid> {
        let mut pack = Pack::new(repo);
        let tree = pack.edit_tree(repo.tree_of(self.head.commit)?, &self.files(repo)?)?;
        pack.write().map(|_| tree)
    }

    pub fn manifest(&self, project: &Project) -> Result<Manifest> {
        let read = |key| Manifest::decode(&project.store().read(key)?);
        let hint = format!("`git stash apply --index {}` still gives what git holds", self.id.short());
        self.manifest_key.map_or(Ok(Manifest::default()), read).hint(hint)
    }

    pub fn contents(&self, project: &Project) -> Result<Contents> {
        let repo = &project.repo;
        let staged = repo.diff(repo.tree_of(self.head.commit)?, self.index_tree(repo)?)?;
        Ok(Contents { head: self.head.clone(), staged, files: self.files(repo)?, manifest: self.manifest(project)? })
    }
}

pub fn latest(project: &Project, record: &Record) -> Result<Option<Snapshot>> {
    project.repo.resolve(record.ref_name(NEWEST))?.map(|id| Snapshot::load(&project.repo, id)).transpose()
}

pub(super) fn history_ids(project: &Project, record: &Record) -> Result<Vec<Oid>> {
    let repo = &project.repo;
    let mut ids: Vec<Oid> = repo.resolve(record.ref_name(NEWEST))?.into_iter().collect();
    if !ids.is_empty() {
        ids.extend(repo.git.reflog(record.ref_name(NEWEST))?);
    }
    // These outlive `git reflog expire`.
    for role in [PARKED, BEFORE_LOSS] {
        ids.extend(repo.resolve(record.ref_name(role))?);
    }
    let mut seen = HashSet::new();
    ids.retain(|id| seen.insert(*id));
    Ok(ids)
}

/// A tree's snapshots, newest first.
pub fn history(project: &Project, record: &Record) -> Result<Vec<Snapshot>> {
    history_ids(project, record)?.into_iter().map(|id| Snapshot::load(&project.repo, id)).collect()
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
