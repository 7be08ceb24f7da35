//! Walking only the folders in which the keeper has seen a change.
//!
//! The shortcut narrows the walk of the tracked folders, and nothing else: all that the walk finds is sorted and read
//! as ever. In any doubt there is no scope, and the walk is whole.

use std::collections::HashSet;

use anyhow::Result;

use super::walk::{Scope, Walked};
use super::{Depth, Options};
use crate::error::OrLog;
use crate::git::index::Index;
use crate::git::objects::trees::Edits;
use crate::git::{Checkout, Oid};
use crate::name::RepoPath;
use crate::os::files::Stat;
use crate::os::path;
use crate::state::questions::{self, Asked, Known};

/// About 2,000 files. Fewer are walked as quickly as the keeper is asked.
const SMALLEST_INDEX: u64 = 160 << 10;

/// None where the walk is to be whole.
pub(super) fn ask(checkout: &Checkout, options: &Options) -> Option<Asked> {
    let common = &checkout.repo.common;
    let tree = &checkout.worktree;
    if !options.asks_the_keeper
        || options.depth != Depth::Times
        || !tree.is_present()
        || !is_large(checkout)
        || !questions::is_answered(common)
    {
        return None;
    }
    questions::ask(common, &tree.git_dir).or_log("the walk is whole")
}

/// What the keeper knows, if that is about the folder that is there now.
pub(super) fn answer(checkout: &Checkout, asked: Asked) -> Option<Known> {
    let known = asked.await_answer().or_log("the walk is whole")??;
    let folder = Stat::of(&checkout.worktree.path).ok()??;
    (folder.inode == known.root).then_some(known)
}

fn is_large(checkout: &Checkout) -> bool {
    Stat::of(&checkout.worktree.git_dir.join("index"))
        .ok()
        .flatten()
        .is_some_and(|index| index.size >= SMALLEST_INDEX)
}

/// Stands for the files of one folder.
fn beside(file: &[u8]) -> RepoPath {
    path::join(path::parent(file), b".")
}

/// Where the files may differ from the index as it is now, which git may have changed since the keeper's walk.
pub(super) fn scope(
    checkout: &Checkout,
    options: &Options,
    index: &Index,
    known: Known,
) -> Result<Scope> {
    let mut paths: HashSet<RepoPath> = known.paths;
    paths.extend(
        index
            .staged_since(checkout.repo, known.tree)?
            .keys()
            .map(|file| beside(file)),
    );
    paths.extend(options.reread.iter().map(|file| beside(file)));
    let unsettled = index
        .flagged()
        .filter(|tracked| tracked.stage() > 0 || tracked.is_intent_to_add());
    paths.extend(unsettled.map(|tracked| beside(tracked.path())));
    if let Some(since) = options.reread_since {
        let recent = index
            .all()
            .iter()
            .filter(|tracked| tracked.was_changed_since(since));
        paths.extend(recent.map(|tracked| beside(tracked.path())));
    }
    log::debug!("the keeper narrows the walk to {} places", paths.len());
    Ok(Scope::of(paths))
}

/// What the keeper is to remember of a whole walk. `staged` leads from `tree` to the index.
pub(super) fn learn(
    checkout: &Checkout,
    walked: &Walked,
    tree: Oid,
    staged: &Edits,
) -> Option<Known> {
    if !walked.problems.is_empty() || walked.has_hard_links || !is_large(checkout) {
        return None;
    }
    let tracked = walked
        .tracked
        .iter()
        .map(|(tracked, _)| tracked)
        .chain(&walked.submodules);
    let mut paths: HashSet<RepoPath> = tracked.map(|tracked| beside(tracked.path())).collect();
    paths.extend(staged.keys().map(|file| beside(file)));
    // A new folder may come to be tracked, and then all of it must be walked.
    paths.extend(walked.untracked.iter().map(|(new, stat)| {
        if stat.is_folder() {
            new.clone()
        } else {
            beside(new)
        }
    }));
    // So may the folder of a submodule.
    paths.extend(
        walked
            .submodules
            .iter()
            .map(|gitlink| RepoPath::of(gitlink.path())),
    );
    Some(Known {
        root: Stat::of(&checkout.worktree.path).ok()??.inode,
        tree,
        paths,
    })
}
