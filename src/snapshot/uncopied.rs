//! What the snapshot of a removal does not copy. The rename into the trash keeps it, and takes no room.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::limits::TRIFLE;
use super::things::LargePart;
use super::{Holder, Output};
use crate::git::Checkout;
use crate::inspect::{Class, Inspection, Item, WorkKind};
use crate::name::RepoPath;
use crate::os::files;

/// All output and large data, and as much of the largest other work as the disk has no room for.
pub fn leave_to_the_trash(
    checkout: &Checkout,
    inspection: &mut Inspection,
    room: u64,
) -> Vec<Output> {
    let size_of = |item: &Item| match item.stat {
        Some(stat) if stat.is_folder() => files::disk_usage(&checkout.file(&item.path)),
        stat => stat.map_or(0, |stat| stat.size),
    };
    let pieces = inspection
        .outputs()
        .into_iter()
        .map(|(root, items)| LargePart::of(root, items).describe());
    let small_data: HashSet<RepoPath> = pieces
        .filter(Output::is_small_data)
        .map(|it| it.root)
        .collect();
    let is_copied = |item: &&mut Item| {
        let is_work = matches!(item.class, Class::Work(kind) if kind != WorkKind::Submodule)
            || item.is_ignored();
        is_work
            && item.stat.is_some()
            && item
                .output_root()
                .is_none_or(|root| small_data.contains(root))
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
    let mut work = HashSet::<RepoPath>::new();
    for (size, item) in copied {
        if needed <= room {
            break;
        }
        needed -= files::in_blocks(size);
        item.root_length = item.path.len();
        item.is_in_a_piece = true;
        work.insert(item.path.clone());
    }
    let mut in_the_trash = Vec::new();
    for (root, items) in inspection.outputs() {
        let part = LargePart::of(root, items);
        let mut piece = part.describe();
        if work.contains(root) {
            piece.holder = Holder::TrashForLackOfRoom;
            piece.bytes = size_of(part.first());
        } else if small_data.contains(root) {
            continue;
        } else {
            piece.holder = Holder::Trash;
        }
        in_the_trash.push(piece);
    }
    in_the_trash
}
