//! Which large things a snapshot copies. Of the others it keeps the last copy, or else only a description.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use super::fingerprints::{Fingerprints, Memory};
use super::manifest::{Held, ManifestLine};
use super::things::{self, LargePart, LargeThing};
use super::{Output, Snapshot};
use crate::git::Checkout;
use crate::inspect::{Class, Inspection, Item, LARGE, Options, WorkKind, database};
use crate::name::RepoPath;
use crate::os::files::{self, Stat};
use crate::os::{self, path};
use crate::state::{Copying, Occasion, Policy, Project, Stamp};
use crate::vault::store::Store;

/// What a snapshot does not read.
#[derive(Default)]
pub struct Unread {
    /// As the snapshot is to name them, in the order of their roots.
    pub pieces: Vec<Output>,
    /// The roots of the source and the repositories among those.
    pub others: HashSet<RepoPath>,
    /// Of these, only the changed files are read.
    pub submodules: HashSet<RepoPath>,
    /// For each piece that the snapshot before did not have as a piece: its files as they were last copied.
    pub last_copies: Vec<(RepoPath, Fingerprints)>,
    /// What is known of the files that are left out, so that their next copy reads only what has changed.
    pub fingerprints: Fingerprints,
    /// The marks for source that is copied just as it was left out.
    pub caught_up: Vec<ManifestLine>,
}

impl Unread {
    pub fn has(&self, item: &Item) -> bool {
        if item.is_in_a_piece {
            Output::find(&self.pieces, item.root()).is_some()
        } else {
            item.stat.is_some() && self.others.contains(item.root())
        }
    }
}

pub struct Chooser<'a> {
    pub project: &'a Project,
    pub checkout: &'a Checkout<'a>,
    pub options: &'a Options<'a>,
    pub inspection: &'a Inspection,
    pub memory: &'a Memory,
    pub previous: Option<&'a Snapshot>,
    /// Those of the previous snapshot.
    pub pieces: &'a [Output],
    /// Those of them that are known to be as they were.
    pub unchanged: Vec<Output>,
}

