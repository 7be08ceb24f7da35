//! Other repositories: cloning, pushing and fetching.
//!
//! This file finds the default branch, and fetches it within a time limit.

pub mod remake;
pub mod side_repo;
pub mod transfer;

use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use bstr::{BStr, BString, ByteSlice};
use rustix::process::{Pid, Signal};

use super::refs::branch_ref;
use super::repo::DefaultBranch;
use super::run::login::logging_in;
use super::{Config, GitCall, Oid, Repo};
use crate::git::GitFailed;
use crate::name::BranchName;
use crate::os::path;
use crate::os::spelling::folded;

const FETCH_LIMIT: Duration = Duration::from_secs(5);

pub fn tracking_ref(remote: &[u8], branch: &[u8]) -> BString {
    [b"refs/remotes/", remote, b"/", branch].concat().into()
}

impl DefaultBranch {
    pub fn is(&self, branch: &[u8]) -> bool {
        self.name.as_ref().is_some_and(|name| {
            name == branch || self.ignores_case && folded(name) == folded(branch)
        })
    }

    pub fn remote_tip(&self, repo: &Repo) -> Result<Option<Oid>> {
        self.remote
            .as_ref()
            .zip(self.name.as_ref())
            .map_or(Ok(None), |(remote, name)| {
                repo.resolve(tracking_ref(remote, name))
            })
    }

    /// Where it is on the remote, then here.
    pub fn tips(&self, repo: &Repo) -> Result<Vec<Oid>> {
        let local = self
            .name
            .as_ref()
            .map_or(Ok(None), |name| repo.branch_tip(name))?;
        let mut tips: Vec<Oid> = self.remote_tip(repo)?.into_iter().chain(local).collect();
        tips.dedup();
        Ok(tips)
    }
}

impl Repo {
    pub fn remotes(&self) -> Vec<&BStr> {
        let mut remotes = self.config.subsections("remote");
        remotes.retain(|remote| {
            self.config
                .get(Config::key("remote", remote, "url"))
                .is_some()
        });
        let preferred = self.config.get("checkout.defaultremote");
        remotes.sort_by_key(|remote| (Some(*remote) != preferred, *remote != "origin"));
        remotes
    }

    pub fn default_branch(&self) -> &DefaultBranch {
        self.default_branch.get_or_init(|| {
            let remote = self.remotes().first().map(|remote| BString::from(*remote));
            let name = remote
                .as_ref()
                .and_then(|remote| self.remote_head(remote))
                .or_else(|| self.guess_default(remote.as_ref()));
            DefaultBranch {
                name,
                remote,
                ignores_case: self.git.ignores_case,
            }
        })
    }

    fn remote_head(&self, remote: &[u8]) -> Option<BranchName> {
        let target = self
            .symbolic_target(&tracking_ref(remote, b"HEAD"))
            .ok()??;
        target
            .strip_prefix(tracking_ref(remote, b"").as_slice())
            .map(BranchName::from)
    }

    fn guess_default(&self, remote: Option<&BString>) -> Option<BranchName> {
        let current = self.branch_of(&self.common).ok().flatten();
        let usual = ["main", "master", "trunk"].map(BranchName::from);
        let bare = if self.main.is_none() {
            current.clone()
        } else {
            None
        };
        let names = bare
            .into_iter()
            .chain(self.config.get("init.defaultbranch").map(BranchName::from))
            .chain(usual);
        let exists = |name: BString| self.resolve(name).is_ok_and(|tip| tip.is_some());
        let mut names = names.filter(|name| {
            remote.is_some_and(|remote| exists(tracking_ref(remote, name)))
                || exists(branch_ref(name))
        });
        names.next().or(current)
    }

