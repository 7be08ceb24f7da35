//! Planning to take everything back to one moment.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::ByteSlice;

use super::error::{UndoCommand, UndoError};
use super::plan::{Force, Spared, Stays, UndoPlan, Why};
use super::{branches, older_files, spared};
use crate::error::Explained;
use crate::history::{Point, Timeline};
use crate::inspect::{database, kind};
use crate::name::RepoPath;
use crate::os::{files, path, process};
use crate::snapshot::compare::{self, Changed};
use crate::snapshot::{Contents, Output};
use crate::state::{FileKind, LockedTree, Move, Stamp};
use crate::steps::{Author, Pieces, Steps};

pub fn plan(
    tree: &LockedTree,
    steps: &Steps,
    now: &Contents,
    target: Point,
    force: Force,
) -> Result<UndoPlan> {
    if let Point::Snapshot(snapshot) = &target
        && snapshot.head.commit != now.head.commit
    {
        snapshot.ensure_base(tree.project)?;
    }
    let moves = branches::moves(tree, &now.head, &target.contents(tree.project)?, &[])?;
    let mut plan = between(tree, now, target, moves)?;
    spare_open_folders(tree, now, &mut plan);
    older_files::spare(tree, &mut plan, None);
    if force == Force::No {
        branches::check(tree, &plan, UndoCommand::back_to(tree, &plan.target), &[])?;
    }
    plan.authors = authors_since(steps, plan.target.stamp());
    Ok(plan)
}

/// One step for each agent, one command, and one of the user's.
fn authors_since(steps: &Steps, moment: Stamp) -> Vec<Author> {
    let mut authors: Vec<Author> = Vec::new();
    for step in steps
        .newest_first()
        .take_while(|step| step.span.upto > moment)
    {
        let is_the_same = |other: &Author| match (other, &step.author) {
            (Author::Turn { agent, .. }, Author::Turn { agent: own, .. }) => agent == own,
            (other, own) => std::mem::discriminant(other) == std::mem::discriminant(own),
        };
        if !step.is_undone
            && !step.is_wts_own()
            && !authors.iter().any(is_the_same)
            && !steps.change_of(step).is_ok_and(|change| change.is_empty())
        {
            authors.push(step.author.clone());
        }
    }
    authors
}

pub fn point_at(tree: &LockedTree, timeline: &Timeline, moment: Stamp) -> Result<Point> {
    let too_early = || UndoError::TooEarly {
        tree: tree.record.name.clone(),
        oldest: timeline.points.last().map(Point::stamp),
    };
    timeline
        .at(moment)
        .cloned()
        .ok_or_else(|| too_early().refused())
}

/// It depends on no file of the checkout, so it also describes an undo that was cut off.
pub fn between(
    tree: &LockedTree,
    now: &Contents,
    target: Point,
    moves: Vec<Move>,
) -> Result<UndoPlan> {
    let project = tree.project;
    let mut wanted = target.contents_beside(project, now)?;
    let mut spared = Spared::default();
    let changes = compare::files(project, now, &wanted)?;
    let mut files = spared::sort_out(tree, now, &wanted, target.snapshot(), changes, &mut spared)?;
    files.retain(|file| !wanted.is_outdated(&file.path));
    spare_large_data(tree, now, &wanted, &mut files, &mut spared);
    note_output(tree, now, &wanted, &files, &mut spared);

    let is_empty = moves.is_empty() && !compare::differ(project, now, &wanted)?;
    // A file that has ceased to be output comes from the copy of that.
    if files.iter().any(|file| wanted.has_output_at(&file.path)) {
        wanted.add_stored_output(&project.store());
    }
    Ok(UndoPlan {
        files,
        spared,
        is_empty,
        ..UndoPlan::new(tree, now, target, wanted, moves)?
    })
}

