//! Why a backup cannot be sent or pulled.

use std::path::PathBuf;

use bstr::BString;

use crate::error;
use crate::git::Oid;
use crate::text::{count, show, show_path, some_of, word};

/// A field named `destination` is as `Destination::name` gives it, with no password.
#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("there is no backup key at {}", show_path(.0))]
    NoKey(PathBuf),
    #[error("the backup key {} has no whole line `AGE-SECRET-KEY-1…` in plain ASCII", show_path(.0))]
    BadKey(PathBuf),

    #[error("backup is off in this repository")]
    Off,
    #[error(
        "this repository's own config says where backups go, and you have not yet used wt in it"
    )]
    Untrusted,
    #[error("there is no remote named {}", word(.name))]
    NoSuchRemote {
        name: BString,
        remotes: Vec<BString>,
    },
    #[error("{} is inside the repository, and would be lost with it", show_path(.0))]
    InsideTheRepository(PathBuf),
    #[error("{} cannot be the name of a branch", word(.0))]
    BadBranchName(BString),

    #[error("the folder {} is not there", show_path(.0))]
    NoFolder(PathBuf),
    #[error("cannot log in to {destination}: {cause:#}")]
    Login {
        destination: String,
        cause: anyhow::Error,
    },
    #[error("cannot reach {destination}: {cause:#}")]
    Unreachable {
        destination: String,
        cause: anyhow::Error,
    },
    #[error("{destination} refused the backup: {cause:#}")]
    Rejected {
        destination: String,
        is_on_a_branch: bool,
        cause: anyhow::Error,
    },

    #[error("it was written by a newer wt")]
    NewerFormat,
    #[error(
        "the backup on {destination} cannot be replaced: {}",
        Self::NewerFormat
    )]
    TooNewToReplace { destination: String },
    #[error("the backup {} on {destination} cannot be used: {}", show(.name), Self::NewerFormat)]
    TooNewToRead { name: BString, destination: String },
    #[error(
        "the backup {} on {destination} is damaged{}: {cause:#}",
        show(.name),
        if *.may_have_another_key { ", or has another key" } else { "" }
    )]
    Damaged {
        name: BString,
        destination: String,
        may_have_another_key: bool,
        cause: anyhow::Error,
    },

    #[error("{} on {destination} is a branch with other commits", show(.branch))]
    BranchInUse {
        branch: BString,
        destination: String,
    },
    #[error("the backup stays as it was, since {problem}")]
    UnreadableHere { problem: String },
    #[error("the backup stays as it was, since only it has the work of {}", show(.0))]
    OnlyCopy(BString),

    #[error(
        "{} has backups of several repositories, and this one has no first commit to be known by",
        show_path(.folder)
    )]
    SeveralRepositories { folder: PathBuf, first: PathBuf },
    #[error("{destination} has {}, but none for the key {}", count(*.backups, "backup"), show_path(.key))]
    OnlyOtherKeys {
        destination: String,
        backups: usize,
        key: PathBuf,
    },
    #[error("{destination} has no backup of this repository for the key {}", show_path(.key))]
    NoBackup { destination: String, key: PathBuf },
    #[error(
        "cannot take in {} from {machine}: it builds on commit {}, which neither this clone nor its remote has",
        show(.name),
        some_of(.bases.iter().map(Oid::to_string))
    )]
    MissingBases {
        name: BString,
        machine: String,
        bases: Vec<Oid>,
    },
    #[error("cannot take in {} from {machine}: {cause:#}", show(.name))]
    NotTakenIn {
        name: BString,
        machine: String,
        cause: anyhow::Error,
    },
}

pub fn is_a_newer_format(error: &anyhow::Error) -> bool {
    matches!(error::find(error), Some(BackupError::NewerFormat))
}
