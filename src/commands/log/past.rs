//! One owner's history, read once for all its rows.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use crate::error::OrLog;
use crate::git::Oid;
use crate::history::{self, Timeline};
use crate::snapshot::Snapshot;
use crate::state::{Owner, Project, Stamp, StepKey, TreeId};
use crate::steps::{Step, Steps};
use crate::ui::words::labels::Labels;

pub struct Past<'p> {
    pub project: &'p Project,
    pub owner: &'p Owner,
    pub timeline: Timeline,
    pub labels: Labels,
    steps: OnceCell<Option<Steps<'p>>>,
    ids: RefCell<HashMap<StepKey, Option<Oid>>>,
}

pub struct Pasts<'p> {
    pub project: &'p Project,
    pub by_owner: BTreeMap<TreeId, Past<'p>>,
}

impl<'p> Pasts<'p> {
    /// Of those that have a snapshot, with about so many of the newest of each.
    pub fn recent(project: &'p Project, owners: &'p [Owner], snapshots: usize) -> Result<Self> {
        let mut pasts = BTreeMap::new();
        for owner in owners {
            let timeline = Timeline::recent(project, owner, Stamp::NEVER, snapshots)?;
            if timeline.snapshots().next().is_some() {
                pasts.insert(owner.id(), Past::of(project, owner, timeline));
            }
        }
        Ok(Self {
            project,
            by_owner: pasts,
        })
    }

    pub fn newest_first(&self, owners: &'p [Owner]) -> Vec<(&'p Owner, &Snapshot)> {
        let pasts = owners.iter().filter_map(|it| self.by_owner.get(&it.id()));
        history::in_order(pasts.map(|past| (past.owner, past.timeline.snapshots())))
    }

    pub fn of(&self, owner: &Owner) -> &Past<'p> {
        &self.by_owner[&owner.id()]
    }
}

impl<'p> Past<'p> {
    pub fn of(project: &'p Project, owner: &'p Owner, timeline: Timeline) -> Self {
        Self {
            project,
            owner,
            labels: Labels::of(&timeline),
            timeline,
            steps: OnceCell::new(),
            ids: RefCell::default(),
        }
    }

    /// None for a deleted branch or a dropped stash.
    pub fn steps(&self) -> Option<&Steps<'p>> {
        let read = || {
            let id = self.owner.record()?.id;
            Steps::of(self.project, id, &self.timeline, None).or_log("its steps are not shown")
        };
        self.steps.get_or_init(read).as_ref()
    }

    pub fn label_of(&self, snapshot: &Snapshot) -> Option<String> {
        let turn = self.labels.has_turns().then(|| self.step_of(snapshot));
        self.labels.of_snapshot(snapshot, turn.flatten())
    }

    fn step_of(&self, snapshot: &Snapshot) -> Option<&Step> {
        self.steps()?
            .of_snapshot(snapshot)
            .or_log("a row names no step")?
    }

    /// Whether it may have a row, as far as that can be told without reading its change.
    pub fn is_listed(&self, step: &Step) -> bool {
        !self.labels.is_parking(step) && self.steps().is_some_and(|steps| !steps.is_blurred(step))
    }

    /// The snapshot's step and the id of that step's row, if it has one.
    pub fn row_of(&self, snapshot: &Snapshot) -> Option<(&Step, Oid)> {
        let step = self.step_of(snapshot).filter(|step| self.is_listed(step))?;
        let steps = self.steps()?;
        let find = || {
            let change = steps.change_of(step).or_log("a row names no step")?;
            if !change.counts_for(step) {
                return None;
            }
            Some(steps.snapshot_of(step).ok()??.id)
        };
        let id = (*self.ids.borrow_mut().entry(step.key).or_insert_with(find))?;
        Some((step, id))
    }
}
