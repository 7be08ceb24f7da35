//! The words for what the core has done.

pub mod elsewhere;
pub mod forgotten;
mod git_commands;
pub mod labels;
pub mod last_turn;
pub mod left_out;
pub mod restored;
pub mod rows;
mod saved;
pub mod undone;

pub use git_commands::{git_in, way_past_strays};
pub use saved::{buried, lifted, removed, resumed, saved, unchecked};
