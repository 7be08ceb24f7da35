//! The commits that saved work builds on, and that the remote's default branch lacks.

mod checked;
mod copy_in;
mod give_back;
mod in_use;
mod unneeded;

use crate::git::{Oid, Repo};
pub use checked::lacking;
pub use copy_in::{AT_ONCE, at_hand, distrust_changed, keep, keep_and_verify};
pub use give_back::{bring_in, bring_in_whole, bring_into};
pub use in_use::{all_in_use, moved_by_undos};
pub use unneeded::{Needed, drop_from_packs, needed, sweep};

fn reaches(repo: &Repo, tip: Option<Oid>, id: Oid) -> bool {
    tip.is_some_and(|tip| tip == id || repo.is_ancestor(id, tip).unwrap_or(false))
}
