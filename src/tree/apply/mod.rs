//! Writing saved work into a folder: an empty one, or a tree that may hold newer work.

mod fate;
pub mod materialise;
mod plan;
mod write;

pub use plan::{Extent, Plan, plan};
pub use write::carry_out;
