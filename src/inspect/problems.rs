//! What could not be read or saved. One bad file must not keep the others from being saved.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;

use crate::error::failure;
use crate::os::files::{self, Trouble};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Problem {
    cause: String,
    /// The file or folder that it concerns, if that is known.
    pub path: Option<PathBuf>,
    pub is_for_lack_of_room: bool,
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        Self {
            cause: format!("{error:#}"),
            path: error
                .downcast_ref::<Trouble>()
                .map(|trouble| trouble.path.clone()),
            is_for_lack_of_room: files::is_for_lack_of_room(&error),
        }
    }
}

#[derive(Clone, Default)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    /// A file that went away while it was being read is no problem.
    pub fn or_note<T>(&mut self, result: Result<T>) -> Option<T> {
        match result {
            Ok(value) => return Some(value),
            Err(error) if files::is_gone(&error) => {}
            Err(error) => self.0.push(error.into()),
        }
        None
    }

    /// Adds those that are new.
    pub fn add(&mut self, more: impl IntoIterator<Item = Problem>) {
        self.0.extend(more);
        let mut seen = HashSet::new();
        self.0.retain(|problem| seen.insert(problem.clone()));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn ensure_none(&self) -> Result<()> {
        let Some((first, others)) = self.0.split_first() else {
            return Ok(());
        };
        let more = if others.is_empty() {
            String::new()
        } else {
            format!(" (and {} more)", others.len())
        };
        Err(failure(
            format!("{}{more}", first.cause),
            "the tree stays as it is; mend that, then run the command again",
        ))
    }
}
