//! Putting refs out of git's way without letting anything go.
//!
//! Each ref slows every fetch and gc, so the trees that have long been gone share one: `refs/wt/attic`.
//! Its commit has their commits as parents, and each tree's shelf says which are its own.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use bstr::ByteSlice;

use super::out_of_sight::hide_committed_work;
use super::retention::KEPT_FOR;
use crate::git::commit::Commit;
use crate::git::pack::{Kind, Pack};
use crate::git::refs::Transaction;
use crate::os::lock::Lock;
use crate::os::{durable, files, path};
use crate::snapshot::refs::{SHELF, shelf};
use crate::snapshot::{self, NEWEST, fingerprints, pins};
use crate::state::{Project, TreeId};

const ATTIC: &str = "refs/wt/attic";
/// Each holds its lock meanwhile, and macOS allows 256 open files.
const AT_ONCE: usize = 50;

pub(super) fn clear_away(project: &Project) -> Result<()> {
    let (clock, mut due) = (project.clock(), Vec::new());
    for owner in project.owners()? {
        let is_long_gone = owner.gone_since().is_some_and(|since| clock.age_of(since) > KEPT_FOR);
        if is_long_gone && project.repo.resolve(owner.id().ref_name(NEWEST))?.is_some() {
            due.push(owner.id());
        }
    }
    due.chunks(AT_ONCE).try_for_each(|ids| shelve(project, ids))?;
    if project.repo.resolve(TreeId::Main.ref_name(NEWEST))?.is_some()
        && let Some(_lock) = Lock::within(&project.lock_file(TreeId::Main)?, Duration::ZERO)?
    {
        hide_committed_work(project)?;
    }
    Ok(())
}

/// The shelf is written first, then the attic, and only then do the refs go. Where both are there, the refs count.
fn shelve(project: &Project, ids: &[TreeId]) -> Result<()> {
    let (repo, mut locks, mut deletions) = (&project.repo, Vec::new(), Transaction::default());
    for &id in ids {
        let Some(lock) = Lock::within(&project.lock_file(id)?, Duration::ZERO)? else { continue };
        let Some(owner) = project.owner(id)?.filter(|owner| owner.gone_since().is_some()) else { continue };
        let refs = repo.git.refs(&[&id.ref_name("")])?;
        let roles: BTreeMap<_, _> = refs.iter().map(|(name, at)| (path::last_part(name).to_str_lossy(), *at)).collect();
        // A shelf has no room for a reflog, and no commit can keep a tag.
        if owner.record().is_some_and(|record| record.is_pending())
            || snapshot::history_ids(project, id)?.len() != 1
            || roles.keys().any(|role| role.starts_with("tag-"))
        {
            continue;
        }
        durable::write(&project.file_of(id, SHELF), &serde_json::to_vec(&roles)?)?;
        // A wt that knows no shelves leaves the store alone while a tree has this file and no refs.
        fingerprints::forget(project, id)?;
        durable::write(&project.file_of(id, fingerprints::ENDING), b"")?;
        pins::clear_stale_locks(repo, id)?;
        deletions = refs.into_iter().fold(deletions, |all, (name, at)| all.swap(name, Some(at), None));
        locks.push(lock);
    }
    if locks.is_empty() {
        return Ok(());
    }
    // A sweep must not look between the shelves and the refs.
    let _store = project.hold_store()?;
    rewrite(project)?;
    deletions.commit(&repo.git, "wt")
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
            if role == NEWEST { made.commit_logged(&repo.git, "wt")? } else { made.commit(&repo.git, "wt")? }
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
        let (tree, parents) = (pack.add(Kind::Tree, b"")?, parents.into_iter().collect());
        // Git stops walking at a commit this old, and lists it last.
        attic = Some(pack.add_commit(&Commit { tree, parents, time: 1, message: "wt: trees long gone\n".into() })?);
        pack.write()?;
    }
    Transaction::default().set(ATTIC, attic).commit(&repo.git, "wt")
}
