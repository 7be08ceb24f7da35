//! Taking a `wip:` commit out from under the commits that were made on top of it.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::wip::uncommit;
use super::{ParkError, stray};
use crate::error::{Explained, OrLog};
use crate::git::index::Index;
use crate::git::objects::rewrite;
use crate::git::objects::trees::{Edits, Lookup};
use crate::git::refs::{Transaction, branch_ref};
use crate::git::{Oid, Repo};
use crate::inspect::operation;
use crate::name::{BranchName, RepoPath};
use crate::os::path::Footprint;
use crate::snapshot::pins;
use crate::snapshot::wip::{OwnWip, own_wip_on};
use crate::state::{LockedTree, Project};
use crate::text::show;

pub struct Lifted {
    /// Or the tree's name, if HEAD is detached.
    pub branch: BranchName,
    /// How many of the user's commits were made anew.
    pub rewritten: usize,
    /// Files that the user never added. Those commits had changed them, and have them no longer.
    pub left_out: BTreeSet<RepoPath>,
    pub work: LiftedWork,
}

/// Where the work of the `wip:` commit is now.
pub enum LiftedWork {
    Uncommitted,
    Snapshot(Oid),
    /// Only the branch's old tip has it, which wt keeps.
    OldTip(Oid),
}

/// The branch as if the `wip:` commit had never been made.
struct NewHistory {
    tip: Oid,
    rewritten: usize,
    left_out: BTreeSet<RepoPath>,
}

/// `wip` is HEAD or below it.
pub fn lift_in(tree: &mut LockedTree, wip: Oid) -> Result<Lifted> {
    let repo = &tree.project.repo;
    let head = tree.checkout.head()?;
    let index = Index::of(&tree.checkout)?;
    let operation = operation::State::of(&tree.checkout)?
        .name
        .or(index.has_conflicts().then_some("conflict"));
    let (None, Some(tip)) = (operation, head.commit) else {
        let error = ParkError::LiftDuringOperation {
            name: tree.record.name.0.clone(),
            operation: operation.unwrap_or("change"),
        };
        return Err(error.refused());
    };
    let parked = OwnWip::load(repo, wip)?;
    let history = rewrite(repo, wip, parked.as_ref(), tip)?;
    uncommit(tree, &index, parked.as_ref(), tip, history.tip)?;
    tree.record.wips.retain(|recorded| {
        parked
            .as_ref()
            .is_none_or(|wip| wip.snapshot.id != recorded.snapshot)
    });
    tree.save_record()?;
    Ok(history.lifted(
        head.branch
            .unwrap_or_else(|| BranchName::of(&tree.record.name)),
        LiftedWork::Uncommitted,
    ))
}

/// For a branch that no tree has.
pub fn lift_from(project: &Project, branch: &BranchName, tip: Oid, wip: Oid) -> Result<Lifted> {
    let repo = &project.repo;
    let parked = OwnWip::load(repo, wip)?;
    let history = rewrite(repo, wip, parked.as_ref(), tip)?;
    let work = match own_wip_on(repo, wip, Some(branch))? {
        Some(own) if history.left_out.is_empty() => LiftedWork::Snapshot(own.snapshot.id),
        _ => pins::pin_branch(project, branch, tip).map(|_| LiftedWork::OldTip(tip))?,
    };
    if let Some(parked) = &parked {
        stray::note_copies(project, parked, None).or_log("the push check will not know its files");
    }
    let swap = Transaction::default().swap(branch_ref(branch), Some(tip), Some(history.tip));
    swap.commit(&repo.git, "wt: lift")
        .map_err(|error| error.context(format!("{} stays as it was", show(branch))))?;
    Ok(history.lifted(branch.clone(), work))
}

impl NewHistory {
    fn lifted(self, branch: BranchName, work: LiftedWork) -> Lifted {
        Lifted {
            branch,
            rewritten: self.rewritten,
            left_out: self.left_out,
            work,
        }
    }
}

/// Each commit keeps the files that it changed, apart from those that were never added.
fn rewrite(repo: &Repo, wip: Oid, parked: Option<&OwnWip>, tip: Oid) -> Result<NewHistory> {
    let no_parent = || ParkError::WipIsRoot.refused();
    let base = *repo.commit(wip)?.parents.first().ok_or_else(no_parent)?;
    let never_added = parked.map_or(Ok(Vec::new()), |wip| wip.never_added(repo))?;
    let never_added: BTreeSet<RepoPath> = never_added.into_iter().map(|(path, _)| path).collect();
    let undo_wip = repo.diff(repo.tree_of(Some(wip))?, repo.tree_of(Some(base))?)?;
    // For each old commit, the new one and the edits between them.
    let mut done = HashMap::from([(wip, (base, undo_wip))]);
    let mut history = NewHistory {
        tip: base,
        rewritten: 0,
        left_out: BTreeSet::new(),
    };
    for id in repo.git.commits_on_top(wip, tip)? {
        let commit = repo.commit(id)?;
        let mut reverts = Edits::new();
        for (parent, (_, inherited)) in commit
            .parents
            .iter()
            .filter_map(|parent| done.get_key_value(parent))
        {
            let changes = repo.diff(repo.tree_of(Some(*parent))?, commit.tree)?;
            let changed = Footprint::of(changes.keys().map(|path| path.as_slice()));
            for (path, entry) in inherited {
                if never_added.contains(path) && changes.get(path).is_some_and(Option::is_some) {
                    history.left_out.insert(path.clone());
                } else if changed.touches(path) {
                    continue;
                }
                reverts.insert(path.clone(), *entry);
            }
        }
        // What a merge has from its other side is no work of the `wip:` commit's.
        for other in commit
            .parents
            .iter()
            .filter(|parent| !done.contains_key(parent))
        {
            let mut ours = Lookup::new(repo, commit.tree);
            let mut theirs = Lookup::new(repo, repo.tree_of(Some(*other))?);
            for path in reverts.keys().cloned().collect::<Vec<_>>() {
                if ours.get(&path)? == theirs.get(&path)? {
                    reverts.remove(&path);
                }
            }
        }
        let parents: Vec<Oid> = commit
            .parents
            .iter()
            .map(|old| done.get(old).map_or(*old, |(new, _)| *new))
            .collect();
        history.tip = rewrite::commit(repo, id, &reverts, &parents)?;
        history.rewritten += 1;
        done.insert(id, (history.tip, reverts));
    }
    Ok(history)
}
