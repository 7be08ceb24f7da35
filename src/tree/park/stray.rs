//! Files that nobody added, and that a commit has got from a `wip:` commit.
//!
//! A squash, `cherry-pick -n` and `checkout BRANCH -- .` leave no trace of where their files came
//! from. So they are known by path and content, and noted for the push check.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::wips_in_play;
use crate::error::OrLog;
use crate::git::index::Index;
use crate::git::refs::branch_ref;
use crate::git::trees::Lookup;
use crate::git::{Hasher, Head, Oid, Repo, STATE_FOLDER};
use crate::os::{durable, files, path};
use crate::snapshot::wip::{OwnWip, is_wip, published, users_commit};
use crate::state::{Project, Raw};

const NOTES: &str = "stray";

type Files = Vec<(Raw, Oid)>;

/// Records that a commit has such files, and outlasts the `wip:` commit. The commit is known by its time, which
/// a rebase keeps, or by its parent, which an amendment keeps and which is known before the commit is made.
#[derive(Serialize, Deserialize)]
struct Note {
    /// The commit is no older than this.
    since: u64,
    author_time: Option<u64>,
    parent: Option<Oid>,
    /// Set if the commit did not exist yet: the `wip:` commit's branch, where the user may still add the files.
    branch: Option<Raw>,
    files: Files,
}

impl Note {
    fn of_commit(repo: &Repo, commit: Oid, files: Files) -> Result<Self> {
        let (author_time, commit) = (repo.author_of(commit)?.time, repo.commit(commit)?);
        Ok(Self {
            since: author_time.min(commit.time),
            author_time: Some(author_time),
            parent: commit.parents.first().copied(),
            branch: None,
            files,
        })
    }

    /// That commit may be older than the note, since git reads the clock before it runs any hook.
    fn of_the_next_commit(wip: &OwnWip, head: Option<Oid>, files: Files) -> Self {
        let branch = wip.snapshot.head.branch.clone().map(Raw);
        Self {
            since: wip.snapshot.time,
            author_time: None,
            parent: head,
            branch,
            files,
        }
    }

    fn files_still_unadded(&self, repo: &Repo) -> Result<Files> {
        let Some(branch) = &self.branch else {
            return Ok(self.files.clone());
        };
        let head = Head {
            commit: repo.branch_tip(branch)?,
            branch: Some(branch.0.clone()),
        };
        let (mut committed, mut files) = (
            Lookup::new(repo, repo.tree_of(users_commit(repo, &head)?)?),
            self.files.clone(),
        );
        files.retain(|(file, _)| matches!(committed.get(file), Ok(None)));
        Ok(files)
    }

    fn save(&self, project: &Project) -> Result<()> {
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
}

/// Without empty files: anybody may make one of the same name, so a match proves nothing.
fn never_added(repo: &Repo, wip: &OwnWip) -> Result<Files> {
    let empty = Oid::of_object(repo.algorithm, "blob", b"");
    let files = wip
        .never_added(repo)?
        .into_iter()
        .filter(|(_, entry)| entry.id != empty);
    Ok(files.map(|(path, entry)| (Raw(path), entry.id)).collect())
}

/// All the never-added files that a commit could have got.
pub struct Suspects<'r> {
    repo: &'r Repo,
    parked: Vec<(OwnWip, Files)>,
    notes: Vec<Note>,
}

impl<'r> Suspects<'r> {
    pub fn of(repo: &'r Repo) -> Result<Self> {
        let mut parked = Vec::new();
        for id in wips_in_play(repo)? {
            let Some(wip) = OwnWip::load(repo, id)? else {
                continue;
            };
            let files = never_added(repo, &wip)?;
            parked.push((wip, files));
        }
        let folder = repo.common.join(STATE_FOLDER).join(NOTES);
        let read = |name: &BString| -> Result<Note> {
            Ok(serde_json::from_slice(
                &files::read(&path::under(&folder, name))?.unwrap_or_default(),
            )?)
        };
        let names = files::names_in(&folder).unwrap_or_default();
        let notes = names
            .iter()
            .filter_map(|name| read(name).or_log("a note is passed over"))
            .collect();
        Ok(Self {
            repo,
            parked,
            notes,
        })
    }

    /// No commit before this time has any of them.
    pub fn since(&self) -> Option<u64> {
        let parked = self.parked.iter().map(|(wip, _)| wip.snapshot.time);
        parked.chain(self.notes.iter().map(|note| note.since)).min()
    }

    /// Those that a commit on this branch adds.
    pub fn added_by(&self, commit: Oid, branch: Option<&BString>) -> Result<Vec<BString>> {
        Ok(paths_of(self.files_in(commit, branch)?))
    }

