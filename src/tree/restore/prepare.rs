//! Making a tree that is gone whole in the trash: from what is there, and from a snapshot what is not.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};
use bstr::{BStr, ByteSlice};

use crate::error::{OrLog, failure, refusal};
use crate::git::{Head, Oid, Worktree};
use crate::history::{self, Choice};
use crate::inspect::database;
use crate::os::files::Stat;
use crate::os::{self, durable, files, path};
use crate::snapshot::manifest::Held;
use crate::snapshot::{self, Contents, Holder, Version, View};
use crate::state::{Project, Raw, Record, Removal, TrashDir};
use crate::text::{show, word};
use crate::tree::remove::{AS_BLOB, AS_SAVED};
use crate::vault::StoreKey;
use crate::write::materialise;

pub struct Prepared {
    pub removal: Removal,
    /// What the tree was made from, or else its last work if that can be read.
    pub work: Option<Choice>,
    /// Whether that has yet to be put into the tree.
    pub goes_on_top: bool,
}

/// What the files of a tree are made from, where the trash does not have them.
#[derive(Debug, PartialEq)]
enum Source {
    Snapshot,
    /// A stash has emptied the index too, and its entry may be gone.
    SnapshotThenItsIndex,
    /// HEAD has gone on from the snapshot.
    CommitThenSnapshot,
}

fn source(record: &Record, removal: &Removal, snapshot: Oid, taken_on: Option<Oid>) -> Source {
    if ![removal.base, removal.head].contains(&taken_on) {
        Source::CommitThenSnapshot
    } else if record
        .stashes
        .iter()
        .any(|stash| stash.snapshot == snapshot && stash.is_taken_out)
    {
        Source::SnapshotThenItsIndex
    } else {
        Source::Snapshot
    }
}

