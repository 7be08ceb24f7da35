//! `wt restore -- PATH`: saved versions of some files, over what is there. The index stays as it is.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::BString;

use super::plan::{self, Goal};
use super::replace::{self, Staged};
use crate::error::{failure, refusal};
use crate::git::Oid;
use crate::git::trees::{Entry, mode_of};
use crate::history::{self, Point, Timeline};
use crate::inspect::database;
use crate::os::files::Stat;
use crate::os::path;
use crate::snapshot::compare::{self, Changed, Place};
use crate::snapshot::manifest::Held;
use crate::snapshot::{self, Contents, Reason, Version};
use crate::state::{LockedTree, Noted, Raw, Stamp};
use crate::text::{show, word};
use crate::tree::apply::materialise;

pub struct PutBack {
    /// The files that were written, by the state that they come from.
    pub written: Vec<(Point, Vec<BString>)>,
    /// Files that stay as they are, since the snapshot does not hold them or they cannot be written.
    pub left: BTreeSet<BString>,
    pub saved_first: Oid,
}

/// What one state has at one of the paths that were asked for, as far as that differs from the present.
struct Offer {
    source: Point,
    contents: Contents,
    changes: Vec<Changed>,
}

/// With [`Goal::LastStep`], each place gets its newest saved version that differs from the present one.
pub fn put_back_files(tree: &mut LockedTree, goal: &Goal, places: &[BString]) -> Result<PutBack> {
    let timeline = Timeline::of(tree.project, &tree.record.clone().into())?;
    let named = match goal {
        Goal::Snapshot(snapshot) => Some(Point::Snapshot(snapshot.clone())),
        Goal::At(moment) => Some(plan::point_at(tree, &timeline, *moment)?),
        Goal::LastStep | Goal::Redo => None,
    };
    let taken = snapshot::take_with_these(tree, Reason::Restore, places.to_vec())?;
    replace::ensure_held(tree, &taken)?;
    let mut now = taken.contents.clone();
    now.add_stored_output(&tree.project.store());
    // What the snapshot has of these is an earlier version.
    let is_outdated = |file: &[u8]| {
        taken
            .busy
            .iter()
            .any(|main| main == database::main_of(file))
            || taken
                .no_room
                .iter()
                .any(|name| path::is_within(name.strip_suffix(b"/").unwrap_or(name), file))
    };
    now.manifest.0.retain(|line| !is_outdated(&line.path));

    let (mut offers, mut seen) = (Vec::new(), BTreeSet::new());
    for place in places {
        let mut offer = match &named {
            Some(source) => {
                offer(tree, &now, source, place)?.ok_or_else(|| not_in(tree, source, place))?
            }
            None => newest_that_differs(tree, &now, &timeline, place)?,
        };
        offer
            .changes
            .retain(|change| seen.insert(change.path.clone()));
        offers.push(offer);
    }

    let mut put_back = PutBack {
        written: Vec::new(),
        left: BTreeSet::new(),
        saved_first: taken.snapshot.id,
    };
    if seen.is_empty() {
        return Ok(put_back);
    }
    let staged = Staged::new(tree)?;
    offers
        .iter()
        .try_for_each(|offer| staged.add(tree, &offer.contents, &offer.changes))?;
    if !taken.snapshot.was_asked_for(&tree.record) {
        tree.record.claimed.push(taken.snapshot.id);
        tree.save_record()?;
    }
    for Offer {
        source,
        contents,
        changes,
    } in offers
    {
        put_back
            .left
            .extend(staged.swap_in(tree, &contents, &changes, taken.inspection.began)?);
        let written = changes
            .into_iter()
            .filter(|change| change.after.is_some() && !put_back.left.contains(&change.path));
        put_back
            .written
            .push((source, written.map(|change| change.path).collect()));
    }
    put_back.written.retain(|(_, files)| !files.is_empty());
    snapshot::take(tree, Reason::Undo)?;
    history::keep_within_budget(tree);
    Ok(put_back)
}

