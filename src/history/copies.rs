//! The rules for keeping copies of output. A history is newest first.

use std::collections::BTreeMap;

use anyhow::Result;
use bstr::BString;

use super::select;
use crate::inspect::database;
use crate::os::files;
use crate::snapshot::{Change, CopyKey, Holder, Output, Reason, Snapshot};
use crate::state::{Project, Record};

/// The lists of a tree's output that stay in the store.
#[derive(Debug, Default, PartialEq)]
pub struct Copies {
    /// Of its last saved state, which is outside the budget.
    pub needed: Vec<CopyKey>,
    /// As far as the budget has room, the most wanted first. Each has its snapshot's place in the history.
    pub spare: Vec<(usize, CopyKey)>,
}

/// What the rules depend on, of one snapshot.
#[derive(Clone, Debug, Default)]
struct Facts {
    outputs: Vec<Output>,
    occasion: Occasion,
    only_deleted: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Occasion {
    #[default]
    Other,
    Guard,
    Turn,
    Save,
}

/// What holds the tree's present output.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Present {
    Trash,
    /// The newest snapshot, and this one if the tree is being deleted.
    Snapshots(Option<usize>),
}

pub fn of(project: &Project, record: &Record, history: &[Snapshot]) -> Result<Copies> {
    if history
        .iter()
        .all(|snapshot| snapshot.lists.output.is_none())
    {
        return Ok(Copies::default());
    }
    let mut all: Vec<Facts> = Vec::new();
    for (n, snapshot) in history.iter().enumerate() {
        let outputs = match (all.last(), snapshot.lists.output) {
            (Some(newer), key) if key == history[n - 1].lists.output => newer.outputs.clone(),
            (_, Some(key)) if project.store().has(key) => snapshot.outputs(project)?,
            _ => Vec::new(),
        };
        let occasion = match snapshot {
            _ if snapshot.reason == Reason::Save.name()
                || record.claimed.contains(&snapshot.id) =>
            {
                Occasion::Save
            }
            _ if snapshot.is_the_guards(record) => Occasion::Guard,
            _ if snapshot.reason == Reason::Agent.name() => Occasion::Turn,
            _ => Occasion::Other,
        };
        all.push(Facts {
            outputs,
            occasion,
            only_deleted: snapshot.change == Change::OnlyDeleted,
        });
    }
    Ok(choose(&all, present(project, record, history)?))
}

fn present(project: &Project, record: &Record, history: &[Snapshot]) -> Result<Present> {
    if select::trash_of(project, record).is_some() {
        return Ok(Present::Trash);
    }
    let n = select::choose(&select::facts(record, history)).place();
    // Deleting output alone does not count, since the user may want its room back.
    let is_being_deleted = !history[n].has_the_files_of(&history[0])
        || !files::exists(&project.path_of(record).join(".git"));
    Ok(Present::Snapshots(is_being_deleted.then_some(n)))
}

fn choose(history: &[Facts], present: Present) -> Copies {
    let mut copies = Copies {
        needed: Vec::new(),
        spare: before_shrinking(history),
    };
    let Present::Snapshots(before_deletion) = present else {
        // A tree that is on its way back from a snapshot is in the trash too, and has not been removed.
        copies
            .needed
            .extend(history[0].outputs.iter().filter_map(Output::copy));
        return copies;
    };
    for n in [0].into_iter().chain(before_deletion) {
        // A removal that did not go through has left its output uncopied.
        let last_copy = |root: &[u8]| {
            history[n..]
                .iter()
                .find_map(|facts| Output::find(&facts.outputs, root)?.copy())
        };
        let wanted = history[n]
            .outputs
            .iter()
            .filter(|output| output.holder != Holder::Nobody);
        copies
            .needed
            .extend(wanted.filter_map(|output| last_copy(&output.root)));
    }
    let on = |occasion| {
        history
            .iter()
            .enumerate()
            .filter(move |(_, facts)| facts.occasion == occasion)
    };
    for (n, facts) in on(Occasion::Guard).take(1) {
        copies.spare.extend(
            facts
                .outputs
                .iter()
                .filter_map(|output| Some((n, output.copy()?))),
        );
    }
    // The end of one turn is the start of the next.
    for (n, facts) in on(Occasion::Turn).take(2) {
        let databases = facts
            .outputs
            .iter()
            .filter(|output| database::is_named_like_one(&output.root));
        copies
            .spare
            .extend(databases.filter_map(|output| Some((n, output.copy()?))));
    }
    for (n, facts) in on(Occasion::Save) {
        copies.spare.extend(
            facts
                .outputs
                .iter()
                .filter_map(|output| Some((n, output.copy()?))),
        );
    }
    copies
}

