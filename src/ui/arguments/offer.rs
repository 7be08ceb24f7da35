//! What completion and the picker offer for an argument.

use anyhow::Result;
use bstr::{BString, ByteSlice};
use clap_complete::engine::{ArgValueCandidates, CompletionCandidate};

use crate::os::path;
use crate::os::time::Time;
use crate::state::{Access, Owner, Project};
use crate::text::{ago, show};
use crate::{history, tree};

/// More ids than this would bury the names.
const SNAPSHOTS_OFFERED: usize = 100;

/// What an argument may name.
#[derive(Clone, Copy)]
pub enum Offer {
    Trees,
    RemovedTrees,
    Branches,
    /// Branches and tags, with the remote's name where they have one.
    Revisions,
    Snapshots,
    /// The word for the present state.
    Now,
}

pub fn offering(offers: &'static [Offer]) -> ArgValueCandidates {
    ArgValueCandidates::new(move || {
        let Ok(project) = Project::here(Access::Automatic) else {
            return Vec::new();
        };
        let found = offers
            .iter()
            .flat_map(|offer| offer.candidates(&project).unwrap_or_default());
        found
            .map(|(value, help)| CompletionCandidate::new(path::os(&value)).help(Some(help.into())))
            .collect()
    })
}

impl Offer {
    pub fn candidates(self, project: &Project) -> Result<Vec<(BString, String)>> {
        let repo = &project.repo;
        let now = Time::now();
        Ok(match self {
            Self::Trees => {
                let main = repo
                    .main_worktree()
                    .map(|main| (tree::label(project, &main), "main checkout".into()));
                let linked = repo
                    .linked_worktrees()?
                    .into_iter()
                    .map(|tree| (project.name_of(&tree), "tree".into()));
                linked.chain(main).collect()
            }
            Self::RemovedTrees => {
                let owners = project.owners()?.into_iter();
                let mut removed: Vec<_> = owners
                    .filter_map(|owner| Some((owner.gone_since()?, owner)))
                    .collect();
                removed.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
                let describe = |(time, owner): (Time, Owner)| {
                    let how = owner.elsewhere().map_or("removed".into(), |pulled| {
                        format!("pulled from {}", pulled.machine)
                    });
                    (
                        owner.name().0.clone(),
                        format!("{how} {}", ago(now.since(time))),
                    )
                };
                removed.into_iter().map(describe).collect()
            }
            Self::Branches => {
                let refs = repo.git.refs(&["refs/heads", "refs/remotes"])?;
                let branch = |name: &BString| match name.strip_prefix(b"refs/remotes/") {
                    Some(rest) => rest
                        .split_once_str("/")
                        .map(|(remote, name)| (name.into(), format!("branch on {}", show(remote)))),
                    None => Some((name.strip_prefix(b"refs/heads/")?.into(), "branch".into())),
                };
                refs.iter()
                    .filter_map(|(name, _)| branch(name))
                    .filter(|(name, _): &(BString, _)| name != "HEAD")
                    .collect()
            }
            Self::Revisions => {
                let refs = repo
                    .git
                    .refs(&["refs/heads", "refs/remotes", "refs/tags"])?;
                refs.iter()
                    .filter_map(|(name, _)| {
                        Some((name.splitn_str(3, "/").nth(2)?.into(), String::new()))
                    })
                    .collect()
            }
            Self::Now => vec![("now".into(), "the present state".into())],
            Self::Snapshots => {
                let owners = project.owners()?;
                let newest = history::newest_first(project, &owners)?
                    .into_iter()
                    .take(SNAPSHOTS_OFFERED);
                let help = |owner: &Owner, time| {
                    format!("{}, {}", show(owner.name()), ago(now.since(time)))
                };
                newest
                    .map(|(owner, snapshot)| {
                        (snapshot.id.short().into(), help(owner, snapshot.time))
                    })
                    .collect()
            }
        })
    }
}
