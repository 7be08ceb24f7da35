//! A marker that says that no work is parked, so that the guard and the git hooks need not start wt.
//!
//! Without it they start wt, which is always safe. `guard/shim` and the scripts in `hooks/` know its name too.

use anyhow::Result;

use super::Project;
use crate::os::lock::Lock;
use crate::os::{durable, files};

const MARKER: &str = "none-parked";
const LOCK: &str = "parking";

impl Project {
    /// Takes the marker away. It stays away at least until the lock is dropped.
    pub fn begin_parking(&self) -> Result<Lock> {
        let lock = Lock::shared(&self.lock_file(LOCK)?)?;
        files::remove_file(&self.state().join(MARKER)).map(|()| lock)
    }

    pub fn may_have_parked_work(&self) -> bool {
        files::exists(&self.state()) && !files::exists(&self.state().join(MARKER))
    }

    /// Puts the marker in place, unless `has_parked_work` says otherwise or a tree is being parked.
    pub fn mark_unless(&self, has_parked_work: impl FnOnce() -> Result<bool>) -> Result<()> {
        if self.may_have_parked_work()
            && let Some(_lock) = Lock::within(&self.lock_file(LOCK)?, std::time::Duration::ZERO)?
            && !has_parked_work()?
        {
            durable::write_unsynced(&self.state().join(MARKER), b"")?;
        }
        Ok(())
    }
}
