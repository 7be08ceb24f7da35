//! Looking through the whole repository for parked work.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use super::stray;
use crate::error::OrLog;
use crate::git::{Oid, Repo};
use crate::history;
use crate::name::BranchName;
use crate::os::files;
use crate::snapshot::wip::{self, adopted, published, wips_in_play};
use crate::state::Project;
use crate::state::parking;

/// The `wip:` commits that a merge or a squash is bringing into a checkout.
pub fn incoming_wips(repo: &Repo, git_dir: &Path) -> Result<Vec<Oid>> {
    let mut revisions = Vec::new();
    for (file, prefix) in [("MERGE_HEAD", ""), ("SQUASH_MSG", "commit ")] {
        let text = files::read(&git_dir.join(file))?.unwrap_or_default();
        let ids = text
            .lines()
            .filter_map(|line| Oid::parse(line.strip_prefix(prefix.as_bytes())?).ok());
        revisions.extend(ids.map(String::from));
    }
    if revisions.is_empty() {
        return Ok(Vec::new());
    }
    revisions.extend(repo.head_of(git_dir)?.commit.map(|head| format!("^{head}")));
    wip::search(repo, &[], &revisions, &adopted(repo))
}

/// For each branch that has one under later commits, the oldest `wip:` commit that will stop its push.
pub fn buried_wips(project: &Project) -> Result<BTreeMap<BranchName, Oid>> {
    let repo = &project.repo;
    let mut buried = BTreeMap::new();
    // In a repository with no remote, this keeps the search from going through all of history.
    let Some(first_tree) = project.records()?.iter().map(|record| record.created).min() else {
        return Ok(buried);
    };
    let since = format!("--max-age={first_tree}");
    let mut starts: Vec<String> = repo
        .git
        .refs(&["refs/heads"])?
        .iter()
        .map(|(_, tip)| format!("{tip}^@"))
        .collect();
    // Nothing is parked on the default branch, so its tip counts too: a fast-forward runs no hook.
    let default = repo.default_branch();
    starts.extend(default.tips(repo)?.iter().map(Oid::to_string));
    for id in wip::search(repo, &[&since], &starts, &published())? {
        for branch in repo.git.branches_with(id)? {
            if default.is(&branch) || repo.branch_tip(&branch)? != Some(id) {
                buried.insert(branch, id);
            }
        }
    }
    Ok(buried)
}

/// Writes the `none-parked` marker if nothing is parked, so that the guard and the hooks need not start wt.
pub fn note_if_none_is_parked(project: &Project) {
    parking::mark_unless(project, || has_parked_work(project))
        .or_log("the git hooks go on asking wt");
}

fn has_parked_work(project: &Project) -> Result<bool> {
    let repo = &project.repo;
    // Until the held files are seen to be out, the guard must go on looking.
    if stray::release_what_is_out(project, None)? || !wips_in_play(repo)?.is_empty() {
        return Ok(true);
    }
    for record in project.records()? {
        if history::stashes(project, &record)?
            .iter()
            .any(|stash| stash.is_taken_out)
        {
            return Ok(true);
        }
    }
    for git_dir in repo.linked_git_dirs()?.iter().chain([&repo.common]) {
        if !incoming_wips(repo, git_dir)?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}
