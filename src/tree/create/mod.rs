//! Making a tree.

mod add;
mod carry;
mod include;
mod name;
mod start;

pub use add::{create, for_branch};
pub use start::{NewTree, Note};
