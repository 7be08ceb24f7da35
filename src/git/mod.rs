//! The only code that speaks to git.
//!
//! Git itself writes objects, refs and the index, and decides what is ignored and how files are
//! converted. They are read in this process, with git as the fallback.

mod command;
pub mod commit;
mod config;
pub mod convert;
mod database;
pub mod graph;
pub mod ignore;
pub mod index;
pub mod index_edit;
mod index_swap;
pub mod locate;
pub mod merged;
mod oid;
pub mod pack;
mod plumbing;
pub mod program;
mod prune;
mod reflog;
pub mod refs;
pub mod remote;
mod repo;
pub mod trees;
pub mod worktree;

pub use command::{Call, without_repository_variables};
pub use config::Config;
pub use oid::{Algorithm, Hasher, Oid};
pub use plumbing::Git;
pub use repo::{Checkout, Head, Programs, Repo};
pub use worktree::Worktree;
