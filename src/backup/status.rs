//! Whether the destination holds the newest saved work, as read back from there.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::BString;

use super::connection::Connection;
use super::destination::Destination;
use super::index::{Held, PushIndex, checkouts_after};
use super::ledger::Ledger;
use super::left_out::LeftOut;
use super::payload::{Payload, is_unpublished};
use crate::state::unsent;
use crate::state::{Project, Stamp, Urgency};

pub struct BackupStatus {
    pub verdict: BackupVerdict,
    pub ref_name: BString,
    /// When the backup that is there was sent.
    pub sent: Option<Stamp>,
    /// What there is to keep.
    pub held: Held,
    pub left_out: Vec<LeftOut>,
    /// The refs of the user's other clones.
    pub others: Vec<BString>,
}

pub enum BackupVerdict {
    Current,
    Missing,
    /// It differs from the saved work of these checkouts, from these branches, or from the stash.
    Behind(Vec<BString>),
    /// Saved work here, or the backup there.
    Unreadable(String),
}

/// The names of all that the backup does not have as it is here.
fn behind(project: &Project, payload: &Payload, pushes: &[PushIndex]) -> Vec<BString> {
    let Some(newest) = pushes.last() else {
        return Vec::new();
    };
    // A commit that the backup counts on may have left the remote.
    let has_lost_a_base = newest.bases.iter().any(|base| {
        is_unpublished(&project.repo, Some(*base)).unwrap_or(true)
            && !payload.reached.bases.contains(base)
    });
    let there = checkouts_after(pushes);
    let mut names = BTreeSet::new();
    for (id, entry) in payload.checkouts.iter().chain(&there) {
        if has_lost_a_base || there.get(id) != payload.checkouts.get(id) {
            names.insert(entry.name.0.clone());
        }
    }
    for branch in &payload.refs.branches {
        if has_lost_a_base || !newest.refs.branches.contains(branch) {
            names.insert(branch.name.0.clone());
        }
    }
    let is_there = |entry| !has_lost_a_base && newest.refs.stash.contains(entry);
    if !payload.refs.stash.iter().all(is_there) {
        names.insert("the stash".into());
    }
    names.into_iter().collect()
}

pub fn status(project: &Project, destination: &Destination) -> Result<BackupStatus> {
    let mut connection = Connection::open(project, destination)?;
    let payload = Payload::of(project, &connection.side)?;
    let refs = connection.refs()?;
    let own = connection.own_ref(&refs)?;
    let (verdict, sent) = match own.tip.map(|tip| connection.read(&own.name, tip)) {
        None => (BackupVerdict::Missing, None),
        Some(Err(error)) => (BackupVerdict::Unreadable(format!("{error:#}")), None),
        Some(Ok(pushes)) => {
            let names = behind(project, &payload, &pushes);
            let verdict = match payload.unreadable.values().next() {
                Some(problem) => BackupVerdict::Unreadable(problem.clone()),
                None if names.is_empty() => BackupVerdict::Current,
                None => BackupVerdict::Behind(names),
            };
            (verdict, pushes.last().map(|push| push.stamp))
        }
    };
    // The keeper trusts the ledger, and would send nothing.
    if sent.is_none() {
        Ledger::discard(project)?;
        unsent::note(project, Urgency::Routine);
    }
    let others = refs.into_iter().map(|(name, _)| name);
    Ok(BackupStatus {
        verdict,
        sent,
        held: payload.held(),
        left_out: payload.left_out,
        others: others
            .filter(|name| *name != own.name && name.starts_with(&connection.ref_prefix()))
            .collect(),
        ref_name: own.name,
    })
}
