//! Saved work, encrypted, in another repository. `docs/backup.md` has the format.
//!
//! Each file below imports only from those after it.

mod schedule;

mod pull;
mod push;
mod status;

mod adopt;
mod own_ref;
mod vet;

mod connection;
mod payload;

mod ledger;
mod left_out;
mod sealed;

mod destination;
mod index;
mod key;

mod error;

pub use destination::Destination;
pub use error::BackupError;
pub use index::Held;
pub use key::Key;
pub use ledger::{Attempt, has_been_sent, last_destination};
pub use left_out::LeftOut;
pub use pull::{Arrival, pull};
pub use push::delete;
pub use schedule::{due_in, save_and_push, send_unasked};
pub use status::{BackupStatus, BackupVerdict, status};
