//! Choosing the step that an undo or a redo takes back, and planning that.

use anyhow::Result;

use super::error::{UndoCommand, UndoError};
use super::plan::{self, Force, Goal, TakenBack, UndoPlan};
use super::step_files::{FilePlan, MergeMode};
use super::step_git::GitState;
use super::{branches, older_files, step_ignored};
use crate::error::Explained;
use crate::history::{Point, Timeline};
use crate::snapshot::{Contents, Snapshot, compare};
use crate::state::{LockedTree, Move, Noted, StepKey};
use crate::steps::{self, Step, StepChange, Steps};
use crate::vault::About;

pub struct StepPlanner<'a> {
    pub tree: &'a LockedTree<'a>,
    pub timeline: &'a Timeline,
    pub steps: &'a Steps<'a>,
    pub now: &'a Contents,
    pub force: Force,
}

/// The step that a bare `wt undo` takes back, or refuses to.
pub fn next_to_undo(
    tree: &LockedTree,
    timeline: &Timeline,
    steps: &Steps,
    now: &Contents,
) -> Option<StepKey> {
    let planner = StepPlanner {
        tree,
        timeline,
        steps,
        now,
        force: Force::Yes,
    };
    planner.next(false).map(|(step, _)| step.key)
}

impl StepPlanner<'_> {
    /// The newest step that is left, with its plan or the reason why it has none. A step of which nothing is left
    /// is passed over, unless it is asked for as a turn.
    fn next(&self, wants_a_turn: bool) -> Option<(&Step, Result<UndoPlan>)> {
        for step in self.steps.newest_first() {
            if step.is_undone || step.is_wts_own() || wants_a_turn && !step.is_a_turn() {
                continue;
            }
            if step.is_the_first() {
                break;
            }
            let plan = match self.change_of(step) {
                Ok(change) if change.is_empty() => continue,
                change => change.and_then(|change| self.take_back(step, &change)),
            };
            let is_idle = |plan: &UndoPlan| plan.is_empty && !plan.leaves_something();
            if wants_a_turn || !plan.as_ref().is_ok_and(is_idle) {
                return Some((step, plan));
            }
        }
        None
    }

    pub fn newest(&self, goal: &Goal) -> Result<UndoPlan> {
        let wants_a_turn = matches!(goal, Goal::LastTurn);
        if let Some((_, plan)) = self.next(wants_a_turn) {
            return plan;
        }
        if wants_a_turn {
            let tree = self.tree.record.name.clone();
            return Err(UndoError::NoTurn { tree }.refused());
        }
        Err(plan::nothing_to_undo(self.tree))
    }

    pub fn of_snapshot(&self, snapshot: &Snapshot) -> Result<UndoPlan> {
        let no_step = || UndoError::NotInAStep(snapshot.id).refused();
        let step = self.steps.of_snapshot(snapshot)?.ok_or_else(no_step)?;
        if step.is_the_first() {
            return Err(UndoError::OldestSnapshot(snapshot.id).refused());
        }
        let change = self.change_of(step)?;
        if change.is_empty() {
            return Err(no_step());
        }
        self.take_back(step, &change)
    }

    pub fn redo(&self) -> Result<UndoPlan> {
        let none = || {
            let tree = self.tree.record.name.clone();
            UndoError::NothingToRedo { tree }.refused()
        };
        let undo = steps::last_undo(&self.timeline.labels).ok_or_else(none)?;
        let step = self
            .steps
            .with_key(StepKey::of_command(undo))
            .ok_or_else(none)?;
        let About::Undo {
            moves,
            stashes,
            step: undone,
            ..
        } = &undo.about
        else {
            return Err(none());
        };
        let change = self.change_of(step)?;
        let mut plan = self.plan(step, &change, MergeMode::No, moves)?;
        if undone.is_some() {
            plan.moves
                .extend(branches::deleted_again(self.tree, &plan, moves)?);
        }
        plan.stashes = stashes.clone();
        plan.is_empty &= plan.moves.is_empty() && stashes.is_empty();
        if self.force == Force::No {
            let command = UndoCommand::back_to(self.tree, &plan.target);
            branches::check(self.tree, &plan, command, moves)?;
        }
        Ok(plan)
    }

    fn change_of(&self, step: &Step) -> Result<StepChange> {
        if step.is_whole {
            return self.steps.change_of(step);
        }
        let start = self.steps.start_of(step);
        let start = start.map(|start| UndoCommand::back_to(self.tree, start));
        Err(UndoError::IncompleteStep { start }.refused())
    }

    fn take_back(&self, step: &Step, change: &StepChange) -> Result<UndoPlan> {
        let mut plan = self.plan(step, change, MergeMode::ByLine, &[])?;
        older_files::spare(self.tree, &mut plan, step.is_a_turn().then_some(step.began));
        branches::bring_back(self.tree, &step.deleted, &mut plan)?;
        plan.is_empty &= plan.moves.is_empty() && plan.stashes.is_empty();
        if self.force == Force::No {
            let command = match self.steps.snapshot_of(step)? {
                Some(snapshot) => UndoCommand::StepOf(snapshot.id),
                None => UndoCommand::LastStep,
            };
            branches::check(self.tree, &plan, command, &[])?;
        }
        Ok(plan)
    }

    /// `undone` are the moves of the undo that a redo takes back.
    fn plan(
        &self,
        step: &Step,
        change: &StepChange,
        merging: MergeMode,
        undone: &[Move],
    ) -> Result<UndoPlan> {
        let tree = self.tree;
        let now = self.now;
        let target = self.start_of(step, change);
        let git = GitState::without(tree, now, change)?;
        let moves = git.moves(tree, now, change, undone)?;
        let leaves_commits = git.leaves_commits;

        let mut files = FilePlan::new(tree, now, git.into_state(tree, now)?, merging);
        files.take_back_source(change)?;
        step_ignored::take_back(&mut files, change)?;
        if !files.conflicts.is_empty() {
            let files = files.conflicts;
            let start = UndoCommand::back_to(tree, &target);
            let error = match merging {
                MergeMode::ByLine => UndoError::UndoConflict { files, start },
                MergeMode::No => UndoError::RedoConflict { files, start },
            };
            return Err(error.refused());
        }
        files.take_back_folders(change);

        let wanted = files.wanted;
        let is_empty = files.changes.is_empty()
            && moves.is_empty()
            && wanted.head == now.head
            && !compare::index_differs(now, &wanted)
            && compare::operation_of(now) == compare::operation_of(&wanted);
        let taken_back = TakenBack {
            key: step.key,
            author: step.author.clone(),
            was_undone: step.is_undone,
            by_others: change.by_others.clone(),
            leaves_commits,
            shares_git_state: change.shares_git_state && change.parts.iter().any(|it| it.in_git),
        };
        Ok(UndoPlan {
            step: Some(taken_back),
            files: files.changes.into_values().collect(),
            merged: files.merged,
            stays: files.stays,
            spared: files.spared,
            is_empty,
            ..UndoPlan::new(tree, now, target, wanted, moves)?
        })
    }

    fn start_of(&self, step: &Step, change: &StepChange) -> Point {
        let starts = change.parts.iter().filter_map(|part| part.start.as_ref());
        let known = starts
            .min_by_key(|start| start.stamp())
            .or(self.steps.start_of(step));
        known.cloned().unwrap_or(Point::Noted(Noted {
            commit: self.now.head.commit,
            branch: None,
            stamp: step.span.after,
        }))
    }
}
