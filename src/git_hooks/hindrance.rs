//! Why a hook of wt's would not run.

use std::fmt;
use std::path::PathBuf;

use super::event::GitHook;
use crate::text::show_path;

#[derive(Debug)]
pub enum Hindrance {
    /// `core.hooksPath` names this folder, as with husky.
    HooksPath(PathBuf),
    /// This folder of hooks is a link.
    LinkedFolder(PathBuf),
    TurnedOff,
    Replaced(GitHook),
    NotInstalled(GitHook),
    LostWt,
}

impl Hindrance {
    /// Whether `wt hooks install` would mend it.
    pub fn can_be_mended(&self) -> bool {
        matches!(
            self,
            Self::Replaced(_) | Self::NotInstalled(_) | Self::LostWt
        )
    }

    /// What to do about it, or else what wt does about it.
    pub fn advice(&self) -> &'static str {
        if self.can_be_mended() {
            "wt hooks install"
        } else {
            "here a closed terminal or a removal is saved as a snapshot, with no wip: commit that an editor could push"
        }
    }
}

impl fmt::Display for Hindrance {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::HooksPath(folder) => {
                write!(f, "core.hooksPath sends git to {}", show_path(folder))
            }
            Self::LinkedFolder(folder) => write!(
                f,
                "{} is a link to hooks that may be shared",
                show_path(folder)
            ),
            Self::TurnedOff => write!(f, "wt.hooks is false"),
            Self::Replaced(event) => write!(
                f,
                "another {} hook has taken the place of wt's",
                event.name()
            ),
            Self::NotInstalled(event) => write!(f, "{} is not installed", event.name()),
            Self::LostWt => write!(f, "the hooks cannot find wt"),
        }
    }
}
