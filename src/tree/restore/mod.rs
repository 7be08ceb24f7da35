//! Putting saved work back, wherever the tree is now.

mod bring_back;
mod copy;
mod error;
mod outcome;
mod prepare;
mod put_back;
mod refill;

pub use bring_back::bring_back;
pub use copy::copy_to;
pub use error::RestoreError;
pub use outcome::{Caveat, RestoreOutcome, Restored};
pub use put_back::{
    after_mending, from_another_clone, from_gone, in_place, register_again, restore_branch,
};
