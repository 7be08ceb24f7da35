//! Putting refs out of git's way without letting anything go.
//!
//! Each ref slows every fetch and gc, so the trees that are gone share one: `refs/wt/attic`. It leads to a list,
//! a commit that has theirs as parents, and each tree's shelf says which are its own. A tree's `history` ref goes
//! there after a day. The others wait for the earlier snapshots to expire, since those are in a reflog.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use bstr::ByteSlice;

use super::out_of_sight::hide_committed_work;
use super::retention::KEPT_FOR;
use crate::error::OrLog;
use crate::git::commit::Commit;
use crate::git::pack::{Kind, Pack};
use crate::git::refs::Transaction;
use crate::os::lock::Lock;
use crate::os::{self, durable, files, path, process};
use crate::snapshot::refs::{SHELF, shelf};
use crate::snapshot::{self, HISTORY, NEWEST, fingerprints, pins};
use crate::state::clock::DAY;
use crate::state::{Project, TreeId};

const ATTIC: &str = "refs/wt/attic";
/// Each holds its lock meanwhile, and macOS allows 256 open files.
const AT_ONCE: usize = 50;

pub(super) fn clear_away(project: &Project) -> Result<()> {
    let (clock, mut due) = (project.clock(), Vec::new());
    for owner in project.owners()? {
        let gone_for = owner.gone_since().map_or(0, |since| clock.age_of(since));
        let has = |role| {
            project
                .repo
                .resolve(owner.id().ref_name(role))
                .map(|found| found.is_some())
        };
        if gone_for > DAY && has(NEWEST)? && (gone_for > KEPT_FOR || has(HISTORY)?) {
            due.push(owner.id());
        }
    }
    if !due.is_empty() {
        project
            .repo
            .hide_own_refs_from_fetch()
            .or_log("a fetch goes on reading the refs that stay");
    }
    due.chunks(AT_ONCE)
        .try_for_each(|ids| shelve(project, ids))?;
    if project
        .repo
        .resolve(TreeId::Main.ref_name(NEWEST))?
        .is_some()
        && let Some(_lock) = Lock::within(&project.lock_file(TreeId::Main)?, Duration::ZERO)?
    {
        hide_committed_work(project)?;
    }
    Ok(())
}

/// The shelf is written first, then the attic, and only then do the refs go. Where both are there, the refs count.
fn shelve(project: &Project, ids: &[TreeId]) -> Result<()> {
    let (repo, mut locks, mut deletions) = (&project.repo, Vec::new(), Transaction::default());
    let mut staying = Vec::new();
    for &id in ids {
        let Some(lock) = Lock::within(&project.lock_file(id)?, Duration::ZERO)? else {
            continue;
        };
        let Some(owner) = project.owner(id)? else {
            continue;
        };
        let Some(since) = owner.gone_since() else {
            continue;
        };
        let mut refs = repo.git.refs(&[&id.ref_name("")])?;
        // A shelf has no room for a reflog, and no commit can keep a tag.
        let goes_whole = project.clock().age_of(since) > KEPT_FOR
            && snapshot::history_ids(project, id)?.len() == 1
            && !refs
                .iter()
                .any(|(name, _)| name.starts_with_str(id.ref_name("tag-")));
        let others: Vec<_> = refs
            .extract_if(.., |(name, _)| !goes_whole && *name != id.ref_name(HISTORY))
            .collect();
        if refs.is_empty() || owner.record().is_some_and(|record| record.is_pending()) {
            continue;
        }
        let mut roles = shelf(project, id)?;
        roles.extend(
            refs.iter()
                .map(|(name, at)| (path::last_part(name).to_str_lossy().into_owned(), *at)),
        );
        durable::write(&project.file_of(id, SHELF), &serde_json::to_vec(&roles)?)?;
        if goes_whole {
            // A wt that knows no shelves leaves the store alone while a tree has this file and no refs.
            fingerprints::forget(project, id)?;
            durable::write(&project.file_of(id, fingerprints::ENDING), b"")?;
        }
        pins::clear_stale_locks(repo, id)?;
        deletions = refs
            .into_iter()
            .fold(deletions, |all, (name, at)| all.swap(name, Some(at), None));
        staying.extend(others.into_iter().map(|(name, _)| name));
        locks.push(lock);
    }
    if locks.is_empty() {
        return Ok(());
    }
    // A sweep must not look between the shelves and the refs.
    let _store = project.hold_store()?;
    let mut outdated = Vec::new();
    if let Some(attic) = repo.resolve(ATTIC)? {
        outdated.push(attic);
        if let Some(commit) = repo
            .commit(attic)
            .or_log("the attic is damaged, and is made anew")
        {
            outdated.extend(commit.parents);
        }
    }
    rewrite(project)?;
    deletions.commit(&repo.git, "wt")?;
    repo.git
        .pack_refs(&staying)
        .or_log("the other refs stay loose, as they must before git 2.42");
    if process::is_git_packing_in(&repo.places()?) {
        return Ok(());
    }
    // A list names every tree in the attic, so a year's worth of them would take megabytes.
    repo.prune(&outdated, os::now()).map(drop)
}

/// Gives a tree its own refs again. Under its lock.
pub fn unshelve(project: &Project, id: TreeId) -> Result<()> {
    if !files::exists(&project.file_of(id, SHELF)) {
        return Ok(());
    }
    let (repo, _store) = (&project.repo, project.hold_store()?);
    pins::clear_stale_locks(repo, id)?;
    for (role, commit) in shelf(project, id)? {
        if repo.resolve(id.ref_name(&role))?.is_none() {
            let made = Transaction::default().set(id.ref_name(&role), Some(commit));
            if role == NEWEST {
                made.commit_logged(&repo.git, "wt")?
            } else {
                made.commit(&repo.git, "wt")?
            }
        }
    }
    files::remove_file(&project.file_of(id, SHELF))?;
    rewrite(project)
}

/// Makes the attic reach just what the shelves name.
fn rewrite(project: &Project) -> Result<()> {
    let (repo, _lock, mut parents) = (&project.repo, project.lock("attic")?, BTreeSet::new());
    for id in project.ids_with(SHELF)? {
        parents.extend(shelf(project, id)?.into_values());
    }
    let mut attic = None;
    if !parents.is_empty() {
        let mut pack = Pack::new(repo);
        let tree = pack.add(Kind::Tree, b"")?;
        // Git stops walking at a commit this old, and lists it last.
        let commit = |parents| Commit {
            tree,
            parents,
            time: 1,
            message: "wt: trees long gone\n".into(),
        };
        let list = pack.add_commit(&commit(parents.into_iter().collect()))?;
        // A fetch reads and hashes the commit of each ref, so the long list stands one step behind.
        attic = Some(pack.add_commit(&commit(vec![list]))?);
        pack.write()?;
    }
    Transaction::default()
        .set(ATTIC, attic)
        .commit(&repo.git, "wt")
}
