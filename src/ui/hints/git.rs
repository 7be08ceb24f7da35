//! Hints for the errors of git and the system.

use crate::error::Explained;
use crate::git::GitError;
use crate::os::lock::LockTimeout;
use crate::text::show_path;

impl Explained for GitError {
    fn hint(&self) -> String {
        match self {
            Self::NotOnPath => "install git 2.39 or later, or add its folder to PATH".into(),
            Self::NoWorkingFolder => "change to one that exists".into(),
            Self::NoRepository => {
                "change to a repository's folder, or make one with `git init`".into()
            }
            Self::DanglingGitfile(_) => {
                "run wt in the main checkout, from where it mends the link".into()
            }
            Self::UnsafeOwner(_) => "if you trust its owner, add it to git's safe.directory".into(),
            Self::Config(_) => "mend that config file".into(),
            Self::IndexChanged => "run the command again".into(),
            Self::IndexLocked { lock } => {
                format!("if no git is running there, delete {}", show_path(lock))
            }
        }
    }
}

impl Explained for LockTimeout {
    fn hint(&self) -> String {
        "let it finish, resume it if it is suspended, or end it; then run the command again".into()
    }
}
