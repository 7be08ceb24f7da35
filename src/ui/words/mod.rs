//! The words for what the core has done.

pub mod changes;
pub mod deleted_repository;
mod git_commands;
pub mod labels;
pub mod last_turn;
pub mod left_out;
mod other_checkout;
pub mod restored;
mod saved;
pub mod undone;
mod work;

pub use git_commands::{git_in, way_past_strays};
pub use saved::{buried, lifted, removed, resumed, saved, unchecked};
pub use work::{what_is_unsaved, what_it_holds};
