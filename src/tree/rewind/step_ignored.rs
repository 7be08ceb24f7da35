//! Taking back what one step did to data and output. A database or a folder goes back whole, or not at all.

use std::collections::BTreeMap;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::merge;
use super::plan::Why;
use super::step_files::{Conflict, Files, Merging};
use crate::inspect::database;
use crate::os::{path, process};
use crate::snapshot::manifest::{Held, Line};
use crate::state::FileKind;
use crate::steps::{Change, Ignored, IgnoredFiles, Part, Pieces};
use crate::vault::store::Store;

/// What is to happen at one place.
enum Fate {
    Nothing,
    Stays(Why),
    /// From the first files to the second.
    GoesBack(IgnoredFiles, IgnoredFiles),
}

pub fn take_back(files: &mut Files, change: &Change) -> Result<()> {
    // Newest first.
    let mut histories: BTreeMap<&BString, Vec<(&Ignored, &Part)>> = BTreeMap::new();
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
    let open = process::written_under(root);
    let open = open.iter().filter_map(|file| file.strip_prefix(root).ok());
    let open: Vec<&[u8]> = open
        .map(|file| database::main_of(path::bytes(file)))
        .collect();
    let mut present = Pieces::by_place(files.now);
    let mut source = files.now.view(&files.tree.project.repo)?;

    for (place, history) in histories {
        let Some((first, part)) = history.last() else {
            continue;
        };
        let now = present.remove(place.as_bstr()).unwrap_or_default();
        let changes: Vec<&Ignored> = history.iter().map(|(ignored, _)| *ignored).collect();
        let fate = match fate(&changes, &now, &store) {
            Fate::Nothing => Fate::Nothing,
            // It has been built again.
            Fate::Stays(Why::ChangedSince) if first.kind == FileKind::Output => Fate::Nothing,
            _ if change.shared.contains(place) => Fate::Stays(Why::Shared),
            Fate::GoesBack(..) if open.iter().any(|file| path::is_within(place, file)) => {
                Fate::Stays(Why::Open)
            }
            fate => fate,
        };
        match fate {
            Fate::Nothing => {}
            Fate::Stays(Why::ChangedSince) if files.merging == Merging::No => {
                files.conflicts.push(Conflict {
                    path: place.clone(),
                    kind: merge::Conflict::SameLines,
                })
            }
            Fate::Stays(why) => {
                files.leave(place, why, part);
                if !first.before.0.iter().any(|piece| piece.is_in(&store)) {
                    files
                        .stays
                        .last_mut()
                        .into_iter()
                        .for_each(|it| it.saved_in = None);
                }
            }
            Fate::GoesBack(now, earlier) => {
                let mut was_source = part.before.view(&files.tree.project.repo)?;
                for (file, line) in &now {
                    if !earlier.contains_key(file) && was_source.version(file)?.is_none() {
                        files.wanted.manifest.add(Held::Absent, file, 0, None);
                        files.note(file, line.version(), None);
                    }
                }
                for (file, line) in earlier {
                    let is = now.get(&file).and_then(Line::version);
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

/// `changes` are the step's at one place, newest first.
fn fate(changes: &[&Ignored], now: &Pieces, store: &Store) -> Fate {
    let mut wanted = now;
    let is_back =
        |first: &&Ignored| first.kind != FileKind::Source && first.before.is_as(now, store);
    if changes.last().is_some_and(is_back) {
        return Fate::Nothing;
    }
    for change in changes {
        // Only one of the step's two states has a copy of such source.
        if change.kind == FileKind::Source {
            return Fate::Stays(Why::NoCopy);
        }
        if !change.after.is_as(wanted, store) {
            return Fate::Stays(Why::ChangedSince);
        }
        wanted = &change.before;
    }
    match (now.files(store), wanted.files(store)) {
        (_, None) => Fate::Stays(Why::NoCopy),
        (None, _) => Fate::Stays(Why::Unsaved),
        (Some(now), Some(wanted)) => Fate::GoesBack(now, wanted),
    }
}
