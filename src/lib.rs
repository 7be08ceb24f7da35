//! Git worktrees that are safe to walk away from.
//!
//! Start at `tree/remove/proof.rs` and `history/discard.rs`: they have the one decision whether a
//! tree may go, and the one whether saved work may. `docs/architecture.md` has the map. Each module
//! below imports only from those after it.

mod commands;

mod guard;

mod agents;

mod session;

mod setup;

mod ui;

mod backup;

mod tree;

mod write;

mod steps;

mod git_hooks;

mod import;

mod history;

mod snapshot;

mod inspect;

mod vault;

mod state;

mod git;

mod os;

mod error;
mod name;
mod text;

pub use commands::main;
pub use guard::{arguments, intercept};
