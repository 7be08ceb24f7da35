//! Parking a tree's work in a `wip:` commit or a stash, and resuming it.

mod as_commit;
mod error;
mod in_play;
mod lift;
mod obstacle;
mod put_in;
mod resume;
mod save;
pub mod stash;
pub mod stray;
mod stray_note;
mod unasked;
pub mod wip;

pub use error::ParkError;
pub use in_play::{buried_wips, incoming_wips, note_if_none_is_parked};
pub use lift::{Lifted, LiftedWork, lift_from, lift_in};
pub use obstacle::Obstacle;
pub use put_in::{PutIn, PutInScope, conclude as conclude_restore, drop_stash_entry, put_in};
pub use resume::{Resumed, is_parked, refuse_under_git, resume};
pub use save::{Saved, park, parks, save};
pub use unasked::{Parking, Stillness, WATCHED_FOR, park_if_still};
