//! Starting git: which program, in what environment, and whether it may ask for a login.

pub mod command;
pub mod git;
pub mod login;
pub mod program;
