//! Installing wt's git hooks, and telling whether git would run them.

mod event;
mod files;
mod hindrance;
mod repository;
pub mod script;

use event::GitHook;
pub use hindrance::Hindrance;
pub use repository::GitHooks;
