//! Making a tree.

mod add;
mod carry;
mod include;
mod name;
mod start;

pub use add::{create, for_branch, for_request, trust};
pub use name::free_folder;
pub use start::{NewTree, Note};
