//! File events. Where there are none to be had, `watch` says so and the caller polls.

use std::path::Path;

use super::system;
pub use super::system::{FileEvent, REPORTS_WRITES_TO_OPEN_FILES, reports_every_write};

pub struct Watcher(Option<system::Watcher>);

impl Watcher {
    /// `report` is called on another thread. `shares` is a folder that all of the user's watchers have in common.
    pub fn new(shares: &Path, report: impl Fn(FileEvent) + Send + 'static) -> Self {
        Self(if super::polling_is_forced() {
            None
        } else {
            system::Watcher::new(shares, report).ok()
        })
    }

    /// Asks for events of the names in a folder. False if changes there could go unreported.
    pub fn watch(&self, folder: &Path) -> bool {
        let is_watched = self
            .0
            .as_ref()
            .is_some_and(|watcher| super::files::optional(watcher.watch(folder)).is_ok());
        is_watched && !system::is_shared(folder)
    }

    pub fn unwatch_all_under(&self, root: &Path) {
        if let Some(watcher) = &self.0 {
            watcher.unwatch_all_under(root);
        }
    }
}
