//! Keeping objects from `git gc` that no tree of a snapshot names.

use std::collections::HashSet;

use anyhow::Result;

use super::contents::Change;
use super::stored::Draft;
use super::{Contents, HISTORY, NEWEST, Reason};
use crate::git::commit::Commit;
use crate::git::pack::Pack;
use crate::git::refs::{Transaction, branch_ref};
use crate::git::trees::{self, Edits, Entry};
use crate::git::{Checkout, Head, Oid, Repo};
use crate::inspect::Inspection;
use crate::os::{self, files, path};
use crate::state::{Project, Raw, Record, Removal, Tree};

const MESSAGE: &str = "wt: keep from gc\n";

fn commit(pack: &mut Pack, repo: &Repo, parents: Vec<Oid>, entries: Vec<Entry>) -> Result<Option<Oid>> {
    let entries: Edits = entries
        .into_iter()
        .filter(|entry| entry.mode != trees::SUBMODULE)
        .map(|entry| (entry.id.to_string().into(), Some(entry)))
        .collect();
    if parents.is_empty() && entries.is_empty() {
        return Ok(None);
    }
    let tree = pack.edit_tree(Oid::empty_tree(repo.algorithm), &entries)?;
    pack.add_commit(&Commit { tree, parents, time: os::now(), message: MESSAGE.into() }).map(Some)
}

/// A commit that reaches every conflict stage and all that an operation under way names.
pub(super) fn of_state(
    pack: &mut Pack,
    checkout: &Checkout,
    inspection: &Inspection,
    with_staged: bool,
) -> Result<Option<Oid>> {
    let mut entries: Vec<Entry> =
        inspection.index.all().iter().filter(|tracked| tracked.stage() > 0).map(|tracked| tracked.entry()).collect();
    entries.extend(inspection.staged.values().flatten().filter(|_| with_staged));
    let mut commits = HashSet::new();
    for (id, kind) in inspection.operation.named_objects(checkout)? {
        match kind.as_slice() {
            b"blob" => entries.push(Entry { mode: trees::FILE, id }),
            b"tree" => entries.push(Entry { mode: trees::FOLDER, id }),
            _ => drop(commits.insert(id)),
        }
    }
    commit(pack, checkout.repo, checkout.git.outermost(&commits, inspection.head.commit)?, entries)
}

/// Pins HEAD and all that the reflogs of the tree and its branch reach. `is_unsaved` is for a tree
/// whose folder is gone: no snapshot pins its index.
pub(super) fn pin_history(tree: &Tree, inspection: &Inspection, is_unsaved: bool) -> Result<()> {
    let (checkout, repo, name) = (&tree.checkout, &tree.project.repo, tree.record.ref_name(HISTORY));
    let (head, mut pack) = (checkout.head()?, Pack::new(repo));
    let mut commits: HashSet<Oid> = head.commit.into_iter().chain(repo.resolve(&name)?).collect();
    if head.commit.is_some() {
        commits.extend(checkout.git.reflog("HEAD")?);
        if let Some(branch) = &head.branch {
            commits.extend(checkout.git.reflog(branch_ref(branch))?);
        }
    }
    let mut tips = checkout.git.outermost(&commits, head.commit)?;
    tips.extend(head.commit);
    if is_unsaved {
        tips.extend(of_state(&mut pack, checkout, inspection, true)?);
    }
    let pin = if tips.len() > 1 { commit(&mut pack, repo, tips, Vec::new())? } else { tips.pop() };
    pack.write()?;
    clear_stale_locks(repo, &tree.record)?;
    // No commit can reach a tag, and a merge may name one.
    let tags = inspection.operation.named_objects(checkout)?.into_iter().filter(|(_, kind)| kind == "tag");
    let refs = tags.fold(Transaction::default(), |refs, (tag, _)| {
        refs.set(tree.record.ref_name(&format!("tag-{tag}")), Some(tag))
    });
    refs.set(name, pin).commit(&repo.git, "wt")
}

/// Takes the `wip:` commits of forgotten snapshots out of what a removal pinned, and returns them.
pub fn unpin_wips(repo: &Repo, record: &Record, snapshots: &HashSet<Oid>) -> Result<Vec<Oid>> {
    let name = record.ref_name(HISTORY);
    let (mut queue, mut kept, mut wips): (Vec<Oid>, _, _) =
        (repo.resolve(&name)?.into_iter().collect(), Vec::new(), Vec::new());
    while let Some(id) = queue.pop() {
        let pinned = repo.commit(id)?;
        if super::wip::snapshot_of(&pinned).is_some_and(|snapshot| snapshots.contains(&snapshot)) {
            wips.push(id);
        } else if pinned.message != MESSAGE || pinned.tree != Oid::empty_tree(repo.algorithm) {
            kept.push(id);
            continue;
        }
        queue.extend(pinned.parents);
    }
    if !wips.is_empty() {
        let mut pack = Pack::new(repo);
        kept.sort();
        kept.dedup();
        let pin = commit(&mut pack, repo, kept, Vec::new())?;
        pack.write()?;
        Transaction::default().set(name, pin).commit(&repo.git, "wt")?;
    }
    Ok(wips)
}

/// Only wt and a running `git gc` lock a tree's own refs, so a lock file there needs no note to be
/// known as wt's. A power cut may have taken the note.
pub(super) fn clear_stale_locks(repo: &Repo, record: &Record) -> Result<()> {
    let folder = repo.common.join(record.ref_name(""));
    let mut locks = files::names_in(&folder)?;
    locks.retain(|name| name.ends_with(b".lock"));
    for lock in locks.iter().map(|name| path::under(&folder, name)) {
        repo.remove_lock_unless_held(&lock)?;
    }
    Ok(())
}

/// Keeps a branch that is about to be deleted, under a record of its own. None if a removed tree's
/// record keeps it already.
pub fn pin_branch(project: &Project, name: &[u8], tip: Oid) -> Result<Option<Record>> {
    let repo = &project.repo;
    let holds_it = |removal: &Removal| removal.head == Some(tip) && removal.branch.as_deref() == Some(name);
    if project.records()?.iter().filter_map(|record| record.removal.as_ref()).any(holds_it) {
        return Ok(None);
    }
    let removal = Removal {
        time: os::now(),
        head: Some(tip),
        base: Some(tip),
        branch: Some(Raw::of(name)),
        ..Removal::default()
    };
    let record = Record { removal: Some(removal), ..project.new_record(name) };
    let _locks = (project.lock(&record.id)?, project.hold_store()?);
    project.save_record(&record)?;
    project.register();
    let mut pack = Pack::new(repo);
    let draft =
        Draft::new(&mut pack, repo, &Contents::clean(Head { commit: Some(tip), branch: Some(name.into()) }), None)?;
    let id = draft.commit(&mut pack, repo, &record, Reason::BranchDelete, Change::Grew, None)?;
    pack.write()?;
    Transaction::default()
        .set(record.ref_name(NEWEST), Some(id))
        .commit_logged(&repo.git, Reason::BranchDelete.name())?;
    Ok(Some(record))
}
