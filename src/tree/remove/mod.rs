//! The one way in which a tree goes: refuse, save, prove, rename it into the trash, and reap.

mod error;
mod output;
mod proof;
mod reap;
mod refuse;
mod to_trash;
mod twins;

pub use error::RemoveError;
pub use proof::Proof;
pub use reap::{AS_BLOB, reap};
pub use refuse::{RemoveOptions, refuse_early, refuse_if_in_use, users_of};
pub use to_trash::{Removed, finish, remove};
pub use twins::AS_SAVED;
