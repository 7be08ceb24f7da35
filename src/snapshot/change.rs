//! How one state of a tree follows from the one before it.

use anyhow::Result;
use bstr::ByteSlice;

use super::{ChangeKind, Contents, Output, Version};
use crate::inspect::{database, kind};
use crate::os::path;
use crate::state::Project;
use crate::vault::store::Store;

/// Snapshots of one `rm -rf` are no more than this many seconds apart.
pub const LONGEST_PAUSE: u64 = 600;

fn is_log(path: &[u8]) -> bool {
    kind::is_log(path) || kind::is_editor_state(path) || database::main_of(path) != path
}

/// Whether `new` has no file that `old` lacks, and fewer.
fn is_what_is_left_of(store: &Store, old: &Output, new: &Output) -> bool {
    let files = |output: &Output| output.listed_files(store).ok()?;
    new.files < old.files
        && files(old)
            .zip(files(new))
            .is_some_and(|(old, new)| new.0.iter().all(|line| old.0.binary_search(line).is_ok()))
}

/// What the differences between two states show.
#[derive(Default)]
struct Signs {
    has_worked: bool,
    /// An ignored file or a new log was written.
    has_perhaps_worked: bool,
    has_reverted: bool,
    has_logged: bool,
    has_deleted: bool,
    has_deleted_source: bool,
    has_deleted_logs: bool,
    /// This and the next are about whole pieces.
    has_lost_output: bool,
    has_lost_a_log: bool,
}

impl Signs {
    fn kind(&self) -> ChangeKind {
        // Beside a deletion of source, a new log is no work, and nor is an ignored file that is written.
        let has_worked = self.has_worked || self.has_perhaps_worked && !self.has_deleted_source;
        // Output goes with every build. That is a loss only as what may be the start of an `rm -rf`.
        let has_lost_output = self.has_lost_output && !has_worked;
        let has_deleted_logs = self.has_deleted_logs || self.has_lost_a_log && !has_worked;
        // A log that is rotated goes as another is written, and so do the side files of a database that is closed.
        let has_deleted =
            self.has_deleted || has_lost_output || has_deleted_logs && !self.has_logged;
        match (has_deleted, has_worked) {
            (true, false) => ChangeKind::OnlyDeleted,
            (false, false) if self.has_logged => ChangeKind::OnlyLogs,
            _ if has_deleted || self.has_reverted => ChangeKind::Lost,
            _ => ChangeKind::Grew,
        }
    }
}

pub(super) fn between(
    project: &Project,
    before: &Contents,
    after: &Contents,
) -> Result<ChangeKind> {
    let [before, after] = &Contents::with_small_data(&project.store(), [before, after]);
    let mut old = before.view(&project.repo)?;
    let mut new = after.view(&project.repo)?;
    let mut signs = Signs {
        has_worked: before.head != after.head || before.staged != after.staged,
        ..Signs::default()
    };
    for path in old.paths().union(&new.paths()) {
        if !new.has_seen(path)? {
            continue;
        }
        let was = old.version(path)?;
        let is = new.version(path)?;
        let committed = new.at_head(path)?;
        let is_in_a_new_commit = committed != old.at_head(path)?;
        let is_stored =
            matches!(is, Some(Version::Stored { .. })) && !after.files.contains_key(*path);
        let is_a_log =
            committed.is_none() && is_log(path) && (is.is_none() || is_stored || was.is_some());
        let is_precious = path::last_part(path).starts_with(b".env") || path.contains_str(".git/");
        match (was, is) {
            _ if was == is => {}
            (Some(_), None) if is_in_a_new_commit || after.has_output_at(path) => {}
            (Some(_), None) if is_a_log => signs.has_deleted_logs = true,
            (Some(was), None) => {
                signs.has_deleted = true;
                signs.has_deleted_source |= matches!(was, Version::Git(_));
            }
            _ if is_a_log || is_stored && database::is_named_like_one(path) => {
                signs.has_logged = true
            }
            _ if is_stored && committed.is_none() && !is_precious => {
                signs.has_perhaps_worked = true
            }
            (None, _) if committed.is_none() && path.ends_with(b".log") => {
                signs.has_perhaps_worked = true
            }
            _ => {
                signs.has_worked = true;
                signs.has_reverted |= was.is_some() && is == committed && !is_in_a_new_commit;
            }
        }
    }
    let mut lost: Vec<&Output> = before
        .outputs
        .iter()
        .filter(|old| !after.has_output_at(&old.root) && !kind::is_editor_state(&old.root))
        .collect();
    // A piece that has become small, or has been copied at last, is not lost.
    let paths_now = new.paths();
    let paths_now = path::Footprint::of(paths_now.iter().map(|file| file.as_bytes()));
    lost.retain(|old| !paths_now.touches(&old.root));
    for new in &after.outputs {
        match Output::find(&before.outputs, &new.root) {
            Some(old) if old.is_as(new) => {}
            Some(old) if is_what_is_left_of(&project.store(), old, new) => lost.push(old),
            _ if is_log(&new.root) || database::is_named_like_one(&new.root) => {
                signs.has_logged = true
            }
            _ => signs.has_perhaps_worked = true,
        }
    }
    signs.has_lost_output = lost.iter().any(|old| !is_log(&old.root));
    signs.has_lost_a_log = lost.iter().any(|old| is_log(&old.root));
    Ok(signs.kind())
}
