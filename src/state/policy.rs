//! All that differs between the snapshots of a tree and those of the main checkout or a plain folder.

use super::{Project, Settings, plain};
use crate::git::Worktree;
use crate::git::locate::is_plain;
use crate::os::path;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Policy {
    /// Whether wt may park it and remove it.
    pub is_disposable: bool,
    pub reach: Reach,
}

/// What a saved file is to the user. A cache is never saved. When room is short, the last gives way first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FileKind {
    Source,
    Data,
    Output,
}

impl FileKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Data => "data",
            Self::Output => "output",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Source, Self::Data, Self::Output]
            .into_iter()
            .find(|kind| kind.name() == name)
    }
}

/// Why a checkout is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Occasion {
    /// No snapshot is taken.
    #[default]
    Look,
    /// The user has asked for one.
    Save,
    /// The tree is about to go.
    Deletion,
    SessionEnd,
    /// Before a guarded git command.
    Guard,
    /// Before or after wt writes into it.
    Writing,
    /// Its changes are to go to another tree.
    Carry,
    TurnStart,
    /// Any other hook of an agent's.
    Hook,
    Autosave,
}

/// Whether a snapshot copies a large thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Copying {
    Never,
    /// Within the budget, if an earlier snapshot saw it otherwise.
    OnceChanged,
    /// If it fits into half of the budget, beside the smaller ones.
    WithinBudget,
    /// Only the disk bounds it.
    Always,
}

/// Which files a snapshot has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// And those that an agent's edit tool has named.
    Tracked,
    NotIgnored,
    Everything,
}

impl Policy {
    pub fn of(settings: &Settings, checkout: &Worktree) -> Self {
        if !checkout.is_main {
            return Self {
                is_disposable: true,
                reach: Reach::Everything,
            };
        }
        let is_too_wide = is_plain(&checkout.git_dir) && !plain::is_whole(&checkout.git_dir);
        let reach = if is_too_wide || path::holds_home(&checkout.path) {
            Reach::Tracked
        } else if settings.main {
            Reach::Everything
        } else {
            Reach::NotIgnored
        };
        Self {
            is_disposable: false,
            reach,
        }
    }

    /// "Large files" in `docs/what-is-kept.md`. What is not large is in every snapshot.
    pub fn copies_large(&self, kind: FileKind, occasion: Occasion) -> Copying {
        use {FileKind::*, Occasion::*};
        match (kind, occasion) {
            (_, Save | Deletion) | (Source, Carry) => Copying::Always,
            (_, SessionEnd) | (Source, Look | Writing) if self.is_disposable => Copying::Always,
            _ if self.is_disposable => Copying::WithinBudget,
            (Source, _) | (Data, TurnStart | Guard) => Copying::WithinBudget,
            (Data, Autosave | SessionEnd) => Copying::OnceChanged,
            (Data | Output, _) => Copying::Never,
        }
    }

    /// The same for what a command is about to delete or overwrite.
    pub fn copies_what_is_at_risk(&self) -> Copying {
        if self.is_disposable {
            Copying::Always
        } else {
            Copying::WithinBudget
        }
    }

    /// How many files of one folder are looked at. A folder with more is left out.
    pub fn most_files(&self, kind: FileKind, occasion: Occasion) -> usize {
        let is_a_check = self.is_disposable && occasion == Occasion::Look;
        match kind {
            _ if is_a_check || self.copies_large(kind, occasion) == Copying::Always => usize::MAX,
            FileKind::Source => 100_000,
            FileKind::Data | FileKind::Output => 20_000,
        }
    }
}

impl Project {
    pub fn policy(&self, checkout: &Worktree) -> Policy {
        Policy::of(&self.settings, checkout)
    }

    /// Whether autosave, the guard and agents' hooks are at work in a checkout.
    pub fn protects(&self, checkout: &Worktree) -> bool {
        !checkout.is_main || self.settings.main && self.is_in_use
    }
}
