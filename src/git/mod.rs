//! The only code that speaks to git.
//!
//! Git itself writes objects, refs and the index, and decides what is ignored and how files are
//! converted. They are read in this process, with git as the fallback.

pub mod as_user;
mod checkout;
mod config;
mod config_edit;
mod database;
mod error;
pub mod files;
pub mod index;
pub mod locate;
pub mod lock_files;
pub mod objects;
mod oid;
pub mod refs;
pub mod remote;
mod repo;
pub mod run;
pub mod worktree;

pub use checkout::Checkout;
pub use config::Config;
pub use error::{GitError, ObjectError};
pub use lock_files::STATE_FOLDER;
pub use oid::{Algorithm, Hasher, Oid};
pub use remote::side_repo::SideRepo;
pub use repo::{Head, Programs, Repo};
use run::command::GitCall;
pub use run::command::{GitFailed, without_repository_variables, without_tracing};
pub use run::git::Git;
pub use worktree::Worktree;
