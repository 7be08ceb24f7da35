//! What wt adds to the user's set-up, and takes away again.

pub mod git_hooks;
pub mod receipt;
pub mod start_up;
