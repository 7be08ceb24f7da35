//! What wt keeps: settings, one record a tree, locks, the store and the trash. `docs/format.md` has the layout.

pub mod clock;
mod here;
mod identify;
pub mod ignored;
mod labels;
mod locked;
pub mod notices;
mod owner;
mod parking;
mod policy;
mod project;
pub mod questions;
pub mod raw;
mod record;
mod records;
mod settings;
mod stamp;
pub mod standing;
pub mod store;
mod trash;
mod tree_id;
mod unsent;
mod usage;
pub mod user;

pub use identify::Whereabouts;
pub use labels::{About, Label};
pub use locked::LockedTree;
pub use owner::{DeletedBranch, Owner};
pub use policy::{Policy, Reach};
pub use project::{Access, Project};
pub use raw::Raw;
pub use record::{
    Life, Merging, Move, Moving, Noted, Pulled, Purpose, Record, Removal, Rename, Rewind, Stash,
    Turn, Wip,
};
pub use records::LOOKED;
pub use settings::{Cleanup, Mode, Settings};
pub use stamp::Stamp;
pub use store::StoreKey;
pub use trash::TrashDir;
pub use tree_id::TreeId;
pub use unsent::Urgency;

/// The version of the state and its records. Each snapshot has one of its own.
/// An older one is always read, and a newer one never.
pub const FORMAT: u32 = 1;
