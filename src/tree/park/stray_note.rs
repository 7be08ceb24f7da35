//! A stored note of files that nobody added, and the commits and indexes that have them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::error::OrLog;
use crate::git::index::Index;
use crate::git::objects::trees::Lookup;
use crate::git::refs::stash;
use crate::git::remote::tracking_ref;
use crate::git::{Hasher, Head, Oid, Repo, STATE_FOLDER};
use crate::inspect::operation;
use crate::name::{BranchName, RepoPath};
use crate::os::time::Time;
use crate::os::{durable, files, path};
use crate::snapshot::wip::{OwnWip, is_wip, published, users_commit};
use crate::state::{Project, TreeId};

const NOTES: &str = "stray";

pub type StrayFiles = Vec<(RepoPath, Oid)>;

/// Files that no commit may bring to a remote. A note outlasts its `wip:` commit.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StrayNote {
    /// No commit from before this time has them.
    pub since: Time,
    pub files: StrayFiles,
    /// The branch of the `wip:` commit. A file that the user has committed there is their own.
    pub branch: Option<BranchName>,
    /// That of a commit which is known to have them. A rebase and an amendment keep it.
    pub author_time: Option<Time>,
    /// The tree into whose index wt has put them unasked, until they are seen to be out again.
    /// So long, a commit on `branch` or in that tree is no sign that the user has added them.
    pub held_in: Option<TreeId>,
}

impl StrayNote {
    pub fn of(wip: &OwnWip, files: StrayFiles) -> Self {
        Self {
            since: wip.snapshot.time,
            files,
            branch: wip.snapshot.head.branch.clone(),
            ..Self::default()
        }
    }

    pub fn all(repo: &Repo) -> Vec<(PathBuf, Self)> {
        let folder = repo.common.join(STATE_FOLDER).join(NOTES);
        let read = |name: &BString| -> Result<(PathBuf, Self)> {
            let file = path::under(&folder, name);
            let note = serde_json::from_slice(&files::read(&file)?.unwrap_or_default())?;
            Ok((file, note))
        };
        let names = files::names_in(&folder).unwrap_or_default();
        names
            .iter()
            .filter_map(|name| read(name).or_log("a note is passed over"))
            .collect()
    }

    pub fn save(&self, project: &Project) -> Result<()> {
        if self.files.is_empty() {
            return Ok(());
        }
        let content = serde_json::to_vec(self)?;
        durable::write(
            &project
                .folder(NOTES)?
                .join(Hasher::digest(&content).to_string()),
            &content,
        )
    }

    fn tip(&self, repo: &Repo) -> Result<Option<Oid>> {
        self.branch
            .as_ref()
            .map_or(Ok(None), |branch| repo.branch_tip(branch))
    }

