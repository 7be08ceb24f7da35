//! Which branches an undo or a redo moves, and whether it may.

use std::collections::BTreeMap;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::error::refusal;
use crate::git::{Head, Oid};
use crate::snapshot::Contents;
use crate::snapshot::manifest::Held;
use crate::state::{LockedTree, Move, Project, Raw};
use crate::text::{count, show, show_path};

/// `undone` are the moves of the undo that a redo takes back.
pub fn moves(
    tree: &LockedTree,
    now: &Head,
    wanted: &Contents,
    undone: &[Move],
) -> Result<Vec<Move>> {
    let (repo, mut tips) = (&tree.project.repo, BTreeMap::new());
    for earlier in undone.iter().filter(|earlier| earlier.from.is_some()) {
        let is_free = repo
            .other_worktree_on(&earlier.branch, tree.git_dir())?
            .is_none();
        if is_free && repo.branch_tip(&earlier.branch)? == earlier.to {
            tips.insert(earlier.branch.0.clone(), earlier.from);
        }
    }
    let own = wanted
        .head
        .branch
        .clone()
        .map(|branch| (branch, wanted.head.commit));
    for (branch, tip) in own.into_iter().chain(rebased_branch(tree.project, wanted)?) {
        if let Some(other) = repo.other_worktree_on(&branch, tree.git_dir())? {
            let cause = format!(
                "that state was on {}, which is now checked out in {}",
                show(&branch),
                show_path(&other.path)
            );
            return Err(refusal(
                cause,
                "switch that checkout to another branch, and then run the command again",
            ));
        }
        tips.insert(branch, tip);
    }
    let mut moves = Vec::new();
    for (branch, to) in tips {
        // A `wip:` commit is taken off first.
        let from = if now.branch.as_ref() == Some(&branch) {
            now.commit
        } else {
            repo.branch_tip(&branch)?
        };
        if from != to {
            moves.push(Move {
                branch: Raw(branch),
                from,
                to,
            });
        }
    }
    Ok(moves)
}

/// A rebase can only end if its branch is still where it began.
fn rebased_branch(project: &Project, saved: &Contents) -> Result<Option<(BString, Option<Oid>)>> {
    let read = |name: &str| {
        let is_it = |file: &BString| {
            ["rebase-merge", "rebase-apply"]
                .iter()
                .any(|state| *file == format!("{state}/{name}"))
        };
        let key = saved
            .manifest
            .all(Held::GitFile)
            .find(|line| is_it(&line.path))
            .and_then(|line| line.key);
        key.map(|key| project.store().read(key)).transpose()
    };
    let (Some(name), Some(tip)) = (read("head-name")?, read("orig-head")?) else {
        return Ok(None);
    };
    let tip = Oid::parse(tip.trim())?;
    Ok(name
        .trim()
        .strip_prefix(b"refs/heads/")
        .map(|branch| (branch.into(), Some(tip))))
}

/// Why a move is to be made only if the user insists.
pub fn objection(tree: &LockedTree, moved: &Move) -> Result<Option<String>> {
    let (repo, branch) = (&tree.project.repo, show(&moved.branch));
    let published = repo.git.published_between(moved.from, moved.to)?;
    if published > 0 {
        return Ok(Some(format!(
            "that would take {} off {branch} that a remote has",
            count(published, "commit")
        )));
    }

    let (Some(tip), head) = (moved.from, tree.checkout.head()?) else {
        return Ok(None);
    };
    let has_been_here = head.branch.as_ref() == Some(&moved.branch.0)
        || head.commit == Some(tip)
        || head.commit.is_some() && tree.checkout.git.reflog("HEAD")?.contains(&tip);
    Ok((!has_been_here).then(|| format!("{branch} has been moved from elsewhere since")))
}
