//! The only code that speaks to git.
//!
//! Git itself writes objects, refs and the index, and decides what is ignored and how files are
//! converted. They are read in this process, with git as the fallback.

mod checkout;
mod command;
pub mod commit;
mod config;
mod config_edit;
pub mod convert;
mod database;
mod graph;
mod holders;
mod ignore;
pub mod index;
pub mod index_edit;
mod index_file;
mod index_swap;
pub mod locate;
mod lock_files;
pub mod login;
pub mod merge_file;
mod merged;
pub mod merging;
mod oid;
pub mod pack;
pub mod packing;
mod plumbing;
pub mod porcelain;
pub mod program;
mod prune;
mod reflog;
pub mod refs;
pub mod remake;
pub mod remote;
mod repo;
mod rewrite;
mod scratch;
mod side_repo;
pub mod stash;
pub mod transfer;
pub mod trees;
pub mod worktree;

pub use checkout::Checkout;
use command::Call;
pub use command::{without_repository_variables, without_tracing};
pub use config::Config;
pub use lock_files::STATE_FOLDER;
pub use oid::{Algorithm, Hasher, Oid};
pub use plumbing::Git;
pub use repo::{Head, Programs, Repo};
pub use side_repo::SideRepo;
pub use worktree::Worktree;
