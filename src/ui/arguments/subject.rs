//! The tree or snapshot that a command is about.

use std::ffi::OsStr;

use anyhow::Result;

use super::time::TypedTime;
use crate::error::{failure, refusal};
use crate::git::Worktree;
use crate::history::{self, LastWork};
use crate::os::path;
use crate::snapshot::{self, Snapshot};
use crate::state::{Owner, Project};
use crate::text::{show, word};
use crate::tree::{self, Goal, Target, label};

pub fn bytes(argument: &Option<impl AsRef<OsStr>>) -> Option<&[u8]> {
    argument
        .as_ref()
        .map(|argument| argument.as_ref().as_encoded_bytes())
}

/// A word that names this worktree and no other, for a command that the user may paste.
pub fn argument_for(project: &Project, tree: &Worktree) -> String {
    let name = label(project, tree);
    let is_unique = tree::find_live(project, Some(&name)).is_ok_and(|found| found == *tree);
    if is_unique && !name.starts_with(b"-") {
        word(name)
    } else {
        word(path::bytes(&tree.path))
    }
}

/// The meaning of `TREE | ID`.
pub enum Subject {
    Tree(Target),
    Snapshot(Box<Snapshot>),
}

impl Subject {
    /// A tree called `cafe` wins over a snapshot whose id starts so.
    pub fn find(project: &Project, argument: Option<&[u8]>) -> Result<Self> {
        let no_tree = match tree::find(project, argument) {
            Ok(target) => return Ok(Self::Tree(target)),
            Err(error) => error,
        };
        let Some(prefix) =
            argument.filter(|text| text.len() >= 4 && text.iter().all(u8::is_ascii_hexdigit))
        else {
            return Err(no_tree);
        };
        match snapshot::find(project, prefix)? {
            Some(found) => Ok(Self::Snapshot(Box::new(found))),
            None if prefix.len() < 7 => Err(no_tree),
            None => Err(failure(
                format!("no tree or snapshot is called {}", show(prefix)),
                "`wt log` lists the snapshots",
            )),
        }
    }

    /// Like [`Self::find`], for a command that is after saved work.
    pub fn with_work(project: &Project, argument: Option<&[u8]>) -> Result<Self> {
        Ok(match Self::find(project, argument)? {
            Self::Tree(target) => {
                Self::Tree(tree::earlier_with_work(project, &target, argument)?.unwrap_or(target))
            }
            snapshot => snapshot,
        })
    }

    /// The checkout that it is, or that it was taken of.
    pub fn target(&self, project: &Project) -> Result<Target> {
        match self {
            Self::Tree(target) => Ok(target.clone()),
            Self::Snapshot(snapshot) => {
                let id = snapshot.id.short();
                let orphan = || {
                    failure(
                        format!("the tree of snapshot {id} was forgotten"),
                        format!("wt diff {id}"),
                    )
                };
                Target::of(
                    project,
                    project.owner(snapshot.tree_id)?.ok_or_else(orphan)?,
                )
            }
        }
    }

    /// The state that it stands for, with an `--at`.
    pub fn goal(&self, at: Option<TypedTime>) -> Result<Goal> {
        match (self, at) {
            (Self::Tree(_), None) => Ok(Goal::LastStep),
            (Self::Tree(_), Some(time)) => Ok(Goal::At(time.end)),
            (Self::Snapshot(snapshot), None) => Ok(Goal::Snapshot(snapshot.clone())),
            (Self::Snapshot(_), Some(_)) => Err(failure(
                "an id and --at each name a snapshot",
                "leave one of them out",
            )),
        }
    }

    /// For a tree and a time, its newest snapshot by then.
    pub fn at(self, project: &Project, at: Option<TypedTime>) -> Result<Self> {
        let Goal::At(moment) = self.goal(at)? else {
            return Ok(self);
        };
        let target = self.target(project)?;
        let history = target.owner(project)?.map_or(Ok(Vec::new()), |owner| {
            snapshot::history(project, owner.id())
        })?;
        let cause = format!(
            "{} has no snapshot from that time or before",
            show(target.name(project))
        );
        let found = history
            .into_iter()
            .find(|snapshot| snapshot.was_taken_by(moment));
        found
            .map(|found| Self::Snapshot(found.into()))
            .ok_or_else(|| refusal(cause, "`wt log` lists the snapshots"))
    }

    /// For a tree, its last work.
    pub fn work(self, project: &Project) -> Result<LastWork> {
        let target = match self {
            Self::Snapshot(snapshot) => return LastWork::of(project, *snapshot),
            Self::Tree(target) => target,
        };
        let work = match target.owner(project)? {
            Some(Owner::Tree(record)) => history::last_work(project, &record)?,
            Some(Owner::Branch(branch)) => snapshot::latest(project, branch.id)?
                .map(|only| LastWork::of(project, only))
                .transpose()?,
            None => None,
        };
        work.ok_or_else(|| history::nothing_saved(&target.name(project)))
    }
}
