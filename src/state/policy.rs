//! How much is saved of a tree, and of the main checkout.

use super::{Project, Settings, plain};
use crate::git::Worktree;
use crate::git::locate::is_plain;
use crate::os::path;

const LARGEST_OUTPUT_IN_MAIN: u64 = 10 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Policy {
    /// Whether wt may park it and remove it.
    pub is_disposable: bool,
    pub reach: Reach,
    /// Output or a nested repository that takes more than this in all is left out of its snapshots.
    pub largest_output: Option<u64>,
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
                largest_output: None,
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
            largest_output: Some(LARGEST_OUTPUT_IN_MAIN),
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
