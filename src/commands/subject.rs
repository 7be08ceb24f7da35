//! The tree or snapshot that a command is about.

use std::ffi::OsStr;

use anyhow::Result;
use bstr::BString;

use crate::error::failure;
use crate::git::Worktree;
use crate::os::path;
use crate::snapshot::{self, Snapshot};
use crate::state::{Project, Record};
use crate::text::{show, word};
use crate::tree::{self, Target};

pub fn bytes(argument: &Option<impl AsRef<OsStr>>) -> Option<&[u8]> {
    argument.as_ref().map(|argument| argument.as_ref().as_encoded_bytes())
}

/// What a person calls a worktree. The main checkout goes by its branch, as its folder has the project's name.
pub fn label(project: &Project, tree: &Worktree) -> BString {
    let branch = tree.is_main.then(|| project.repo.branch_of(&tree.git_dir).ok().flatten()).flatten();
    branch.unwrap_or_else(|| project.name_of(tree))
}

/// A word that names this worktree and no other, for a command that the user may paste.
pub fn argument_for(project: &Project, tree: &Worktree) -> String {
    let name = label(project, tree);
    let is_unique = tree::find_live(project, Some(&name)).is_ok_and(|found| found == *tree);
    if is_unique && !name.starts_with(b"-") { word(name) } else { word(path::bytes(&tree.path)) }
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
        let Some(prefix) = argument.filter(|text| text.len() >= 4 && text.iter().all(u8::is_ascii_hexdigit)) else {
            return Err(no_tree);
        };
        match snapshot::find(project, prefix)? {
            Some(found) => Ok(Self::Snapshot(Box::new(found))),
            None if prefix.len() < 7 => Err(no_tree),
            None => {
                Err(failure(format!("no tree or snapshot is called {}", show(prefix)), "`wt log` lists the snapshots"))
            }
        }
    }

    /// For a tree, the snapshot that holds its last saved work.
    pub fn snapshot(self, project: &Project) -> Result<Snapshot> {
        let target = match self {
            Self::Snapshot(snapshot) => return Ok(*snapshot),
            Self::Tree(target) => target,
        };
        let name = match &target {
            Target::Live(tree) => label(project, tree),
            Target::Removed(record) => record.name.0.clone(),
        };
        let nothing = || failure(format!("nothing was saved of {}", show(&name)), "`wt log` lists what was");
        let record = record_of(project, &target)?.ok_or_else(nothing)?;
        // A later snapshot is of the tree that the stash has emptied.
        if let Some(stash) = record.stashes.iter().rfind(|stash| stash.is_taken_out) {
            return Snapshot::load(&project.repo, stash.snapshot);
        }
        match target {
            Target::Live(tree) if tree.is_present() => snapshot::latest(project, &record)?,
            _ => tree::last_work(project, &record)?.map(|(snapshot, _)| snapshot),
        }
        .ok_or_else(nothing)
    }
}

pub fn record_of(project: &Project, target: &Target) -> Result<Option<Record>> {
    match target {
        Target::Live(tree) => project.record_of(tree),
        Target::Removed(record) => Ok(Some(Record::clone(record))),
    }
}
