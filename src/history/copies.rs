//! The rules for keeping copies of data and output. A history is newest first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use anyhow::Result;

use super::select;
use crate::name::RepoPath;
use crate::os::files;
use crate::snapshot::{ChangeKind, CopyKey, Holder, Output, Reason, Snapshot};
use crate::state::{FileKind, Project, Record, Stamp};
use crate::vault::About;
use crate::vault::labels;

/// The copies of one checkout's data and output that stay in the store.
#[derive(Debug, Default)]
pub struct Copies {
    /// Those of its last saved state, and the data of its named snapshots. They are outside the budget.
    pub needed: Vec<(FileKind, CopyKey)>,
    /// As far as the budget has room.
    pub spare: Vec<(Rank, CopyKey)>,
    /// The places of the snapshots that hold something from before it was last deleted.
    pub before_deletions: HashSet<usize>,
    /// The place of each snapshot that has a new version of some data, and how many have followed that version.
    pub with_new_data: HashMap<usize, usize>,
}

/// The order in which copies give way to the budget: the greatest first. Snapshots go only after all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub kind: FileKind,
    /// False if the user saved it, or if it is from just before a step that deleted or overwrote it.
    is_ordinary: bool,
    is_large: bool,
    last_seen: Reverse<Stamp>,
}

impl Rank {
    fn of(piece: &Output, is_ordinary: bool, last_seen: Stamp) -> Self {
        Self {
            kind: piece.kind,
            is_ordinary,
            is_large: piece.is_large(),
            last_seen: Reverse(last_seen),
        }
    }
}

/// What the rules depend on, of one snapshot.
#[derive(Clone, Debug, Default)]
struct CopyFacts {
    /// Neighbours that have the same list share it.
    pieces: Rc<Vec<Output>>,
    stamp: Stamp,
    is_named: bool,
    is_saved: bool,
    is_the_guards: bool,
    only_deleted: bool,
    /// If a turn or a command began in this state: the place of the snapshot in which it ended.
    end_of_step: Option<usize>,
}

impl CopyFacts {
    fn copy_of(&self, root: &[u8]) -> Option<CopyKey> {
        Output::find(&self.pieces, root)?.copy()
    }

    /// Its pieces that have a copy which `other` does not have.
    fn beyond<'f>(&'f self, other: &'f Self) -> impl Iterator<Item = (&'f Output, CopyKey)> {
        let pieces = if Rc::ptr_eq(&self.pieces, &other.pieces) {
            &[]
        } else {
            self.pieces.as_slice()
        };
        with_copies(pieces).filter(|(piece, copy)| other.copy_of(&piece.root) != Some(*copy))
    }
}

fn with_copies(pieces: &[Output]) -> impl Iterator<Item = (&Output, CopyKey)> {
    pieces.iter().filter_map(|it| Some((it, it.copy()?)))
}

/// What holds the tree's present data and output.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Present {
    Trash,
    /// The newest snapshot, and this one if the tree is being deleted.
    Snapshots(Option<usize>),
}

pub fn of(project: &Project, record: &Record, history: &[Snapshot]) -> Result<Copies> {
    if history.iter().all(|it| it.lists.output.is_none()) {
        return Ok(Copies::default());
    }
    let facts = facts(project, record, history)?;
    Ok(choose(&facts, present(project, record, history)?))
}

