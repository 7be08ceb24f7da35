//! A tree's snapshots over time: which is its last work, and which may go.
//!
//! `select` has the one answer to "which snapshot?", and `discard` the one gate for saved work.

mod autosave;
mod copies;
mod deleted;
mod discard;
mod erase;
mod erase_trash;
mod error;
mod hidden;
mod holdings;
pub mod left_out;
mod naming;
mod order;
mod patch;
mod retention;
pub mod room;
mod search;
mod select;
mod sweep;
mod thinning;
mod ties;
mod timeline;
pub mod turns;
mod versions;
mod worth;

pub use autosave::{Autosaved, autosave};
pub use deleted::{
    deleted_around, deleted_repositories, drop_vault, news_of_deletion, vaults_left_at,
};
pub use discard::{
    ForgetPart, Ground, Objection, VaultGround, Verdict, judge, judge_purge, judge_vault,
};
pub use erase::{Remains, abandoned_wip, cut_off_erasures, erase, finish_erasure};
pub use error::HistoryError;
pub use hidden::hidden_edits;
pub use naming::name_the_present;
pub use order::{in_order, newest_first};
pub use patch::{Patch, PatchDraft, PatchSide, Stored};
pub use search::{Search, ruled_out};
pub use select::{Doubt, LastWork, is_stashed, last_work, nothing_saved, stashes};
pub use sweep::sweep_if_due;
pub use thinning::{free_room, keep_within_budget, maintain, trim_if_due};
#[cfg(test)]
pub use ties::Ties;
pub use timeline::{Point, Timeline};
pub use versions::{FoundVersions, Versions};
pub use worth::{Worth, has_been_used_since, reflog_has_own_commits, worth};
