//! How one state of a tree follows from the one before it.

use anyhow::Result;
use bstr::ByteSlice;

use super::{Contents, Version, database};
use crate::git::Repo;
use crate::os::path;

/// Snapshots of one `rm -rf` are no more than this many seconds apart.
pub const LONGEST_PAUSE: u64 = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Grew,
    /// Files were deleted or reverted, among other things.
    Lost,
    /// Files were deleted, and nobody wrote anything but logs.
    OnlyDeleted,
    /// Programs wrote their logs and databases.
    OnlyLogs,
}

/// Whether programs write such a file by themselves, so that it is no sign of anybody at work.
fn is_log(path: &[u8]) -> bool {
    let name = path::last_part(path);
    name.split_str(".").skip(1).any(|ending| matches!(ending, b"log" | b"out" | b"pid"))
        || path::folders_above(path).any(|folder| matches!(path::last_part(folder), b"log" | b"logs"))
        || database::main_of(path) != path
}

pub(super) fn between(repo: &Repo, before: &Contents, after: &Contents) -> Result<Change> {
    let (mut old, mut new) = (before.view(repo)?, after.view(repo)?);
    let mut has_worked = before.head != after.head || before.staged != after.staged;
    let (mut has_deleted, mut has_reverted, mut has_deleted_source) = (false, false, false);
    let (mut has_logged, mut has_deleted_logs, mut has_perhaps_worked) = (false, false, false);
    for path in old.paths().union(&new.paths()) {
        let (was, is, committed) = (old.version(path)?, new.version(path)?, new.at_head(path)?);
        let is_in_a_new_commit = committed != old.at_head(path)?;
        let is_stored = matches!(is, Some(Version::Stored { .. })) && !after.files.contains_key(*path);
        let is_a_log = committed.is_none() && is_log(path) && (is.is_none() || is_stored || was.is_some());
        let is_precious = path::last_part(path).starts_with(b".env") || path.contains_str(".git/");
        match (was, is) {
            _ if was == is => {}
            (Some(_), None) if is_in_a_new_commit => {}
            (Some(_), None) if is_a_log => has_deleted_logs = true,
            (Some(was), None) => {
                has_deleted = true;
                has_deleted_source |= matches!(was, Version::Git(_));
            }
            _ if is_a_log || is_stored && database::is_named_like_one(path) => has_logged = true,
            _ if is_stored && committed.is_none() && !is_precious => has_perhaps_worked = true,
            (None, _) if committed.is_none() && path.ends_with(b".log") => has_perhaps_worked = true,
            _ => {
                has_worked = true;
                has_reverted |= was.is_some() && is == committed && !is_in_a_new_commit;
            }
        }
    }
    // Beside a deletion of source, a new log is no work, and nor is an ignored file that is written.
    has_worked |= has_perhaps_worked && !has_deleted_source;
    // A log that is rotated goes as another is written, and so do the side files of a database that is closed.
    has_deleted |= has_deleted_logs && !has_logged;
    Ok(match (has_deleted, has_worked) {
        (true, false) => Change::OnlyDeleted,
        (false, false) if has_logged => Change::OnlyLogs,
        _ if has_deleted || has_reverted => Change::Lost,
        _ => Change::Grew,
    })
}
