//! The one decision whether saved work may go.
//!
//! Nothing drops a snapshot, a trash or a pinned commit without a [`Permit`], and only [`judge`]
//! makes one. Every `?` in it means keep.

use std::collections::HashSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::retention::{self, Term};
use super::{Worth, select, worth};
use crate::git::Oid;
use crate::os;
use crate::snapshot::{self, Snapshot};
use crate::state::{Owner, Project, Record, Whereabouts};

/// Why saved work is to go.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ground {
    /// The user was shown what would go, and said yes.
    Confirmed,
    /// Its tree has been gone for this many seconds.
    Expired(u64),
    /// The rules of `retention` let these snapshots go.
    Thinned,
    NeverUsed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Part {
    /// Snapshots, pinned commits, stash entries and the trash.
    Everything,
    Snapshots(HashSet<Oid>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Objection {
    /// A removal or a restore has yet to be finished.
    InTransit,
    StillThere,
    TooRecent,
    Used,
    Needed,
    /// The tree is there, and the stash has the only copy of its work.
    StashedAway,
    /// Dropping the snapshot alone would leave its work where it is.
    AlsoInTheTrash,
    AlsoInAWipCommit,
}

pub enum Verdict<'o> {
    MayGo(Permit<'o>),
    Keep(Objection),
}

pub struct Permit<'o> {
    owner: &'o Owner,
    ground: Ground,
    part: Part,
    snapshots: Vec<Snapshot>,
}

impl<'o> Permit<'o> {
    pub(super) fn into_parts(self) -> (&'o Owner, Ground, Part, Vec<Snapshot>) {
        (self.owner, self.ground, self.part, self.snapshots)
    }
}

/// Only for the holder of the owner's lock, until the permit is used.
pub fn judge<'o>(project: &Project, owner: &'o Owner, part: Part, ground: Ground) -> Result<Verdict<'o>> {
    let history = || snapshot::history(project, owner.id());
    let objection = match (owner, &part) {
        (Owner::Tree(record), _) if record.is_in_transit() => Some(Objection::InTransit),
        (_, Part::Everything) => against_everything(project, owner, ground)?,
        (Owner::Tree(record), Part::Snapshots(ids)) => against_some(project, record, &history()?, ids, ground)?,
        // Its one snapshot is all that keeps its commits.
        (Owner::Branch(_), Part::Snapshots(_)) => Some(Objection::Needed),
    };
    if let Some(objection) = objection {
        return Ok(Verdict::Keep(objection));
    }
    let mut snapshots = history()?;
    if let Part::Snapshots(ids) = &part {
        snapshots.retain(|snapshot| ids.contains(&snapshot.id));
    }
    Ok(Verdict::MayGo(Permit { owner, ground, part, snapshots }))
}

fn against_everything(project: &Project, owner: &Owner, ground: Ground) -> Result<Option<Objection>> {
    let whereabouts = owner.record().map_or(Ok(Whereabouts::Gone), |record| project.whereabouts(record))?;
    let is_gone = matches!(whereabouts, Whereabouts::Gone);
    let has_files = !is_gone && !matches!(&whereabouts, Whereabouts::Listed(tree) if tree.is_absent());
    // A tree that nobody has yet noted as gone has only just gone.
    let gone_for = owner.gone_since().map_or(0, |since| os::now().saturating_sub(since));
    Ok(match (ground, owner.record()) {
        (Ground::Confirmed, Some(record))
            if has_files && select::stashes(project, record)?.iter().any(|stash| stash.is_taken_out) =>
        {
            Some(Objection::StashedAway)
        }
        (Ground::Confirmed, _) => None,
        (Ground::Thinned, _) => Some(Objection::Needed),
        (Ground::Expired(_) | Ground::NeverUsed, _) if !is_gone => Some(Objection::StillThere),
        (Ground::Expired(age), _) if gone_for < age => Some(Objection::TooRecent),
        (Ground::Expired(_), _) => None,
        (Ground::NeverUsed, Some(record)) if worth(project, record)? == Worth::Nothing => None,
        (Ground::NeverUsed, _) => Some(Objection::Used),
    })
}

fn against_some(
    project: &Project,
    record: &Record,
    history: &[Snapshot],
    ids: &HashSet<Oid>,
    ground: Ground,
) -> Result<Option<Objection>> {
    match ground {
        Ground::Thinned => {
            let terms = retention::terms(project, record, history)?;
            let mut doomed = terms.iter().filter(|kept| ids.contains(&kept.id));
            let may_go = doomed.all(|kept| kept.term == Term::Thinnable || kept.has_expired(os::now()));
            Ok(if may_go { None } else { Some(Objection::Needed) })
        }
        Ground::Confirmed => {
            if record.removal().is_some() && history.first().is_some_and(|newest| ids.contains(&newest.id)) {
                return Ok(Some(Objection::AlsoInTheTrash));
            }
            for snapshot in history.iter().filter(|snapshot| ids.contains(&snapshot.id)) {
                let tip = snapshot.head.branch.as_ref().map_or(Ok(None), |branch| project.repo.branch_tip(branch))?;
                if record.wips.iter().any(|wip| wip.snapshot == snapshot.id && Some(wip.commit) == tip) {
                    return Ok(Some(Objection::AlsoInAWipCommit));
                }
            }
            Ok(None)
        }
        Ground::Expired(_) | Ground::NeverUsed => Ok(Some(Objection::Needed)),
    }
}