fn facts(project: &Project, record: &Record, history: &[Snapshot]) -> Result<Vec<CopyFacts>> {
    let mut all: Vec<CopyFacts> = Vec::new();
    for (n, snapshot) in history.iter().enumerate() {
        let pieces = match (all.last(), snapshot.lists.output) {
            (Some(newer), key) if key == history[n - 1].lists.output => newer.pieces.clone(),
            (_, Some(key)) if project.store().has(key) => Rc::new(snapshot.outputs(project)?),
            _ => Rc::default(),
        };
        let is_the_guards = snapshot.is_the_guards(record);
        all.push(CopyFacts {
            pieces,
            stamp: snapshot.stamp,
            is_named: false,
            is_saved: snapshot.reason == Reason::Save.name()
                || record.claimed.contains(&snapshot.id),
            is_the_guards,
            only_deleted: snapshot.change == ChangeKind::OnlyDeleted,
            // Where no keeper runs, nothing marks a guarded command's end.
            end_of_step: n.checked_sub(1).filter(|_| is_the_guards),
        });
    }
    let place_at = |moment: Stamp| history.partition_point(|it| it.stamp > moment);
    for label in labels::all(project, record.id)? {
        match (all.get_mut(place_at(label.after)), label.about) {
            (Some(facts), About::Name(_)) => facts.is_named |= facts.stamp == label.upto,
            (Some(facts), _) if label.after < label.upto => {
                facts.end_of_step = Some(place_at(label.upto));
            }
            _ => {}
        }
    }
    for turn in &record.turns {
        if let Some(facts) = all.get_mut(place_at(turn.after)) {
            facts.end_of_step = Some(0);
        }
    }
    Ok(all)
}

fn present(project: &Project, record: &Record, history: &[Snapshot]) -> Result<Present> {
    if select::trash_of(project, record).is_some() {
        return Ok(Present::Trash);
    }
    let n = select::choose(&select::facts(record, history)).place();
    // Deleting data or output alone does not count, since the user may want its room back.
    let is_being_deleted = !history[n].has_the_files_of(&history[0])
        || !files::exists(&project.path_of(record).join(".git"));
    Ok(Present::Snapshots(is_being_deleted.then_some(n)))
}

fn choose(history: &[CopyFacts], present: Present) -> Copies {
    let before_deletions = before_last_deletions(history);
    let mut spare = earlier_data(history);
    let mut favour = |facts: &CopyFacts, piece: &Output| {
        let rank = Rank::of(piece, false, facts.stamp);
        spare.extend(piece.copy().map(|copy| (rank, copy)));
    };
    for (n, piece) in &before_deletions {
        favour(&history[*n], piece);
    }
    // What that command deleted may have been built again before the next snapshot.
    let last_guarded = history.iter().position(|facts| facts.is_the_guards);
    for (n, facts) in history.iter().enumerate() {
        if !facts.is_saved && last_guarded != Some(n) {
            continue;
        }
        for piece in facts.pieces.iter() {
            let is_wanted = match piece.kind {
                FileKind::Output => present != Present::Trash,
                FileKind::Data | FileKind::Source => facts.is_saved,
            };
            if is_wanted {
                favour(facts, piece);
            }
        }
    }
    Copies {
        needed: needed(history, present),
        spare,
        before_deletions: before_deletions.iter().map(|(n, _)| *n).collect(),
        with_new_data: with_new_data(history),
    }
}

fn needed(history: &[CopyFacts], present: Present) -> Vec<(FileKind, CopyKey)> {
    let mut needed = Vec::new();
    for facts in history.iter().filter(|facts| facts.is_named) {
        let data = with_copies(&facts.pieces).filter(|(it, _)| it.kind != FileKind::Output);
        needed.extend(data.map(|(piece, copy)| (piece.kind, copy)));
    }
    let Present::Snapshots(before_deletion) = present else {
        // A tree that is on its way back from a snapshot is in the trash too, and has not been removed.
        needed.extend(with_copies(&history[0].pieces).map(|(piece, copy)| (piece.kind, copy)));
        return needed;
    };
    for n in [0].into_iter().chain(before_deletion) {
        let pieces = history[n].pieces.iter();
        for piece in pieces.filter(|piece| piece.holder != Holder::Nobody) {
            // A removal that did not go through has left it uncopied.
            let last_copy = history[n..].iter().find_map(|it| it.copy_of(&piece.root));
            needed.extend(last_copy.map(|copy| (piece.kind, copy)));
        }
    }
    needed
}

