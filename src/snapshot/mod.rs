//! Taking a snapshot, and reading one.

mod capture;
mod change;
pub mod compare;
mod contents;
mod copy;
mod draft;
pub mod fingerprints;
mod glance;
mod limits;
mod lists;
pub mod manifest;
mod output;
pub mod pins;
mod reader;
mod reading;
pub mod refs;
mod stored;
mod take;
mod uncopied;
pub mod wip;

pub use change::{Change, LONGEST_PAUSE};
pub use contents::{Contents, Version, View};
pub use copy::Copier;
pub use glance::{glance, is_saved};
pub use limits::Limits;
pub use lists::Keys;
pub use output::{Holder, Output};
pub use refs::{BEFORE_LOSS, HISTORY, NEWEST, PARKED, history, history_ids, latest};
pub use stored::{Reason, Snapshot, find};
pub use take::{
    Taken, take, take_if_needed, take_quickly, take_quickly_if_needed, take_with_these, take_within,
};
