//! Keeping objects from `git gc` that no tree of a snapshot names.

use std::collections::HashSet;

use anyhow::Result;
use bstr::ByteSlice;

use super::draft::Draft;
use super::refs::KEPT;
use super::{Change, Contents, HISTORY, NEWEST, Reason, Snapshot};
use crate::git::commit::Commit;
use crate::git::pack::Pack;
use crate::git::refs::{Transaction, branch_ref, is_branch_name};
use crate::git::trees::{self, Edits, Entry};
use crate::git::{Checkout, Head, Oid, Repo};
use crate::inspect::Inspection;
use crate::os::{self, files, path};
use crate::state::{About, DeletedBranch, Label, LockedTree, Owner, Project, Raw, TreeId};
use crate::text::show;

const MESSAGE: &str = "wt: keep from gc\n";

fn commit(
    pack: &mut Pack,
    repo: &Repo,
    parents: Vec<Oid>,
    entries: Vec<Entry>,
) -> Result<Option<Oid>> {
    let entries: Edits = entries
        .into_iter()
        .filter(|entry| entry.mode != trees::SUBMODULE)
        .map(|entry| (entry.id.to_string().into(), Some(entry)))
        .collect();
    if parents.is_empty() && entries.is_empty() {
        return Ok(None);
    }
    let tree = pack.edit_tree(Oid::empty_tree(repo.algorithm), &entries)?;
    pack.add_commit(&Commit {
        tree,
        parents,
        time: os::now(),
        message: MESSAGE.into(),
    })
    .map(Some)
}

/// Whether it is a pin that holds nothing of its own.
pub fn only_joins_its_parents(repo: &Repo, commit: &Commit) -> bool {
    commit.message == MESSAGE && commit.tree == Oid::empty_tree(repo.algorithm)
}

/// A commit that reaches every conflict stage and all that an operation under way names.
pub(super) fn of_state(
    pack: &mut Pack,
    checkout: &Checkout,
    inspection: &Inspection,
) -> Result<Option<Oid>> {
    let mut entries: Vec<Entry> = inspection
        .index
        .flagged()
        .filter(|tracked| tracked.stage() > 0)
        .map(|tracked| tracked.entry())
        .collect();
    // No snapshot is taken of a tree whose folder is gone, so nothing else would keep its index.
    if !checkout.worktree.is_present() {
        entries.extend(inspection.staged.values().flatten());
    }
    let mut commits = HashSet::new();
    for (id, kind) in inspection.operation.named_objects(checkout)? {
        match kind.as_slice() {
            b"blob" => entries.push(Entry {
                mode: trees::FILE,
                id,
            }),
            b"tree" => entries.push(Entry {
                mode: trees::FOLDER,
                id,
            }),
            _ => drop(commits.insert(id)),
        }
    }
    commit(
        pack,
        checkout.repo,
        checkout.git.outermost(&commits, inspection.head.commit)?,
        entries,
    )
}

/// Pins HEAD and all that the reflogs of the tree and its branch reach.
pub fn pin_history(tree: &LockedTree, inspection: &Inspection) -> Result<()> {
    let (checkout, repo, name) = (
        &tree.checkout,
        &tree.project.repo,
        tree.record.id.ref_name(HISTORY),
    );
    let (head, mut pack) = (checkout.head()?, Pack::new(repo));
    let mut commits: HashSet<Oid> = head
        .commit
        .into_iter()
        .chain(repo.resolve(&name)?)
        .collect();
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
    let pin = if tips.len() > 1 {
        commit(&mut pack, repo, tips, Vec::new())?
    } else {
        tips.pop()
    };
    pack.write()?;
    clear_stale_locks(repo, tree.record.id)?;
    // No commit can reach a tag, and a merge may name one.
    let tags = inspection
        .operation
        .named_objects(checkout)?
        .into_iter()
        .filter(|(_, kind)| kind == "tag");
    let refs = tags.fold(Transaction::default(), |refs, (tag, _)| {
        refs.set(tree.record.id.ref_name(&format!("tag-{tag}")), Some(tag))
    });
    refs.set(name, pin).commit(&repo.git, "wt")
}

