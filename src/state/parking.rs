//! A marker that says that no work is parked, so that the guard and the git hooks need not start wt.
//!
//! Without it they start wt, which is always safe. `guard/shim` and the scripts in `hooks/` know its name too.

use anyhow::Result;

use super::Project;
use crate::os::lock::Lock;
use crate::os::{durable, files};

const MARKER: &str = "none-parked";
const LOCK: &str = "parking";

/// Takes the marker away. It stays away at least until the lock is dropped.
pub fn begin(project: &Project) -> Result<Lock> {
    let lock = Lock::shared(&project.lock_file(LOCK)?)?;
    files::remove_file(&project.state().join(MARKER)).map(|()| lock)
}

pub fn may_have_parked_work(project: &Project) -> bool {
    files::exists(&project.state()) && !files::exists(&project.state().join(MARKER))
}

/// Puts the marker in place, unless `has_parked_work` says otherwise or a tree is being parked.
pub fn mark_unless(
    project: &Project,
    has_parked_work: impl FnOnce() -> Result<bool>,
) -> Result<()> {
    if may_have_parked_work(project)
        && let Some(_lock) = Lock::within(&project.lock_file(LOCK)?, std::time::Duration::ZERO)?
        && !has_parked_work()?
    {
        durable::write_unsynced(&project.state().join(MARKER), b"")?;
    }
    Ok(())
}
