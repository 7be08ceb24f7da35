//! A tree's snapshots over time: which is its last work, and which may go.
//!
//! `select` has the one answer to "which snapshot?", and `discard` the one gate for saved work.

mod attic;
mod autosave;
mod copies;
mod discard;
mod erase;
mod hidden;
mod holdings;
mod objects;
mod order;
mod retention;
pub mod room;
mod select;
mod sweep;
mod thinning;
mod worth;

pub use attic::{hide_committed_work, unshelve};
pub use autosave::{Autosaved, autosave};
pub use discard::{Ground, Objection, Part, Verdict, judge};
pub use erase::{Left, abandoned_wip, cut_off_erasures, erase, finish_erasure};
pub use hidden::hidden_edits;
pub use order::newest_first;
pub use select::{Choice, Doubt, last_work, stashes};
pub use thinning::{free_room, keep_within_budget, maintain, trim_if_due};
pub use worth::{Worth, has_been_used_since, reflog_has_own_commits, worth};
