//! Making a tree that is gone whole in the trash: from what is there, and from a snapshot what is not.

use std::path::Path;

use anyhow::Result;
use bstr::BStr;

use super::RestoreError;
use super::refill::refill;
use crate::error::{Explained, OrLog};
use crate::git::{Head, Oid, Worktree};
use crate::history::{self, LastWork};
use crate::name::RepoPath;
use crate::os::lock::Lock;
use crate::os::time::Time;
use crate::os::{durable, files, path};
use crate::snapshot::manifest::Held;
use crate::snapshot::{self, Contents, Holder};
use crate::state::{Project, Record, Removal, TrashDir};
use crate::write::materialise;

pub struct Prepared {
    pub removal: Removal,
    /// What the tree was made from, or else its last work if that can be read.
    pub work: Option<LastWork>,
    /// Whether that has yet to be put into the tree.
    pub goes_on_top: bool,
    /// Files that the reaper had left to the vault, which no longer has them.
    pub lost: Vec<RepoPath>,
}

/// What the files of a tree are made from, where the trash does not have them.
#[derive(Debug, PartialEq)]
enum FileSource {
    Snapshot,
    /// A stash has emptied the index too, and its entry may be gone.
    SnapshotThenItsIndex,
    /// HEAD has gone on from the snapshot.
    CommitThenSnapshot,
}

fn source(record: &Record, removal: &Removal, snapshot: Oid, taken_on: Option<Oid>) -> FileSource {
    if ![removal.base, removal.head].contains(&taken_on) {
        FileSource::CommitThenSnapshot
    } else if record
        .stashes
        .iter()
        .any(|stash| stash.snapshot == snapshot && stash.is_taken_out)
    {
        FileSource::SnapshotThenItsIndex
    } else {
        FileSource::Snapshot
    }
}

/// `wanted` is a snapshot that the user has named. Afterwards the record says that the tree is to come back.
pub fn prepare(
    project: &Project,
    record: &mut Record,
    wanted: Option<LastWork>,
    lock: &Lock,
) -> Result<Prepared> {
    let listed = project.worktree_with(record.id)?;
    make_way(project, record, listed.as_ref(), wanted.as_ref())?;

    give_back_staged_blobs(project, record).or_log("git may still have the staged files");
    let trash = TrashDir::of(project, record);
    trash.make()?;
    if let Some(listed) = listed {
        take_git_dir(project, record, &trash, &listed, lock)?;
    }
    let mut removal = record.removal().cloned().unwrap_or_else(|| Removal {
        time: Time::now(),
        ..Removal::default()
    });
    let mut set_aside = None;
    if wanted.is_some() {
        // What comes into the trash next is not what the proof read.
        removal.read_at = None;
        removal.awaits_reaping = false;
        record.reach_trash(removal.clone());
        project.save_record(record, lock)?;
        set_aside = trash.set_tree_aside()?;
    }
    let has_files = files::exists(&trash.files());
    let has_git_dir = files::exists(&trash.git_dir().join("HEAD"));
    let work = match wanted {
        None if has_files && has_git_dir => history::last_work(project, record)
            .or_log("the trash alone serves")
            .flatten(),
        None => history::last_work(project, record)?,
        wanted => wanted,
    };
    // Files in the trash can do without part of a commit's history, but not without the commit.
    if let Some(work) = &work
        && let Some(base) = work.snapshot.lost_base(project)?
        && (!has_files || !project.repo.has_object(base)?)
    {
        work.snapshot.ensure_base(project)?;
    }

    let lost = match has_files {
        true => refill(project, record, &trash, &removal)?,
        false => Vec::new(),
    };
    if !has_git_dir {
        let snapshot = &work
            .as_ref()
            .ok_or_else(|| history::nothing_saved(&record.name))?
            .snapshot;
        removal.head = snapshot.head.commit;
        removal.base = snapshot.head.commit;
        removal.branch = snapshot.head.branch.clone();
        removal.rebuilds_from = Some(snapshot.id);
    }
    let goes_on_top =
        !has_files && write_files(project, record, &trash, &mut removal, work.as_ref())?;
    if let Some(set_aside) = set_aside {
        take_output_along(project, record, &set_aside, &trash.files())
            .or_log("the output stays in the trash");
    }
    record.begin_return(removal.clone());
    project.save_record(record, lock)?;
    Ok(Prepared {
        removal,
        work,
        goes_on_top,
        lost,
    })
}

/// `git gc` does not look at an index that is in the trash.
fn give_back_staged_blobs(project: &Project, record: &Record) -> Result<()> {
    match snapshot::latest(project, record.id)? {
        Some(newest) => newest.contents(project)?.give_index_to_git(project),
        None => Ok(()),
    }
}

