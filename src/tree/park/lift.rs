//! Taking a `wip:` commit out from under the commits that were made on top of it.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use bstr::BString;

use super::stray;
use super::wip::uncommit;
use crate::error::{OrLog, refusal};
use crate::git::index::Index;
use crate::git::objects::rewrite;
use crate::git::objects::trees::{Edits, Lookup};
use crate::git::refs::{Transaction, branch_ref};
use crate::git::{Oid, Repo};
use crate::inspect::operation;
use crate::os::path::Footprint;
use crate::snapshot::pins;
use crate::snapshot::wip::{OwnWip, own_wip_on};
use crate::state::{LockedTree, Project};
use crate::text::show;

pub struct Lifted {
    /// Or the tree's name, if HEAD is detached.
    pub branch: BString,
    /// How many of the user's commits were made anew.
    pub rewritten: usize,
    /// Files that the user never added. Those commits had changed them, and have them no longer.
    pub left_out: BTreeSet<BString>,
    pub work: Whereto,
}

/// Where the work of the `wip:` commit is now.
pub enum Whereto {
    Uncommitted,
    Snapshot(Oid),
    /// Only the branch's old tip has it, which wt keeps.
    OldTip(Oid),
}

/// The branch as if the `wip:` commit had never been made.
struct Without {
    tip: Oid,
    rewritten: usize,
    left_out: BTreeSet<BString>,
}

/// `wip` is HEAD or below it.
pub fn lift_in(tree: &mut LockedTree, wip: Oid) -> Result<Lifted> {
    let (repo, head, index) = (
        &tree.project.repo,
        tree.checkout.head()?,
        Index::of(&tree.checkout)?,
    );
    let operation = operation::State::of(&tree.checkout)?
        .name
        .or(index.has_conflicts().then_some("conflict"));
    let (None, Some(tip)) = (operation, head.commit) else {
        let cause = format!(
            "{} is in the middle of a {}",
            tree.name(),
            operation.unwrap_or("change")
        );
        return Err(refusal(
            cause,
            "finish or abort that, and then run the command again",
        ));
    };
    let parked = OwnWip::load(repo, wip)?;
    let without = rewrite(repo, wip, parked.as_ref(), tip)?;
    uncommit(tree, &index, parked.as_ref(), tip, without.tip)?;
    tree.record.wips.retain(|recorded| {
        parked
            .as_ref()
            .is_none_or(|wip| wip.snapshot.id != recorded.snapshot)
    });
    tree.save_record()?;
    Ok(without.lifted(
        head.branch.unwrap_or_else(|| tree.record.name.0.clone()),
        Whereto::Uncommitted,
    ))
}

/// For a branch that no tree has.
pub fn lift_from(project: &Project, branch: &BString, tip: Oid, wip: Oid) -> Result<Lifted> {
    let repo = &project.repo;
    let parked = OwnWip::load(repo, wip)?;
    let without = rewrite(repo, wip, parked.as_ref(), tip)?;
    let work = match own_wip_on(repo, wip, Some(branch))? {
        Some(own) if without.left_out.is_empty() => Whereto::Snapshot(own.snapshot.id),
        _ => pins::pin_branch(project, branch, tip).map(|_| Whereto::OldTip(tip))?,
    };
    if let Some(parked) = &parked {
        stray::note_copies(project, parked, None).or_log("the push check will not know its files");
    }
    let swap = Transaction::default().swap(branch_ref(branch), Some(tip), Some(without.tip));
    swap.commit(&repo.git, "wt: lift")
        .map_err(|error| error.context(format!("{} stays as it was", show(branch))))?;
    Ok(without.lifted(branch.clone(), work))
}

impl Without {
    fn lifted(self, branch: BString, work: Whereto) -> Lifted {
        Lifted {
            branch,
            rewritten: self.rewritten,
            left_out: self.left_out,
            work,
        }
    }
}

/// Each commit keeps the files that it changed, apart from those that were never added.
fn rewrite(repo: &Repo, wip: Oid, parked: Option<&OwnWip>, tip: Oid) -> Result<Without> {
    let no_parent = || {
        refusal(
            "the wip: commit is the first of its branch",
            "reword it: git rebase -i --root",
        )
    };
    let base = *repo.commit(wip)?.parents.first().ok_or_else(no_parent)?;
    let never_added = parked.map_or(Ok(Vec::new()), |wip| wip.never_added(repo))?;
    let never_added: BTreeSet<BString> = never_added.into_iter().map(|(path, _)| path).collect();
    // For each old commit, the new one and the edits between them.
    let mut done = HashMap::from([(
        wip,
        (
            base,
            repo.diff(repo.tree_of(Some(wip))?, repo.tree_of(Some(base))?)?,
        ),
    )]);
    let mut without = Without {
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
                    without.left_out.insert(path.clone());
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
            let (mut ours, mut theirs) = (
                Lookup::new(repo, commit.tree),
                Lookup::new(repo, repo.tree_of(Some(*other))?),
            );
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
        without.tip = rewrite::commit(repo, id, &reverts, &parents)?;
        without.rewritten += 1;
        done.insert(id, (without.tip, reverts));
    }
    Ok(without)
}