    /// Fetches the remote's default branch, and returns its name and tip. The branch `also` comes along if it exists.
    pub fn fetch_default(&self, remote: &[u8], also: Option<&[u8]>) -> Result<(BranchName, Oid)> {
        let deadline = Instant::now() + FETCH_LIMIT;
        if let Some(name) = self.remote_head(remote) {
            match self.fetch_until(remote, &name, also, deadline) {
                // The remote may have renamed it.
                Err(error) if GitFailed::is_for_an_unknown_ref(&error) => {}
                fetched => return Ok((name, fetched?)),
            }
        }
        let listing = within(
            self.remote_call(["ls-remote", "--symref", "--"])
                .arg(path::os(remote))
                .arg("HEAD"),
            deadline,
        )?;
        let named = listing
            .lines()
            .find_map(|line| {
                line.strip_prefix(b"ref: refs/heads/")?
                    .strip_suffix(b"\tHEAD")
            })
            .map(BranchName::from);
        let name = named
            .or_else(|| self.default_branch().name.clone())
            .context("it has no default branch")?;
        let tip = self.fetch_until(remote, &name, also, deadline)?;
        self.git
            .call(["symbolic-ref"])
            .arg(path::os(&tracking_ref(remote, b"HEAD")))
            .arg(path::os(&tracking_ref(remote, &name)))
            .run()?;
        Ok((name, tip))
    }

    pub fn fetch_branch(&self, remote: &[u8], branch: &[u8]) -> Result<Oid> {
        self.fetch_until(remote, branch, None, Instant::now() + FETCH_LIMIT)
    }

    /// Where a ref of a remote's is now.
    pub fn ask_remote_for(&self, remote: &[u8], name: &[u8]) -> Result<Option<Oid>> {
        let call = self
            .remote_call(["ls-remote", "--"])
            .args([path::os(remote), path::os(name)]);
        within(call, Instant::now() + FETCH_LIMIT)?
            .fields()
            .next()
            .map(Oid::parse)
            .transpose()
    }

    /// A remote's URL may be a relative path, which git takes from the folder that it runs in.
    fn remote_call<const N: usize>(&self, args: [&str; N]) -> GitCall {
        self.git.call(args).starting_in(self.anchor())
    }

    fn fetch_until(
        &self,
        remote: &[u8],
        branch: &[u8],
        also: Option<&[u8]>,
        deadline: Instant,
    ) -> Result<Oid> {
        let tracking = tracking_ref(remote, branch);
        let refspec = [b"+", branch_ref(branch).as_slice(), b":", &tracking].concat();
        // A plain refspec fails if the branch is missing, and a pattern does not.
        let also = also.map(|name| {
            [
                b"+",
                branch_ref(name).as_slice(),
                b"*:",
                &tracking_ref(remote, name),
                b"*",
            ]
            .concat()
        });
        // With no refmap, a mirror's own refspec cannot move local branches.
        let options = [
            "--quiet",
            "--no-tags",
            "--no-prune",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--refmap=",
            "--",
        ];
        within(
            self.remote_call(["fetch"])
                .args(options)
                .args([path::os(remote), path::os(&refspec)])
                .args(also.as_deref().map(path::os)),
            deadline,
        )?;
        self.resolve(tracking)?.context("the fetch brought nothing")
    }
}

fn within(call: GitCall, deadline: Instant) -> Result<Vec<u8>> {
    logging_in(call, |call| until(call, deadline))
}

/// Runs a call, and ends it with all that it has started when the time is up.
fn until(call: &GitCall, deadline: Instant) -> Result<Vec<u8>> {
    let child = call.spawn()?;
    let group = Pid::from_child(&child);
    let (done, finished) = mpsc::channel();
    std::thread::Builder::new().spawn(move || done.send(child.wait_with_output()))?;
    match finished.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
        Ok(output) => call.check(output?),
        Err(_) => {
            // On SIGTERM git removes its lock files.
            let _ = rustix::process::kill_process_group(group, Signal::TERM);
            if finished.recv_timeout(Duration::from_millis(300)).is_err() {
                let _ = rustix::process::kill_process_group(group, Signal::KILL);
            }
            bail!("no answer in {} seconds", FETCH_LIMIT.as_secs())
        }
    }
}
