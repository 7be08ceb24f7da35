//! Where a merge leads, and the reasons to refuse it. Nothing is changed here.

use anyhow::Result;
use bstr::{BStr, BString};

use super::MergeOptions;
use crate::error::{OR, failure, refusal};
use crate::git::refs::is_branch_name;
use crate::git::remote::tracking_ref;
use crate::git::{Checkout, Config, Head, Oid, Repo};
use crate::snapshot::wip::{self, users_commit};
use crate::state::Project;
use crate::text::{count, show, some_of, word};
use crate::tree::base::start_of;
use crate::tree::stray::Suspects;

/// The branch that the commits are to land on.
pub struct Target {
    pub branch: BString,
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

impl Target {
    pub fn of(repo: &Repo, options: &MergeOptions) -> Result<Self> {
        let default = repo.default_branch();
        let Some(branch) = options.into.clone().filter(|branch| !default.is(branch)) else {
            let none = || {
                failure(
                    "there is no default branch to merge into",
                    "name a branch with --into",
                )
            };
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
            let hint = "nothing was merged; `git branch` lists the branches that --into can name";
            return Err(failure(
                format!("there is no branch named {}", word(&branch)),
                hint,
            ));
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

    /// Its last commit of the user's. Nothing lands on a `wip:` commit.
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
        target: &Target,
        options: &MergeOptions,
    ) -> Result<Self> {
        let repo = &project.repo;
        let head = checkout.head()?;
        let name = project.name_of(&checkout.worktree);
        let from = target.tip(repo)?;
        let no_commit = || {
            failure(
                format!("{} has no commit", show(&target.branch)),
                "name another branch with --into",
            )
        };
        let onto = match (from, target.remote_tip(repo)?) {
            (Some(local), Some(remote)) if !repo.is_ancestor(local, remote)? => local,
            (_, remote) => remote.or(from).ok_or_else(no_commit)?,
        };
        let own = users_commit(repo, &head)?.ok_or_else(|| nothing_to_merge(&name, target))?;
        let Some(base) = repo.merge_base(own, onto)? else {
            let cause = format!(
                "{} shares no commit with {}",
                show(&name),
                show(&target.branch)
            );
            return Err(refusal(cause, "merge it with git"));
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
        branch: Option<&BString>,
    ) -> Result<()> {
        if !wip::search(repo, &[], &self.range(), &wip::published())?.is_empty() {
            let cause = format!("{} has a wip: commit of wt's under later ones", show(name));
            return Err(refusal(
                cause,
                format!(
                    "take it out first: wt lift {}",
                    word(branch.unwrap_or(name))
                ),
            ));
        }
        let suspects = Suspects::of(repo)?;
        let Some(mut revisions) = suspects.bounds()? else {
            return Ok(());
        };
        revisions.extend(self.range());
        for commit in repo.git.search(&[], &revisions, &wip::published())? {
            let files = suspects.added_by(commit, branch)?;
            if !files.is_empty() {
                let files = some_of(files.iter().map(show));
                let cause = format!(
                    "{} has {files} from a wip: commit, and nobody added that",
                    show(name)
                );
                let hint = format!(
                    "take that out of its commit first; to see it: git show --stat {}",
                    commit.short()
                );
                return Err(refusal(cause, hint));
            }
        }
        Ok(())
    }

    fn refuse_another_branchs_commits(
        &self,
        project: &Project,
        checkout: &Checkout,
        target: &Target,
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
        let name = word(project.name_of(&checkout.worktree));
        let commits = count(
            repo.git.count_between(Some(inherited), Some(self.onto))?,
            "commit",
        );
        let cause = format!(
            "{name} began on {}, and would bring {commits} of that to {}",
            show(other),
            show(&target.branch)
        );
        let hint = format!(
            "to merge it there: wt merge {name} --into {}{OR}to bring them along: wt merge {name} --into {}",
            word(other),
            word(&target.branch)
        );
        Err(refusal(cause, hint))
    }
}

pub fn nothing_to_merge(name: &BString, target: &Target) -> anyhow::Error {
    let hint = format!(
        "uncommitted work is never merged, so commit it first{OR}to remove the tree: wt rm {}",
        word(name)
    );
    refusal(
        format!(
            "{} has no commit that {} lacks",
            show(name),
            show(&target.branch)
        ),
        hint,
    )
}
