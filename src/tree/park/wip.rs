//! The `wip:` commit: making it and undoing it. No file of the tree is touched.

use anyhow::{Context, Result};
use bstr::BString;

use crate::git::Head;
use crate::git::commit::Commit;
use crate::git::index::Index;
use crate::git::index_edit::IndexEdit;
use crate::git::pack::{Kind, Pack};
use crate::git::refs::Transaction;
use crate::inspect::operation;
use crate::os;
use crate::os::path::Footprint;
use crate::snapshot::manifest::Held;
use crate::snapshot::wip::{OwnWip, TRAILER, own_wip};
use crate::snapshot::{PARKED, Taken};
use crate::state::{LockedTree, Wip};
use crate::text::count;

/// Commits the snapshot's files on the branch, in place of wt's earlier commit if that is the tip.
pub fn commit(tree: &mut LockedTree, taken: &Taken) -> Result<()> {
    let (repo, head, snapshot) = (&tree.project.repo, &taken.inspection.head, taken.snapshot.id);
    if taken.wip.is_some() && taken.unstaged.is_empty() && taken.inspection.staged.is_empty() {
        return Ok(());
    }
    let parent = taken.contents.head.commit.context("the branch has no commit")?;
    let changed = count(taken.contents.changed_paths().len(), "changed file");
    let message = format!(
        "wip: {changed} in {}\n\nNobody has reviewed this. `wt restore` undoes it.\n\n{TRAILER}: {snapshot}\n",
        tree.name()
    );
    let mut pack = Pack::new(repo);
    let files = pack.edit_tree(repo.tree_of(Some(parent))?, &taken.contents.files)?;
    let object = Commit { tree: files, parents: vec![parent], time: os::now(), message: message.into() };
    let commit = pack.add(Kind::Commit, &object.encode(&repo.identity())?)?;
    pack.write()?;
    // Both are recorded, so the tip is known as wt's wherever a crash falls.
    tree.record.wips.retain(|wip| Some(wip.commit) == head.commit && taken.wip.is_some());
    tree.record.wips.push(Wip { commit, snapshot });
    tree.save_record()?;
    let edit =
        IndexEdit { entries: taken.unstaged.clone(), ..IndexEdit::default() }.keeping_flags_of(&taken.inspection.index);
    let pin = Transaction::default().set(tree.record.id.ref_name(PARKED), Some(snapshot));
    tree.checkout.swap_index(&taken.inspection.index, &edit, Some(commit), || {
        tree.checkout.move_head(head, commit, pin, "wt: save")
    })
}

/// wt's own commit, if it is the tip and no operation builds on it.
pub fn undoable(tree: &LockedTree) -> Result<Option<OwnWip>> {
    if tree.record.wips.is_empty() || operation::State::of(&tree.checkout)?.name.is_some() {
        return Ok(None);
    }
    own_wip(&tree.project.repo, &tree.record, &tree.checkout.head()?)
}

/// Puts HEAD and the index back as they were, keeping what was staged since. Returns how many
/// files had changed, if there was a commit to undo.
pub fn undo(tree: &mut LockedTree) -> Result<Option<usize>> {
    let Some(wip) = undoable(tree)? else { return Ok(None) };
    let (repo, head, index) = (&tree.project.repo, tree.checkout.head()?, Index::of(&tree.checkout)?);
    if index.has_conflicts() {
        return Ok(None);
    }
    let (committed, earlier) = (repo.tree_of(Some(wip.commit))?, wip.snapshot.contents(tree.project)?);
    let since = index.staged_since(repo, committed)?;
    let staged_since = Footprint::of(since.keys().map(|path| path.as_slice()));
    let is_newer = |path: &BString| {
        staged_since.touches(path) || index.get(path).is_some_and(|tracked| tracked.is_intent_to_add())
    };
    let mut entries = repo.diff(committed, wip.snapshot.index_tree(repo)?)?;
    entries.retain(|path, _| !is_newer(path));
    let intents = earlier.manifest.all(Held::IntentToAdd).filter(|line| !is_newer(&line.path));
    let edit = IndexEdit {
        entries,
        intents_to_add: intents.map(|line| (line.path.clone(), line.mode)).collect(),
        ..IndexEdit::default()
    };
    let from = Head { commit: Some(wip.commit), ..head };
    tree.checkout.swap_index(&index, &edit.keeping_flags_of(&index), Some(wip.parent), || {
        tree.checkout.move_head(&from, wip.parent, Transaction::default(), "wt: resume")
    })?;
    tree.record.wips.clear();
    tree.save_record()?;
    Ok(Some(earlier.changed_paths().len()))
}
