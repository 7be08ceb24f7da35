//! The states that one checkout has been in, and what led to each.

use std::sync::Arc;

use anyhow::Result;

use super::ties::Ties;
use crate::git::{Head, Oid};
use crate::snapshot::manifest::Held;
use crate::snapshot::{self, Contents, Snapshot};
use crate::state::{Noted, Owner, Project, Stamp};
use crate::vault::calls::{self, ToolHook};
use crate::vault::labels;
use crate::vault::{Label, log};

/// One saved state.
#[derive(Clone, Debug)]
pub enum Point {
    Snapshot(Arc<Snapshot>),
    /// A plain checkout of a commit.
    Noted(Noted),
}

impl From<Snapshot> for Point {
    fn from(snapshot: Snapshot) -> Self {
        Self::Snapshot(snapshot.into())
    }
}

impl Point {
    pub fn snapshot(&self) -> Option<&Snapshot> {
        match self {
            Self::Snapshot(snapshot) => Some(snapshot),
            Self::Noted(_) => None,
        }
    }

    pub fn id(&self) -> Option<Oid> {
        self.snapshot().map(|snapshot| snapshot.id)
    }

    pub fn stamp(&self) -> Stamp {
        match self {
            Self::Snapshot(snapshot) => snapshot.stamp,
            Self::Noted(noted) => noted.stamp,
        }
    }

    pub fn contents(&self, project: &Project) -> Result<Contents> {
        match self {
            Self::Snapshot(snapshot) => snapshot.contents(project),
            Self::Noted(Noted { commit, branch, .. }) => Ok(Contents::clean(Head {
                commit: *commit,
                branch: branch.clone(),
            })),
        }
    }

    /// What going back here from `now` leads to.
    pub fn contents_beside(&self, project: &Project, now: &Contents) -> Result<Contents> {
        match self {
            Self::Snapshot(snapshot) => snapshot.contents_beside(project, now),
            Self::Noted(_) => self.contents(project),
        }
    }
}

#[derive(Default)]
pub struct Timeline {
    /// Newest first.
    pub points: Vec<Point>,
    /// Oldest first. A turn that is still open reaches to the end of time.
    pub labels: Vec<Label>,
    /// None if it has all points.
    pub cut: Option<Cut>,
}

/// Where a timeline begins that has only the end of a history. It has the steps that end later, as they are in the whole.
pub struct Cut {
    /// That of its oldest point.
    pub stamp: Stamp,
    /// From there on, oldest first.
    pub hooks: Vec<ToolHook>,
}

impl Timeline {
    /// So many snapshots mostly have the last few steps.
    pub const A_FEW_STEPS: usize = 64;

    pub fn of(project: &Project, owner: &Owner) -> Result<Self> {
        Self::recent(project, owner, Stamp::NEVER, usize::MAX)
    }

    /// From a cut that lies before `from`, by about `more` snapshots. A short history comes whole.
    pub fn recent(project: &Project, owner: &Owner, from: Stamp, more: usize) -> Result<Self> {
        let id = owner.id();
        let mut tail = log::tail(&project.repo, id, from, more)?;
        let mut labels = labels::all(project, id)?;
        let open_turns = owner.record().into_iter().flat_map(|record| &record.turns);
        labels.extend(open_turns.map(|turn| Label::of_turn(turn, Stamp::NEVER, Stamp::NEVER)));

        let mut cut = None;
        if !tail.is_whole {
            let Some(found) = Cut::among(project, owner, &labels, &tail.entries, from)? else {
                return Self::recent(project, owner, from, more.max(1).saturating_mul(8));
            };
            tail.entries.retain(|entry| entry.stamp >= found.stamp);
            cut = Some(found);
        }
        let history = snapshot::history_of(project, id, tail.entries);
        let mut points: Vec<Point> = history.into_iter().map(Point::from).collect();
        // Only git's own reflog keeps that commit.
        if cut.is_none()
            && let Some(noted) = owner.record().and_then(|record| record.noted.as_ref())
            && noted
                .commit
                .map_or(Ok(true), |commit| project.repo.has_object(commit))?
        {
            points.push(Point::Noted(noted.clone()));
        }
        Ok(Self {
            points,
            labels,
            cut,
        })
    }

    /// Newest first.
    pub fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        self.points.iter().filter_map(Point::snapshot)
    }

    /// Whether it has what led to a state.
    pub fn explains(&self, stamp: Stamp) -> bool {
        self.cut.as_ref().is_none_or(|cut| cut.stamp < stamp)
    }

    pub fn last_snapshot_by(&self, stamp: Stamp) -> Option<&Snapshot> {
        let place = self.points.partition_point(|point| point.stamp() > stamp);
        self.points.get(place)?.snapshot()
    }

    /// The newest point at or before a moment of the clock.
    pub fn at(&self, moment: Stamp) -> Option<&Point> {
        self.points.iter().find(|point| match point {
            Point::Snapshot(snapshot) => snapshot.was_taken_by(moment),
            Point::Noted(noted) => noted.stamp <= moment,
        })
    }

    pub fn point_before(&self, snapshot: &Snapshot) -> Option<&Point> {
        // The stamps of format 1 can be equal.
        let start = self
            .points
            .partition_point(|point| point.stamp() > snapshot.stamp);
        let is_it = |place: &usize| self.points[*place].id() == Some(snapshot.id);
        self.points
            .get((start..self.points.len()).chain(0..start).find(is_it)? + 1)
    }

    /// The state before a snapshot. Before the oldest, that is its own commit.
    pub fn before(&self, project: &Project, snapshot: &Snapshot) -> Result<Contents> {
        match self.point_before(snapshot) {
            Some(earlier) => earlier.contents(project),
            None => {
                let mut clean = Contents::clean(snapshot.head.clone());
                // A file did not come into being when a tool first named it.
                clean.manifest = snapshot.manifest(project)?.only(&[Held::Unseen]);
                Ok(clean)
            }
        }
    }
}

impl Cut {
    /// The earliest at one of these entries, if it lies before `from`.
    fn among(
        project: &Project,
        owner: &Owner,
        labels: &[Label],
        entries: &[log::LogEntry],
        from: Stamp,
    ) -> Result<Option<Self>> {
        let oldest = entries.first().map_or(Stamp::NEVER, |entry| entry.stamp);
        let mut ties = Ties::default();
        labels.iter().for_each(|label| ties.add_label(label));
        let mut hooks = calls::those(project, owner.id(), |hook| {
            ties.add_hook(&hook);
            hook.stamp >= oldest
        })?;
        // One that was taken amid git's work may end no step.
        let ends = entries.iter().filter(|entry| !entry.is_amid_git);
        let stamps = ends.map(|entry| entry.stamp);
        let Some(stamp) = ties.first_cut(stamps.take_while(|stamp| *stamp < from)) else {
            return Ok(None);
        };
        hooks.retain(|hook| hook.stamp >= stamp);
        Ok(Some(Self { stamp, hooks }))
    }
}
