//! An undo or a redo from start to end.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::error::UndoError;
use super::moment;
use super::plan::{self, Force, Goal, UndoPlan, Why};
use super::step::StepPlanner;
use crate::error::{Explained, Hint, OrLog};
use crate::git::Oid;
use crate::git::objects::pack::Writes;
use crate::git::refs::stash;
use crate::history::{self, Point, Timeline};
use crate::inspect::{LARGE, database};
use crate::name::RepoPath;
use crate::os::files;
use crate::os::path::Footprint;
use crate::snapshot::compare::Changed;
use crate::snapshot::{self, Contents, Reason, Snapshot};
use crate::state::{LockedTree, Project, Purpose, Stamp, UndoRecord};
use crate::steps::{Pieces, Steps};
use crate::tree::park;
use crate::vault::labels;
use crate::vault::{About, Label, commits};
use crate::write::{self, Extent, Left, Newer, WriteRequest};

pub struct UndoOutcome {
    pub plan: UndoPlan,
    /// The snapshot of the state before. None for a dry run.
    pub saved_first: Option<Oid>,
    /// Files that stay as they are, since that snapshot does not hold them or they cannot be written.
    pub left: BTreeSet<RepoPath>,
    /// The agents whose turn is still running there.
    pub agents_at_work: Vec<String>,
    pub was_a_redo: bool,
}

impl UndoOutcome {
    fn of(tree: &LockedTree, plan: UndoPlan) -> Self {
        let running = tree.record.turns.iter().filter(|turn| !turn.is_abandoned());
        Self {
            plan,
            was_a_redo: false,
            saved_first: None,
            left: BTreeSet::new(),
            agents_at_work: running.map(|turn| turn.agent.clone()).collect(),
        }
    }

    fn after(tree: &LockedTree, undo: &UndoRecord, plan: UndoPlan, left: Left) -> Self {
        Self {
            saved_first: Some(undo.from),
            left,
            was_a_redo: undo.is_a_redo,
            ..Self::of(tree, plan)
        }
    }
}

/// `now` is the present, and `is_saved` whether the newest snapshot has just that.
fn plan(
    tree: &LockedTree,
    now: &Contents,
    is_saved: bool,
    goal: &Goal,
    force: Force,
) -> Result<UndoPlan> {
    let owner = tree.record.clone().into();
    let from = match goal {
        Goal::StepOf(snapshot) | Goal::Snapshot(snapshot) => snapshot.stamp,
        Goal::At(moment) => *moment,
        Goal::LastStep | Goal::LastTurn | Goal::Redo => Stamp::NEVER,
    };
    let recent = Timeline::recent(tree.project, &owner, from, Timeline::A_FEW_STEPS)?;
    let plan_in = |timeline: &Timeline| plan_in(timeline, tree, now, is_saved, goal, force);
    match plan_in(&recent) {
        // What it has not found may lie before the cut.
        Err(_) if recent.cut.is_some() => plan_in(&Timeline::of(tree.project, &owner)?),
        outcome => outcome,
    }
}

fn plan_in(
    timeline: &Timeline,
    tree: &LockedTree,
    now: &Contents,
    is_saved: bool,
    goal: &Goal,
    force: Force,
) -> Result<UndoPlan> {
    let present = (!is_saved).then(|| now.clone());
    let steps = Steps::of(tree.project, tree.record.id, timeline, present)?;
    let planner = StepPlanner {
        tree,
        timeline,
        steps: &steps,
        now,
        force,
    };
    let target = match goal {
        Goal::LastStep | Goal::LastTurn => return planner.newest(goal),
        Goal::StepOf(snapshot) => return planner.of_snapshot(snapshot),
        Goal::Redo => return planner.redo(),
        Goal::Snapshot(snapshot) => Point::Snapshot(snapshot.clone().into()),
        Goal::At(moment) => moment::point_at(tree, timeline, *moment)?,
    };
    moment::plan(tree, &steps, now, target, force)
}

/// Large data that is to be replaced, and that no snapshot has yet.
fn unsaved(plan: &UndoPlan) -> Vec<RepoPath> {
    let stays = plan.stays.iter().filter(|it| it.why == Why::Unsaved);
    stays.map(|it| it.path.clone()).collect()
}

