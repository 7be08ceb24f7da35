//! The states that one checkout has been in, and what led to each.

use anyhow::Result;

use crate::git::{Head, Oid};
use crate::snapshot::manifest::Held;
use crate::snapshot::{self, Contents, Snapshot};
use crate::state::{Noted, Owner, Project, Stamp};
use crate::vault::Label;

/// One saved state.
#[derive(Clone, Debug)]
pub enum Point {
    Snapshot(Box<Snapshot>),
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
                branch: branch.clone().map(|branch| branch.0),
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
}

impl Timeline {
    pub fn of(project: &Project, owner: &Owner) -> Result<Self> {
        Self::with(project, owner, snapshot::history(project, owner.id())?)
    }

    /// For a caller that has read the owner's history already.
    pub fn with(project: &Project, owner: &Owner, history: Vec<Snapshot>) -> Result<Self> {
        let mut points: Vec<Point> = history.into_iter().map(Point::from).collect();
        let mut labels = project.labels(owner.id())?;
        if let Some(record) = owner.record() {
            labels.extend(
                record
                    .turns
                    .iter()
                    .map(|turn| Label::of_turn(turn, Stamp::NEVER, Stamp::NEVER)),
            );
            // Only git's own reflog keeps that commit.
            if let Some(noted) = &record.noted
                && noted
                    .commit
                    .map_or(Ok(true), |commit| project.repo.has_object(commit))?
            {
                points.push(Point::Noted(noted.clone()));
            }
        }
        Ok(Self { points, labels })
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
