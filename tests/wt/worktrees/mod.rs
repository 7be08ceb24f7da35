//! Making, entering, merging, removing and restoring trees.

mod check;
mod damaged_trees;
mod exact_restore;
mod last_work;
mod list;
mod merge;
#[cfg(target_os = "linux")]
mod merge_crashes;
mod moved_and_copied;
mod new;
mod prune;
mod pull_requests;
mod random_merges;
pub mod random_trees;
mod remove;
mod rename_and_move;
mod restore;
mod run;
mod setup;
mod switch;
