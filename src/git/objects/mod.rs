//! Git's objects: reading and making commits and trees, walking the history, and moving packs.

pub mod commit;
pub mod graph;
pub mod holders;
pub mod merge_file;
pub mod merged;
pub mod pack;
pub mod packing;
pub mod prune;
pub mod rewrite;
pub mod trees;
