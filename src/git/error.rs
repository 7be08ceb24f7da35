//! What can go wrong in finding and using a repository.

use std::path::PathBuf;

use super::Oid;
use crate::text::show_path;

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("git is not on PATH")]
    NotOnPath,
    #[error("the current folder is gone")]
    NoWorkingFolder,
    #[error("not inside a git repository")]
    NoRepository,
    #[error("{} names a repository that is not there", show_path(.0))]
    DanglingGitfile(PathBuf),
    #[error("{0:#}")]
    UnsafeOwner(anyhow::Error),
    #[error("{0:#}")]
    Config(anyhow::Error),
    #[error("git changed the index meanwhile")]
    IndexChanged,
    #[error("git's index is locked")]
    IndexLocked { lock: PathBuf },
}

/// An object that could not be read. It has no hint, since only the caller knows where to get one.
#[derive(Debug, thiserror::Error)]
pub enum ObjectError {
    #[error("git's object {0} is missing")]
    Missing(Oid),
    #[error("{cause:#}")]
    Walk {
        /// The ids in git's complaint.
        named: Vec<Oid>,
        cause: anyhow::Error,
    },
}

impl ObjectError {
    pub(super) fn of_a_walk(cause: anyhow::Error) -> Self {
        let complaint = format!("{cause:#}");
        let words = complaint.split(|letter: char| !letter.is_ascii_hexdigit());
        let named = words.filter_map(|word| Oid::parse(word.as_bytes()).ok());
        Self::Walk {
            named: named.collect(),
            cause,
        }
    }

    pub fn is_about(&self, id: Oid) -> bool {
        match self {
            Self::Missing(missing) => *missing == id,
            Self::Walk { named, .. } => named.contains(&id),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_walk_is_about_the_ids_that_git_names() {
        let id = Oid::parse(&[b'a'; 40]).unwrap();
        let other = "b".repeat(40);
        let table = [
            (format!("bad object {id}"), true),
            (format!("Could not read {id}; parents of {other}"), true),
            (format!("bad object {other}"), false),
        ];
        for (complaint, is_about_it) in table {
            let error = ObjectError::of_a_walk(anyhow::Error::msg(complaint));
            assert_eq!(error.is_about(id), is_about_it);
        }
    }
}
