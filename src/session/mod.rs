//! Sessions, their end, and the keeper that outlives them. `docs/sessions.md` tells the story.

mod ending;
mod entering;
pub mod errands;
mod keeper;
mod keeper_lock;
mod presence;
mod register;
pub mod shells;
mod upgrade;
mod wake;

pub use ending::{Listener, finish};
pub use entering::{
    enter, is_occupied_by_another, join, join_or_watch, occupy, sessions_in, stop_watching, watch,
};
pub use keeper::keep;
pub use keeper_lock::stop_keeper;
pub use register::{VARIABLE, current, forget_all};
pub use upgrade::{upgrade, upgrade_for};
pub use wake::{ensure_keeper, replace_keeper, wake_keeper};
