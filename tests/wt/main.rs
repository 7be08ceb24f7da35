//! Tries the built `wt` from outside, with real git, real shells and real terminals.

#[macro_use]
mod lab;

mod agents;
mod backup;
mod code;
mod getting_started;
mod git;
mod saving;
mod undo;
mod vault;
mod worktrees;
