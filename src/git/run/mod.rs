//! Starting git.

pub mod command;
pub mod git;
pub mod login;
pub mod program;
