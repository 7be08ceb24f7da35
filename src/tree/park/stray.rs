//! Files that nobody added, and that a commit has got from a `wip:` commit.
//!
//! An amendment, a soft reset, a squash and `checkout BRANCH -- .` leave no trace of where their files
//! came from. So such files are known by path and content, and noted for the push check.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use super::stray_note::{StrayFiles, StrayNote, added_at_the_paths_of, all_but_commits_before};
use crate::git::refs::branch_ref;
use crate::git::{Oid, Repo};
use crate::name::{BranchName, RepoPath};
use crate::os::files;
use crate::snapshot::wip::{OwnWip, is_wip, published, wips_in_play};
use crate::state::{Project, TreeId};

/// Without empty files: anybody may make one of the same name, so a match proves nothing.
fn never_added(repo: &Repo, wip: &OwnWip) -> Result<StrayFiles> {
    let empty = Oid::of_object(repo.algorithm, "blob", b"");
    let files = wip
        .never_added(repo)?
        .into_iter()
        .filter(|(_, entry)| entry.id != empty);
    Ok(files.map(|(path, entry)| (path, entry.id)).collect())
}

/// All the never-added files that a commit could have got.
pub struct Suspects<'r> {
    repo: &'r Repo,
    parked: Vec<(OwnWip, StrayFiles)>,
    notes: Vec<StrayNote>,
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
        let notes = StrayNote::all(repo)
            .into_iter()
            .map(|(_, note)| note)
            .collect();
        Ok(Self {
            repo,
            parked,
            notes,
        })
    }

    /// Arguments to `git rev-list` that leave out the commits from before all of them. None if there
    /// is nothing to look for.
    pub fn bounds(&self) -> Result<Option<Vec<String>>> {
        let parked = self.parked.iter().map(|(wip, _)| wip.snapshot.time);
        let since = parked.chain(self.notes.iter().map(|note| note.since)).min();
        since
            .map(|time| all_but_commits_before(self.repo, time))
            .transpose()
    }

    /// Those that a commit on this branch adds.
    pub fn added_by(&self, commit: Oid, branch: Option<&BranchName>) -> Result<Vec<RepoPath>> {
        Ok(paths_of(&self.notes_on(commit, branch)?))
    }

    fn notes_on(&self, commit: Oid, branch: Option<&BranchName>) -> Result<Vec<StrayNote>> {
        let repo = self.repo;
        let mut found = Vec::new();
        for note in &self.notes {
            found.push(StrayNote {
                files: note.files_in(repo, commit)?,
                held_in: None,
                ..note.clone()
            });
        }
        for (wip, files) in &self.parked {
            let mut taken = added_at_the_paths_of(repo, commit, files)?;
            taken.retain(|file| files.contains(file));
            // On a branch that has had the `wip:` commit, only a held note tells against them.
            if !taken.is_empty() && !wip.has_been_on(repo, branch)? {
                found.push(StrayNote::of(wip, taken));
            }
        }
        Ok(found)
    }
}

/// Notes and returns the never-added files that a new commit has.
pub fn note(project: &Project, commit: Oid, branch: Option<&BranchName>) -> Result<Vec<RepoPath>> {
    let repo = &project.repo;
    let mut notes = Suspects::of(repo)?.notes_on(commit, branch)?;
    if let Some(wip) = branch.map_or(Ok(None), |branch| squashed_by_a_reset(repo, branch))? {
        notes.push(StrayNote::of(
            &wip,
            added_at_the_paths_of(repo, commit, &never_added(repo, &wip)?)?,
        ));
    }
    let author_time = Some(repo.author_of(commit)?.time);
    for note in &notes {
        StrayNote {
            author_time,
            ..note.clone()
        }
        .save(project)?;
    }
    Ok(paths_of(&notes))
}

fn paths_of(notes: &[StrayNote]) -> Vec<RepoPath> {
    let files = notes.iter().flat_map(|note| &note.files);
    let paths: BTreeSet<RepoPath> = files.map(|(path, _)| path.clone()).collect();
    paths.into_iter().collect()
}