/// Takes the `wip:` commits of forgotten snapshots out of what a removal pinned, and returns them.
pub fn unpin_wips(repo: &Repo, id: TreeId, snapshots: &HashSet<Oid>) -> Result<Vec<Oid>> {
    let name = id.ref_name(HISTORY);
    let (mut queue, mut kept, mut wips): (Vec<Oid>, _, _) = (
        repo.resolve(&name)?.into_iter().collect(),
        Vec::new(),
        Vec::new(),
    );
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
        Transaction::default()
            .set(name, pin)
            .commit(&repo.git, "wt")?;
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

/// Pins those of `history` that must outlive `git reflog expire`: the named ones, both ends of the last undo
/// or redo, and the commits that any undo has taken away. Under the checkout's lock.
pub fn pin_labelled(project: &Project, id: TreeId, history: &[Snapshot]) -> Result<()> {
    let (repo, labels, mut pinned) = (&project.repo, project.labels(id)?, Vec::new());
    let at = |stamp| history.iter().find(|snapshot| snapshot.stamp == stamp);
    let last_rewind = labels
        .iter()
        .rfind(|label| matches!(label.about, About::Undo { .. } | About::Redo { .. }));
    for label @ Label { after, upto, about } in &labels {
        let (before, result) = (at(*after), at(*upto));
        match (about, before) {
            (About::Name(_), _) => pinned.extend(result.map(|named| named.id)),
            (About::Undo { moves, .. } | About::Redo { moves, .. }, Some(before)) => {
                if Some(label) == last_rewind {
                    pinned.extend(result.map(|result| result.id));
                }
                if Some(label) == last_rewind || !moves.is_empty() || before.head.branch.is_none() {
                    pinned.push(before.id);
                    pinned.extend(moves.iter().filter_map(|moved| moved.from));
                }
            }
            _ => {}
        }
    }
    pinned.sort();
    pinned.dedup();
    let current = repo.resolve(id.ref_name(KEPT))?;
    if current.map_or(Ok(Vec::new()), |pin| {
        repo.commit(pin).map(|pin| pin.parents)
    })? == pinned
    {
        return Ok(());
    }
    let mut pack = Pack::new(repo);
    let pin = commit(&mut pack, repo, pinned, Vec::new())?;
    pack.write()?;
    Transaction::default()
        .set(id.ref_name(KEPT), pin)
        .commit(&repo.git, "wt")
}

/// Keeps a branch that is about to be deleted. False if it is kept already, perhaps with a removed tree.
pub fn pin_branch(project: &Project, name: &[u8], tip: Oid) -> Result<bool> {
    let keeps_it = |owner: &Owner| match owner {
        Owner::Branch(branch) => branch.tip == tip && *branch.name == *name,
        Owner::Tree(record) => record.removal().is_some_and(|removal| {
            removal.head == Some(tip) && removal.branch.as_deref() == Some(name)
        }),
    };
    if project.owners()?.iter().any(keeps_it) {
        return Ok(false);
    }
    let branch = DeletedBranch {
        id: TreeId::random(),
        name: Raw::of(name),
        tip,
        time: os::now(),
        stash_of: None,
    };
    let contents = Contents::clean(Head {
        commit: Some(tip),
        branch: Some(name.into()),
    });
    keep_deleted(project, branch, &contents, Reason::BranchDelete).map(|_| true)
}

/// Keeps an entry of git's stash that is about to be dropped in a checkout. Returns its snapshot.
pub fn pin_stash(project: &Project, checkout: TreeId, entry: Oid) -> Result<Oid> {
    let (repo, stash) = (&project.repo, project.repo.commit(entry)?);
    let parent = |number: usize| stash.parents.get(number).copied();
    let base = repo.tree_of(parent(0))?;
    let mut files = repo.diff(base, stash.tree)?;
    files.extend(repo.diff(Oid::empty_tree(repo.algorithm), repo.tree_of(parent(2))?)?);
    // Git writes `WIP on BRANCH: …` or `On BRANCH: …`.
    let branch = stash
        .subject()
        .split_str(": ")
        .next()
        .and_then(|start| start.rsplit_str(" ").next());
    let branch = branch
        .filter(|name| is_branch_name(name) && !name.ends_with(b")"))
        .map(Into::into);
    let staged = repo.diff(base, repo.tree_of(parent(1).or(parent(0)))?)?;
    let contents = Contents {
        staged,
        files,
        ..Contents::clean(Head {
            commit: parent(0),
            branch,
        })
    };

    let (id, stash_of) = (TreeId::random(), Some(checkout));
    let owner = DeletedBranch {
        id,
        name: Raw::of("stash"),
        tip: entry,
        time: os::now(),
        stash_of,
    };
    let snapshot = Snapshot::load(
        repo,
        keep_deleted(project, owner, &contents, Reason::StashDrop)?,
    )?;
    project.add_label(
        id,
        &Label::at(
            snapshot.stamp,
            About::Git(format!("git stash drop ({})", show(stash.subject()))),
        ),
    )?;
    Ok(snapshot.id)
}

fn keep_deleted(
    project: &Project,
    owner: DeletedBranch,
    contents: &Contents,
    reason: Reason,
) -> Result<Oid> {
    let (repo, id) = (&project.repo, owner.id);
    let _locks = (project.lock(id)?, project.hold_store()?);
    project.save_branch(&owner)?;
    project.register();
    let mut pack = Pack::new(repo);
    let draft = Draft::new(&mut pack, repo, contents)?;
    let snapshot = draft.commit(
        &mut pack,
        &Owner::Branch(owner),
        reason.name(),
        Change::Grew,
        None,
    )?;
    pack.write()?;
    Transaction::default()
        .set(id.ref_name(NEWEST), Some(snapshot))
        .commit_logged(&repo.git, reason.name())?;
    Ok(snapshot)
}
