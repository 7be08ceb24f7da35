//! Files that nobody added, and that a commit has got from a `wip:` commit.
//!
//! A squash, `cherry-pick -n` and `checkout BRANCH -- .` leave no trace of where their files came
//! from. So they are known by path and content, and noted for the push check.

use anyhow::Result;
use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::error::OrLog;
use crate::git::trees::Lookup;
use crate::git::{Oid, Repo, STATE_FOLDER};
use crate::os::{durable, files, path};
use crate::snapshot::wip::OwnWip;
use crate::state::{Project, Raw};
use crate::tree;

const NOTES: &str = "stray";

type Files = Vec<(Raw, Oid)>;

/// It holds after the tree has been resumed, and after the commit has been rebased.
#[derive(Serialize, Deserialize)]
struct Note {
    author_time: i64,
    files: Files,
}

/// All the never-added files that a commit could have got.
pub struct Suspects<'r> {
    repo: &'r Repo,
    parked: Vec<(OwnWip, Files)>,
    notes: Vec<Note>,
}

impl<'r> Suspects<'r> {
    pub fn of(repo: &'r Repo) -> Result<Self> {
        let (mut parked, empty) = (Vec::new(), Oid::of_object(repo.algorithm, "blob", b""));
        for id in tree::wips_in_play(repo)? {
            let Some(wip) = OwnWip::load(repo, id)? else { continue };
            // Anybody may make an empty file of the same name, and it tells nothing.
            let files = wip.never_added(repo)?.into_iter().filter(|(_, entry)| entry.id != empty);
            parked.push((wip, files.map(|(path, entry)| (Raw(path), entry.id)).collect()));
        }
        let folder = repo.common.join(STATE_FOLDER).join(NOTES);
        let read = |name: &BString| -> Result<Note> {
            Ok(serde_json::from_slice(&files::read(&path::under(&folder, name))?.unwrap_or_default())?)
        };
        let names = files::names_in(&folder).unwrap_or_default();
        let notes = names.iter().filter_map(|name| read(name).or_log("a note is passed over")).collect();
        Ok(Self { repo, parked, notes })
    }

    /// No commit before this time has any of them.
    pub fn since(&self) -> Option<i64> {
        let parked = self.parked.iter().map(|(wip, _)| wip.snapshot.time as i64);
        parked.chain(self.notes.iter().map(|note| note.author_time)).min()
    }

    /// Those that a commit on this branch adds.
    pub fn added_by(&self, commit: Oid, branch: Option<&BString>) -> Result<Vec<BString>> {
        let (repo, time, mut found) = (self.repo, self.repo.author_time(commit)?, Vec::new());
        for note in self.notes.iter().filter(|note| note.author_time == time) {
            found.extend(new_in(repo, commit, &note.files)?);
        }
        found.extend(self.parked_files_in(commit, branch)?);
        let mut paths: Vec<BString> = found.into_iter().map(|(path, _)| path.0).collect();
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    fn parked_files_in(&self, commit: Oid, branch: Option<&BString>) -> Result<Files> {
        let (repo, mut found) = (self.repo, Files::new());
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

/// Notes and returns the never-added files of parked work that a new commit has.
pub fn note(project: &Project, commit: Oid, branch: Option<&BString>) -> Result<Vec<BString>> {
    let files = Suspects::of(&project.repo)?.parked_files_in(commit, branch)?;
    let note = Note { author_time: project.repo.author_time(commit)?, files };
    if !note.files.is_empty() {
        durable::write(&project.folder(NOTES)?.join(commit.to_string()), &serde_json::to_vec(&note)?)?;
    }
    Ok(note.files.into_iter().map(|(path, _)| path.0).collect())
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
