//! What happens to a tree: it is made, parked, resumed, removed, reaped, restored and forgotten.

mod apply;
mod carry;
mod commands;
mod create;
mod find;
mod forget;
mod include;
mod materialise;
mod name;
mod plan;
mod reap;
mod rebuild;
mod recover;
mod remove;
mod restore;
mod save;
mod start;
mod stash;
mod trash;
mod wip;

pub use create::{NewTree, create, open_or_restore};
pub use find::{Target, find, find_live};
pub use forget::{SavedWork, expire, forget, forget_snapshot, saved_work};
pub use rebuild::last_work;
pub use recover::{lock, lock_within, tidy};
pub use remove::{RemoveOptions, Removed, remove};
pub use restore::{restore, restore_to};
pub use save::{Saved, is_parked, resume, save};
pub use trash::trash_size;
