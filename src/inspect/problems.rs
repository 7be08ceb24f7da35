//! What could not be read or saved. One bad file must not keep the others from being saved.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;

use crate::error::Explained;
use crate::os::files::{self, Trouble};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileProblem {
    cause: String,
    /// The file or folder that it concerns, if that is known.
    pub path: Option<PathBuf>,
    pub is_for_lack_of_room: bool,
}

impl From<anyhow::Error> for FileProblem {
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
pub struct Problems(pub Vec<FileProblem>);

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
    pub fn add(&mut self, more: impl IntoIterator<Item = FileProblem>) {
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
        let error = InspectError {
            first: first.clone(),
            others: others.len(),
        };
        Err(error.failed())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}{}", .first.cause, and_more(*.others))]
pub struct InspectError {
    first: FileProblem,
    others: usize,
}

fn and_more(others: usize) -> String {
    match others {
        0 => String::new(),
        _ => format!(" (and {others} more)"),
    }
}
