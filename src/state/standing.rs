//! How wt stands in a repository: whether it may write there, and whether the user works there.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::StateError;
use crate::error::{Explained, OrLog};
use crate::git::STATE_FOLDER;
use crate::os::{account, files};

/// In the state of a repository that only the guard has seen, such as a test suite's.
pub(super) const NOT_IN_USE: &str = "not-in-use";

/// The folder whose owner wt's state belongs to.
pub fn owners_folder(common: &Path) -> PathBuf {
    let state = common.join(STATE_FOLDER);
    if files::exists(&state) {
        state
    } else {
        common.to_owned()
    }
}

/// Whether this process is another user's than the state is. wt's files are private, so any that it made
/// would lock the owner out.
pub fn is_a_visitor(common: &Path) -> bool {
    account::is_a_stranger_in(&owners_folder(common))
}

pub fn ensure_no_visitor(common: &Path) -> Result<()> {
    if is_a_visitor(common) {
        return Err(StateError::AnotherUsers(owners_folder(common)).refused());
    }
    Ok(())
}

/// Whether wt cannot write its state at all, as in a sandbox. One unwritable folder inside the state does not
/// count: that is damage, and stops a guarded git like any failed save.
pub fn is_read_only(common: &Path) -> bool {
    is_a_visitor(common) || account::may_not_write_in(&owners_folder(common))
}

pub(super) fn is_marked_unused(common: &Path) -> bool {
    files::exists(&common.join(STATE_FOLDER).join(NOT_IN_USE))
}

/// For where a session's shell stands, a `wt` command is run, or an agent's hook fires.
pub fn note_use(common: &Path) {
    if is_marked_unused(common) {
        files::remove_file(&common.join(STATE_FOLDER).join(NOT_IN_USE))
            .or_log("the repository stays out of use");
    }
}

/// Whether wt has state here, and more than the guard has used it. Needs no open repository.
pub fn is_in_use(common: &Path) -> bool {
    files::exists(&common.join(STATE_FOLDER)) && !is_marked_unused(common)
}
