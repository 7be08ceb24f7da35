//! Keeping the objects of snapshots out of the way of `git gc`, which counts loose objects to decide
//! when to run, and gives up when too many of them are unreachable.

use std::collections::HashSet;
use std::io::Write;

use anyhow::Result;
use bstr::ByteSlice;

use super::holdings;
use crate::git::Oid;
use crate::os::{self, files, process};
use crate::state::Project;
use crate::state::clock::DAY;

/// The snapshots that were thinned, and whose objects have yet to be deleted.
const DROPPED: &str = "dropped";
const DEFAULT_GC_AUTO: u64 = 6700;

pub fn note_dropped(project: &Project, snapshots: &HashSet<Oid>) -> Result<()> {
    let lines: String = snapshots.iter().map(|id| format!("{id}\n")).collect();
    let _lock = project.lock("usage")?;
    let mut file = std::fs::OpenOptions::new()
        .create(true)
        .append(true)
        .open(project.state().join(DROPPED))?;
    Ok(file.write_all(lines.as_bytes())?)
}

/// Deletes the objects of thinned snapshots, which git would keep for two more weeks.
pub fn delete_dropped(project: &Project) -> Result<()> {
    let (repo, file) = (&project.repo, project.state().join(DROPPED));
    // It would fail on an object that goes now.
    if files::exists(&file) && process::is_git_packing_in(&repo.places()?) {
        return Ok(());
    }
    let lock = project.lock("usage")?;
    let Some(lines) = files::read(&file)? else {
        return Ok(());
    };
    files::remove_file(&file)?;
    drop(lock);
    let snapshots: Vec<Oid> = lines
        .lines()
        .filter_map(|line| Oid::parse(line).ok())
        .collect();
    // No snapshot is being written meanwhile, which might want one of them again.
    let _store = project.lock("store")?;
    let is_git_running = !process::gits_in(&repo.places()?).is_empty();
    let written_before = if is_git_running {
        os::now().saturating_sub(60)
    } else {
        os::now()
    };
    let deleted = repo.prune(&repo.objects_only_in(&snapshots)?, written_before)?;
    // Each pack slows every git command a little, so none is made for the sake of objects that are gone.
    project.change_usage(|usage| usage.objects = usage.objects.saturating_sub(deleted))
}

/// Whether wt has a fair share of the objects that would set off `git gc --auto`.
pub fn are_many(project: &Project) -> Result<bool> {
    let setting = project
        .repo
        .config
        .get("gc.auto")
        .and_then(|value| value.to_str().ok()?.parse().ok());
    let limit = setting
        .filter(|limit| *limit > 0)
        .unwrap_or(DEFAULT_GC_AUTO);
    Ok(project.usage()?.objects >= (limit / 4).max(50))
}

/// Under the `budget` lock.
pub fn tidy(project: &Project) -> Result<()> {
    delete_dropped(project)?;
    if are_many(project)? {
        project.change_usage(|usage| usage.objects = 0)?;
        let snapshots = holdings::ids_of(
            holdings::all(project)?
                .iter()
                .flat_map(|holding| &holding.history),
        );
        project
            .repo
            .pack_as_own(&project.repo.objects_only_in(&snapshots)?)?;
    }
    // By then most autosaves in a pack have been thinned.
    project.repo.release_own_packs(DAY)
}
