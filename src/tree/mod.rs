//! What happens to a tree: making, renaming, merging, parking, resuming, undoing, removing, restoring and forgetting.
//!
//! Each file or folder below imports only from those after it.

mod actions;
mod forget;
mod merge;
pub mod prune;

pub mod status;
mod take_off;

mod create;
mod earlier;
mod find;
mod reconcile;

mod rename;
mod way_back;

mod restore;

mod remove;

mod park;

mod setup;

mod activity;
mod base;
mod name;
pub mod pull_request;
pub mod restore_repository;
pub mod undo;

pub use actions::{finish_move, finish_undo, remove, restore};
pub use base::base_of;
pub use create::{CreateError, CreateNote, NewTree, create, for_branch, for_request, trust};
pub use earlier::list_earlier_work;
pub use find::{FindError, Target, earlier_with_work, find, find_live, label, look_up, namesakes};
pub use forget::{ForgetError, expire, expiring, forget};
pub use merge::{MergeError, MergeOptions, Merged, merge};
pub use name::NameError;
pub use park::{
    Lifted, LiftedWork, Obstacle, ParkError, Parking, Resumed, Saved, Stillness, WATCHED_FOR,
    buried_wips, incoming_wips, is_parked, note_if_none_is_parked, park_if_still, parks,
    refuse_under_git, resume, save, stray,
};
pub use pull_request::{PullRequest, is_a_strangers};
pub use reconcile::{lock, lock_within, note_absence, reconcile_all, tidy};
pub use remove::{Proof, RemoveError, RemoveOptions, Removed};
pub use rename::{RenameError, rename};
pub use restore::{Caveat, RestoreError, RestoreOutcome, Restored, copy_to};
pub use restore_repository::{Missing, StandIn, revive};
pub use setup::{UserCommandError, set_up};
pub use take_off::{
    Exposed, Resumes, Unchecked, just_buried, lift_after_commit, lift_newest, resume_for_git,
    take_off, take_off_unchecked,
};
pub use undo::{
    Force, Goal, PutBack, Stays, TakenBack, UndoOutcome, UndoPlan, Why, next_to_undo,
    put_back_files, rehearse, undo,
};
pub use way_back::SetAsideError;
