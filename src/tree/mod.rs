//! What happens to a tree: it is made, parked, resumed, removed, restored and forgotten.
//!
//! Each file or folder below imports only from those after it.

mod actions;
mod forget;
pub mod status;

mod find;
mod reconcile;

mod create;
mod remove;
mod restore;

mod park;

mod apply;
mod setup;

pub use actions::{remove, restore};
pub use create::{NewTree, Note, create, for_branch};
pub use find::{Target, earlier_with_work, find, find_live, label, look_up, namesakes};
pub use forget::{expire, expiring, forget};
pub use park::{Obstacle, Resumed, Saved, is_parked, resume, save};
pub use reconcile::{lock, lock_within, note_absence, reconcile_all, tidy};
pub use remove::{Proof, RemoveOptions, Removed};
pub use restore::{Caveat, Outcome, Restored, copy_to};
pub use setup::set_up;
