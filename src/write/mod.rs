//! The one engine that writes work back into a checkout.
//!
//! [`plan`] decides what becomes of each path, and changes nothing. [`WritePlan::stage`] does all that takes
//! room. [`Staged::commit`] records the job and carries it out; after a crash, [`finish`] does.

mod fate;
mod git_state;
mod index;
mod job;
pub mod materialise;
mod plan;
mod request;
mod run;
mod swap;

pub use fate::Newer;
pub use job::Left;
pub use plan::{WritePlan, plan};
pub use request::{Extent, WriteRequest};
pub use run::{end, ensure_held, finish, is_private};
