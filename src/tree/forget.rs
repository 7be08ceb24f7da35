//! Dropping saved work, as far as `history::judge` allows: because the user said so, or because it has expired.

use anyhow::Result;

use super::park::{self, stash};
use super::reconcile::{self, reconcile};
use crate::error::{OrLog, failure, refusal};
use crate::history::{self, ForgetPart, Ground, Objection, Remains, Verdict};
use crate::os::path;
use crate::snapshot::notice_losses;
use crate::state::{Owner, Project, Record, TreeId, Whereabouts};
use crate::text::{show, word};
use crate::vault::log;

/// For a part of what was saved, or all of it, once the user has confirmed that.
pub fn forget(project: &Project, id: TreeId, mut part: ForgetPart) -> Result<Remains> {
    catch_up_notes(project);
    let mut lock = reconcile(project, id, project.lock(id)?)?;
    let current = || match project.owner(id)? {
        Some(owner) => Ok(owner),
        // A lost record does not keep its snapshots from being forgotten.
        None if crate::snapshot::latest(project, id)?.is_some() => Ok(Owner::from(Record::new(id))),
        None => Err(failure(
            "that is forgotten already",
            "`wt log` lists what is left",
        )),
    };
    let owner = current()?;
    // Forgetting the only snapshot of a removed tree or a deleted branch forgets all of it.
    let all = crate::snapshot::history_ids(project, id)?;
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
        Verdict::MayGo(permit) => history::erase(project, permit),
        Verdict::Keep(objection) => Err(explain(project, &owner, objection)),
    };
    drop(lock);
    left
}

/// Notes that still list a deleted branch would have it kept anew once its owner is dropped.
fn catch_up_notes(project: &Project) {
    notice_losses(project).or_log("the next snapshot notes it");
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

fn explain(project: &Project, owner: &Owner, objection: Objection) -> anyhow::Error {
    let (shown, name) = (show(owner.name()), word(owner.name()));
    let restore_first =
        format!("run `wt restore {name}` first, or drop all that was saved: wt forget {name}");
    match objection {
        Objection::AlsoInTheTrash => refusal(
            "the trash holds the same work as that snapshot",
            restore_first,
        ),
        Objection::AlsoInAWipCommit => refusal(
            "the wip: commit holds the same work as that snapshot",
            restore_first,
        ),
        Objection::OfAnEarlierRepository => {
            let vault = log::lender_of(&project.repo, owner.id()).unwrap_or("VAULT".as_ref());
            refusal(
                format!("{shown} is in the vault of an earlier repository at this path"),
                format!(
                    "to drop all of that vault: wt forget {}",
                    word(path::bytes(vault))
                ),
            )
        }
        Objection::StashedAway => refusal(
            format!(
                "git's stash has the only copy of work in {shown}, which cannot go back into the tree"
            ),
            format!("nothing of it was dropped; `wt restore {name}` says what is in the way"),
        ),
        _ => refusal(
            format!("what was saved of {shown} is still needed"),
            format!("run `wt restore {name}` first"),
        ),
    }
}

/// The trees and branches that have been gone for `age` seconds.
pub fn expiring(project: &Project, age: u64) -> Result<Vec<Owner>> {
    let mut expiring = Vec::new();
    for owner in project.owners()? {
        if let Verdict::MayGo(_) = history::judge(
            project,
            &owner,
            ForgetPart::Everything,
            Ground::Expired(age),
        )? {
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
        let _lock = reconcile(project, id, project.lock(id)?)?;
        let Some(owner) = project.owner(id)? else {
            continue;
        };
        if let Verdict::MayGo(permit) = history::judge(
            project,
            &owner,
            ForgetPart::Everything,
            Ground::Expired(age),
        )? {
            history::erase(project, permit)?;
            expired.push(owner);
        }
    }
    if !expired.is_empty() {
        history::free_room(project)?;
    }
    Ok(expired)
}
