//! From an inspection to lists: the steps that a snapshot and a mere look at a tree share.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use bstr::{BStr, ByteSlice};

use super::capture::Capture;
use super::manifest::Manifest;
use super::wip::{OwnWip, own_wip};
use super::{Contents, Holder, Output, Reason, write_lists};
use crate::git::Checkout;
use crate::inspect::{Depth, Exception, Inspection, Options, database, kind};
use crate::os::files::Stat;
use crate::state::LockedTree;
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
    let exception = if reason == Reason::Save {
        Exception::Work
    } else {
        Exception::None
    };
    Options {
        reads_submodules: reason == Reason::Remove,
        reread_since,
        exception,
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
    let left_out = inspection.left_out();
    capture
        .unread
        .retain(|output| !left_out.contains(output.root.as_bstr()));
    capture.unread.extend(
        left_out
            .iter()
            .map(|root| Output::empty(root, kind::by_name(root))),
    );
    capture.unread.sort_by(|a, b| a.root.cmp(&b.root));
    let mut contents = capture.contents(wip.as_ref())?;

    let (reader, mut output_files) = (&mut capture.reader, Manifest::default());
    let mut keys: Vec<StoreKey> = contents.manifest.keys().collect();
    contents.outputs = capture.unread.clone();
    for (root, files) in take_out_output(&mut contents.manifest, inspection) {
        let stats = files
            .0
            .iter()
            .filter_map(|line| Some((&line.path, reader.seen.get(&line.path)?.stat)));
        let piece = Output::describe(root, kind::by_name(root), stats);
        let holder = Holder::of(root, &files, &mut reader.intake, &mut keys)?;
        contents.outputs.push(Output { holder, ..piece });
        output_files.0.extend(files.0);
    }
    contents.outputs.sort_by(|a, b| a.root.cmp(&b.root));

    let lists = write_lists(&mut reader.intake, &contents, &mut keys)?;
    Ok(Reading {
        contents,
        lists,
        wip,
        output_files,
        keys: keys.into_iter().collect(),
    })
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
