//! What the snapshot of a removal does not copy. The rename into the trash keeps it, and takes no room.

use std::cmp::Reverse;
use std::collections::HashSet;

use bstr::BString;

use super::{Holder, Output};
use crate::git::Checkout;
use crate::inspect::{Class, Inspection, Item, Kind};
use crate::os::files;

/// Copies that take no more than this are always tried.
const TRIFLE: u64 = 1 << 20;

/// All output, and as much of the largest work as the disk has no room for. That is marked like output.
pub fn leave_to_the_trash(
    checkout: &Checkout,
    inspection: &mut Inspection,
    room: u64,
) -> Vec<Output> {
    let size_of = |item: &Item| match item.stat {
        Some(stat) if stat.is_folder() => files::disk_usage(&checkout.file(&item.path)),
        stat => stat.map_or(0, |stat| stat.size),
    };
    let is_copied = |item: &&mut Item| {
        let is_work =
            matches!(item.class, Class::Work(kind) if kind != Kind::Submodule) || item.is_ignored();
        is_work && item.stat.is_some() && item.output_root().is_none()
    };
    let mut copied: Vec<_> = inspection
        .items
        .iter_mut()
        .filter(is_copied)
        .map(|item| (size_of(item), item))
        .collect();
    copied.sort_by_key(|(size, _)| Reverse(*size));
    let room = room.max(TRIFLE);
    let mut needed: u64 = copied.iter().map(|(size, _)| files::in_blocks(*size)).sum();
    let mut work = HashSet::<BString>::new();
    for (size, item) in copied {
        if needed <= room {
            break;
        }
        needed -= files::in_blocks(size);
        item.output_root_length = Some(item.path.len());
        work.insert(item.path.clone());
    }
    let outputs = inspection.outputs().into_iter().map(|(root, items)| {
        let holder = if work.contains(root) {
            Holder::TrashForLackOfRoom
        } else {
            Holder::Trash
        };
        let stats = items
            .iter()
            .filter_map(|item| Some((&item.path, item.stat?)));
        Output {
            holder,
            ..Output::describe(root, crate::inspect::kind::by_name(root), stats)
        }
    });
    outputs.collect()
}
