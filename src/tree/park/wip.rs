//! The `wip:` commit: making it and undoing it. No file of the tree is touched.

use anyhow::{Context, Result};

use super::{as_commit, stray};
use crate::error::OrLog;
use crate::git::index::Index;
use crate::git::index::edit::IndexEdit;
use crate::git::objects::commit::Commit;
use crate::git::objects::pack::{ObjectKind, Pack};
use crate::git::objects::trees::Lookup;
use crate::git::{Checkout, Head, Oid};
use crate::inspect::operation;
use crate::name::RepoPath;
use crate::os::path::Footprint;
use crate::os::time::Time;
use crate::snapshot::Taken;
use crate::snapshot::manifest::Held;
use crate::snapshot::wip::{self, OwnWip, own_wip};
use crate::state::parking;
use crate::state::{LockedTree, Wip};

/// Commits the snapshot's files on the branch, in place of wt's earlier commit if that is the tip.
pub fn commit(tree: &mut LockedTree, taken: &Taken, is_asked: bool) -> Result<()> {
    let repo = &tree.project.repo;
    let head = &taken.inspection.head;
    let snapshot = taken.snapshot.id;
    let _parking = parking::begin(tree.project)?;
    if let Some(earlier) = &taken.wip
        && taken.unstaged.is_empty()
        && taken.inspection.staged.is_empty()
        && (!is_asked || earlier.was_asked_for(tree.project)?)
    {
        return tree.save_record();
    }
    let parent = taken
        .contents
        .head
        .commit
        .context("the branch has no commit")?;
    let added = as_commit::add_all(tree, taken)?;
    let mut pack = Pack::new(repo);
    let files = pack.edit_tree(repo.tree_of(Some(parent))?, &added.files)?;
    let changed = taken.contents.changed_paths().len();
    let message = wip::message(changed, &tree.name(), snapshot, files, is_asked);
    let object = Commit {
        tree: files,
        parents: vec![parent],
        time: Time::now(),
        message,
    };
    let commit = pack.add(ObjectKind::Commit, &object.encode(&repo.identity())?)?;
    pack.write()?;
    let made = OwnWip {
        commit,
        parent,
        snapshot: taken.snapshot.clone(),
    };
    if !is_asked {
        stray::hold(tree.project, &made, tree.record.id)?;
    }
    // Both are recorded, so the tip's snapshot is kept wherever a crash falls.
    let replaced = taken.wip.as_ref().map(|wip| wip.snapshot.id);
    tree.record
        .wips
        .retain(|wip| Some(wip.snapshot) == replaced);
    tree.record.wips.push(Wip { commit, snapshot });
    tree.record.parked = Some(snapshot);
    tree.save_record()?;
    let edit = IndexEdit {
        entries: added.unstaged,
        ..IndexEdit::default()
    }
    .keeping_flags_of(&taken.inspection.index);
    tree.checkout
        .swap_index(&taken.inspection.index, &edit, Some(commit), || {
            tree.checkout.move_head(head, commit, wip::MADE)
        })?;
    if is_asked {
        stray::release(tree.project, &made, tree.record.id)?;
    }
    Ok(())
}

/// wt's own commit, if it is the tip and no operation builds on it.
pub fn undoable(checkout: &Checkout) -> Result<Option<OwnWip>> {
    match own_wip(checkout.repo, &checkout.head()?)? {
        Some(_) if operation::State::of(checkout)?.name.is_some() => Ok(None),
        wip => Ok(wip),
    }
}

/// Puts HEAD and the index back as they were, keeping what was staged since. Returns the commit, if
/// there was one to undo.
pub fn undo(tree: &mut LockedTree) -> Result<Option<OwnWip>> {
    let Some(wip) = undoable(&tree.checkout)? else {
        return Ok(None);
    };
    let index = Index::of(&tree.checkout)?;
    if index.has_conflicts() {
        return Ok(None);
    }
    uncommit(tree, &index, Some(&wip), wip.commit, wip.parent)?;
    tree.record.wips.clear();
    tree.save_record().map(|()| Some(wip))
}

/// Moves HEAD from a commit that has a `wip:` commit's work to one that does not. That work is then
/// uncommitted, and staged as far as it was before.
pub(super) fn uncommit(
    tree: &LockedTree,
    index: &Index,
    wip: Option<&OwnWip>,
    from: Oid,
    to: Oid,
) -> Result<()> {
    let repo = &tree.project.repo;
    let committed = repo.tree_of(Some(from))?;
    let mut edit = IndexEdit {
        entries: repo.diff(committed, repo.tree_of(Some(to))?)?,
        ..IndexEdit::default()
    };
    if let Some(wip) = wip {
        stray::note_copies(tree.project, wip, Some(tree.git_dir()))
            .or_log("the push check will not know its files");
        let on_top = repo.diff(repo.tree_of(Some(wip.commit))?, committed)?;
        let committed_since = Footprint::of(on_top.keys().map(|path| path.as_slice()));
        edit.entries.extend(
            wip.staged(repo)?
                .into_iter()
                .filter(|(path, _)| !committed_since.touches(path)),
        );
        let saved = wip.snapshot.contents(tree.project)?;
        saved.give_index_to_git(tree.project)?;
        let intents = saved
            .manifest
            .all(Held::IntentToAdd)
            .filter(|line| !committed_since.touches(&line.path));
        edit.intents_to_add = intents.map(|line| (line.path.clone(), line.mode)).collect();
    }
    let since = index.staged_since(repo, committed)?;
    let staged_since = Footprint::of(since.keys().map(|path| path.as_slice()));
    let is_newer = |path: &RepoPath| {
        staged_since.touches(path)
            || index
                .get(path)
                .is_some_and(|tracked| tracked.is_intent_to_add())
    };
    edit.entries = Lookup::new(repo, committed).effective(edit.entries)?;
    edit.entries.retain(|path, _| !is_newer(path));
    edit.intents_to_add.retain(|(path, _)| !is_newer(path));
    let from = Head {
        commit: Some(from),
        ..tree.checkout.head()?
    };
    tree.checkout
        .swap_index(index, &edit.keeping_flags_of(index), Some(to), || {
            tree.checkout.move_head(&from, to, "wt: resume")
        })?;
    stray::release_what_is_out(tree.project, Some(tree.record.id))
        .or_log("the push check goes on stopping those files");
    Ok(())
}
