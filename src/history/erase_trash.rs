//! The part of an erasure that is in the trash.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use super::discard::ForgetPart;
use super::select;
use super::versions::Versions;
use crate::git::Oid;
use crate::inspect::holds_repository;
use crate::os::{durable, files, path};
use crate::snapshot::{self, Output};
use crate::state::{FileKind, Project, Record, TrashDir};

pub(super) fn erase(project: &Project, record: &Record, part: &ForgetPart) -> Result<()> {
    let trash = TrashDir::of(project, record);
    files::remove_all(&trash.staging_folder())?;
    match part {
        ForgetPart::Everything => trash.delete(),
        ForgetPart::Output => delete_output(project, record),
        ForgetPart::Versions(versions) => {
            for folder in trash.folders_of_files() {
                delete_versions(&folder, versions)?;
            }
            delete_versions(&trash.git_dir(), &versions.without_places())
        }
        ForgetPart::Snapshots(ids) => ids
            .iter()
            .try_for_each(|id| files::remove_all(&trash.stashed(*id))),
    }
}

/// Takes commits out of the removed tree's reflog, at which git cannot get.
pub(super) fn unlog(project: &Project, record: &Record, commits: &[Oid]) -> Result<()> {
    let git_dir = TrashDir::of(project, record).git_dir();
    let stays = record.removal().and_then(|removal| removal.head);
    let gone = commits.iter().filter(|id| Some(**id) != stays);
    let gone: Vec<String> = gone.map(Oid::to_string).collect();
    let names_one = |line: &&[u8]| gone.iter().any(|id| line.contains_str(id));
    for file in ["logs/HEAD", "ORIG_HEAD"].map(|name| git_dir.join(name)) {
        let content = files::read(&file)?.unwrap_or_default();
        let lines = content.lines_with_terminator();
        let kept: Vec<u8> = lines
            .filter(|line| !names_one(line))
            .flatten()
            .copied()
            .collect();
        if kept.is_empty() {
            files::remove_file(&file)?;
        } else if kept != content {
            durable::rewrite(&file, &kept)?;
        }
    }
    Ok(())
}

fn delete_versions(folder: &Path, versions: &Versions) -> Result<()> {
    let files = versions.files_in(folder)?;
    files
        .iter()
        .try_for_each(|file| files::remove_file(&path::under(folder, file)))
}

fn delete_output(project: &Project, record: &Record) -> Result<()> {
    let Some(trash) = select::trash_of(project, record) else {
        return Ok(());
    };
    let Some(newest) = snapshot::latest(project, record.id)? else {
        return Ok(());
    };
    let (work, output): (Vec<_>, Vec<_>) = newest
        .outputs(project)?
        .into_iter()
        .partition(|one| one.kind != FileKind::Output);
    let work: HashSet<PathBuf> = work
        .iter()
        .map(|one| path::under(&trash, &one.root))
        .collect();
    for root in output
        .iter()
        .flat_map(Output::paths)
        .filter(|root| files::is_inside(&trash, root))
    {
        files::remove_except(&path::under(&trash, &root), &|path, folder| {
            work.contains(path) || folder.is_some_and(holds_repository)
        })?;
    }
    Ok(())
}
