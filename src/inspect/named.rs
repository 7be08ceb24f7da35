//! The named files of a checkout in which no other untracked file is looked at.

use anyhow::Result;

use super::{Class, Collected, Item, WorkKind};
use crate::git::Checkout;
use crate::git::index::Index;
use crate::os::files::{self, Stat};
use crate::state::{Settings, named};

/// No ignore rule counts, since an agent is known to write them.
pub(super) fn classify(
    checkout: &Checkout,
    settings: &Settings,
    index: &Index,
    found: &mut Collected,
) -> Result<()> {
    found.unseen.push(super::EVERYWHERE.into());
    for file in named::files(&checkout.repo.common)? {
        if index.get(&file).is_some() || !files::is_inside(&checkout.worktree.path, &file) {
            continue;
        }
        let full = checkout.file(&file);
        let item = match Stat::of(&full) {
            Ok(None) => Item::new(file, None, Class::Sparse),
            Ok(Some(stat)) if stat.is_file() && files::open(&full).is_err() => {
                Item::left_out(file, Some(stat), Class::Shared)
            }
            Ok(Some(stat)) if stat.is_file() && stat.size > settings.max_file_size => {
                Item::new(file, Some(stat), Class::Work(WorkKind::Large))
            }
            Ok(Some(stat)) if stat.has_content() => {
                Item::new(file, Some(stat), Class::Work(WorkKind::Untracked))
            }
            _ => continue,
        };
        found.items.push(item);
    }
    Ok(())
}
