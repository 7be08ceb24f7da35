//! Parking a tree's work in a `wip:` commit or a stash, and resuming it.

mod obstacle;
mod put_in;
mod save;
pub mod stash;
pub mod wip;

pub use obstacle::Obstacle;
pub use put_in::{drop_stash_entry, finish_applying, put_in};
pub use save::{Resumed, Saved, is_parked, park, resume, save};
pub use stash::Afterwards;
