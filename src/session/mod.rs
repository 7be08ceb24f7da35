//! Sessions, their end, and the keeper that outlives them. `docs/saving.md` describes them.

pub mod after_command;
pub mod before_command;
pub mod deferred;
mod deletion_notice;
mod ending;
mod entering;
mod exit;
mod keeper;
mod keeper_lock;
pub mod open_tree;
mod presence;
pub mod previous;
mod register;
pub mod shells;
mod upgrade;
mod wake;

pub use deletion_notice::post_if_deleted;
pub use ending::{Listener, finish};
pub use entering::{
    enter, is_occupied_by_another, join, join_or_watch, occupy, sessions_in, stop_watching, watch,
};
pub use exit::{ShellKind, exit};
pub use keeper::keep;
pub use keeper_lock::stop_keeper;
pub use register::{VARIABLE, current, forget_all};
pub use upgrade::{upgrade, upgrade_for};
pub use wake::{ensure_keeper, replace_keeper, wake_keeper};
