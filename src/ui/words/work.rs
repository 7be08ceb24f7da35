//! The words for a checkout's uncommitted work.

use super::left_out;
use crate::text::{count, show, some_of};
use crate::tree::status::Work;

/// In a few words. None if all but its commits is saved.
pub fn what_is_unsaved(work: &Work) -> Option<String> {
    match what_it_holds(work) {
        Some(what) if work.has_changed_since_its_snapshot() => Some(what),
        _ if !work.left_out.is_empty() => Some(left_out::list(&work.left_out)),
        _ if !work.changed_ignored.is_empty() => {
            Some(some_of(work.changed_ignored.iter().map(show)))
        }
        _ => None,
    }
}

/// Its uncommitted work, in a few words.
pub fn what_it_holds(work: &Work) -> Option<String> {
    Some(
        match (work.operation, work.changed_files(), work.ignored_files()) {
            (None, 0, 0) => return None,
            (None, 0, ignored) => count(ignored, "ignored file"),
            (None, changed, _) => count(changed, "file"),
            (Some(operation), 0, _) => format!("mid-{operation}"),
            (Some(operation), changed, _) => format!("{}, mid-{operation}", count(changed, "file")),
        },
    )
}
