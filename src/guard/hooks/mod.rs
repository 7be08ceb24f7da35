//! The checks that git's own hooks run, for a git that did not pass the guard.

pub mod commit;
pub mod push;
