//! Commands that run with the user's own hooks and settings.

pub mod merging;
pub mod porcelain;
