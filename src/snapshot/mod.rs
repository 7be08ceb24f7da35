//! Taking a snapshot, reading one, and the [`Proof`] that a tree may go.

mod autosave;
mod capture;
mod contents;
mod fingerprints;
pub mod manifest;
mod pins;
mod proof;
pub mod retention;
mod stored;
mod take;
pub mod wip;

pub use autosave::autosave;
pub use contents::{Change, Contents, Version, View};
pub use pins::{pin_branch, unpin_wips};
pub use proof::{Proof, may_ever_go};
pub use stored::{Reason, Snapshot, find, history, latest};
pub use take::{Taken, glance, is_saved, take, take_if_needed};

/// The roles of a tree's refs. The newest snapshot, with the earlier ones in its reflog:
pub const NEWEST: &str = "snapshot";
/// The snapshot behind the last `wip:` commit or stash.
pub const PARKED: &str = "parked";
/// The last snapshot before files were deleted or reverted.
pub const BEFORE_LOSS: &str = "before-loss";
/// Commits that only a removed tree reached.
pub const HISTORY: &str = "history";
