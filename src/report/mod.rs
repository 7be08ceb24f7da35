//! The terminal, the log, and the words for what the core has done.

mod git_commands;
pub mod left_out;
pub mod logging;
mod progress;
mod saved;
pub mod terminal;

pub use git_commands::{git_in, way_past_strays};
pub use progress::Progress;
pub use saved::{buried, lifted, removed, resumed, saved, unchecked};
