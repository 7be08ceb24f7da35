//! Having git make the commits that are to be merged, and checking just those.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::plan::{MergePlan, TargetBranch, nothing_to_merge};
use super::{MergeError, MergeOptions};
use crate::error::Explained;
use crate::git::as_user::merging::MergeOutcome;
use crate::git::{Checkout, Oid, Repo};
use crate::name::RepoPath;
use crate::state::Project;
use crate::tree::setup;

/// Whether they can be merged as they are, so that the tree need not be touched.
pub fn are_ready(project: &Project, plan: &MergePlan, options: &MergeOptions) -> Result<bool> {
    Ok(!options.squashes()
        && project.settings.check.is_empty()
        && project.repo.is_ancestor(plan.onto, plan.own)?)
}

/// The files that git may write in the tree while it makes them.
pub fn files_to_write(
    repo: &Repo,
    plan: &MergePlan,
    options: &MergeOptions,
) -> Result<BTreeSet<RepoPath>> {
    if !options.squashes() && repo.is_ancestor(plan.onto, plan.own)? {
        return Ok(BTreeSet::new());
    }
    let mut files = repo.files_written_between(
        repo.tree_of(Some(plan.own))?,
        repo.tree_of(Some(plan.onto))?,
    )?;
    if !options.squashes() {
        let repeated = repo.git.search(&["--no-merges"], &plan.range(), &[])?;
        files.extend(repo.files_written_by(&repeated)?);
    }
    Ok(files)
}

/// In a tree that is clean at its own commit. Returns the commit that is to be merged, and leaves the tree there.
pub fn make_and_check(
    project: &Project,
    checkout: &Checkout,
    target: &TargetBranch,
    plan: &MergePlan,
    options: &MergeOptions,
) -> Result<Oid> {
    let name = project.name_of(&checkout.worktree);
    let outcome = if options.squashes() {
        checkout.squash(plan.onto, &squash_message(checkout, plan, options)?)
    } else if project.repo.is_ancestor(plan.onto, plan.own)? {
        Ok(MergeOutcome::Cleanly(plan.own))
    } else {
        checkout.rebase(plan.onto)
    };
    let tip = match outcome.map_err(|error| MergeError::Git(error).refused())? {
        MergeOutcome::Cleanly(tip) if tip == plan.onto => {
            return Err(nothing_to_merge(&name, target));
        }
        MergeOutcome::Cleanly(tip) => tip,
        MergeOutcome::Conflicts(files) => {
            let error = MergeError::Conflicts {
                name,
                target: target.branch.clone(),
                files,
                folder: checkout.worktree.path.clone(),
                onto: plan.onto,
            };
            return Err(error.refused());
        }
    };
    if !options.squashes() && tip != plan.own && has_dropped_changes(checkout, plan, tip)? {
        return Err(MergeError::RebaseDropsChanges { name }.refused());
    }

    // The way back takes such a commit off, so it is named even if the check has failed.
    let checked = setup::check(project, &checkout.worktree);
    match checkout.head()?.commit {
        Some(made) if made != tip => {
            let error = MergeError::CommitDuringCheck {
                name,
                checked: tip,
                made,
            };
            Err(error.refused())
        }
        _ => checked.map(|()| tip),
    }
}

/// A rebase drops merge commits, with all that was changed in them.
fn has_dropped_changes(checkout: &Checkout, plan: &MergePlan, tip: Oid) -> Result<bool> {
    if checkout
        .git
        .search(&["--merges", "-1"], &plan.range(), &[])?
        .is_empty()
    {
        return Ok(false);
    }
    Ok(match checkout.merge_trees(plan.onto, plan.own)? {
        MergeOutcome::Cleanly(tree) => tree != checkout.repo.tree_of(Some(tip))?,
        MergeOutcome::Conflicts(_) => true,
    })
}

/// It names the other authors of the commits.
fn squash_message(
    checkout: &Checkout,
    plan: &MergePlan,
    options: &MergeOptions,
) -> Result<Vec<u8>> {
    let repo = checkout.repo;
    let mut messages = Vec::new();
    let mut authors = BTreeSet::new();
    for id in repo
        .git
        .search(&["--no-merges", "--reverse"], &plan.range(), &[])?
    {
        messages.push(repo.commit(id)?.message.trim().to_vec());
        authors.insert(repo.author_of(id)?.identity);
    }
    let message: BString = options
        .message
        .clone()
        .unwrap_or_else(|| bstr::join("\n\n", messages).into());
    let own = checkout.own_author()?;
    authors.retain(|author| *author != own && !message.contains_str(author));
    let credits = authors
        .iter()
        .map(|author| [b"Co-authored-by: ", author.as_slice()].concat());
    Ok([message.trim(), b"\n\n", &bstr::join("\n", credits)].concat())
}
