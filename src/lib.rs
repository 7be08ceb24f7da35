//! Git worktrees that are safe to walk away from.
//!
//! Start at `snapshot/proof.rs`: it has the one decision whether a tree may go. Each module below
//! imports only from those after it.

pub mod commands;

pub mod guard;
pub mod hooks;

pub mod session;

pub mod tree;

pub mod snapshot;

pub mod inspect;

pub mod state;

pub mod git;
pub mod os;

pub mod error;
pub mod text;
