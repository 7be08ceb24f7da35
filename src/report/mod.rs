//! The terminal, the log, and the words for what the core has done.

pub mod logging;
mod progress;
mod saved;
pub mod terminal;

pub use progress::Progress;
pub use saved::{buried, lifted, removed, resumed, saved, unchecked};