/// `wanted` is a snapshot that the user has named. Afterwards the record says that the tree is to come back.
pub fn prepare(project: &Project, record: &mut Record, wanted: Option<Choice>) -> Result<Prepared> {
    let listed = project.worktree_with(record.id)?;
    make_way(project, record, listed.as_ref(), wanted.as_ref())?;

    give_back_staged_blobs(project, record).or_log("git may still have the staged files");
    let trash = TrashDir::of(project, record);
    trash.make()?;
    if let Some(listed) = listed {
        take_git_dir(project, record, &trash, &listed)?;
    }
    let mut removal = record.removal().cloned().unwrap_or_else(|| Removal {
        time: os::now(),
        ..Removal::default()
    });
    let mut set_aside = None;
    if wanted.is_some() {
        // What comes into the trash next is not what the proof read.
        (removal.read_at, removal.awaits_reaping) = (None, false);
        record.reach_trash(removal.clone());
        project.save_record(record)?;
        set_aside = trash.set_tree_aside()?;
    }
    let (has_files, has_git_dir) = (
        files::exists(&trash.files()),
        files::exists(&trash.git_dir().join("HEAD")),
    );
    let work = match wanted {
        None if has_files && has_git_dir => history::last_work(project, record)
            .or_log("the trash alone serves")
            .flatten(),
        None => history::last_work(project, record)?,
        wanted => wanted,
    };
    if !has_files && let Some(work) = &work {
        work.snapshot.ensure_base(project)?;
    }
    if has_files {
        refill(project, record, &trash, &removal)?;
    }
    if !has_git_dir {
        let snapshot = &work
            .as_ref()
            .ok_or_else(|| history::nothing_saved(&record.name))?
            .snapshot;
        (removal.head, removal.base) = (snapshot.head.commit, snapshot.head.commit);
        (removal.branch, removal.rebuilds_from) =
            (snapshot.head.branch.clone().map(Raw), Some(snapshot.id));
    }
    let goes_on_top =
        !has_files && write_files(project, record, &trash, &mut removal, work.as_ref())?;
    if let Some(set_aside) = set_aside {
        take_output_along(project, record, &set_aside, &trash.files())
            .or_log("the output stays in the trash");
    }
    record.begin_return(removal.clone());
    project.save_record(record)?;
    Ok(Prepared {
        removal,
        work,
        goes_on_top,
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
    let outputs = snapshot::latest(project, record.id)?
        .map_or(Ok(Vec::new()), |newest| newest.outputs(project))?;
    for output in outputs
        .iter()
        .filter(|output| output.holder == Holder::Trash)
    {
        if output
            .paths()
            .iter()
            .all(|file| !files::exists(&path::under(to, file)))
        {
            let mut there = output
                .paths()
                .into_iter()
                .filter(|file| files::exists(&path::under(from, file)));
            there.try_for_each(|file| durable::move_between(from, to, &file))?;
        }
    }
    Ok(())
}

/// Refuses unless the tree's place is free.
fn make_way(
    project: &Project,
    record: &Record,
    listed: Option<&Worktree>,
    wanted: Option<&Choice>,
) -> Result<()> {
    let (repo, folder) = (&project.repo, project.path_of(record));
    let is_away = !folder.starts_with(repo.anchor()) && !folder.parent().is_some_and(files::exists);
    if is_away && listed.is_some_and(|tree| tree.lock_reason().is_some()) {
        let cause = format!(
            "{} is locked, and may be on a drive that is not mounted",
            project.shown(&folder)
        );
        return Err(refusal(
            cause,
            "mount it; if it is gone for good, run `git worktree unlock` on it first",
        ));
    }
    let is_taken = repo
        .linked_worktrees()?
        .iter()
        .any(|tree| tree.path == folder && Some(tree) != listed);
    if !is_taken && files::vacate(&folder) {
        return files::make_folders_above(&folder);
    }
    let last = if wanted.is_some() {
        None
    } else {
        history::last_work(project, record)?
    };
    let mut hint = String::from("move it away");
    if let Some(id) = wanted.or(last.as_ref()).map(|work| work.snapshot.id) {
        let beside = word(path::bytes(&project.folder_for_copy(id)));
        hint += &format!(
            ", or put the work elsewhere: wt restore {} --to {beside}",
            id.short()
        );
    }
    Err(refusal(
        format!("something else is at {} now", project.shown(&folder)),
        hint,
    ))
}

/// For a tree whose folder has vanished and that git still lists.
fn take_git_dir(
    project: &Project,
    record: &mut Record,
    trash: &TrashDir,
    listed: &Worktree,
) -> Result<()> {
    let head = project.repo.head_of(&listed.git_dir)?;
    let base = snapshot::wip::users_commit(&project.repo, &head)?;
    let (time, branch) = (
        record.gone_since().unwrap_or_else(os::now),
        head.branch.map(Raw),
    );
    trash.set_tree_aside()?;
    record.reach_trash(Removal {
        time,
        head: head.commit,
        base,
        branch,
        ..Removal::default()
    });
    project.save_record(record)?;
    durable::rename_synced(&listed.git_dir, &trash.git_dir())
}

/// Returns whether the work has yet to be put on top of them.
fn write_files(
    project: &Project,
    record: &Record,
    trash: &TrashDir,
    removal: &mut Removal,
    work: Option<&Choice>,
) -> Result<bool> {
    let clean = Contents::clean(Head {
        commit: removal.head,
        branch: None,
    });
    let source =
        work.map(|work| source(record, removal, work.snapshot.id, work.snapshot.head.commit));
    let contents = match work {
        Some(work) if source != Some(Source::CommitThenSnapshot) => &work.contents,
        _ => &clean,
    };
    removal.clean_submodules = contents
        .manifest
        .all(Held::CleanSubmodule)
        .map(|line| Raw::of(&line.path))
        .collect();
    let staging = trash.staging()?;
    materialise::all(
        &project.repo.checkout_at(&staging)?,
        project,
        contents,
        &staging,
    )?;
    durable::rename(&staging, &trash.files())?;
    Ok(source.is_some_and(|source| source != Source::Snapshot))
}

/// The tree as the proof of its removal read it, if that is what the trash holds and the snapshot can be read.
fn as_removed(project: &Project, record: &Record, removal: &Removal) -> Option<Contents> {
    removal.read_at?;
    let newest = snapshot::latest(project, record.id).or_log("the trash is not checked")??;
    newest
        .contents(project)
        .or_log("the trash is not checked")
        .filter(|contents| contents.head.commit == removal.base)
}

/// Puts back all that the trash lacks. The snapshot says what that is, so a damaged list of reaped files loses none.
fn refill(project: &Project, record: &Record, trash: &TrashDir, removal: &Removal) -> Result<()> {
    let (repo, root, list) = (
        &project.repo,
        trash.files(),
        files::read(&trash.reaped())?.unwrap_or_default(),
    );
    let blobs: HashSet<&[u8]> = list
        .split_str("\0")
        .filter_map(|line| line.strip_prefix(AS_BLOB))
        .collect();
    let contents = match as_removed(project, record, removal) {
        Some(contents) => contents,
        None if list.split_str("\0").any(|line| line.starts_with(AS_SAVED)) => {
            let cause = format!(
                "the last snapshot of {} cannot be read, and has its large files",
                show(&record.name)
            );
            return Err(failure(
                cause,
                format!("its other work is in {}", project.shown(&root)),
            ));
        }
        None if !files::exists(&trash.reaped())
            && (removal.awaits_reaping || removal.read_at.is_none()) =>
        {
            return Ok(());
        }
        None => Contents::clean(Head {
            commit: removal.base,
            branch: None,
        }),
    };
    let paths = contents.all_paths(repo)?;
    let (staging, mut view) = (trash.staging()?, contents.view(repo)?);
    let (mut missing, mut others) = (Vec::new(), Vec::new());
    for file in paths.iter().map(|file| file.as_bstr()) {
        if !files::exists(&path::under(&root, file))
            && !is_outdated_side_file(project, &mut view, &root, file)?
        {
            missing.push(file);
        }
    }
    for &file in &missing {
        match view.committed.get(file)? {
            Some(entry) if blobs.contains(file.as_bytes()) => {
                materialise::blob(repo, entry, &files::make_room(&staging, file)?)?
            }
            _ => others.push(file),
        }
    }
    materialise::some(
        &repo.checkout_at(&staging)?,
        project,
        &contents,
        &others,
        &staging,
    )?;
    for file in missing {
        durable::move_between(&staging, &root, file)
            .with_context(|| format!("cannot restore {}", show(file)))?;
    }
    files::remove_all(&staging)
}

/// SQLite would replay an old side file over a database that was written in the trash, and undo those writes.
fn is_outdated_side_file(
    project: &Project,
    saved: &mut View,
    root: &Path,
    file: &BStr,
) -> Result<bool> {
    let main = database::main_of(file);
    if main == file.as_bytes() || !database::is_at(root, main) {
        return Ok(false);
    }
    let in_trash = path::under(root, main);
    Ok(
        match (saved.version(main.as_bstr())?, Stat::of(&in_trash)?) {
            (Some(Version::Git(entry)), Some(stat)) => {
                Oid::of_file(project.repo.algorithm, &in_trash, &stat)? != entry.id
            }
            (Some(Version::Stored { key, .. }), _) => StoreKey::of_file(&in_trash)? != key,
            _ => false,
        },
    )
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
            (plain, base, Source::Snapshot),
            (plain, wip, Source::Snapshot),
            (stashed, base, Source::SnapshotThenItsIndex),
            (plain, older, Source::CommitThenSnapshot),
            (stashed, older, Source::CommitThenSnapshot),
        ] {
            assert_eq!(
                source(&record, &removal, snapshot, Some(taken_on)),
                expected
            );
        }
    }
}
