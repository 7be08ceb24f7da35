//! Hints for the errors of backups.

use crate::backup::BackupError;
use crate::error::{Explained, hint_of};
use crate::os::path;
use crate::text::{show, some_of, word};

impl Explained for BackupError {
    fn hint(&self) -> String {
        match self {
            Self::NoKey(_) => "copy yours there from your other machine, or name it in WT_BACKUP_KEY; `wt backup on` makes a new one".into(),
            Self::BadKey(_) => "put your copy of the key there; wt never overwrites that file".into(),
            Self::Off => "turn it on: wt backup on".into(),
            Self::Untrusted => "if you trust that: wt backup push".into(),
            Self::NoSuchRemote { remotes, .. } => {
                let advice = "give a remote, a git URL, or a folder: wt backup on ~/backups";
                let remotes = some_of(remotes.iter().map(show));
                if remotes.is_empty() {
                    advice.into()
                } else {
                    format!("this repository has {remotes}; {advice}")
                }
            }
            Self::InsideTheRepository(_) => "name a folder elsewhere, best on another drive".into(),
            Self::BadBranchName(_) => "use one such as wt-backup".into(),
            Self::NoFolder(_) => "mount its drive, or make it again: wt backup on".into(),
            Self::Login { .. } => "wt never asks for a password: use a credential helper or ssh-agent, and try again".into(),
            Self::Unreachable { .. } => "check the address and the network, then try again".into(),
            Self::Rejected { is_on_a_branch: true, .. } => "name a branch that you may push and force, or another place".into(),
            Self::Rejected { destination, .. } => format!(
                "if it takes only branches: wt backup on {} --branch wt-backup",
                word(destination)
            ),
            Self::NewerFormat | Self::TooNewToReplace { .. } | Self::TooNewToRead { .. } => "upgrade wt; nothing was changed".into(),
            Self::Damaged { .. } => "on the machine that sent it: wt backup push".into(),
            Self::BranchInUse { destination, .. } => format!(
                "name a new one: wt backup on {} --branch wt-backup",
                word(destination)
            ),
            Self::UnreadableHere { .. } => "to look into it: wt doctor".into(),
            Self::OnlyCopy(_) => "bring that back first: wt backup pull".into(),
            Self::SeveralRepositories { first, .. } => format!(
                "name one of its folders: wt backup pull {}",
                word(path::bytes(first))
            ),
            Self::OnlyOtherKeys { .. } => "put the key of the machine that sent yours there, or name it in WT_BACKUP_KEY".into(),
            Self::NoBackup { .. } => "check the key; give the DEST and any --branch that `wt backup on` was given".into(),
            Self::MissingBases { .. } => "fetch that commit from a clone that has it, and pull again; or on that machine: git fetch && wt backup push".into(),
            Self::NotTakenIn { cause, .. } => hint_of(cause)
                .unwrap_or("nothing of it was kept; on the machine that sent it: wt backup push")
                .into(),
        }
    }
}