/// The `wip:` commit of a branch that was reset past it just before its last commit. A reset to its parent does
/// not count: that user has seen the commit, while one who resets further back may not have.
fn squashed_by_a_reset(repo: &Repo, branch: &BranchName) -> Result<Option<OwnWip>> {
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

/// For a merge or a pick that is let through.
pub fn note_incoming(project: &Project, wip: &OwnWip) -> Result<()> {
    StrayNote::of(wip, never_added(&project.repo, wip)?).save(project)
}

/// For a `wip:` commit that nobody asked for, before it is put on its branch.
pub(super) fn hold(project: &Project, wip: &OwnWip, tree: TreeId) -> Result<()> {
    let files = wip
        .never_added(&project.repo)?
        .into_iter()
        .map(|(path, entry)| (path, entry.id));
    StrayNote {
        held_in: Some(tree),
        ..StrayNote::of(wip, files.collect())
    }
    .save(project)
}

/// Whether an index or a branch may still have files that wt has put there unasked.
pub fn holds_any(repo: &Repo) -> bool {
    StrayNote::all(repo)
        .iter()
        .any(|(_, note)| note.held_in.is_some())
}

/// The unpublished commits of the user's that add such files, each with those files.
pub fn held_in_commits(repo: &Repo) -> Result<Vec<(Oid, Vec<RepoPath>)>> {
    let mut notes: Vec<StrayNote> = StrayNote::all(repo)
        .into_iter()
        .map(|(_, note)| note)
        .collect();
    notes.retain(|note| note.held_in.is_some());
    let held = Suspects {
        repo,
        parked: Vec::new(),
        notes,
    };
    let Some(bounds) = held.bounds()? else {
        return Ok(Vec::new());
    };
    let mut found = Vec::new();
    for commit in repo.git.search(&["--branches"], &bounds, &published())? {
        let files = held.added_by(commit, None)?;
        if !files.is_empty() && !is_wip(&repo.commit(commit)?) {
            found.push((commit, files));
        }
    }
    Ok(found)
}

/// For a `wip:` commit that is about to leave its branch, after which nothing would know its files. `home` is
/// the git folder of its tree.
pub(super) fn note_copies(project: &Project, wip: &OwnWip, home: Option<&Path>) -> Result<()> {
    StrayNote::of(wip, never_added(&project.repo, wip)?).save_for_copies(project, home)
}

/// For files that a commit of `wt save` now has in place of an unasked one.
pub(super) fn release(project: &Project, wip: &OwnWip, tree: TreeId) -> Result<()> {
    let saved: BTreeSet<RepoPath> = wip
        .never_added(&project.repo)?
        .into_iter()
        .map(|(path, _)| path)
        .collect();
    for (file, mut note) in StrayNote::all(&project.repo) {
        if note.held_in == Some(tree) && note.files.iter().any(|(path, _)| saved.contains(path)) {
            note.files.retain(|(path, _)| !saved.contains(path));
            note.save(project)?;
            files::remove_file(&file)?;
        }
    }
    Ok(())
}

/// Lets go of the held files that are out of their tree's index and branch: whoever adds them now means
/// it. Returns whether any are still held. No tree that it looks at may be in the middle of parking.
pub(super) fn release_what_is_out(project: &Project, only: Option<TreeId>) -> Result<bool> {
    let mut holds_any = false;
    for (file, note) in StrayNote::all(&project.repo) {
        let Some(tree) = note
            .held_in
            .filter(|tree| only.is_none_or(|only| only == *tree))
        else {
            continue;
        };
        let still_in = note.files_still_in(project, tree)?;
        holds_any |= !still_in.is_empty();
        if still_in.len() == note.files.len() {
            continue;
        }
        let empty = Oid::of_object(project.repo.algorithm, "blob", b"");
        let mut out = note.clone();
        out.files
            .retain(|file| !still_in.contains(file) && file.1 != empty);
        out.save_for_copies(project, None)?;
        StrayNote {
            files: still_in,
            ..note
        }
        .save(project)?;
        files::remove_file(&file)?;
    }
    Ok(holds_any)
}
