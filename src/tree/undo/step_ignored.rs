//! Taking back what one step did to data and output. A database or a folder goes back whole, or not at all.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use anyhow::Result;

use super::merge::{ConflictKind, FileConflict};
use super::plan::Why;
use super::step_files::{FilePlan, MergeMode};
use crate::name::RepoPath;
use crate::os::files::exists;
use crate::os::path;
use crate::snapshot::View;
use crate::snapshot::manifest::{Held, ManifestLine};
use crate::state::FileKind;
use crate::steps::{Ignored, IgnoredFiles, Pieces, StepChange, StepPart};
use crate::vault::store::Store;

/// What is to happen at one place.
enum IgnoredFate {
    Nothing,
    Stays(Why),
    /// From the first files to the second.
    GoesBack(IgnoredFiles, IgnoredFiles),
}

pub fn take_back(files: &mut FilePlan, change: &StepChange) -> Result<()> {
    // Newest first.
    let mut histories: BTreeMap<&RepoPath, Vec<(&Ignored, &StepPart)>> = BTreeMap::new();
    for part in &change.parts {
        for ignored in &part.ignored {
            histories
                .entry(&ignored.place)
                .or_default()
                .push((ignored, part));
        }
    }
    if histories.is_empty() {
        return Ok(());
    }
    let store = files.tree.project.store();
    let root = files.tree.path();
    let mut present = Pieces::by_place(files.now);
    let mut source = files.now.view(&files.tree.project.repo)?;

    let mut views = HashMap::new();
    for part in change.parts.iter().filter(|part| !part.ignored.is_empty()) {
        views.insert(
            Rc::as_ptr(&part.before),
            part.before.view(&files.tree.project.repo)?,
        );
    }
    let mut was_source =
        |part: &StepPart, file: &RepoPath| match views.get_mut(&Rc::as_ptr(&part.before)) {
            Some(view) => view.version(file),
            None => Ok(None),
        };

    for (place, history) in histories {
        let Some((first, part)) = history.last() else {
            continue;
        };
        let now = present.remove(place.as_bstr()).unwrap_or_default();
        let changes: Vec<&Ignored> = history.iter().map(|(ignored, _)| *ignored).collect();
        let fate = match first.kind {
            // Source that the step made, and that is gone again.
            FileKind::Source
                if !first.was_plain
                    && first.before.0.is_empty()
                    && !exists(&path::under(root, place)) =>
            {
                IgnoredFate::Nothing
            }
            FileKind::Output if files.merging == MergeMode::ByLine => {
                fate_of_output(&first.before, &now, &store)
            }
            _ => fate(&changes, &now, &store),
        };
        let is_open = || {
            first.kind != FileKind::Output
                && files.open().iter().any(|file| path::is_within(place, file))
        };
        let fate = match fate {
            IgnoredFate::Nothing => IgnoredFate::Nothing,
            // It has been built again.
            IgnoredFate::Stays(Why::ChangedSince) if first.kind == FileKind::Output => {
                IgnoredFate::Nothing
            }
            _ if change.shared.contains(place) => IgnoredFate::Stays(Why::Shared),
            IgnoredFate::GoesBack(..) | IgnoredFate::Stays(Why::Unsaved) if is_open() => {
                IgnoredFate::Stays(Why::Open)
            }
            IgnoredFate::GoesBack(_, earlier)
                if is_displaced(files, &mut source, part, &earlier)? =>
            {
                IgnoredFate::Stays(Why::ChangedSince)
            }
            fate => fate,
        };
        match fate {
            IgnoredFate::Nothing => {}
            IgnoredFate::Stays(Why::ChangedSince) if files.merging == MergeMode::No => {
                files.conflicts.push(FileConflict {
                    path: place.clone(),
                    kind: ConflictKind::SameLines,
                })
            }
            IgnoredFate::Stays(why) => {
                let has_a_copy =
                    first.was_plain || first.before.0.iter().any(|piece| piece.is_in(&store));
                files.leave(place, why, has_a_copy.then_some(*part));
            }
            IgnoredFate::GoesBack(now, earlier) => {
                for (file, line) in now.iter().filter(|(file, _)| !earlier.contains_key(*file)) {
                    // Source that has come to be ignored goes back as source.
                    if was_source(part, file)?.is_none() {
                        files.wanted.manifest.add(Held::Absent, file, 0, None);
                        files.note(file, line.version(), None);
                    }
                }
                for (file, line) in earlier {
                    let is = now.get(&file).and_then(ManifestLine::version);
                    let has_other_permissions =
                        now.get(&file).is_some_and(|it| it.mode != line.mode);
                    if (is != line.version() || has_other_permissions)
                        && source.version(&file)?.is_none()
                    {
                        files.note(&file, is, line.version());
                        files.wanted.manifest.0.push(line);
                    }
                }
            }
        }
    }
    Ok(())
}

/// Whether somebody has put source where one of these files was.
fn is_displaced(
    files: &FilePlan,
    now: &mut View,
    part: &StepPart,
    earlier: &IgnoredFiles,
) -> Result<bool> {
    for file in earlier.keys() {
        if now.version(file)?.is_some()
            && part
                .after
                .view(&files.tree.project.repo)?
                .version(file)?
                .is_none()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The files that are gone come back, unless it has been built again. No other file is touched.
fn fate_of_output(before: &Pieces, now: &Pieces, store: &Store) -> IgnoredFate {
    if !before.has_only_lost_files_by(now, store) {
        return IgnoredFate::Nothing;
    }
    let Some(mut lost) = before.files(store) else {
        return IgnoredFate::Stays(Why::NoCopy);
    };
    let Some(present) = now.files(store) else {
        return IgnoredFate::Stays(Why::Unsaved);
    };
    lost.retain(|file, _| !present.contains_key(file));
    IgnoredFate::GoesBack(IgnoredFiles::new(), lost)
}

/// `changes` are the step's at one place, newest first.
fn fate(changes: &[&Ignored], now: &Pieces, store: &Store) -> IgnoredFate {
    // Source that is plain now has no pieces, just like source that was not there.
    let is_back = |first: &&Ignored| {
        let is_known = !first.was_plain && (first.kind != FileKind::Source || !now.0.is_empty());
        is_known && first.before.is_as(now, store)
    };
    if changes.last().is_some_and(is_back) {
        return IgnoredFate::Nothing;
    }
    let mut wanted = now;
    for change in changes {
        if !change.after.is_as(wanted, store) {
            return IgnoredFate::Stays(Why::ChangedSince);
        }
        wanted = &change.before;
    }
    match (now.files(store), wanted.files(store)) {
        (_, None) => IgnoredFate::Stays(Why::NoCopy),
        (None, _) => IgnoredFate::Stays(Why::Unsaved),
        (Some(now), Some(wanted)) => IgnoredFate::GoesBack(now, wanted),
    }
}
