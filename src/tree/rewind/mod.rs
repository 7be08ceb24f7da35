//! Going back over newer work: a whole checkout by an undo or a redo, or only some files.
//!
//! Each takes a snapshot first, and the engine touches no file that this snapshot does not hold.

mod branches;
mod carry_out;

mod plan;

mod some_files;
mod take_out;

pub use carry_out::{Rewound, conclude, rehearse, rewind};
pub use plan::{Force, Goal, Plan as RewindPlan};
pub use some_files::{PutBack, put_back_files};
pub use take_out::{Moved, take_out};
