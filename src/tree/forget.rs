//! Dropping saved work, as far as `history::judge` allows: because the user said so, or because it has expired.

use std::path::PathBuf;

use anyhow::Result;
use bstr::BString;

use super::park::{self, stash};
use super::reconcile::{self, reconcile};
use crate::error::{Explained, OrLog};
use crate::history::{self, ForgetPart, Ground, Objection, Remains, Verdict};
use crate::snapshot;
use crate::state::{Owner, Project, Record, TreeId, Whereabouts};
use crate::text::show;
use crate::vault::log;

#[derive(Debug, thiserror::Error)]
pub enum ForgetError {
    #[error("that is forgotten already")]
    AlreadyForgotten,
    #[error("the trash holds the same work as that snapshot")]
    AlsoInTheTrash { name: BString },
    #[error("the wip: commit holds the same work as that snapshot")]
    AlsoInAWipCommit { name: BString },
    #[error("{} is in the vault of an earlier repository at this path", show(.name))]
    OfAnEarlierRepository {
        name: BString,
        vault: Option<PathBuf>,
    },
    #[error("git's stash has the only copy of work in {}, which cannot go back into the tree", show(.name))]
    StashedAway { name: BString },
    #[error("what was saved of {} is still needed", show(.name))]
    Needed { name: BString },
}

/// For a part of what was saved, or all of it, once the user has confirmed that.
pub fn forget(project: &Project, id: TreeId, mut part: ForgetPart) -> Result<Remains> {
    catch_up_notes(project);
    let mut lock = reconcile(project, id, project.lock(id)?)?;
    let current = || match project.owner(id)? {
        Some(owner) => Ok(owner),
        // A lost record does not keep its snapshots from being forgotten.
        None if snapshot::latest(project, id)?.is_some() => Ok(Owner::from(Record::new(id))),
        None => Err(ForgetError::AlreadyForgotten.failed()),
    };
    let owner = current()?;
    // Forgetting the only snapshot of a removed tree or a deleted branch forgets all of it.
    let all = snapshot::history_ids(project, id)?;
    let is_in_the_trash = owner
        .record()
        .is_none_or(|record| record.removal().is_some());
    if is_in_the_trash && part == ForgetPart::Snapshots(all.iter().copied().collect()) {
        part = ForgetPart::Everything;
    }
    // A tree that is there keeps its files, also those that are parked.
    if let Some(record) = owner.record()
        && reaches_parked_work(project, record, &part)?
        && let Whereabouts::Listed(worktree) = project.whereabouts(record)?
        && worktree.is_present()
    {
        let mut tree = reconcile::open(project, &worktree, id, lock)?;
        stash::pop_if_possible(&mut tree)?;
        park::wip::undo(&mut tree)?;
        lock = tree.into_lock();
    }
    let owner = current()?;
    let left = match history::judge(project, &owner, part, Ground::Confirmed)? {
        Verdict::MayGo(permit) => history::erase(project, permit, &lock),
        Verdict::Keep(objection) => Err(error_for(project, &owner, objection).refused()),
    };
    drop(lock);
    left
}

/// Notes that still list a deleted branch would have it kept anew once its owner is dropped.
fn catch_up_notes(project: &Project) {
    snapshot::notice_losses(project).or_log("the next snapshot notes it");
}

fn reaches_parked_work(project: &Project, record: &Record, part: &ForgetPart) -> Result<bool> {
    let ForgetPart::Versions(versions) = part else {
        return Ok(*part == ForgetPart::Everything);
    };
    let touched = versions.find(project, record.id)?.snapshots;
    let wips = record.wips.iter().map(|wip| wip.snapshot);
    let mut parked = wips.chain(record.stashes.iter().map(|stash| stash.snapshot));
    Ok(parked.any(|id| touched.contains(&id)))
}

fn error_for(project: &Project, owner: &Owner, objection: Objection) -> ForgetError {
    let name = owner.name().0.clone();
    match objection {
        Objection::AlsoInTheTrash => ForgetError::AlsoInTheTrash { name },
        Objection::AlsoInAWipCommit => ForgetError::AlsoInAWipCommit { name },
        Objection::OfAnEarlierRepository => {
            let vault = log::lender_of(&project.repo, owner.id()).map(PathBuf::from);
            ForgetError::OfAnEarlierRepository { name, vault }
        }
        Objection::StashedAway => ForgetError::StashedAway { name },
        _ => ForgetError::Needed { name },
    }
}

/// The trees and branches that have been gone for `age` seconds.
pub fn expiring(project: &Project, age: u64) -> Result<Vec<Owner>> {
    let mut expiring = Vec::new();
    for owner in project.owners()? {
        let ground = Ground::Expired(age);
        let verdict = history::judge(project, &owner, ForgetPart::Everything, ground)?;
        if let Verdict::MayGo(_) = verdict {
            expiring.push(owner);
        }
    }
    Ok(expiring)
}

/// Drops what was saved of those, though not a `wip:` commit that a branch still has.
pub fn expire(project: &Project, age: u64) -> Result<Vec<Owner>> {
    let mut expired = Vec::new();
    for id in expiring(project, age)?.iter().map(Owner::id) {
        catch_up_notes(project);
        let lock = reconcile(project, id, project.lock(id)?)?;
        let Some(owner) = project.owner(id)? else {
            continue;
        };
        let ground = Ground::Expired(age);
        let verdict = history::judge(project, &owner, ForgetPart::Everything, ground)?;
        if let Verdict::MayGo(permit) = verdict {
            history::erase(project, permit, &lock)?;
            expired.push(owner);
        }
    }
    if !expired.is_empty() {
        history::free_room(project)?;
    }
    Ok(expired)
}
