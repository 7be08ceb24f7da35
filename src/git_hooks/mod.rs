//! wt's git hooks: their scripts, where they are installed, and what keeps them from running.

mod event;
mod files;
mod hindrance;
mod repository;
pub mod script;

use event::GitHook;
pub use hindrance::Hindrance;
pub use repository::GitHooks;