impl Chooser<'_> {
    /// Also returns the names of the things of which much is to be copied.
    pub fn choose(self) -> (Unread, BTreeSet<RepoPath>) {
        let policy = self.project.policy(&self.checkout.worktree);
        let store = self.project.store();
        let mut room = self.project.settings.autosave_budget / 2;
        let mut unread = Unread::default();
        let mut copied = BTreeSet::new();
        for thing in things::large_ones(self.checkout, &policy, self.options, self.inspection) {
            let costs: Vec<u64> = thing
                .parts
                .iter()
                .map(|part| self.cost_of(part, &store))
                .collect();
            let cost = costs.iter().sum();
            if !thing.is_uncounted() && (cost == 0 || self.copies(&policy, &thing, cost, room)) {
                room = room.checked_sub(thing.room).unwrap_or(room);
                unread.caught_up.extend(self.caught_up(&thing));
                copied.extend((cost > LARGE).then_some(thing.name));
                continue;
            }
            for (part, cost) in thing.parts.iter().zip(costs) {
                if cost > 0 || thing.is_uncounted() {
                    self.leave_out(part, &store, &mut unread);
                }
            }
        }
        unread.pieces.extend(self.unchanged);
        unread.pieces.sort_by(|a, b| a.root.cmp(&b.root));
        unread.pieces.dedup_by(|a, b| a.root == b.root);
        (unread, copied)
    }

    /// Source is saved without its times, so only such a mark ties a copy to the piece that was left out.
    fn caught_up(&self, thing: &LargeThing) -> Option<ManifestLine> {
        let part = thing.parts.first().filter(|it| !it.first().is_in_a_piece)?;
        let now = part.describe();
        let mark = ManifestLine::caught_up(part.root, now.digest);
        let is_known = match Output::find(self.pieces, part.root) {
            Some(before) => before.is_left_out() && before.is_as(&now),
            None => {
                let manifest = self.previous?.manifest(self.project).ok()?;
                manifest.all(Held::CaughtUp).any(|line| *line == mark)
            }
        };
        is_known.then_some(mark)
    }

    /// The room of those of its files of which the store has no copy.
    fn cost_of(&self, part: &LargePart, store: &Store) -> u64 {
        if Output::find(&self.unchanged, part.root).is_some() {
            return 0;
        }
        let new_files = part.files().filter(|(file, stat)| {
            let known = self
                .memory
                .files
                .get(*file)
                .filter(|known| known.stat == *stat);
            !known
                .and_then(|known| known.key)
                .is_some_and(|key| store.has(key))
        });
        new_files
            .map(|(_, stat)| files::in_blocks(stat.size.max(1)))
            .sum()
    }

    fn copies(&self, policy: &Policy, thing: &LargeThing, cost: u64, room: u64) -> bool {
        let occasion = self.options.occasion;
        let first = thing.parts[0].first();
        let copying = if thing.is_at_risk {
            policy.copies_what_is_at_risk()
        } else {
            policy.copies_large(thing.kind, occasion)
        };
        // A small edit in a large folder of source is saved like any other.
        if copying == Copying::Always || !first.is_in_a_piece && cost <= LARGE {
            return true;
        }
        // Its changed files are saved in any case. Only a tree's holds commits that can go with it.
        let is_a_submodule = first.class == Class::Work(WorkKind::Submodule);
        if is_a_submodule && !policy.is_disposable {
            return false;
        }
        // Whatever writes into a checkout may replace any tracked file.
        let is_tracked = self.inspection.index.get(&first.path).is_some()
            || first.class == Class::Work(WorkKind::Conflict);
        if is_tracked
            && matches!(
                occasion,
                Occasion::Guard | Occasion::Writing | Occasion::Look
            )
        {
            return true;
        }
        let was_copied_in_this_turn = self.memory.copied_in_turn.contains(&thing.name);
        if occasion == Occasion::Hook && was_copied_in_this_turn && cost > LARGE {
            return false;
        }
        // For data and output, the reader minds the disk.
        let fills_the_disk =
            !first.is_in_a_piece && cost > files::spare_room(self.project.vault_disk()) / 2;
        let fits = thing.room <= room && !fills_the_disk;
        match copying {
            Copying::Never => false,
            Copying::OnceChanged => fits && thing.parts.iter().any(|part| self.has_changed(part)),
            Copying::WithinBudget | Copying::Always => fits,
        }
    }

    /// Whether something that an earlier snapshot saw of it has been written to or deleted. Making a file is no change.
    fn has_changed(&self, part: &LargePart) -> bool {
        let now = part.describe();
        let before = Output::find(self.pieces, part.root);
        if before.is_some_and(|before| before.is_as(&now) && before.older_copy.is_none()) {
            return false;
        }
        let was_copied = |(file, stat): (&RepoPath, Stat)| {
            self.memory
                .files
                .get(file)
                .is_some_and(|known| known.stat != stat)
        };
        if part.files().any(was_copied) {
            return true;
        }
        let (Some(before), Some(previous)) = (before, self.previous) else {
            return false;
        };
        let quiet = os::paced(Duration::from_secs(1)).as_millis() as u64;
        let was_being_made = before.modified.0.saturating_add(quiet) > previous.taken_at.0;
        if was_being_made && now.bytes > before.bytes {
            return false;
        }
        if part.first().path == part.root && part.first().is_file() {
            return !before.is_as(&now);
        }
        let is_untouched =
            |(_, stat): &(&RepoPath, Stat)| Stamp::of_file(stat.changed) <= previous.taken_at;
        (part.files().filter(is_untouched).count() as u64) < before.files
    }

    fn leave_out(&self, part: &LargePart, store: &Store, unread: &mut Unread) {
        let first = part.first();
        if let Some(work) = self.inspection.in_submodules.get(part.root) {
            unread.submodules.insert(part.root.into());
            for items in work.others.chunk_by(|a, b| a.root() == b.root()) {
                let part = LargePart::of(items[0].root(), items.iter().collect());
                unread.pieces.push(part.describe());
            }
            return;
        }
        if !first.is_in_a_piece {
            unread.others.insert(part.root.into());
        }
        let known = self.last_copy_of(part, store);
        unread.fingerprints.extend(known.clone());
        let mut piece = part.describe();
        match Output::find(self.pieces, part.root).filter(|before| before.is_in(store)) {
            Some(before) => {
                piece.holder = before.holder;
                piece.older_copy = self.time_of_copy(before);
            }
            None if !known.is_empty() => unread.last_copies.push((part.root.into(), known)),
            None => {}
        }
        // The large files in it, if there are any, were not looked for.
        if piece.is_uncounted {
            let is_inside = |other: &&Output| {
                other.root != piece.root && path::is_within(&piece.root, &other.root)
            };
            let is_unseen = |other: &&Output| {
                self.inspection
                    .item(&other.root)
                    .is_none_or(|item| item.root() == part.root)
                    && other.kind == piece.kind
                    && files::exists(&self.checkout.file(&other.root))
            };
            for other in self.pieces.iter().filter(is_inside).filter(is_unseen) {
                if other.is_in(store) {
                    let older_copy = self.time_of_copy(other);
                    unread.pieces.push(Output {
                        older_copy,
                        ..other.clone()
                    });
                }
            }
        }
        unread.pieces.push(piece);
    }

    fn time_of_copy(&self, piece: &Output) -> Option<Stamp> {
        piece
            .older_copy
            .or(self.previous.map(|previous| previous.taken_at))
    }

    /// Empty unless the store still has all that was copied of it.
    fn last_copy_of(&self, part: &LargePart, store: &Store) -> Fingerprints {
        let is_one_file = part.first().path == part.root && part.first().is_file();
        let known: Fingerprints = if is_one_file {
            let family = database::family(part.root).into_iter();
            family
                .filter_map(|file| Some((file.clone(), self.memory.files.get(&file)?.clone())))
                .collect()
        } else {
            let is_its_own = |file: &RepoPath| {
                path::is_within(part.root, file)
                    && self
                        .inspection
                        .item(file)
                        .is_none_or(|item| item.root() == part.root)
            };
            let own = self
                .memory
                .files
                .iter()
                .filter(|(file, _)| is_its_own(file));
            own.map(|(file, known)| (file.clone(), known.clone()))
                .collect()
        };
        let is_whole = known
            .values()
            .all(|it| it.key.is_some_and(|key| store.has(key)));
        if is_whole { known } else { Fingerprints::new() }
    }
}
