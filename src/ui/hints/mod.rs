//! The next step for each error of the core.

mod backup;
mod create;
mod git;
mod merge;
mod park;
mod remove;
mod saving;
mod state;
mod undo;
