//! Making a tree.

mod add;
mod carry;
mod error;
mod include;
mod start;

pub use add::{create, for_branch, for_request, trust};
pub use error::CreateError;
pub use start::{CreateNote, NewTree};