/// A program may be using it. The small files of such a folder stay with the large ones, which they may name.
fn spare_large_data(
    tree: &LockedTree,
    now: &Contents,
    wanted: &Contents,
    files: &mut Vec<Changed>,
    spared: &mut Spared,
) {
    let store = tree.project.store();
    let mut earlier = Pieces::by_place(wanted);
    let large = |pieces: Pieces| {
        let is_large_data = |piece: &Output| piece.kind == FileKind::Data && !piece.is_small_data();
        Pieces(pieces.0.into_iter().filter(is_large_data).collect())
    };
    let mut present = Pieces::by_place(now);
    let all: BTreeSet<_> = present.keys().chain(earlier.keys()).copied().collect();
    let mut places = BTreeSet::new();
    for place in all {
        let is = present.remove(place).unwrap_or_default();
        let then = earlier.remove(place).unwrap_or_default();
        let has_a_copy = !then.0.is_empty() && then.files(&store).is_some();
        let list = if is.0.is_empty() {
            &mut spared.missing_output
        } else {
            &mut spared.data
        };
        if !large(is).is_as(&large(then), &store) {
            places.insert(place);
            list.extend(has_a_copy.then(|| place.into()));
        }
    }
    // What was source then goes back as source.
    files.retain(|file| {
        let unit = Some(database::main_of(&file.path)).filter(|_| wanted.has_output_at(&file.path));
        let mut around = path::folders_above(&file.path).chain(unit);
        let is_data = file.after.is_none() && now.has_output_at(&file.path)
            || wanted.has_output_at(&file.path);
        !is_data || !around.any(|it| places.contains(it.as_bstr()))
    });
}

/// A folder of data goes back whole, so all of it stays while a program has one of its files open.
fn spare_open_folders(tree: &LockedTree, now: &Contents, plan: &mut UndoPlan) {
    if !plan.files.iter().any(|file| now.has_output_at(&file.path)) {
        return;
    }
    let open = process::written_under(tree.path());
    let pieces = open
        .iter()
        .filter_map(|file| now.output_at(path::bytes(file.strip_prefix(tree.path()).ok()?)));
    let places: BTreeSet<_> = pieces
        .filter(|it| it.kind == FileKind::Data)
        .map(Output::top)
        .collect();
    for place in places {
        let is_its = |file: &mut Changed| {
            path::is_within(place, &file.path) && now.has_output_at(&file.path)
        };
        if plan.files.extract_if(.., is_its).count() > 0 {
            plan.stays.push(Stays {
                path: place.into(),
                why: Why::Open,
                saved_in: plan
                    .target
                    .id()
                    .filter(|_| plan.wanted.has_output_at(place)),
            });
        }
    }
}

fn note_output(
    tree: &LockedTree,
    now: &Contents,
    wanted: &Contents,
    changes: &[Changed],
    spared: &mut Spared,
) {
    let store = tree.project.store();
    // Lost output matters only if it may have been renamed, and then the undo takes some file away.
    let takes_a_file_away = changes.iter().any(|file| file.after.is_none());
    for piece in &wanted.outputs {
        let root: RepoPath = piece.root.clone();
        let is_missing = !files::exists(&tree.checkout.file(&root))
            && !kind::is_editor_state(&root)
            && piece.small_data(&store).is_none();
        let is_unchanged = Output::find(&now.outputs, &root).is_some_and(|it| it.is_as(piece));
        if is_missing && piece.is_in(&store) {
            let mut named = spared.missing_output.iter().chain(&spared.data);
            if piece.kind == FileKind::Output || !named.any(|place| path::is_within(place, &root)) {
                spared.missing_output.push(root);
            }
        } else if is_missing && takes_a_file_away {
            spared.lost_output.push(root);
            continue;
        }
        let has_no_copy = piece.is_left_out() || piece.copy().is_some() && !piece.is_in(&store);
        if has_no_copy
            && piece.kind != FileKind::Output
            && !is_unchanged
            && !now.has_caught_up_with(piece)
        {
            spared.left_out.push(piece.clone());
        }
    }
    let outdated = wanted
        .left_out()
        .into_iter()
        .filter(|it| wanted.is_outdated(&it.root));
    spared.left_out.extend(outdated);
}