    fn files_in(&self, commit: Oid, branch: Option<&BString>) -> Result<Files> {
        let (repo, mut found) = (self.repo, Files::new());
        let (time, parent) = (
            repo.author_of(commit)?.time,
            repo.commit(commit)?.parents.first().copied(),
        );
        for note in self
            .notes
            .iter()
            .filter(|note| note.author_time == Some(time) || note.parent == parent)
        {
            found.extend(new_in(repo, commit, &note.files_still_unadded(repo)?)?);
        }
        for (wip, files) in &self.parked {
            let taken = new_in(repo, commit, files)?;
            // On a branch that has had the `wip:` commit, those are the user's own files, resumed and added.
            if !taken.is_empty() && !wip.has_been_on(repo, branch)? {
                found.extend(taken);
            }
        }
        Ok(found)
    }
}

/// Notes and returns the never-added files that a new commit has.
pub fn note(project: &Project, commit: Oid, branch: Option<&BString>) -> Result<Vec<BString>> {
    let repo = &project.repo;
    let mut files = Suspects::of(repo)?.files_in(commit, branch)?;
    if let Some(wip) = branch.map_or(Ok(None), |branch| squashed_by_a_reset(repo, branch))? {
        files.extend(new_in(repo, commit, &never_added(repo, &wip)?)?);
    }
    let note = Note::of_commit(repo, commit, files)?;
    note.save(project)?;
    Ok(paths_of(note.files))
}

fn paths_of(files: Files) -> Vec<BString> {
    let paths: BTreeSet<BString> = files.into_iter().map(|(path, _)| path.0).collect();
    paths.into_iter().collect()
}

/// The `wip:` commit of a branch that was reset past it just before its last commit. A reset to its parent does
/// not count: that user has seen the commit, while one who resets further back may not have.
fn squashed_by_a_reset(repo: &Repo, branch: &BString) -> Result<Option<OwnWip>> {
    let log = repo.git.reflog_with_actions(&branch_ref(branch))?;
    let [_, (target, action), (before, _), ..] = &log[..] else {
        return Ok(None);
    };
    let wip = if action.starts_with_str("reset:") {
        OwnWip::load(repo, *before)?
    } else {
        None
    };
    Ok(wip.filter(|wip| wip.parent != *target))
}

/// For a merge or a pick that is let through: its commit is the next one on `head`.
pub fn note_incoming(project: &Project, wip: &OwnWip, head: Option<Oid>) -> Result<()> {
    Note::of_the_next_commit(wip, head, never_added(&project.repo, wip)?).save(project)
}

/// For a `wip:` commit that is about to leave its branch, after which nothing would know its files. `home` is
/// the git folder of its tree.
pub(super) fn note_copies(project: &Project, wip: &OwnWip, home: Option<&Path>) -> Result<()> {
    let (repo, files) = (&project.repo, never_added(&project.repo, wip)?);
    if files.is_empty() {
        return Ok(());
    }
    let since = format!("--max-age={}", wip.snapshot.time);
    for commit in repo
        .git
        .search(&[&since, "--branches"], &[], &published())?
    {
        if !is_wip(&repo.commit(commit)?) {
            Note::of_commit(repo, commit, new_in(repo, commit, &files)?)?.save(project)?;
        }
    }
    for tree in repo
        .worktrees()?
        .iter()
        .filter(|tree| Some(tree.git_dir.as_path()) != home)
    {
        // Reading every tree's index would slow each resume.
        if !files
            .iter()
            .any(|(file, _)| files::exists(&path::under(&tree.path, file)))
        {
            continue;
        }
        let checkout = repo.checkout(tree)?;
        let (head, index, mut staged) = (
            checkout.head()?.commit,
            Index::of(&checkout)?,
            files.clone(),
        );
        let mut committed = Lookup::new(repo, repo.tree_of(head)?);
        staged.retain(|(file, blob)| {
            index
                .get(file)
                .is_some_and(|tracked| tracked.entry().id == *blob)
                && matches!(committed.get(file), Ok(None))
        });
        Note::of_the_next_commit(wip, head, staged).save(project)?;
    }
    Ok(())
}

/// Those of `files` that the commit has, at a path where none of its parents has a file.
fn new_in(repo: &Repo, commit: Oid, files: &Files) -> Result<Files> {
    let commit = repo.commit(commit)?;
    let (mut own, mut found) = (Lookup::new(repo, commit.tree), Files::new());
    for (path, blob) in files {
        if own.get(path)?.is_some_and(|entry| entry.id == *blob) {
            found.push((path.clone(), *blob));
        }
    }
    for parent in commit.parents {
        let mut before = Lookup::new(repo, repo.tree_of(Some(parent))?);
        found.retain(|(path, _)| !before.get(path).is_ok_and(|entry| entry.is_some()));
    }
    Ok(found)
}