/// Every version that has been replaced, of all but output.
fn earlier_data(history: &[CopyFacts]) -> Vec<(Rank, CopyKey)> {
    let mut before_steps = HashSet::new();
    for start in history {
        if let Some(end) = start.end_of_step.and_then(|end| history.get(end)) {
            before_steps.extend(start.beyond(end).map(|(_, copy)| copy));
        }
    }
    let mut versions = Vec::new();
    for pair in history.windows(2) {
        let after = &pair[0];
        let before = &pair[1];
        for (piece, copy) in before.beyond(after) {
            if piece.kind != FileKind::Output {
                let is_ordinary = !before_steps.contains(&copy) && !is_deleted(piece, after);
                versions.push((Rank::of(piece, is_ordinary, before.stamp), copy));
            }
        }
    }
    versions
}

/// Wholly or in part. A file that has lost half its size counts.
fn is_deleted(old: &Output, after: &CopyFacts) -> bool {
    Output::find(&after.pieces, &old.root).is_none_or(|new| {
        new.files < old.files || new.bytes < old.bytes && new.bytes <= old.bytes / 2
    })
}

/// Each piece as it was before it was last deleted, with its snapshot's place.
fn before_last_deletions(history: &[CopyFacts]) -> Vec<(usize, &Output)> {
    let mut found: BTreeMap<&RepoPath, (usize, &Output)> = BTreeMap::new();
    for (n, pair) in history.windows(2).enumerate() {
        let after = &pair[0];
        let before = &pair[1];
        for (old, _) in before.beyond(after) {
            // A slow `rm -rf` is one loss, however many snapshots it takes.
            let is_the_last = found
                .get(&old.root)
                .is_none_or(|(later, _)| *later == n && after.only_deleted);
            if is_the_last && is_deleted(old, after) {
                found.insert(&old.root, (n + 1, old));
            }
        }
    }
    found.into_values().collect()
}

