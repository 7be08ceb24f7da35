//! A checkout's history as steps. A step is a set of changes with one author.
//!
//! `authors` decides who owns a change.

mod analysis;
mod authors;
mod caches;
mod change;
mod difference;
mod ignored;
mod list;
mod states;
mod step;
pub mod submodules;
mod undone;

pub use analysis::Steps;
pub use change::{StepChange, StepPart};
pub use difference::changed_files;
pub use ignored::{Ignored, IgnoredFiles, Pieces};
pub use step::{Author, Step};
pub use undone::last_undo;
