//! `wt restore -- PATH`: saved versions of some files, over what is there. The index stays as it is.

use std::collections::BTreeSet;

use anyhow::Result;

use super::error::UndoError;
use super::moment;
use super::plan::Goal;
use crate::error::Explained;
use crate::git::Oid;
use crate::history::{self, Point, Timeline};
use crate::inspect::database;
use crate::name::RepoPath;
use crate::os::path;
use crate::snapshot::{self, Contents, Output, Reason, compare};
use crate::state::{LockedTree, Noted, Stamp};
use crate::write::{self, Extent, Newer, WriteRequest, materialise};

pub struct PutBack {
    /// The files that were written, by the state that they come from.
    pub written: Vec<(Point, Vec<RepoPath>)>,
    /// Files that stay as they are, since the snapshot does not hold them or they cannot be written.
    pub left: BTreeSet<RepoPath>,
    /// Those among the written of which their snapshot had only an older copy.
    pub older_copies: Vec<Output>,
    pub saved_first: Oid,
}

/// What one state has at one of the paths that were asked for, as far as that differs from the present.
struct Candidate {
    source: Point,
    contents: Contents,
    changes: BTreeSet<RepoPath>,
}

/// With [`Goal::LastStep`], each place gets its newest saved version that differs from the present one.
pub fn put_back_files(tree: &mut LockedTree, goal: &Goal, places: &[RepoPath]) -> Result<PutBack> {
    let timeline = Timeline::of(tree.project, &tree.record.clone().into())?;
    let named = match goal {
        Goal::Snapshot(snapshot) => Some(Point::Snapshot(snapshot.clone().into())),
        Goal::At(moment) => Some(moment::point_at(tree, &timeline, *moment)?),
        _ => None,
    };
    let taken = snapshot::take_with_these(tree, Reason::Restore, places.to_vec())?;
    write::ensure_held(tree, &taken)?;
    let mut now = taken.contents.clone();
    now.add_current_output(&tree.project.store());
    // What the snapshot has of these is an earlier version.
    now.manifest.0.retain(|line| {
        let is_busy = taken
            .busy
            .iter()
            .any(|main| main == database::main_of(&line.path));
        !is_busy || !line.is_a_stored_file()
    });

    let mut offers = Vec::new();
    let mut seen = BTreeSet::new();
    for place in places {
        let mut offer = match &named {
            Some(source) => {
                offer(tree, &now, source, place)?.ok_or_else(|| not_in(tree, source, place))?
            }
            None => newest_that_differs(tree, &now, &timeline, place)?,
        };
        offer.changes.retain(|file| seen.insert(file.clone()));
        offers.push(offer);
    }

    let mut put_back = PutBack {
        written: Vec::new(),
        left: BTreeSet::new(),
        older_copies: Vec::new(),
        saved_first: taken.snapshot.id,
    };
    if seen.is_empty() {
        return Ok(put_back);
    }
    if !taken.snapshot.was_asked_for(&tree.record) {
        tree.record.claimed.push(taken.snapshot.id);
        tree.save_record()?;
    }
    for Candidate {
        source,
        contents,
        changes,
    } in offers
    {
        let request = WriteRequest {
            now: &now,
            wanted: &contents,
            paths: changes,
            newer: Newer::Replace,
            extent: Extent::FilesAlone,
        };
        let mut plan = write::plan(tree, &request)?;
        put_back.left.append(&mut plan.kept);
        let mut written: Vec<RepoPath> = plan.written().cloned().collect();
        put_back
            .left
            .extend(plan.stage(tree, taken.inspection.began)?.write(tree)?);
        written.retain(|file| !put_back.left.contains(file));
        let older = contents.left_out().into_iter().filter(|piece| {
            let is_in_it = |file: &RepoPath| path::is_within(&piece.root, file);
            piece.older_copy.is_some() && written.iter().any(is_in_it)
        });
        put_back.older_copies.extend(older);
        put_back.written.push((source, written));
    }
    put_back.written.retain(|(_, files)| !files.is_empty());
    snapshot::take(tree, Reason::Undo)?;
    history::keep_within_budget(tree);
    Ok(put_back)
}

fn not_in(tree: &LockedTree, source: &Point, place: &[u8]) -> anyhow::Error {
    let error = UndoError::NotInState {
        snapshot: source.id(),
        place: place.into(),
        full_path: tree.checkout.file(place),
    };
    error.failed()
}

fn newest_that_differs(
    tree: &LockedTree,
    now: &Contents,
    timeline: &Timeline,
    place: &RepoPath,
) -> Result<Candidate> {
    let mut is_known = false;
    for source in &timeline.points {
        match offer(tree, now, source, place)? {
            Some(offer) if !offer.changes.is_empty() => return Ok(offer),
            other => is_known |= other.is_some(),
        }
    }
    // For a file that is there, going back to the commit would be a discard that nobody asked for.
    let head = Point::Noted(Noted {
        commit: now.head.commit,
        branch: now.head.branch.clone(),
        stamp: Stamp::now(),
    });
    if let Some(mut committed) = offer(tree, now, &head, place)? {
        let mut view = now.view(&tree.project.repo)?;
        committed
            .changes
            .retain(|file| matches!(view.version(file), Ok(None)));
        if !committed.changes.is_empty() {
            return Ok(committed);
        }
    }
    if is_known || !now.view(&tree.project.repo)?.files_at(place)?.is_empty() {
        return Err(UndoError::NoOtherVersion(place.clone()).refused());
    }
    Err(UndoError::NeverSaved {
        tree: tree.record.name.clone(),
        place: place.clone(),
    }
    .failed())
}

/// None if that state has nothing at the place.
fn offer(
    tree: &LockedTree,
    now: &Contents,
    source: &Point,
    place: &RepoPath,
) -> Result<Option<Candidate>> {
    let project = tree.project;
    let mut contents = source.contents(tree.project)?;
    contents.outputs.retain(|it| {
        path::is_within(place, &it.root) || path::is_within(&it.root, database::main_of(place))
    });
    contents.add_stored_output(&project.store());
    let mut old = now.view(&project.repo)?;
    let mut new = contents.view(&project.repo)?;
    let mut files: BTreeSet<RepoPath> = new.files_at(place)?.into_keys().collect();
    if files.is_empty() {
        return Ok(None);
    }
    // A side file of another moment would damage a database, so that goes even if the state has none.
    let mains = files.iter().map(|file| database::main_of(file));
    let databases = mains
        .filter(|main| database::is_named_like_one(main) || database::is_at(tree.path(), main));
    let members: Vec<RepoPath> = databases.flat_map(database::family).collect();
    files.extend(members);

    let mut changes = BTreeSet::new();
    for file in files
        .into_iter()
        .filter(|file| materialise::git_dir_around(tree.path(), file).is_none())
    {
        if !compare::is_the_same(project, &mut old, &mut new, &file)? {
            changes.insert(file);
        }
    }
    Ok(Some(Candidate {
        source: source.clone(),
        contents,
        changes,
    }))
}
