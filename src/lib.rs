//! Git worktrees that are safe to walk away from.
//!
//! Start at `snapshot/proof.rs`: it has the one decision whether a tree may go. Each module below
//! imports only from those after it.

mod commands;

mod guard;
mod hooks;

mod session;

mod tree;

mod report;

mod snapshot;

mod inspect;

mod state;

mod git;
mod os;

mod error;
mod text;

pub use commands::main;
pub use guard::{arguments, intercept};
