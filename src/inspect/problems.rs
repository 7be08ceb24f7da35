//! What could not be read or saved. One bad file must not keep the others from being saved.

use std::collections::HashSet;

use anyhow::Result;

use crate::error::failure;
use crate::os::files;

#[derive(Default)]
pub struct Problems(Vec<String>);

impl Problems {
    /// A file that went away while it was being read is no problem.
    pub fn or_note<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.0.extend((!files::is_gone(&error)).then(|| format!("{error:#}")))).ok()
    }

    /// Adds those that are new.
    pub fn add(&mut self, more: impl IntoIterator<Item = String>) {
        self.0.extend(more);
        let mut seen = HashSet::new();
        self.0.retain(|problem| seen.insert(problem.clone()));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn ensure_none(&self) -> Result<()> {
        let Some((first, others)) = self.0.split_first() else { return Ok(()) };
        let more = if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
        Err(failure(format!("{first}{more}"), "the tree stays as it is; mend that, then run the command again"))
    }
}

impl IntoIterator for Problems {
    type Item = String;
    type IntoIter = std::vec::IntoIter<String>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
