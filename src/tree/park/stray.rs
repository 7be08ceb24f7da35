//! Files that nobody added, and that a commit has got from a `wip:` commit.
//!
//! An amendment, a soft reset, a squash and `checkout BRANCH -- .` leave no trace of where their files
//! came from. So such files are known by path and content, and noted for the push check.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::error::OrLog;
use crate::git::index::Index;
use crate::git::objects::trees::Lookup;
use crate::git::refs::branch_ref;
use crate::git::refs::stash;
use crate::git::remote::tracking_ref;
use crate::git::{Hasher, Head, Oid, Repo, STATE_FOLDER};
use crate::inspect::operation;
use crate::os::{durable, files, path};
use crate::snapshot::wip::{OwnWip, is_wip, published, users_commit, wips_in_play};
use crate::state::{Project, Raw, TreeId};

const NOTES: &str = "stray";

type Files = Vec<(Raw, Oid)>;

/// Files that no commit may bring to a remote. A note outlasts its `wip:` commit.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Note {
    /// No commit from before this time has them.
    since: u64,
    files: Files,
    /// The branch of the `wip:` commit. A file that the user has committed there is their own.
    branch: Option<Raw>,
    /// That of a commit which is known to have them. A rebase and an amendment keep it.
    author_time: Option<u64>,
    /// The tree into whose index wt has put them unasked, until they are seen to be out again.
    /// So long, a commit on `branch` or in that tree is no sign that the user has added them.
    held_in: Option<TreeId>,
}

impl Note {
    fn of(wip: &OwnWip, files: Files) -> Self {
        Self {
            since: wip.snapshot.time,
            files,
            branch: wip.snapshot.head.branch.clone().map(Raw),
            ..Self::default()
        }
    }

    fn all(repo: &Repo) -> Vec<(PathBuf, Self)> {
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
    fn files_in(&self, repo: &Repo, commit: Oid) -> Result<Files> {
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
                branch: self.branch.clone().map(|branch| branch.0),
            };
            let mut committed = Lookup::new(repo, repo.tree_of(users_commit(repo, &head)?)?);
            added.retain(|(file, _)| matches!(committed.get(file), Ok(None)));
        }
        Ok(added)
    }

    /// Saves it for each unpublished commit that has its files, and for each checkout but `home` that
    /// has staged them.
    fn save_for_copies(&self, project: &Project, home: Option<&Path>) -> Result<()> {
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
    fn files_still_in(&self, project: &Project, id: TreeId) -> Result<Files> {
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
                stashed.extend(found.into_iter().map(|(path, _)| path.0));
            }
        }
        let mut still_in = Files::new();
        for (file, blob) in &self.files {
            let is_in = match committed.get(file)? {
                Some(_) => !is_published,
                None if stashed.contains(&file.0) => true,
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
fn all_but_commits_before(repo: &Repo, time: u64) -> Result<Vec<String>> {
    let tips = repo.git.branch_tips_before(time)?;
    Ok(tips.iter().map(|tip| format!("^{tip}")).collect())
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
        let notes = Note::all(repo).into_iter().map(|(_, note)| note).collect();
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
    pub fn added_by(&self, commit: Oid, branch: Option<&BString>) -> Result<Vec<BString>> {
        Ok(paths_of(&self.notes_on(commit, branch)?))
    }

    fn notes_on(&self, commit: Oid, branch: Option<&BString>) -> Result<Vec<Note>> {
        let repo = self.repo;
        let mut found = Vec::new();
        for note in &self.notes {
            found.push(Note {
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
                found.push(Note::of(wip, taken));
            }
        }
        Ok(found)
    }
}

/// Notes and returns the never-added files that a new commit has.
pub fn note(project: &Project, commit: Oid, branch: Option<&BString>) -> Result<Vec<BString>> {
    let repo = &project.repo;
    let mut notes = Suspects::of(repo)?.notes_on(commit, branch)?;
    if let Some(wip) = branch.map_or(Ok(None), |branch| squashed_by_a_reset(repo, branch))? {
        notes.push(Note::of(
            &wip,
            added_at_the_paths_of(repo, commit, &never_added(repo, &wip)?)?,
        ));
    }
    let author_time = Some(repo.author_of(commit)?.time);
    for note in &notes {
        Note {
            author_time,
            ..note.clone()
        }
        .save(project)?;
    }
    Ok(paths_of(&notes))
}

fn paths_of(notes: &[Note]) -> Vec<BString> {
    let files = notes.iter().flat_map(|note| &note.files);
    let paths: BTreeSet<BString> = files.map(|(path, _)| path.0.clone()).collect();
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

/// For a merge or a pick that is let through.
pub fn note_incoming(project: &Project, wip: &OwnWip) -> Result<()> {
    Note::of(wip, never_added(&project.repo, wip)?).save(project)
}

/// For a `wip:` commit that nobody asked for, before it is put on its branch.
pub(super) fn hold(project: &Project, wip: &OwnWip, tree: TreeId) -> Result<()> {
    let files = wip
        .never_added(&project.repo)?
        .into_iter()
        .map(|(path, entry)| (Raw(path), entry.id));
    Note {
        held_in: Some(tree),
        ..Note::of(wip, files.collect())
    }
    .save(project)
}

/// Whether an index or a branch may still have files that wt has put there unasked.
pub fn holds_any(repo: &Repo) -> bool {
    Note::all(repo)
        .iter()
        .any(|(_, note)| note.held_in.is_some())
}

/// The unpublished commits of the user's that add such files, each with those files.
pub fn held_in_commits(repo: &Repo) -> Result<Vec<(Oid, Vec<BString>)>> {
    let mut notes: Vec<Note> = Note::all(repo).into_iter().map(|(_, note)| note).collect();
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
    Note::of(wip, never_added(&project.repo, wip)?).save_for_copies(project, home)
}

/// For files that a commit of `wt save` now has in place of an unasked one.
pub(super) fn release(project: &Project, wip: &OwnWip, tree: TreeId) -> Result<()> {
    let saved: BTreeSet<BString> = wip
        .never_added(&project.repo)?
        .into_iter()
        .map(|(path, _)| path)
        .collect();
    for (file, mut note) in Note::all(&project.repo) {
        if note.held_in == Some(tree) && note.files.iter().any(|(path, _)| saved.contains(&path.0))
        {
            note.files.retain(|(path, _)| !saved.contains(&path.0));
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
    for (file, note) in Note::all(&project.repo) {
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
        Note {
            files: still_in,
            ..note
        }
        .save(project)?;
        files::remove_file(&file)?;
    }
    Ok(holds_any)
}

fn at_the_paths_of(repo: &Repo, tree: Oid, files: &Files) -> Result<Files> {
    let mut lookup = Lookup::new(repo, tree);
    let mut found = Files::new();
    for (path, _) in files {
        found.extend(lookup.get(path)?.map(|entry| (path.clone(), entry.id)));
    }
    Ok(found)
}

/// What the commit has at the paths of `files`, where none of its parents has a file.
fn added_at_the_paths_of(repo: &Repo, commit: Oid, files: &Files) -> Result<Files> {
    let commit = repo.commit(commit)?;
    let mut found = at_the_paths_of(repo, commit.tree, files)?;
    for parent in commit.parents {
        let mut before = Lookup::new(repo, repo.tree_of(Some(parent))?);
        found.retain(|(path, _)| !before.get(path).is_ok_and(|entry| entry.is_some()));
    }
    Ok(found)
}
