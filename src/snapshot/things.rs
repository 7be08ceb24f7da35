//! The large things of a checkout. Each is copied whole or left out whole.

use std::collections::BTreeMap;

use bstr::{BStr, ByteSlice};

use super::Output;
use crate::git::Checkout;
use crate::git::locate::linked_git_dir;
use crate::inspect::{Class, Inspection, Item, LARGE, Options, WorkKind, crowded_folders};
use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::path;
use crate::state::{FileKind, Policy, Stamp};

/// All that has one root: a file, a database, a repository, or the smaller files of a folder.
pub struct LargePart<'i> {
    pub root: &'i BStr,
    /// The one that stands for it is first.
    pub items: Vec<&'i Item>,
    /// The files of a repository.
    inside: Vec<(RepoPath, Stat)>,
    is_uncounted: bool,
}

/// One part, or all those of a crowded folder.
pub struct LargeThing<'i> {
    pub name: RepoPath,
    pub kind: FileKind,
    pub parts: Vec<LargePart<'i>>,
    /// What a copy takes on disk.
    pub room: u64,
    pub is_at_risk: bool,
}

/// Whether it is a folder of which a snapshot copies all. Another tree of this repository has snapshots of its own.
pub fn is_a_repository_to_copy(checkout: &Checkout, item: &Item) -> bool {
    let git_dirs = || checkout.repo.common.join("worktrees");
    matches!(
        item.class,
        Class::Work(WorkKind::NestedRepository | WorkKind::Submodule) | Class::IgnoredRepository
    ) && linked_git_dir(&checkout.file(&item.path))
        .is_none_or(|git_dir| git_dir.parent() != Some(&git_dirs()))
}

impl<'i> LargePart<'i> {
    pub fn of(root: &'i BStr, items: Vec<&'i Item>) -> Self {
        Self {
            root,
            is_uncounted: items.iter().any(|item| item.is_unread),
            items,
            inside: Vec::new(),
        }
    }

    pub fn first(&self) -> &'i Item {
        self.items[0]
    }

    pub fn files(&self) -> impl Iterator<Item = (&RepoPath, Stat)> {
        let own = self
            .items
            .iter()
            .filter_map(|item| Some((&item.path, item.stat?)));
        let inside = self.inside.iter().map(|(file, stat)| (file, *stat));
        own.chain(inside).filter(|(_, stat)| stat.has_content())
    }

    fn bytes(&self) -> u64 {
        self.files().map(|(_, stat)| stat.size).sum()
    }

    /// As a piece that nobody holds.
    pub fn describe(&self) -> Output {
        let first = self.first();
        let mut piece = Output::describe(self.root, first.kind, self.files());
        piece.top_length = first.top_length.min(self.root.len());
        piece.is_uncounted = self.is_uncounted;
        // Of files that were not looked at, only their folder's time tells.
        if let Some(stat) = first.stat.filter(|_| self.is_uncounted) {
            piece.modified = piece.modified.max(Stamp::of_file(stat.modified));
        }
        piece
    }
}

impl LargeThing<'_> {
    pub fn is_uncounted(&self) -> bool {
        self.parts.iter().any(|part| part.is_uncounted)
    }
}

/// Those at risk first, and then the smallest.
pub fn large_ones<'i>(
    checkout: &Checkout,
    policy: &Policy,
    options: &Options,
    inspection: &'i Inspection,
) -> Vec<LargeThing<'i>> {
    let mut by_root: BTreeMap<(&BStr, bool), Vec<&Item>> = BTreeMap::new();
    for item in &inspection.items {
        let is_a_file = item.is_file() && item.class != Class::Cache;
        if is_a_file || item.is_in_a_piece || is_a_repository_to_copy(checkout, item) {
            by_root
                .entry((item.root(), item.is_in_a_piece))
                .or_default()
                .push(item);
        }
    }
    let crowded = crowded_folders(&inspection.ignored);
    let mut by_name: BTreeMap<(RepoPath, FileKind), Vec<LargePart>> = BTreeMap::new();
    for ((root, is_a_piece), items) in by_root {
        let mut part = LargePart::of(root, items);
        let first = part.first();
        if !is_a_piece && !first.is_file() {
            let most = options.most_files(policy, root, first.kind);
            // Whoever copies it reports what cannot be read.
            part.inside =
                files::everything_up_to(&checkout.worktree.path, root, most).unwrap_or_default();
            part.inside.sort_by(|a, b| a.0.cmp(&b.0));
            part.is_uncounted = part.inside.len() > most;
        }
        let is_one_of_a_crowd = is_a_piece
            && !part.is_uncounted
            && first.top_length == root.len()
            && crowded.contains(path::parent(root))
            && part.bytes() <= LARGE;
        let name = if is_one_of_a_crowd {
            path::join(path::parent(root), b"*")
        } else {
            root.into()
        };
        by_name.entry((name, first.kind)).or_default().push(part);
    }
    by_name.retain(|_, parts| {
        parts.iter().any(|part| part.is_uncounted)
            || parts.iter().map(LargePart::bytes).sum::<u64>() > LARGE
    });
    let paths_at_risk = path::Footprint::of(options.paths_at_risk.iter().map(|it| it.as_bytes()));
    let mut things: Vec<LargeThing> = by_name
        .into_iter()
        .map(|((name, kind), parts)| LargeThing {
            name,
            kind,
            room: parts
                .iter()
                .flat_map(LargePart::files)
                .map(|(_, stat)| files::in_blocks(stat.size))
                .sum(),
            is_at_risk: parts.iter().any(|part| paths_at_risk.touches(part.root)),
            parts,
        })
        .collect();
    things.sort_by_key(|thing| (!thing.is_at_risk, thing.room));
    things
}