fn with_new_data(history: &[CopyFacts]) -> HashMap<usize, usize> {
    let mut versions: HashMap<&RepoPath, usize> = HashMap::new();
    let mut found = HashMap::new();
    for (n, pair) in history.windows(2).enumerate() {
        let new = pair[0].beyond(&pair[1]);
        for (piece, _) in new.filter(|(piece, _)| piece.kind != FileKind::Output) {
            let newer = versions.entry(&piece.root).or_default();
            let fewest = found.entry(n).or_insert(*newer);
            *fewest = (*newer).min(*fewest);
            *newer += 1;
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::FileKind::{Data, Output as Built, Source};
    use super::*;
    use crate::vault::StoreKey;

    const LARGE: u64 = 11 << 20;

    fn key(n: usize) -> StoreKey {
        StoreKey::of(&n.to_le_bytes())
    }

    fn piece(kind: FileKind, bytes: u64) -> Output {
        Output {
            files: 1,
            bytes,
            ..Output::empty(b"piece", kind)
        }
    }

    /// A word is a snapshot: the size of its one piece, or `-`, and letters for the rest.
    fn facts_of(kind: FileKind, n: usize, word: &str) -> CopyFacts {
        let holder = if word.contains('r') {
            Holder::Trash
        } else {
            Holder::Store(key(n))
        };
        let size = word.trim_end_matches(char::is_alphabetic).parse().ok();
        let piece = size.map(|bytes| Output {
            holder,
            ..piece(kind, bytes)
        });
        CopyFacts {
            pieces: Rc::new(piece.into_iter().collect()),
            stamp: Stamp(100 - n as u64),
            is_named: word.contains('n'),
            is_saved: word.contains('s'),
            is_the_guards: word.contains('g'),
            only_deleted: word.contains('d'),
            end_of_step: word.contains('t').then_some(0),
        }
    }

    /// The places of the needed copies, and of the spare ones with the most wanted first.
    fn kept(kind: FileKind, words: &str, present: Present) -> (Vec<usize>, Vec<usize>) {
        let words = words.split(' ').enumerate();
        let history: Vec<CopyFacts> = words.map(|(n, word)| facts_of(kind, n, word)).collect();
        let mut copies = choose(&history, present);
        copies.spare.sort();
        let place = |copy: &CopyKey| (0..).find(|n| key(*n) == copy.key()).unwrap();
        let needed = copies.needed.iter().map(|(_, it)| place(it)).collect();
        let mut spare: Vec<usize> = copies.spare.iter().map(|(_, it)| place(it)).collect();
        let mut seen = HashSet::new();
        spare.retain(|n| seen.insert(*n));
        (needed, spare)
    }

    #[test]
    fn data_keeps_every_version_and_output_few() {
        let there = Present::Snapshots(None);
        type Places = &'static [usize];
        let table: [(FileKind, &str, Present, Places, Places); 15] = [
            (Built, "9 8 9 6", there, &[0], &[]),
            (Built, "3 2 9 1 8", there, &[0], &[2]),
            (Built, "5 -d 5 5", there, &[0], &[2]),
            (Built, "-d 2d 4d 9 9", there, &[], &[3]),
            (Built, "-d 2d 9", Present::Snapshots(Some(2)), &[2], &[2]),
            (Built, "5 5g 5 5g", there, &[0], &[1]),
            (Built, "5 5t 5s", there, &[0], &[2]),
            (Built, "5r 5s 5g", Present::Trash, &[], &[]),
            (Built, "5r 5 5", there, &[1], &[]),
            (Data, "5 5 5 5", there, &[0], &[1, 2, 3]),
            (Data, "5 5 5t 5", there, &[0], &[2, 1, 3]),
            (Data, "5 5 - 5 5", there, &[0], &[3, 1, 4]),
            (Data, "5 5 5s", there, &[0], &[2, 1]),
            (Data, "5 5 5sn", there, &[2, 0], &[2, 1]),
            (Data, "5r 5 5", Present::Trash, &[], &[1, 2]),
        ];
        for (kind, words, present, needed, spare) in table {
            let expected = (needed.to_vec(), spare.to_vec());
            assert_eq!(kept(kind, words, present), expected, "{kind:?}: {words}");
        }
    }

    #[test]
    fn one_file_that_keeps_changing_makes_no_churn_of_another() {
        let state = |database: usize, notes: usize| {
            let piece = |root: &[u8], version| Output {
                holder: Holder::Store(key(version)),
                ..Output::empty(root, Data)
            };
            CopyFacts {
                pieces: Rc::new(vec![piece(b"dev.db", database), piece(b"notes", notes)]),
                ..CopyFacts::default()
            }
        };
        let history = [(4, 1), (3, 1), (2, 1), (1, 0), (0, 0)].map(|(db, notes)| state(db, notes));

        let newer_versions = with_new_data(&history);

        assert_eq!([0, 1, 2, 3].map(|n| newer_versions[&n]), [0, 1, 0, 3]);
    }

    #[test]
    fn copies_give_way_by_kind_then_occasion_then_size_then_age() {
        // Kind, size, whether it is ordinary, and time. The first gives way first.
        let table = [
            (Built, LARGE, true, 9),
            (Built, 1, true, 1),
            (Built, 1, false, 9),
            (Data, LARGE, true, 1),
            (Data, LARGE, true, 9),
            (Data, 1, true, 1),
            (Data, 1, true, 9),
            (Data, LARGE, false, 9),
            (Data, 1, false, 1),
            (Source, LARGE, true, 1),
        ];
        let ranks = table.map(|(kind, bytes, is_ordinary, time)| {
            Rank::of(&piece(kind, bytes), is_ordinary, Stamp(time))
        });
        assert!(ranks.is_sorted_by(|first, next| first > next), "{ranks:#?}");
    }
}
