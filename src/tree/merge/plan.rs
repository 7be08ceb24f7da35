//! Where a merge leads, and the reasons to refuse it. Nothing is changed here.

use anyhow::Result;
use bstr::{BStr, BString};

use super::{MergeError, MergeOptions};
use crate::error::Explained;
use crate::git::refs::is_branch_name;
use crate::git::remote::tracking_ref;
use crate::git::{Checkout, Config, Head, Oid, Repo};
use crate::name::BranchName;
use crate::snapshot::wip::{self, users_commit};
use crate::state::Project;
use crate::tree::base::start_of;
use crate::tree::stray::Suspects;

/// The branch that the commits are merged into.
pub struct TargetBranch {
    pub branch: BranchName,
    /// The remote that it follows.
    pub remote: Option<BString>,
}

pub struct MergePlan {
    /// Where the target is, and where it first goes by a fast-forward.
    pub from: Option<Oid>,
    pub onto: Oid,
    /// The tree's last commit of the user's.
    pub own: Oid,
}

impl TargetBranch {
    pub fn of(repo: &Repo, options: &MergeOptions) -> Result<Self> {
        let default = repo.default_branch();
        let Some(branch) = options.into.clone().filter(|branch| !default.is(branch)) else {
            let none = || MergeError::NoDefaultBranch.failed();
            return Ok(Self {
                branch: default.name.clone().ok_or_else(none)?,
                remote: default.remote.clone(),
            });
        };
        let followed = repo.config.get(Config::key("branch", &branch, "remote"));
        let mut remotes = followed.into_iter().chain(repo.remotes());
        let has_it = |remote: &&BStr| {
            repo.resolve(tracking_ref(remote, &branch))
                .is_ok_and(|tip| tip.is_some())
        };
        let remote = remotes.find(has_it).map(BString::from);
        if !is_branch_name(&branch) || remote.is_none() && repo.branch_tip(&branch)?.is_none() {
            return Err(MergeError::NoSuchBranch { target: branch }.failed());
        }
        Ok(Self { branch, remote })
    }

    pub fn fetch(&self, repo: &Repo) -> Result<()> {
        match &self.remote {
            Some(remote) if repo.default_branch().is(&self.branch) => {
                repo.fetch_default(remote, None).map(drop)
            }
            Some(remote) => repo.fetch_branch(remote, &self.branch).map(drop),
            None => Ok(()),
        }
    }

    /// Its last commit of the user's. Nothing is merged on top of a `wip:` commit.
    pub fn tip(&self, repo: &Repo) -> Result<Option<Oid>> {
        let head = Head {
            commit: repo.branch_tip(&self.branch)?,
            branch: Some(self.branch.clone()),
        };
        users_commit(repo, &head)
    }

    pub fn remote_tip(&self, repo: &Repo) -> Result<Option<Oid>> {
        self.remote.as_ref().map_or(Ok(None), |remote| {
            repo.resolve(tracking_ref(remote, &self.branch))
        })
    }
}

impl MergePlan {
    pub fn of(
        project: &Project,
        checkout: &Checkout,
        target: &TargetBranch,
        options: &MergeOptions,
    ) -> Result<Self> {
        let repo = &project.repo;
        let head = checkout.head()?;
        let name = project.name_of(&checkout.worktree);
        let from = target.tip(repo)?;
        let no_commit = || {
            let target = target.branch.clone();
            MergeError::UnbornTarget { target }.failed()
        };
        let onto = match (from, target.remote_tip(repo)?) {
            (Some(local), Some(remote)) if !repo.is_ancestor(local, remote)? => local,
            (_, remote) => remote.or(from).ok_or_else(no_commit)?,
        };
        let own = users_commit(repo, &head)?.ok_or_else(|| nothing_to_merge(&name, target))?;
        let Some(base) = repo.merge_base(own, onto)? else {
            let target = target.branch.clone();
            return Err(MergeError::Unrelated { name, target }.refused());
        };
        if base == own
            || head
                .branch
                .as_ref()
                .is_some_and(|branch| repo.git.is_same_name(branch, &target.branch))
        {
            return Err(nothing_to_merge(&name, target));
        }
        let plan = Self { from, onto, own };
        plan.refuse_unreviewed(repo, &name, head.branch.as_ref())?;
        if options.into.is_none() {
            plan.refuse_another_branchs_commits(project, checkout, target)?;
        }
        Ok(plan)
    }

    /// The tree's commits, as arguments to `git rev-list`.
    pub fn range(&self) -> [String; 2] {
        [self.own.to_string(), format!("^{}", self.onto)]
    }

    fn refuse_unreviewed(
        &self,
        repo: &Repo,
        name: &BString,
        branch: Option<&BranchName>,
    ) -> Result<()> {
        if !wip::search(repo, &[], &self.range(), &wip::published())?.is_empty() {
            let error = MergeError::BuriedWip {
                name: name.clone(),
                branch: branch.cloned(),
            };
            return Err(error.refused());
        }
        let suspects = Suspects::of(repo)?;
        let Some(mut revisions) = suspects.bounds()? else {
            return Ok(());
        };
        revisions.extend(self.range());
        for commit in repo.git.search(&[], &revisions, &wip::published())? {
            let files = suspects.added_by(commit, branch)?;
            if !files.is_empty() {
                let error = MergeError::StrayFiles {
                    name: name.clone(),
                    commit,
                    files,
                };
                return Err(error.refused());
            }
        }
        Ok(())
    }

    fn refuse_another_branchs_commits(
        &self,
        project: &Project,
        checkout: &Checkout,
        target: &TargetBranch,
    ) -> Result<()> {
        let repo = &project.repo;
        let own_branch = checkout.head()?.branch;
        let record = project.record_of(&checkout.worktree)?;
        let Some(start) = start_of(repo, record.as_ref(), own_branch.as_ref())? else {
            return Ok(());
        };
        // After a rebase off that branch, this is a commit that the target has.
        let Some(inherited) = repo.merge_base(start.commit, self.own)? else {
            return Ok(());
        };
        if repo.is_ancestor(inherited, self.onto)? {
            return Ok(());
        }
        let mut others = repo.git.nearest_branches_with(inherited)?;
        others.retain(|other| Some(other) != own_branch.as_ref() && *other != target.branch);
        let Some(other) = others.first() else {
            return Ok(());
        };
        let error = MergeError::BeganOnAnotherBranch {
            name: project.name_of(&checkout.worktree),
            target: target.branch.clone(),
            other: other.clone(),
            commits: repo.git.count_between(Some(inherited), Some(self.onto))?,
        };
        Err(error.refused())
    }
}

pub fn nothing_to_merge(name: &BString, target: &TargetBranch) -> anyhow::Error {
    let error = MergeError::NothingToMerge {
        name: name.clone(),
        target: target.branch.clone(),
    };
    error.refused()
}
