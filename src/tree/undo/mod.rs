//! Going back over newer work: one step, a whole checkout, or only some files.
//!
//! Each takes a snapshot first, and the engine touches no file that this snapshot does not hold.

mod branches;
mod carry_out;
mod error;
mod merge;
mod moment;
mod older_files;
mod plan;
mod some_files;
mod spared;
mod step;
mod step_files;
mod step_git;
mod step_ignored;
mod step_source;
mod submodule_files;
mod take_out;

pub use carry_out::{UndoOutcome, conclude, rehearse, undo};
pub use error::{UndoCommand, UndoError};
pub use plan::{Force, Goal, Stays, TakenBack, UndoPlan, Why};
pub use some_files::{PutBack, put_back_files};
pub use step::next_to_undo;
pub use take_out::{Moved, take_out};
