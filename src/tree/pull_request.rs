//! Pull and merge requests. They are a stranger's code, which gets no secret and runs nothing until the user trusts it.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::error::{Explained, OrLog};
use crate::git::GitFailed;
use crate::git::as_user::porcelain;
use crate::git::{Config, Repo, Worktree};
use crate::name::BranchName;
use crate::state::Project;
use crate::text::{show, some_of};

/// What the user types, which is also the branch's folder, and the host's folder of refs.
const KINDS: [(&str, &str); 2] = [("pr", "refs/pull/"), ("mr", "refs/merge-requests/")];

#[derive(Debug, thiserror::Error)]
pub enum PullRequestError {
    #[error("{} has no request's number", show(.typed))]
    NoNumber { typed: BString, kind: &'static str },
    #[error("cannot fetch from {}: {cause:#}", show(.remote))]
    NotFetched {
        remote: BString,
        cause: anyhow::Error,
    },
    #[error("this repository has no remote")]
    NoRemote,
    #[error("there is no {ref_name} on {}", some_of(.remotes.iter().map(show)))]
    NotFound {
        ref_name: String,
        remotes: Vec<BString>,
    },
}

pub struct PullRequest {
    pub branch: BranchName,
    source: String,
}

impl PullRequest {
    /// None for a word that does not start as one. No branch has a colon in its name.
    pub fn parse(typed: &[u8]) -> Result<Option<Self>> {
        let Some((start, number)) = typed.split_once_str(":") else {
            return Ok(None);
        };
        let Some((kind, folder)) = KINDS
            .iter()
            .find(|(kind, _)| start.eq_ignore_ascii_case(kind.as_bytes()))
        else {
            return Ok(None);
        };
        let Ok(number) = number
            .to_str_lossy()
            .trim_start_matches(['#', '!'])
            .parse::<u64>()
        else {
            let typed = typed.into();
            return Err(PullRequestError::NoNumber { typed, kind }.failed());
        };
        Ok(Some(Self {
            branch: format!("{kind}/{number}").into(),
            source: format!("{folder}{number}/head"),
        }))
    }

    /// Makes its branch, from the first remote that has it. A `git pull` then follows it.
    pub fn fetch(&self, repo: &Repo) -> Result<()> {
        let key = |name| Config::key("branch", &self.branch, name);
        if repo.branch_tip(&self.branch)?.is_some() {
            return Ok(());
        }
        // This marks the branch as a stranger's, so it comes first.
        repo.git
            .replace_setting(&key("merge"), self.source.as_bytes())?;
        let mut trouble = None;
        for remote in repo.remotes() {
            match porcelain::fetch_as_branch(repo, remote, self.source.as_bytes(), &self.branch) {
                Ok(()) => return repo.git.replace_setting(&key("remote"), remote),
                Err(error) if GitFailed::is_for_an_unknown_ref(&error) => {}
                Err(cause) => {
                    let remote = remote.into();
                    trouble.get_or_insert(PullRequestError::NotFetched { remote, cause });
                }
            }
        }
        repo.git
            .remove_section(&[b"branch.", self.branch.as_slice()].concat())?;
        let remotes: Vec<BString> = repo.remotes().into_iter().map(BString::from).collect();
        let error = match trouble {
            Some(error) => error,
            None if remotes.is_empty() => PullRequestError::NoRemote,
            None => PullRequestError::NotFound {
                ref_name: self.source.clone(),
                remotes,
            },
        };
        Err(error.failed())
    }

    /// Whether the remote has commits for it that its branch lacks. False in doubt.
    pub fn has_gone_on(&self, repo: &Repo) -> bool {
        let ask = || -> Result<bool> {
            let remote = repo
                .config
                .get(Config::key("branch", &self.branch, "remote"));
            let theirs = remote.map_or(Ok(None), |remote| {
                repo.ask_remote_for(remote, self.source.as_bytes())
            })?;
            let (Some(theirs), Some(ours)) = (theirs, repo.branch_tip(&self.branch)?) else {
                return Ok(false);
            };
            Ok(!repo.has_object(theirs)? || !repo.is_ancestor(theirs, ours)?)
        };
        ask()
            .or_log("the request may have gone on")
            .unwrap_or(false)
    }
}

pub fn follows_a_request(repo: &Repo, branch: &[u8]) -> bool {
    let upstream = repo.config.get(Config::key("branch", branch, "merge"));
    upstream.is_some_and(|upstream| {
        KINDS
            .iter()
            .any(|(_, folder)| upstream.starts_with_str(folder))
    })
}

pub fn is_a_strangers(project: &Project, tree: &Worktree) -> Result<bool> {
    let by_its_branch = || {
        project
            .repo
            .branch_of(&tree.git_dir)
            .map(|branch| branch.is_some_and(|it| follows_a_request(&project.repo, &it)))
    };
    match project
        .record_of(tree)?
        .and_then(|record| record.is_a_strangers)
    {
        Some(known) => Ok(known),
        // A tree that the user has made with another tool has always had its commands.
        None if tree.path.starts_with(&project.settings.root) => by_its_branch(),
        None => Ok(false),
    }
}

pub fn set_stranger(project: &Project, tree: &Worktree, is_a_strangers: bool) -> Result<()> {
    let mut locked = project.lock_tree(tree)?;
    locked.record.is_a_strangers = Some(is_a_strangers);
    locked.save_record()
}
