//! What wt keeps: settings, one record a tree, locks and the store. `docs/format.md` has the layout.

mod ids;
pub mod notices;
mod project;
mod record;
mod records;
mod settings;
pub mod store;
mod tree;
pub mod user;

pub use project::{Access, Project};
pub use record::{Raw, Record, Removal, Stash, Step, Wip};
pub use settings::{Cleanup, Mode, Settings};
pub use tree::Tree;

/// The version of all that wt stores. A newer one is never read or written.
pub const FORMAT: u32 = 1;