/// No snapshot has such a file, but the submodule's own commit does.
fn in_a_clean_submodule(tree: &LockedTree, now: &Contents, file: &[u8]) -> Result<Option<Version>> {
    if !now
        .manifest
        .all(Held::CleanSubmodule)
        .any(|line| path::is_within(&line.path, file))
    {
        return Ok(None);
    }
    let full = tree.checkout.file(file);
    let Some(stat) = Stat::of(&full)?.filter(Stat::has_content) else {
        return Ok(None);
    };
    let id = Oid::of_file(tree.project.repo.algorithm, &full, &stat)?;
    Ok(Some(Version::Git(Entry {
        mode: mode_of(&stat),
        id,
    })))
}

fn not_in(tree: &LockedTree, source: &Point, place: &[u8]) -> anyhow::Error {
    let state = source
        .id()
        .map_or("that state".into(), |id| format!("snapshot {}", id.short()));
    failure(
        format!("{state} has no copy of {}", show(place)),
        format!(
            "to see which have: wt log -- {}",
            word(path::bytes(&tree.checkout.file(place)))
        ),
    )
}

fn newest_that_differs(
    tree: &LockedTree,
    now: &Contents,
    timeline: &Timeline,
    place: &BString,
) -> Result<Offer> {
    let mut is_known = false;
    for source in &timeline.points {
        match offer(tree, now, source, place)? {
            Some(offer) if !offer.changes.is_empty() => return Ok(offer),
            other => is_known |= other.is_some(),
        }
    }
    // For a file that is there, going back to the commit would be a discard that nobody asked for.
    let (commit, branch) = (now.head.commit, now.head.branch.clone().map(Raw));
    if let Some(mut committed) = offer(
        tree,
        now,
        &Point::Noted(Noted {
            commit,
            branch,
            stamp: Stamp::now(),
        }),
        place,
    )? {
        committed.changes.retain(|change| change.before.is_none());
        if !committed.changes.is_empty() {
            return Ok(committed);
        }
    }
    if is_known || !now.view(&tree.project.repo)?.files_at(place)?.is_empty() {
        return Err(refusal(
            format!(
                "no saved version of {} differs from the present one",
                show(place)
            ),
            "`wt log` lists the snapshots",
        ));
    }
    Err(failure(
        format!("no snapshot of {} has {}", tree.name(), show(place)),
        "check its spelling; `wt log` names the files",
    ))
}

/// None if that state has nothing at the place.
fn offer(
    tree: &LockedTree,
    now: &Contents,
    source: &Point,
    place: &BString,
) -> Result<Option<Offer>> {
    let (project, mut contents) = (tree.project, source.contents(tree.project)?);
    contents.outputs.retain(|it| {
        path::is_within(place, &it.root) || path::is_within(&it.root, database::main_of(place))
    });
    contents.add_stored_output(&project.store());
    let (mut old, mut new) = (now.view(&project.repo)?, contents.view(&project.repo)?);
    let mut files: BTreeSet<BString> = new.files_at(place)?.into_keys().collect();
    if files.is_empty() {
        return Ok(None);
    }
    // A side file of another moment would damage a database, so that goes even if the state has none.
    let mains = files.iter().map(|file| database::main_of(file));
    let databases = mains
        .filter(|main| database::is_named_like_one(main) || database::is_at(tree.path(), main));
    let members: Vec<BString> = databases.flat_map(database::family).collect();
    files.extend(members);

    let mut changes = Vec::new();
    for file in files
        .into_iter()
        .filter(|file| materialise::git_dir_around(tree.path(), file).is_none())
    {
        if !compare::is_the_same(project, &mut old, &mut new, &file)? {
            let before = old
                .version(&file)?
                .map_or_else(|| in_a_clean_submodule(tree, now, &file), |it| Ok(Some(it)))?;
            changes.push(Changed {
                before,
                after: new.version(&file)?,
                path: file,
                place: Place::Plain,
            });
        }
    }
    Ok(Some(Offer {
        source: source.clone(),
        contents,
        changes,
    }))
}
