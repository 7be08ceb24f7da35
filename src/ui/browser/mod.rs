//! What `wt log -i` shows.

pub mod steps;
pub mod view;
