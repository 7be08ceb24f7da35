//! Keeping objects from `git gc` that no tree of a snapshot names.

use std::collections::HashSet;

use anyhow::Result;

use super::draft::Draft;
use super::{Change, Contents, HISTORY, NEWEST, Reason};
use crate::git::commit::Commit;
use crate::git::pack::Pack;
use crate::git::refs::{Transaction, branch_ref};
use crate::git::trees::{self, Edits, Entry};
use crate::git::{Checkout, Head, Oid, Repo};
use crate::inspect::Inspection;
use crate::os::{self, files, path};
use crate::state::{DeletedBranch, LockedTree, Owner, Project, Raw, TreeId};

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

/// Whether it is a pin that holds nothing of its own.
pub fn only_joins_its_parents(repo: &Repo, commit: &Commit) -> bool {
    commit.message == MESSAGE && commit.tree == Oid::empty_tree(repo.algorithm)
}

/// A commit that reaches every conflict stage and all that an operation under way names.
pub(super) fn of_state(pack: &mut Pack, checkout: &Checkout, inspection: &Inspection) -> Result<Option<Oid>> {
    let mut entries: Vec<Entry> =
        inspection.index.all().iter().filter(|tracked| tracked.stage() > 0).map(|tracked| tracked.entry()).collect();
    // No snapshot is taken of a tree whose folder is gone, so nothing else would keep its index.
    if !checkout.worktree.is_present() {
        entries.extend(inspection.staged.values().flatten());
    }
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

/// Pins HEAD and all that the reflogs of the tree and its branch reach.
pub fn pin_history(tree: &LockedTree, inspection: &Inspection) -> Result<()> {
    let (checkout, repo, name) = (&tree.checkout, &tree.project.repo, tree.record.id.ref_name(HISTORY));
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
    if !checkout.worktree.is_present() {
        tips.extend(of_state(&mut pack, checkout, inspection)?);
    }
    let pin = if tips.len() > 1 { commit(&mut pack, repo, tips, Vec::new())? } else { tips.pop() };
    pack.write()?;
    clear_stale_locks(repo, tree.record.id)?;
    // No commit can reach a tag, and a merge may name one.
    let tags = inspection.operation.named_objects(checkout)?.into_iter().filter(|(_, kind)| kind == "tag");
    let refs = tags.fold(Transaction::default(), |refs, (tag, _)| {
        refs.set(tree.record.id.ref_name(&format!("tag-{tag}")), Some(tag))
    });
    refs.set(name, pin).commit(&repo.git, "wt")
}

/// Takes the `wip:` commits of forgotten snapshots out of what a removal pinned, and returns them.
pub fn unpin_wips(repo: &Repo, id: TreeId, snapshots: &HashSet<Oid>) -> Result<Vec<Oid>> {
    let name = id.ref_name(HISTORY);
    let (mut queue, mut kept, mut wips): (Vec<Oid>, _, _) =
        (repo.resolve(&name)?.into_iter().collect(), Vec::new(), Vec::new());
    while let Some(id) = queue.pop() {
        let pinned = repo.commit(id)?;
        if super::wip::snapshot_of(&pinned).is_some_and(|snapshot| snapshots.contains(&snapshot)) {
            wips.push(id);
        } else if !only_joins_its_parents(repo, &pinned) {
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
pub fn clear_stale_locks(repo: &Repo, id: TreeId) -> Result<()> {
    let folder = repo.common.join(id.ref_name(""));
    let mut locks = files::names_in(&folder)?;
    locks.retain(|name| name.ends_with(b".lock"));
    for lock in locks.iter().map(|name| path::under(&folder, name)) {
        repo.remove_lock_unless_held(&lock)?;
    }
    Ok(())
}

/// Keeps a branch that is about to be deleted. False if it is kept already, perhaps with a removed tree.
pub fn pin_branch(project: &Project, name: &[u8], tip: Oid) -> Result<bool> {
    let keeps_it = |owner: &Owner| match owner {
        Owner::Branch(branch) => branch.tip == tip && *branch.name == *name,
        Owner::Tree(record) => {
            record.removal().is_some_and(|removal| removal.head == Some(tip) && removal.branch.as_deref() == Some(name))
        }
    };
    if project.owners()?.iter().any(keeps_it) {
        return Ok(false);
    }
    let (repo, id) = (&project.repo, TreeId::random());
    let branch = DeletedBranch { id, name: Raw::of(name), tip, time: os::now() };
    let _locks = (project.lock(id)?, project.hold_store()?);
    project.save_branch(&branch)?;
    project.register();
    let (mut pack, reason) = (Pack::new(repo), Reason::BranchDelete);
    let contents = Contents::clean(Head { commit: Some(tip), branch: Some(name.into()) });
    let draft = Draft::new(&mut pack, repo, &contents)?;
    let snapshot = draft.commit(&mut pack, &Owner::Branch(branch), reason, Change::Grew, None)?;
    pack.write()?;
    Transaction::default().set(id.ref_name(NEWEST), Some(snapshot)).commit_logged(&repo.git, reason.name())?;
    Ok(true)
}
