//! What wt keeps: settings, one record a tree, locks and the trash. `docs/format.md` has the layout.

pub mod clock;
pub mod conversation;
mod error;
mod here;
mod identify;
pub mod ignored;
mod locked;
pub mod named;
pub mod notices;
mod owner;
pub mod parking;
pub mod plain;
mod policy;
mod project;
pub mod questions;
mod record;
mod records;
mod settings;
mod stamp;
pub mod standing;
mod trash;
mod tree_id;
pub mod unsent;
pub mod usage;
pub mod user;

pub use error::{StateError, WhyForeign};
pub use identify::Whereabouts;
pub use locked::LockedTree;
pub use owner::{DeletedBranch, Owner};
pub use policy::{Copying, FileKind, Occasion, Policy, Reach};
pub use project::{Access, Project};
pub use record::{
    Life, Merging, Move, Moving, Noted, Pulled, Purpose, Record, Removal, Rename, Stash, StepKey,
    Turn, TurnId, UndoRecord, Wip,
};
pub use records::LOOKED;
pub use settings::{Cleanup, Mode, Settings, VaultSetting};
pub use stamp::Stamp;
pub use trash::TrashDir;
pub use tree_id::TreeId;
pub use unsent::Urgency;

/// The version of the state, its records and the vault. An older one is imported, and a newer one never read.
pub const FORMAT: u32 = 3;