/// An earlier snapshot seldom has its output any more, so the tree keeps what it had when it was removed.
fn take_output_along(project: &Project, record: &Record, from: &Path, to: &Path) -> Result<()> {
    let Some(newest) = snapshot::latest(project, record.id)? else {
        return Ok(());
    };
    let checkout = project.repo.checkout_at(to)?;
    for output in newest.outputs(project)? {
        let is_at = |folder: &Path, file: &RepoPath| files::exists(&path::under(folder, file));
        if output.holder == Holder::TrashForLackOfRoom
            || output.is_small_data()
            || output.paths().iter().any(|file| is_at(to, file))
        {
            continue;
        }
        for file in output.paths().iter().filter(|file| is_at(from, file)) {
            durable::move_between(from, to, file)?;
        }
        let mut stored = Contents::clean(newest.head.clone());
        stored.manifest = output.stored_files(&project.store()).unwrap_or_default();
        let listed = stored.manifest.stored_files().map(|line| &line.path);
        let missing: Vec<&BStr> = listed
            .filter(|file| !is_at(to, file))
            .map(|file| file.as_bstr())
            .collect();
        materialise::some(&checkout, project, &stored, &missing, to)?;
    }
    Ok(())
}

/// Refuses unless the tree's place is free.
fn make_way(
    project: &Project,
    record: &Record,
    listed: Option<&Worktree>,
    wanted: Option<&LastWork>,
) -> Result<()> {
    let repo = &project.repo;
    let folder = project.path_of(record);
    let is_away = !folder.starts_with(repo.anchor()) && !folder.parent().is_some_and(files::exists);
    if is_away && listed.is_some_and(|tree| tree.lock_reason().is_some()) {
        let folder = project.shown(&folder);
        return Err(RestoreError::MaybeUnmounted { folder }.refused());
    }
    let is_taken = repo
        .linked_worktrees()?
        .iter()
        .any(|tree| tree.path == folder && Some(tree) != listed);
    if !is_taken && files::vacate(&folder) {
        return files::make_folders_above(&folder);
    }
    let snapshot = match wanted {
        Some(work) => Some(work.snapshot.id),
        None => history::last_work(project, record)?.map(|work| work.snapshot.id),
    };
    let error = RestoreError::PlaceTaken {
        folder: project.shown(&folder),
        copy: snapshot.map(|id| (id, project.folder_for_copy(id))),
    };
    Err(error.refused())
}

/// For a tree whose folder has vanished and that git still lists.
fn take_git_dir(
    project: &Project,
    record: &mut Record,
    trash: &TrashDir,
    listed: &Worktree,
    lock: &Lock,
) -> Result<()> {
    let head = project.repo.head_of(&listed.git_dir)?;
    let base = snapshot::wip::users_commit(&project.repo, &head)?;
    let time = record.gone_since().unwrap_or_else(Time::now);
    trash.set_tree_aside()?;
    record.reach_trash(Removal {
        time,
        head: head.commit,
        base,
        branch: head.branch,
        ..Removal::default()
    });
    project.save_record(record, lock)?;
    durable::rename_synced(&listed.git_dir, &trash.git_dir())
}

/// Returns whether the work has yet to be put on top of them.
fn write_files(
    project: &Project,
    record: &Record,
    trash: &TrashDir,
    removal: &mut Removal,
    work: Option<&LastWork>,
) -> Result<bool> {
    let clean = Contents::clean(Head {
        commit: removal.head,
        branch: None,
    });
    let source =
        work.map(|work| source(record, removal, work.snapshot.id, work.snapshot.head.commit));
    let contents = match work {
        Some(work) if source != Some(FileSource::CommitThenSnapshot) => &work.contents,
        _ => &clean,
    };
    removal.clean_submodules = contents
        .manifest
        .all(Held::CleanSubmodule)
        .map(|line| RepoPath::of(&line.path))
        .collect();
    let staging = trash.staging()?;
    let checkout = project.repo.checkout_at(&staging)?;
    materialise::all(&checkout, project, contents, &staging)?;
    durable::rename(&staging, &trash.files())?;
    Ok(source.is_some_and(|source| source != FileSource::Snapshot))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::Stash;

    #[test]
    fn the_files_come_from_the_snapshot_unless_head_has_gone_on() {
        let [base, wip, older, plain, stashed] =
            [0, 1, 2, 3, 4].map(|n| crate::git::Hasher::digest(&[n]));
        let mut record = Record::default();
        record.stashes.push(Stash {
            snapshot: stashed,
            is_taken_out: true,
            entry: None,
        });
        let removal = Removal {
            base: Some(base),
            head: Some(wip),
            ..Removal::default()
        };
        for (snapshot, taken_on, expected) in [
            (plain, base, FileSource::Snapshot),
            (plain, wip, FileSource::Snapshot),
            (stashed, base, FileSource::SnapshotThenItsIndex),
            (plain, older, FileSource::CommitThenSnapshot),
            (stashed, older, FileSource::CommitThenSnapshot),
        ] {
            assert_eq!(
                source(&record, &removal, snapshot, Some(taken_on)),
                expected
            );
        }
    }
}
