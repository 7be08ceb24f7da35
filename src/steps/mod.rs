//! A checkout's history as steps. A step is a set of changes with one author.
//!
//! `owners` decides who owns a change.

mod change;
mod difference;
mod ignored;
mod list;
mod owners;
mod step;
mod undone;

pub use change::{Change, Part, Steps};
pub use ignored::{Ignored, IgnoredFiles, Pieces};
pub use step::{Author, Step};
pub use undone::last_undo;
