//! Taking a snapshot, and reading one.

mod amend;
mod capture;
mod change;
pub mod compare;
mod comparer;
mod contents;
mod edits;
mod error;
pub mod fingerprints;
mod glance;
mod keys;
mod large;
mod limits;
mod lists;
mod lost_records;
pub mod manifest;
mod noting;
mod output;
pub mod pins;
mod reader;
mod reading;
mod save;
mod stored;
mod take;
mod things;
mod uncopied;
mod unseen;
pub mod wip;

pub use crate::vault::log::ChangeKind;
pub use amend::Amendment;
pub use change::LONGEST_PAUSE;
pub use contents::{Contents, Version, View};
pub use edits::{Blobs, Differ};
pub use error::SnapshotError;
pub use glance::{glance, ignored_since, is_saved, look};
pub use keys::{CopyKey, Keys};
pub use limits::Limits;
pub use lost_records::{rebuild_record, rebuild_records};
pub use noting::{note_repository, notice_losses};
pub use output::{Holder, Output};
pub use save::{Draft, save, write_lists};
pub use stored::{Reason, Snapshot, find, history, history_ids, history_of, latest};
pub use take::{
    Taken, take, take_at_hook, take_if_needed, take_on, take_quickly, take_quickly_if_needed,
    take_with_these, take_within,
};