/// Only says what [`undo`] would do.
pub fn rehearse(tree: &LockedTree, goal: &Goal, force: Force) -> Result<UndoOutcome> {
    tree.ensure_present()?;
    if history::is_stashed(tree.project, &tree.record)? {
        let tree = tree.record.name.clone();
        return Err(UndoError::Stashed { tree }.refused());
    }
    let now = match goal {
        Goal::Snapshot(_) | Goal::At(_) => snapshot::glance(tree)?.1,
        _ => snapshot::look(tree)?,
    };
    let mut plan = plan(tree, &now, false, goal, force)?;
    // The real thing would save them first.
    for place in unsaved(&plan) {
        plan.files.push(Changed::new(place, None, None));
        plan.is_empty = false;
    }
    plan.stays.retain(|it| it.why != Why::Unsaved);
    Ok(UndoOutcome::of(tree, plan))
}

pub fn undo(tree: &mut LockedTree, goal: &Goal, force: Force) -> Result<UndoOutcome> {
    tree.ensure_present()?;
    if tree.record.noted.is_none() && snapshot::latest(tree.project, tree.record.id)?.is_none() {
        return Err(plan::nothing_to_undo(tree));
    }
    park::refuse_under_git(tree)?;
    snapshot::pins::bring_in(tree.project, tree.record.id)?;
    let lock = tree.git_dir().join("index.lock");
    if files::exists(&lock) {
        return Err(UndoError::IndexLocked { lock }.refused());
    }
    // A snapshot looks through a `wip:` commit, so that can stay until nothing is left to refuse.
    park::stash::pop(tree)?;
    let mut taken = snapshot::take_quickly(tree, Reason::Restore)?;
    write::ensure_held(tree, &taken)?;
    let mut plan = plan(tree, &taken.contents, true, goal, force)?;
    if !unsaved(&plan).is_empty() {
        taken = snapshot::take_with_these(tree, Reason::Restore, unsaved(&plan))?;
        write::ensure_held(tree, &taken)?;
        plan = self::plan(tree, &taken.contents, true, goal, force)?;
    }
    // A step counts as taken back even if nothing of it can go, so that the next undo goes on to the one before.
    let is_settled = plan.step.as_ref().is_none_or(|step| step.was_undone);
    if plan.is_empty && is_settled || plan.waits_for_a_program() {
        return Ok(UndoOutcome::of(tree, plan));
    }

    let mut now = taken.contents;
    if plan.files.iter().any(|file| now.has_output_at(&file.path)) {
        now.add_current_output(&tree.project.store());
    }
    let request = WriteRequest {
        now: &now,
        wanted: &plan.wanted,
        paths: plan.files.iter().map(|file| file.path.clone()).collect(),
        newer: Newer::Replace,
        extent: Extent::Checkout(plan.moves.clone()),
    };
    let mut writing = write::plan(tree, &request)?;
    let mut left = std::mem::take(&mut writing.kept);
    let store = tree.project.hold_store()?;
    let staged = store_merged(tree, &plan)
        .and_then(|()| writing.stage(tree, taken.inspection.began))
        .or_explain(UndoError::NotBegun)?;
    drop(store);
    park::resume(tree)?;
    let undo = UndoRecord {
        from: taken.snapshot.id,
        to: plan.target.id(),
        moves: plan.moves.clone(),
        is_a_redo: matches!(goal, Goal::Redo),
        step: plan.step.as_ref().map(|step| step.key),
        stashes: plan.stashes.clone(),
        ignored: Some(ignored_and_written(&now, &plan)),
    };
    if !taken.snapshot.was_asked_for(&tree.record) {
        tree.record.claimed.push(undo.from);
    }
    let unfinished = |cause| UndoError::Unfinished {
        cause,
        before: undo.from,
    };
    let committed = staged.commit(tree, Purpose::Undo(undo.clone()));
    left.extend(committed.or_explain(unfinished)?);
    let to = plan.step.is_none().then(|| plan.target.stamp());
    finish(tree, &undo, to, large_and_written(tree, &plan)).or_explain(unfinished)?;
    Ok(UndoOutcome::after(tree, &undo, plan, left))
}

fn ignored_and_written(now: &Contents, plan: &UndoPlan) -> Vec<RepoPath> {
    let written = Footprint::of(plan.files.iter().map(|file| database::unit_of(&file.path)));
    let places = Pieces::by_place(now).into_keys();
    places
        .filter(|place| written.touches(place))
        .map(RepoPath::of)
        .collect()
}

