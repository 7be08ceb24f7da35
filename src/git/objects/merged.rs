//! Whether a branch's work is on the default branch: by merge, rebase or squash.

use std::collections::HashSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::pack::Aside;
use super::trees::{Edits, Lookup};
use crate::git::{Oid, Repo};
use crate::os::path;

/// Past this many paths, git is not told which ones to look at.
const MOST_PATHS: usize = 200;

pub fn is_merged(repo: &Repo, tip: Oid) -> Result<bool> {
    for target in repo.default_branch().tips(repo)? {
        if is_merged_into(repo, tip, target)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_merged_into(repo: &Repo, tip: Oid, target: Oid) -> Result<bool> {
    let Some(base) = repo.merge_base(tip, target)? else {
        return Ok(false);
    };
    if base == tip || base == target {
        return Ok(base == tip);
    }
    let base_tree = repo.tree_of(Some(base))?;
    let target_tree = repo.tree_of(Some(target))?;
    let work = repo.diff(base_tree, repo.tree_of(Some(tip))?)?;
    let mut before = Lookup::new(repo, base_tree);
    let mut now = Lookup::new(repo, target_tree);
    let mut is_all_there = true;
    for (path, entry) in &work {
        let was = before.get(path)?;
        let is = now.get(path)?;
        if was.is_some() && was == is {
            return Ok(false);
        }
        is_all_there &= is == *entry;
    }
    // A branch whose commits cancel out is not merged: no other branch has those commits.
    if is_all_there {
        return Ok(!work.is_empty());
    }
    let theirs = commits_touching(repo, &work, base, target)?;
    Ok(!theirs.is_empty()
        && (patches_are_among(repo, base, tip, &theirs)?
            || merge_adds_nothing(repo, tip, target, target_tree)?))
}

fn commits_touching(repo: &Repo, work: &Edits, base: Oid, target: Oid) -> Result<Vec<BString>> {
    let call = repo.git.call([
        "rev-list",
        "--no-merges",
        "--full-history",
        &format!("{base}..{target}"),
        "--",
    ]);
    if work.len() > MOST_PATHS {
        return call.lines();
    }
    call.env("GIT_LITERAL_PATHSPECS", "1")
        .args(work.keys().map(|path| path::os(path)))
        .lines()
}

/// Whether the whole branch, or else each of its commits, has the patch of one of `theirs`.
fn patches_are_among(repo: &Repo, base: Oid, tip: Oid, theirs: &[BString]) -> Result<bool> {
    let theirs = patch_ids(repo, theirs)?;
    let is_among = |commits: &[BString]| {
        patch_ids(repo, commits).map(|ids| !ids.is_empty() && ids.is_subset(&theirs))
    };
    if is_among(&[format!("{tip} {base}").into()])? {
        return Ok(true);
    }
    // A merge commit has no patch, and may hold work of its own.
    let ours = repo
        .git
        .call(["rev-list", "--parents", &format!("{base}..{tip}")])
        .lines()?;
    Ok(ours.iter().all(|line| line.fields().count() == 2) && is_among(&ours)?)
}

/// Each line is a commit, perhaps followed by what to compare it with.
fn patch_ids(repo: &Repo, commits: &[BString]) -> Result<HashSet<BString>> {
    let mut ids = HashSet::new();
    for batch in commits.chunks(200) {
        let patches = repo
            .git
            .call(["diff-tree", "--stdin", "--patch", "--full-index"])
            .offline()
            .input_list(batch, b'\n')
            .output()?;
        let lines = repo
            .git
            .call(["patch-id", "--verbatim"])
            .input(patches)
            .lines()?;
        ids.extend(
            lines
                .iter()
                .filter_map(|line| line.fields().next().map(BString::from)),
        );
    }
    Ok(ids)
}

fn merge_adds_nothing(repo: &Repo, tip: Oid, target: Oid, target_tree: Oid) -> Result<bool> {
    // The trial merge writes its objects aside, so that looking changes nothing.
    let aside = Aside::new(repo)?;
    let call = repo.git.call([
        "merge-tree",
        "--write-tree",
        &target.to_string(),
        &tip.to_string(),
    ]);
    let output = aside.for_call(call).offline().attempt()?;
    Ok(output.status.success() && output.stdout.trim() == target_tree.to_string().as_bytes())
}
