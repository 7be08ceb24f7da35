//! From an inspection to lists: the steps that a snapshot and a mere look at a tree share.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use bstr::{BStr, ByteSlice};

use super::capture::Capture;
use super::fingerprints::{Fingerprint, Fingerprints};
use super::manifest::{Held, Manifest, ManifestLine};
use super::things::LargePart;
use super::wip::{OwnWip, own_wip};
use super::{Contents, Holder, Output, Reason, write_lists};
use crate::git::Checkout;
use crate::inspect::{Depth, Inspection, Item, Options, database};
use crate::name::RepoPath;
use crate::os::files::Stat;
use crate::state::{LockedTree, Occasion, Stamp};
use crate::vault::StoreKey;
use crate::vault::log::Lists;

pub struct Reading {
    pub contents: Contents,
    pub lists: Lists,
    /// The `wip:` commit that it looks through.
    pub wip: Option<OwnWip>,
    /// The files of the output that was read.
    pub output_files: Manifest,
    /// All that it wants in the store, of what was read.
    pub keys: HashSet<StoreKey>,
}

pub fn options_for(tree: &LockedTree, reason: Reason) -> Options<'static> {
    // After `git add` the times match even if a filter dropped part of the file, so they cannot be trusted.
    let depth = if tree.checkout.config.may_filter_lossily() {
        Depth::Contents
    } else {
        Depth::Times
    };
    // The `.git` file has the time of the checkout, so older files need not be read again.
    let link = Stat::of(&tree.checkout.file(b".git"))
        .ok()
        .flatten()
        .filter(|link| link.is_file());
    let reread_since = if tree.checkout.may_convert(&[]) {
        link.map(|link| link.modified)
    } else {
        None
    };
    let occasion = match reason {
        Reason::Save => Occasion::Save,
        Reason::Remove => Occasion::Deletion,
        Reason::SessionEnd => Occasion::SessionEnd,
        Reason::Autosave => Occasion::Autosave,
        Reason::Agent | Reason::AgentCommand => Occasion::Hook,
        Reason::Guard
        | Reason::Restore
        | Reason::Undo
        | Reason::BranchDelete
        | Reason::StashDrop => Occasion::Writing,
    };
    Options {
        reads_submodules: reason == Reason::Remove,
        reread_since,
        occasion,
        // Only a removal has to know whether a filtered file is clean.
        runs_no_filter: reason != Reason::Remove,
        ..Options::at(depth)
    }
}

/// The state, with its lists on the way into the store.
pub fn read(
    capture: &mut Capture,
    checkout: &Checkout,
    inspection: &Inspection,
) -> Result<Reading> {
    // In the middle of an operation the commit is part of what the user is doing.
    let is_busy = inspection.operation.name.is_some() || inspection.index.has_conflicts();
    let wip = if is_busy {
        None
    } else {
        own_wip(checkout.repo, &inspection.head)?
    };
    let mut contents = capture.contents(wip.as_ref())?;

    let reader = &mut capture.reader;
    note_times(&mut contents.manifest, inspection, &reader.seen);
    let mut keys: Vec<StoreKey> = contents.manifest.keys().collect();
    let mut output_files = Manifest::default();
    let mut stored = take_out_output(&mut contents.manifest, inspection);
    contents.outputs = capture.unread.pieces.clone();
    for (root, known) in &capture.unread.last_copies {
        if let Ok(place) = contents.outputs.binary_search_by(|it| it.root.cmp(root)) {
            let files = lines_of(known);
            contents.outputs[place].holder =
                Holder::of(root, &files, &mut reader.writer, &mut keys)?;
            contents.outputs[place].older_copy = last_copied(known.values());
        }
    }
    for (root, items) in inspection.outputs() {
        if Output::find(&capture.unread.pieces, root).is_some() {
            continue;
        }
        let files = stored.remove(root).unwrap_or_default();
        let passed_over: Vec<&RepoPath> = items
            .iter()
            .map(|item| &item.path)
            .filter(|file| reader.passed_over.contains(*file))
            .collect();
        // Its files have gone meanwhile, or are among the problems.
        if files.0.is_empty() && passed_over.is_empty() {
            continue;
        }
        let mut piece = LargePart::of(root, items).describe();
        piece.holder = Holder::of(root, &files, &mut reader.writer, &mut keys)?;
        if !passed_over.is_empty() {
            let of_those =
                last_copied(passed_over.iter().filter_map(|file| reader.seen.get(*file)));
            let of_all = last_copied(
                files
                    .0
                    .iter()
                    .filter_map(|line| reader.seen.get(&line.path)),
            );
            piece.older_copy = of_those.or(of_all);
        }
        if !piece.is_left_out() {
            output_files.0.extend(files.0);
        }
        contents.outputs.push(piece);
    }
    reader
        .seen
        .extend(std::mem::take(&mut capture.unread.fingerprints));
    contents.outputs.sort_by(|a, b| a.root.cmp(&b.root));

    let lists = write_lists(&mut reader.writer, &contents, &mut keys)?;
    Ok(Reading {
        contents,
        lists,
        wip,
        output_files,
        keys: keys.into_iter().collect(),
    })
}

/// An ignored file comes back with its own time, so that no stale build looks fresh.
fn note_times(manifest: &mut Manifest, inspection: &Inspection, seen: &Fingerprints) {
    let is_ignored = |item: &Item| item.is_ignored() || item.is_in_a_piece;
    for line in manifest.0.iter_mut().filter(|line| line.held == Held::File) {
        if inspection.item(&line.path).is_some_and(is_ignored) {
            line.modified = seen.get(&line.path).map(|it| it.stat.modified);
        }
    }
}

fn lines_of(known: &Fingerprints) -> Manifest {
    let line = |(file, it): (&RepoPath, &Fingerprint)| {
        Some(ManifestLine::of_ignored_file(file, &it.stat, it.key?))
    };
    let mut lines: Vec<ManifestLine> = known.iter().filter_map(line).collect();
    lines.sort();
    Manifest(lines)
}

fn last_copied<'f>(files: impl Iterator<Item = &'f Fingerprint>) -> Option<Stamp> {
    files.map(|it| Stamp::from(it.saved_at)).max()
}

/// Returns the files of each root.
fn take_out_output<'i>(
    manifest: &mut Manifest,
    inspection: &'i Inspection,
) -> BTreeMap<&'i BStr, Manifest> {
    let roots: HashMap<&BStr, &BStr> = inspection
        .items
        .iter()
        .filter_map(|item| Some((item.path.as_bstr(), item.output_root()?)))
        .collect();
    let mut outputs: BTreeMap<&BStr, Manifest> = BTreeMap::new();
    for line in std::mem::take(&mut manifest.0) {
        // A side file may have come since the inspection.
        let root = roots
            .get(line.path.as_bstr())
            .or_else(|| roots.get(database::main_of(&line.path).as_bstr()));
        match root {
            Some(root) if line.is_a_stored_file() => outputs.entry(root).or_default().0.push(line),
            _ => manifest.0.push(line),
        }
    }
    outputs
}