/// The snapshot of the result would leave these out, although the store has them.
fn large_and_written(tree: &LockedTree, plan: &UndoPlan) -> Vec<RepoPath> {
    let store = tree.project.store();
    let stored = plan.wanted.manifest.stored_files();
    let written: BTreeSet<&RepoPath> = plan.files.iter().map(|file| &file.path).collect();
    let lines: Vec<_> = stored.filter(|line| written.contains(&line.path)).collect();
    let bytes: u64 = lines
        .iter()
        .filter_map(|line| store.size_of(line.key?))
        .sum();
    let large = lines.into_iter().filter(|_| bytes > LARGE);
    large.map(|line| line.path.clone()).collect()
}

fn store_merged(tree: &LockedTree, plan: &UndoPlan) -> Result<()> {
    if plan.merged.is_empty() {
        return Ok(());
    }
    let mut writer = tree.project.store_writer(Writes::ToDisk)?;
    let keys: Result<_> = plan.merged.iter().map(|it| writer.add_bytes(it)).collect();
    writer.finish(&keys?)
}

/// What follows the engine's work, for one that was cut off.
pub fn conclude(tree: &mut LockedTree, undo: &UndoRecord, left: Left) -> Result<UndoOutcome> {
    let project = tree.project;
    let before = Snapshot::load(&project.repo, undo.from)?;
    let target = match (undo.step, undo.to) {
        (Some(_), _) => None,
        (None, Some(id)) => Some(Snapshot::load(&project.repo, id)?.into()),
        (None, None) => Some(Point::Noted(
            tree.record
                .noted
                .clone()
                .context("its target is forgotten")?,
        )),
    };
    let result = finish(tree, undo, target.as_ref().map(Point::stamp), Vec::new())?;
    let target = target.unwrap_or(result.into());
    let mut plan = moment::between(tree, &before.contents(project)?, target, undo.moves.clone())?;
    if undo.step.is_some() {
        plan.spared = Default::default();
    }
    Ok(UndoOutcome::after(tree, undo, plan, left))
}

/// All that is left once the engine has written. It can be run again. Returns the snapshot of the result.
fn finish(
    tree: &mut LockedTree,
    undo: &UndoRecord,
    to: Option<Stamp>,
    large: Vec<RepoPath>,
) -> Result<Snapshot> {
    let project = tree.project;
    let id = tree.record.id;
    write_stash(project, undo)?;
    let after = Snapshot::load(&project.repo, undo.from)?.stamp;
    let result = if large.is_empty() {
        snapshot::take_quickly(tree, Reason::Undo)?.snapshot
    } else {
        snapshot::take_with_these(tree, Reason::Undo, large)?.snapshot
    };
    let to = to.unwrap_or(after);
    let moves = undo.moves.clone();
    let ignored = undo.ignored.clone();
    let about = if undo.is_a_redo {
        About::Redo { to, moves, ignored }
    } else {
        About::Undo {
            to,
            moves,
            step: undo.step,
            stashes: undo.stashes.clone(),
            ignored,
        }
    };
    // Two that change no file look alike.
    let is_written =
        |last: &Label| last.after == after && last.about == about && after != result.stamp;
    if !labels::of_undos(project, id)?
        .last()
        .is_some_and(is_written)
    {
        tree.add_label(Label {
            after,
            upto: result.stamp,
            about,
        })?;
    }
    let store = project.hold_store()?;
    commits::keep(
        project,
        &commits::moved_by_undos(project, id)?,
        commits::AT_ONCE,
        &store,
    )
    .or_log("only git has the commits");
    drop(store);
    write::end(tree)?;
    history::keep_within_budget(tree);
    Ok(result)
}

fn write_stash(project: &Project, undo: &UndoRecord) -> Result<()> {
    let repo = &project.repo;
    for &entry in &undo.stashes {
        let _lock = project.lock("stash")?;
        if undo.is_a_redo {
            stash::drop_entry(repo, entry)?;
        } else if !stash::entries(repo)?.contains(&entry) {
            stash::add_entry(repo, entry, &repo.commit(entry)?.subject().to_str_lossy())?;
        }
    }
    Ok(())
}
