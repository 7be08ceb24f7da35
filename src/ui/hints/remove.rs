//! Hints for the errors of removing, restoring and forgetting a tree.

use std::path::Path;

use crate::error::{Explained, OR};
use crate::os::path;
use crate::text::word;
use crate::tree::restore_repository::RestoreRepositoryError;
use crate::tree::{ForgetError, RemoveError, RestoreError};

const SEE_WHAT_IS_LEFT: &str = "`wt log` lists what is left";

impl Explained for RemoveError {
    fn hint(&self) -> String {
        match self {
            Self::MainCheckout => "name a linked tree; `wt list` shows them".into(),
            Self::HoldsWorktree { .. } => "remove or move that one first".into(),
            Self::Locked { name, .. } => format!(
                "unlock it, or save and remove anyway: wt rm --force {}",
                word(name)
            ),
            Self::InUse { name, .. } => format!(
                "stop it, or save and remove anyway: wt rm --force {}",
                word(name)
            ),
            Self::Unfinished { name } => format!("see it with: wt check {}", word(name)),
            Self::MoveToTrash(_) => {
                "nothing is lost: the tree is in place, or `wt restore` brings it back".into()
            }
        }
    }
}

impl Explained for RestoreError {
    fn hint(&self) -> String {
        match self {
            Self::JustDropped | Self::Forgotten => SEE_WHAT_IS_LEFT.into(),
            Self::PulledWorkIsGone => "to get it again: wt backup pull".into(),
            Self::BranchNameTaken { name, old_tip } => {
                let tip = old_tip.short();
                let other = word([name.as_slice(), b"-", tip.as_bytes()].concat());
                format!("give the old one another name: git branch {other} {tip}")
            }
            Self::MaybeUnmounted { .. } => {
                "mount it; if it is gone for good, run `git worktree unlock` on it first".into()
            }
            Self::PlaceTaken { copy, .. } => match copy {
                Some((snapshot, beside)) => format!(
                    "move it away, or put the work elsewhere: wt restore {} --to {}",
                    snapshot.short(),
                    word(path::bytes(beside))
                ),
                None => "move it away".into(),
            },
            Self::UnnamedFolder => "give --to a folder".into(),
            Self::FolderNotEmpty { .. } => "give --to a new folder".into(),
            Self::NotInSnapshot { .. } => "check its spelling; `wt log` names the files".into(),
        }
    }
}

impl Explained for RestoreRepositoryError {
    fn hint(&self) -> String {
        match self {
            Self::ParentIsGone { parent } => format!(
                "mount its drive, or make it: mkdir -p {}",
                word(path::bytes(parent))
            ),
            Self::PlaceTaken { anchor, beside } => {
                let copy = copy_the_files(anchor, beside.as_deref());
                format!("move it away, and try again{OR}{copy}")
            }
            Self::CannotClone { anchor, beside, .. } => {
                let copy = copy_the_files(anchor, beside.as_deref());
                format!("try again once its remote can be reached{OR}{copy}")
            }
        }
    }
}

fn copy_the_files(anchor: &Path, beside: Option<&Path>) -> String {
    format!(
        "to get the saved files: wt restore {} --to {}",
        word(path::bytes(anchor)),
        word(path::bytes(beside.unwrap_or("DIR".as_ref())))
    )
}

impl Explained for ForgetError {
    fn hint(&self) -> String {
        match self {
            Self::AlreadyForgotten => SEE_WHAT_IS_LEFT.into(),
            Self::AlsoInTheTrash { name } | Self::AlsoInAWipCommit { name } => {
                let name = word(name);
                format!(
                    "run `wt restore {name}` first, or drop all that was saved: wt forget {name}"
                )
            }
            Self::OfAnEarlierRepository { vault, .. } => {
                let vault = path::bytes(vault.as_deref().unwrap_or("VAULT".as_ref()));
                format!("to drop all of that vault: wt forget {}", word(vault))
            }
            Self::StashedAway { name } => format!(
                "nothing of it was dropped; `wt restore {}` says what is in the way",
                word(name)
            ),
            Self::Needed { name } => format!("run `wt restore {}` first", word(name)),
        }
    }
}
