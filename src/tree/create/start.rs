//! What a new tree is to be, and the commit at which it starts.

use std::path::PathBuf;

use anyhow::Result;
use bstr::BString;

use super::error::CreateError;
use crate::error::{Explained, OrLog};
use crate::git::{Oid, Worktree};
use crate::name::{BranchName, RepoPath};
use crate::os::lock::Lock;
use crate::snapshot::wip::users_commit;
use crate::state::Project;

#[derive(Clone, Debug, Default)]
pub struct NewTree {
    /// Invented if none.
    pub name: Option<BString>,
    /// The checkout that the user stands in.
    pub here: Option<Worktree>,
    pub from: Option<BString>,
    pub no_sync: bool,
    pub carry: bool,
}

/// What the user should know of how a tree was made.
pub enum CreateNote {
    ForBranch(PathBuf, BranchName),
    NoRemote,
    /// It starts from the remote's branch as it was last fetched, or without that from HEAD.
    NotFetched {
        remote: BString,
        branch: Option<BranchName>,
        error: anyhow::Error,
    },
    RemoteHasIt {
        remote: BString,
        branch: BranchName,
    },
    /// How many commits of the local default branch the new tree lacks.
    LeavesOut(usize, BranchName),
    CarriesFromHead,
    HookFailed(anyhow::Error),
    NotAllIncluded(anyhow::Error),
    /// The main checkout has an ignored `.env`, and nothing gets a new tree ready for work.
    LacksEnv,
    /// Copied files that the tree's own rules do not ignore.
    Excluded(Vec<RepoPath>),
}

/// The user's own last commit here, past a `wip:` commit.
pub(super) fn local_head(project: &Project, here: Option<&Worktree>) -> Result<Option<Oid>> {
    users_commit(
        &project.repo,
        &project
            .repo
            .head_of(here.map_or(&project.repo.common, |tree| &tree.git_dir))?,
    )
}

pub(super) fn starting_commit(
    project: &Project,
    new: &NewTree,
    notes: &mut Vec<CreateNote>,
) -> Result<Oid> {
    let repo = &project.repo;
    let here = new.here.as_ref();
    if let Some(from) = &new.from {
        let git = here.map_or_else(
            || repo.git.clone(),
            |tree| repo.git.with_git_dir(&tree.git_dir),
        );
        return git
            .commit_named(from)?
            .ok_or_else(|| CreateError::NotACommit(from.clone()).failed());
    }
    let local = || local_head(project, here)?.ok_or_else(|| CreateError::NoCommits.failed());
    if new.no_sync || !project.settings.sync {
        return local();
    }
    let default = repo.default_branch();
    let Some(remote) = &default.remote else {
        return local().inspect(|_| notes.push(CreateNote::NoRemote));
    };
    // Two fetches of one ref at once would fail one of them.
    let wait_for_others = || {
        Lock::within(
            &project.lock_file("fetch")?,
            std::time::Duration::from_secs(2),
        )
    };
    let _lock = if local().is_ok() {
        wait_for_others().or_log("fetching without a lock")
    } else {
        None
    };
    let error = match repo.fetch_default(remote, new.name.as_ref().map(|name| name.as_slice())) {
        Ok((_, tip)) => {
            notes.extend(unpushed(project, tip).filter(|_| !new.carry));
            return Ok(tip);
        }
        Err(error) => error,
    };
    let (start, branch) = match default.remote_tip(repo)? {
        Some(tip) => (tip, default.name.clone()),
        None => (local()?, None),
    };
    notes.push(CreateNote::NotFetched {
        remote: remote.clone(),
        branch,
        error,
    });
    Ok(start)
}

/// `wt merge` pushes nothing, so the next tree would lack that work without a word.
fn unpushed(project: &Project, start: Oid) -> Option<CreateNote> {
    let repo = &project.repo;
    let branch = project.repo.default_branch().name.clone()?;
    let tip = repo.branch_tip(&branch).ok()?.filter(|tip| *tip != start)?;
    let commits = repo.git.count_between(Some(tip), Some(start)).ok()?;
    (commits > 0).then_some(CreateNote::LeavesOut(commits, branch))
}
