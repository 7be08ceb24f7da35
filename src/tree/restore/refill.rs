//! Putting back into the trash what the reaper has taken out.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};
use bstr::{BStr, ByteSlice};

use crate::error::OrLog;
use crate::git::{Head, Oid, Repo};
use crate::inspect::database;
use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::{durable, path};
use crate::snapshot::{self, Contents, Version, View};
use crate::state::{Project, Record, Removal, TrashDir};
use crate::text::show;
use crate::tree::remove::{AS_BLOB, AS_SAVED};
use crate::vault::StoreKey;
use crate::write::materialise;

/// Puts back all that the trash lacks. The snapshot says what that is, so a damaged list of reaped
/// files loses none. Returns the files of which the vault has no sound copy any more.
pub fn refill(
    project: &Project,
    record: &Record,
    trash: &TrashDir,
    removal: &Removal,
) -> Result<Vec<RepoPath>> {
    let list = files::read(&trash.reaped())?;
    let listed = |how: &[u8]| -> HashSet<&[u8]> {
        let lines = list.iter().flat_map(|list| list.split_str("\0"));
        lines.filter_map(|line| line.strip_prefix(how)).collect()
    };
    let was_read = removal.read_at.is_some();
    let snapshot = (was_read || list.is_some())
        .then(|| as_removed(project, record, removal))
        .flatten();
    if let Some(contents) = snapshot {
        return put_back(project, trash, &contents, &listed(AS_BLOB));
    }
    if list.is_none() && (removal.awaits_reaping || !was_read) {
        return Ok(Vec::new());
    }
    let mut lost: Vec<RepoPath> = listed(AS_SAVED).into_iter().map(RepoPath::from).collect();
    lost.retain(|file| !files::exists(&path::under(&trash.files(), file)));
    lost.sort();
    let committed = Contents::clean(Head {
        commit: removal.base,
        branch: None,
    });
    put_back(project, trash, &committed, &listed(AS_BLOB))?;
    Ok(lost)
}

/// The tree as the proof of its removal read it, with the output that the reaper has copied.
fn as_removed(project: &Project, record: &Record, removal: &Removal) -> Option<Contents> {
    let newest = snapshot::latest(project, record.id).or_log("the trash is not checked")??;
    let mut contents = newest
        .contents(project)
        .or_log("the trash is not checked")
        .filter(|contents| contents.head.commit == removal.base)?;
    contents.add_stored_output(&project.store());
    Some(contents)
}

/// `blobs` are the committed files that need no conversion. Returns those that cannot come back.
fn put_back(
    project: &Project,
    trash: &TrashDir,
    contents: &Contents,
    blobs: &HashSet<&[u8]>,
) -> Result<Vec<RepoPath>> {
    let repo = &project.repo;
    let root = trash.files();
    let store = project.store();
    let paths = contents.all_paths(repo)?;
    let mut view = contents.view(repo)?;
    let mut missing = Vec::new();
    let mut lost = Vec::new();
    for file in paths.iter().map(|file| file.as_bstr()) {
        if files::exists(&path::under(&root, file))
            || is_outdated_side_file(project, &mut view, &root, file)?
        {
            continue;
        }
        let version = view.version(file)?;
        match version.and_then(|version| contents.key_of(version)) {
            Some(key) if store.verify(key).is_err() && !is_in_git(repo, version) => {
                lost.push(file.into())
            }
            _ => missing.push(file),
        }
    }

    let staging = trash.staging()?;
    let mut others = Vec::new();
    for &file in &missing {
        match view.committed.get(file)? {
            Some(entry) if blobs.contains(file.as_bytes()) => {
                materialise::blob(repo, entry, &files::make_room(&staging, file)?)?
            }
            _ => others.push(file),
        }
    }
    let checkout = repo.checkout_at(&staging)?;
    materialise::some(&checkout, project, contents, &others, &staging)?;
    for file in missing {
        durable::move_between(&staging, &root, file)
            .with_context(|| format!("cannot restore {}", show(file)))?;
    }
    files::remove_all(&staging)?;
    Ok(lost)
}

fn is_in_git(repo: &Repo, version: Option<Version>) -> bool {
    matches!(version, Some(Version::Git(entry)) if repo.has_object(entry.id).unwrap_or(false))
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
