//! The private folder that holds a repository's saved work. `docs/format.md` has the layout.

pub mod calls;
pub mod commits;
pub mod drain;
mod error;
pub mod labels;
pub mod lfs;
mod lines;
pub mod log;
pub mod notes;
pub mod packs;
pub mod pins;
pub mod place;
pub mod store;

pub use error::VaultError;
pub use labels::{About, Label, TurnEnd};
pub use store::StoreKey;
