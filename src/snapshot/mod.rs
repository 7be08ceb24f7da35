//! Taking a snapshot, and reading one.

mod capture;
mod change;
mod contents;
pub mod database;
pub mod fingerprints;
mod limits;
pub mod manifest;
pub mod pins;
mod reader;
mod stored;
mod take;
pub mod wip;

pub use change::{Change, LONGEST_PAUSE};
pub use contents::{Contents, Version, View};
pub use limits::Limits;
pub use stored::{BEFORE_LOSS, HISTORY, NEWEST, PARKED, Reason, Snapshot, find, history, history_ids, latest};
pub use take::{Taken, glance, is_saved, take, take_if_needed, take_within};
