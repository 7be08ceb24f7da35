//! From what the user typed to one tree.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::error::{failure, refusal};
use crate::git::Worktree;
use crate::git::locate::Location;
use crate::os::path;
use crate::report::terminal::warn;
use crate::snapshot;
use crate::state::{Project, Record};
use crate::text::{show, show_path, word};

pub enum Target {
    /// Git lists it, though its folder may be absent.
    Live(Worktree),
    Removed(Box<Record>),
}

/// A name, a branch or a path; none is the current tree.
pub fn find(project: &Project, typed: Option<&[u8]>) -> Result<Target> {
    let Some(typed) = typed else { return current(project).map(Target::Live) };
    look_up(project, typed)?.ok_or_else(|| unknown(project, typed))
}

pub fn find_live(project: &Project, typed: Option<&[u8]>) -> Result<Worktree> {
    match find(project, typed)? {
        Target::Live(tree) => Ok(tree),
        Target::Removed(record) => Err(failure(
            format!("{} was removed", show(&record.name)),
            format!("bring it back with: wt restore {}", word(&record.name)),
        )),
    }
}

fn current(project: &Project) -> Result<Worktree> {
    let location = Location::around(&std::env::current_dir()?)?;
    match (project.repo.worktree_of(&location.git_dir), location.top) {
        (Some(tree), Some(top)) if tree.path == top => Ok(tree),
        (Some(tree), Some(top)) => {
            let cause = format!("{} is a copy of {}", show_path(&top), show_path(&tree.path));
            Err(refusal(cause, "use the original, or run `git worktree repair` in the copy's main checkout"))
        }
        _ => Err(failure("this folder is in no tree", "name one; `wt list` shows them")),
    }
}

/// Records whose tree git no longer lists, the last to go first.
pub(super) fn gone(project: &Project) -> Result<Vec<Record>> {
    let live: Vec<String> = project.repo.worktrees()?.iter().filter_map(|tree| project.id_of(tree).ok()?).collect();
    let mut records = project.records()?;
    records.retain(|record| !live.contains(&record.id));
    let written = |record: &Record| {
        project.state().join(format!("trees/{}.json", record.id)).metadata().and_then(|file| file.modified()).ok()
    };
    records.sort_by_cached_key(|record| {
        std::cmp::Reverse((
            record.removal.as_ref().map_or(record.created, |removal| removal.time),
            record.created,
            written(record),
        ))
    });
    Ok(records)
}

pub(super) fn look_up(project: &Project, typed: &[u8]) -> Result<Option<Target>> {
    let as_path = std::env::current_dir()
        .ok()
        .filter(|_| !typed.is_empty())
        .map(|here| path::resolve(&path::under(&here, typed)));
    let has_branch = |tree: &Worktree| {
        project.repo.branch_of(&tree.git_dir).is_ok_and(|branch| branch.is_some_and(|branch| branch == typed))
    };
    let live = project.repo.worktrees()?;
    let mut found: Vec<&Worktree> =
        live.iter().filter(|tree| !tree.is_main && project.name_of(tree) == typed || has_branch(tree)).collect();
    if found.is_empty() {
        found = live.iter().filter(|tree| Some(&tree.path) == as_path.as_ref()).collect();
    }
    match found[..] {
        [] => {}
        [tree] => return Ok(Some(Target::Live(tree.clone()))),
        _ => {
            let candidates: Vec<String> = found.iter().map(|tree| show_path(&tree.path)).collect();
            return Err(failure(
                format!("{} could be {}", show(typed), candidates.join(" or ")),
                "give the path of the one you mean",
            ));
        }
    }
    let mut records = gone(project)?;
    records.retain(|record| !record.removal.as_ref().is_some_and(|removal| removal.was_unused));
    let had_branch = |record: &Record| match &record.removal {
        Some(removal) => removal.branch.as_deref() == Some(typed),
        None => snapshot::latest(project, record)
            .is_ok_and(|last| last.and_then(|last| last.head.branch).is_some_and(|branch| branch == typed)),
    };
    // A deleted branch must not hide the work of the tree that had it.
    records.sort_by_key(Record::is_branch_only);
    let was_here = |record: &Record| !record.is_branch_only() && Some(project.path_of(record)) == as_path;
    let removed = records.iter().find(|record| *record.name == *typed && !record.is_branch_only());
    let removed = removed.or_else(|| records.iter().find(|record| had_branch(record) || was_here(record)));
    if let Some(record) = removed {
        return Ok(Some(Target::Removed(Box::new(record.clone()))));
    }
    if let Some(damaged) = project
        .records_or_errors()?
        .into_iter()
        .find_map(Result::err)
        .filter(|_| !live.iter().any(|tree| project.name_of(tree) == typed))
    {
        warn(format!("{damaged:#}"));
    }
    Ok(live.into_iter().find(|tree| tree.is_main && path::file_name(&tree.path) == typed).map(Target::Live))
}

pub(super) fn unknown(project: &Project, typed: &[u8]) -> anyhow::Error {
    let mut names: Vec<BString> =
        project.repo.worktrees().unwrap_or_default().iter().map(|tree| project.name_of(tree)).collect();
    names.extend(gone(project).unwrap_or_default().into_iter().map(|record| record.name.0));
    let likeness = |name: &BString| strsim::jaro_winkler(&name.to_str_lossy(), &typed.to_str_lossy());
    let hint =
        match names.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|name| likeness(name) > 0.75)
        {
            Some(nearest) => format!("did you mean {}? `wt list` shows them all", word(nearest)),
            None => "`wt list` shows the trees, and `wt log` the removed ones".into(),
        };
    failure(format!("there is no tree named {}", word(typed)), hint)
}
