//! The terminal, the log, and the words for what the core has done.

pub mod logging;
mod progress;
pub mod terminal;

pub use progress::Progress;