/// For each root, its copy from before it was last deleted or shrank. The newest first.
fn before_shrinking(history: &[Facts]) -> Vec<(usize, CopyKey)> {
    let mut found: BTreeMap<&BString, (usize, CopyKey)> = BTreeMap::new();
    for (n, pair) in history.windows(2).enumerate() {
        let (after, before) = (&pair[0], &pair[1]);
        for old in &before.outputs {
            let new = Output::find(&after.outputs, &old.root);
            let has_shrunk = new.is_none_or(|new| new.files < old.files || new.bytes < old.bytes);
            // A slow `rm -rf` is one loss, however many snapshots it takes.
            let is_the_last = found
                .get(&old.root)
                .is_none_or(|(later, _)| *later == n && after.only_deleted);
            if has_shrunk
                && is_the_last
                && let Some(list) = old.copy()
            {
                found.insert(&old.root, (n + 1, list));
            }
        }
    }
    let mut copies: Vec<_> = found.into_values().collect();
    copies.sort();
    copies
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::FileKind;
    use crate::vault::StoreKey;

    /// Each word is a snapshot, newest first: the size of its one output, or `-`, and letters for the rest.
    fn kept(root: &str, words: &str, present: Present) -> (Vec<usize>, Vec<usize>) {
        let key = |n: usize| StoreKey::of(&n.to_le_bytes());
        let facts = |(n, word): (usize, &str)| {
            let holder = if word.contains('r') {
                Holder::Trash
            } else {
                Holder::Store(key(n))
            };
            let size = word.trim_end_matches(char::is_alphabetic).parse().ok();
            let occasions = [
                ('g', Occasion::Guard),
                ('t', Occasion::Turn),
                ('s', Occasion::Save),
            ];
            Facts {
                outputs: size
                    .map(|bytes| Output {
                        files: 1,
                        bytes,
                        holder,
                        ..Output::empty(root.as_bytes(), FileKind::Output)
                    })
                    .into_iter()
                    .collect(),
                occasion: occasions
                    .iter()
                    .find(|(letter, _)| word.contains(*letter))
                    .map_or(Occasion::Other, |it| it.1),
                only_deleted: word.contains('d'),
            }
        };
        let copies = choose(
            &words.split(' ').enumerate().map(facts).collect::<Vec<_>>(),
            present,
        );
        let needed = copies
            .needed
            .iter()
            .map(|list| (0..).find(|n| key(*n) == list.key()).unwrap())
            .collect();
        (needed, copies.spare.iter().map(|(n, _)| *n).collect())
    }

    #[test]
    fn the_newest_copy_is_needed_and_few_others_are_spare() {
        let there = Present::Snapshots(None);
        type Places = &'static [usize];
        let table: [(&str, &str, Present, Places, Places); 10] = [
            ("a.log", "9 8 7 6", there, &[0], &[]),
            ("a.log", "3 2 9 1 8", there, &[0], &[2]),
            ("dist", "5 -d 5 5", there, &[0], &[2]),
            ("dist", "-d 2d 4d 9 9", there, &[], &[3]),
            ("dist", "-d 2d 9", Present::Snapshots(Some(2)), &[2], &[2]),
            ("a.db", "5 5g 5 5g", there, &[0], &[1]),
            ("a.db", "5t 5t 5t", there, &[0], &[0, 1]),
            ("dist", "5 5t 5s", there, &[0], &[2]),
            ("dist", "5r 5s 5g", Present::Trash, &[], &[]),
            ("dist", "5r 5 5", there, &[1], &[]),
        ];
        for (root, words, present, needed, spare) in table {
            assert_eq!(
                kept(root, words, present),
                (needed.to_vec(), spare.to_vec()),
                "{root}: {words}"
            );
        }
    }
}