    /// Whether a remote's branch of that name is at its tip.
    fn is_published(&self, repo: &Repo) -> Result<bool> {
        let Some(branch) = &self.branch else {
            return Ok(false);
        };
        let tip = self.tip(repo)?;
        for remote in repo.remotes() {
            if repo.resolve(tracking_ref(remote, branch))? == tip {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether it is held, and its branch or its tree's HEAD has the commit. A new branch takes the index along.
    fn is_held_for(&self, repo: &Repo, commit: Oid) -> Result<bool> {
        if self.held_in.is_none() {
            return Ok(false);
        }
        let mut tips = vec![self.tip(repo)?];
        for git_dir in repo.linked_git_dirs()? {
            if Project::id_in(&git_dir).is_ok_and(|id| id == self.held_in) {
                tips.push(repo.head_of(&git_dir)?.commit);
            }
        }
        for tip in tips.into_iter().flatten() {
            if repo.is_ancestor(commit, tip)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Those of its files that the commit adds, as the commit has them.
    pub fn files_in(&self, repo: &Repo, commit: Oid) -> Result<StrayFiles> {
        let mut added = added_at_the_paths_of(repo, commit, &self.files)?;
        if added.is_empty() || self.author_time == Some(repo.author_of(commit)?.time) {
            return Ok(added);
        }
        // Where wt has added a file, an edit of it is no more the user's doing.
        if self.is_held_for(repo, commit)? {
            return Ok(added);
        }
        added.retain(|file| self.branch.is_some() && self.files.contains(file));
        if self.held_in.is_none() {
            let head = Head {
                commit: self.tip(repo)?,
                branch: self.branch.clone(),
            };
            let mut committed = Lookup::new(repo, repo.tree_of(users_commit(repo, &head)?)?);
            added.retain(|(file, _)| matches!(committed.get(file), Ok(None)));
        }
        Ok(added)
    }

    /// Saves it for each unpublished commit that has its files, and for each checkout but `home` that
    /// has staged them.
    pub fn save_for_copies(&self, project: &Project, home: Option<&Path>) -> Result<()> {
        let repo = &project.repo;
        if self.files.is_empty() {
            return Ok(());
        }
        let old = all_but_commits_before(repo, self.since)?;
        for commit in repo.git.search(&["--branches"], &old, &published())? {
            if !is_wip(&repo.commit(commit)?) {
                let files = self.files_in(repo, commit)?;
                let author_time = Some(repo.author_of(commit)?.time);
                Self {
                    files,
                    author_time,
                    held_in: None,
                    ..self.clone()
                }
                .save(project)?;
            }
        }
        for tree in repo
            .worktrees()?
            .iter()
            .filter(|tree| Some(tree.git_dir.as_path()) != home)
        {
            // Reading every tree's index would slow each resume.
            if !self
                .files
                .iter()
                .any(|(file, _)| files::exists(&path::under(&tree.path, file)))
            {
                continue;
            }
            let checkout = repo.checkout(tree)?;
            let index = Index::of(&checkout)?;
            let mut committed = Lookup::new(repo, repo.tree_of(checkout.head()?.commit)?);
            let mut files = self.files.clone();
            files.retain(|(file, blob)| {
                index
                    .get(file)
                    .is_some_and(|tracked| tracked.entry().id == *blob)
                    && matches!(committed.get(file), Ok(None))
            });
            Self {
                files,
                held_in: None,
                ..self.clone()
            }
            .save(project)?;
        }
        Ok(())
    }

    /// Of a note that is held: the files that the index or the branch still has, and no remote's branch.
    /// A stash entry counts as the index, to which it gives them back. An entry of `git add -N` is the user's own.
    pub fn files_still_in(&self, project: &Project, id: TreeId) -> Result<StrayFiles> {
        let repo = &project.repo;
        let tip = self.tip(repo)?;
        if tip.is_some_and(|tip| repo.commit(tip).is_ok_and(|commit| is_wip(&commit)))
            && !self.is_published(repo)?
        {
            return Ok(self.files.clone());
        }
        let mut index = None;
        if let Some(tree) = project.worktree_with(id)? {
            let checkout = repo.checkout(&tree)?;
            if operation::State::of(&checkout)?.name.is_some() {
                return Ok(self.files.clone());
            }
            index = Some(Index::of(&checkout)?);
        }
        let mut committed = Lookup::new(repo, repo.tree_of(tip)?);
        let is_published = self.is_published(repo)?;
        let mut stashed = BTreeSet::new();
        for id in stash::entries(repo)? {
            let entry = repo.commit(id)?;
            if entry.time >= self.since {
                let found = at_the_paths_of(repo, entry.tree, &self.files)?;
                stashed.extend(found.into_iter().map(|(path, _)| path));
            }
        }
        let mut still_in = StrayFiles::new();
        for (file, blob) in &self.files {
            let is_in = match committed.get(file)? {
                Some(_) => !is_published,
                None if stashed.contains(file) => true,
                None => index
                    .as_ref()
                    .and_then(|index| index.get(file))
                    .is_some_and(|tracked| !tracked.is_intent_to_add()),
            };
            if is_in {
                still_in.push((file.clone(), *blob));
            }
        }
        Ok(still_in)
    }
}

/// Arguments to `git rev-list` that leave out what the branches had before a time. A commit's own date
/// proves nothing: a rebase can give an old one to a commit with new files.
pub fn all_but_commits_before(repo: &Repo, time: Time) -> Result<Vec<String>> {
    let tips = repo.git.branch_tips_before(time)?;
    Ok(tips.iter().map(|tip| format!("^{tip}")).collect())
}

fn at_the_paths_of(repo: &Repo, tree: Oid, files: &StrayFiles) -> Result<StrayFiles> {
    let mut lookup = Lookup::new(repo, tree);
    let mut found = StrayFiles::new();
    for (path, _) in files {
        found.extend(lookup.get(path)?.map(|entry| (path.clone(), entry.id)));
    }
    Ok(found)
}

/// What the commit has at the paths of `files`, where none of its parents has a file.
pub fn added_at_the_paths_of(repo: &Repo, commit: Oid, files: &StrayFiles) -> Result<StrayFiles> {
    let commit = repo.commit(commit)?;
    let mut found = at_the_paths_of(repo, commit.tree, files)?;
    for parent in commit.parents {
        let mut before = Lookup::new(repo, repo.tree_of(Some(parent))?);
        found.retain(|(path, _)| !before.get(path).is_ok_and(|entry| entry.is_some()));
    }
    Ok(found)
}
