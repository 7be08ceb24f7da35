//! Whether the destination holds the newest saved work, as read back from there.

use anyhow::Result;
use bstr::BString;

use super::cargo::{Cargo, LeftOut, is_unpublished};
use super::destination::Destination;
use super::index::checkouts_after;
use super::ledger::Ledger;
use super::link::Link;
use crate::state::{Project, Stamp, Urgency};

pub struct Status {
    pub verdict: Verdict,
    pub ref_name: BString,
    /// When the backup that is there was sent.
    pub sent: Option<Stamp>,
    /// The checkouts with work to keep.
    pub checkouts: Vec<BString>,
    pub left_out: Vec<LeftOut>,
    /// The refs of the user's other clones.
    pub others: Vec<BString>,
}

pub enum Verdict {
    Current,
    Missing,
    /// It differs from the saved work of these checkouts.
    Behind(Vec<BString>),
    /// Saved work here, or the backup there.
    Unreadable(String),
}

pub fn status(project: &Project, destination: &Destination) -> Result<Status> {
    let mut link = Link::open(project, destination)?;
    let cargo = Cargo::of(project, &link.side)?;
    let refs = link.refs()?;
    let own = link.own_ref(&refs)?;
    let (verdict, sent) = match own.tip.map(|tip| link.read(&own.name, tip)) {
        None => (Verdict::Missing, None),
        Some(Err(error)) => (Verdict::Unreadable(format!("{error:#}")), None),
        Some(Ok(pushes)) => {
            let there = checkouts_after(&pushes);
            // A commit that the backup counts on may have left the remote.
            let mut counted_on = pushes.last().into_iter().flat_map(|push| &push.bases);
            let has_lost_a_base = counted_on.any(|base| {
                is_unpublished(&project.repo, Some(*base)).unwrap_or(true)
                    && !cargo.reached.bases.contains(base)
            });
            let newer = cargo
                .checkouts
                .iter()
                .filter(|(id, entry)| has_lost_a_base || there.get(id) != Some(entry));
            let gone = there
                .iter()
                .filter(|(id, _)| !cargo.checkouts.contains_key(id));
            let names: Vec<BString> = newer
                .chain(gone)
                .map(|(_, entry)| entry.name.0.clone())
                .collect();
            let verdict = match cargo.unreadable.values().next() {
                Some(problem) => Verdict::Unreadable(problem.clone()),
                None if names.is_empty() => Verdict::Current,
                None => Verdict::Behind(names),
            };
            (verdict, pushes.last().map(|push| push.stamp))
        }
    };
    // The keeper trusts the ledger, and would send nothing.
    if sent.is_none() {
        Ledger::discard(project)?;
        project.note_unsent(Urgency::Routine);
    }
    let others = refs.into_iter().map(|(name, _)| name);
    Ok(Status {
        verdict,
        sent,
        checkouts: cargo
            .checkouts
            .values()
            .map(|entry| entry.name.0.clone())
            .collect(),
        left_out: cargo.left_out,
        others: others
            .filter(|name| *name != own.name && name.starts_with(&link.ref_prefix()))
            .collect(),
        ref_name: own.name,
    })
}
