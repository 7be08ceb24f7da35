//! Hints for the errors of wt's state and the vault.

use crate::error::{Explained, hint_of};
use crate::os::path;
use crate::state::{StateError, WhyForeign};
use crate::text::{show_path, word};
use crate::vault::VaultError;

impl Explained for StateError {
    fn hint(&self) -> String {
        match self {
            Self::NoHome { variable } => format!("set HOME or {variable}"),
            Self::NewerFormat(_) => "upgrade wt; nothing was changed".into(),
            Self::DamagedFormat(_) => "delete that one file, and wt writes it anew".into(),
            Self::DamagedRecord(_) => {
                "move that file away; the tree's snapshots stay in the vault".into()
            }
            Self::DamagedId(_) => {
                "delete that one file; `wt log` still lists what was saved".into()
            }
            Self::AnotherUsers(_) => "run the command as that user".into(),
            Self::BadSetting { key, expected, .. } => format!(
                "set it to {expected}; `git config --show-origin --get-all {key}` shows where it is set"
            ),
            Self::TrackedRoot(_) => {
                "name a folder of its own: git config wt.root .worktrees".into()
            }
            Self::ForeignTree { path, reason, .. } => {
                let tree = word(path::bytes(path));
                match reason {
                    WhyForeign::LostLink => format!("mend it with: wt restore {tree}"),
                    WhyForeign::ReplacedByAFolder => format!("move that folder away, then: wt restore {tree}"),
                    WhyForeign::Unknown => "if this repository is a copy, use the original; otherwise run `git worktree repair`".into(),
                }
            }
            Self::JustRemoved { .. } => "`wt log` lists what was saved".into(),
            Self::FolderGone { name, .. } => {
                format!("bring it back with: wt restore {}", word(name))
            }
            Self::MergeAtWork { .. } => "let it finish, and then run the command again".into(),
        }
    }
}

impl Explained for VaultError {
    fn hint(&self) -> String {
        match self {
            Self::NotMounted { pointer, .. } => format!(
                "mount it; to start another vault, delete {}",
                show_path(pointer)
            ),
            Self::InsideTheRepository(_) => {
                "name another folder for vaults: git config --global wt.vault FOLDER".into()
            }
            Self::NoFolderAbove(_) => "mount its drive, or make that folder".into(),
            Self::NewerFormat(_) => "upgrade wt to get at the work in it".into(),
            Self::Lost(_) => "what was saved in it can only come from a backup".into(),
            Self::DiskFull(_) => "free some room there".into(),
            Self::SavingInside(cause) => hint_of(cause)
                .unwrap_or("to look into it: wt doctor")
                .into(),
        }
    }
}
