//! Which of a snapshot's changes can go into a tree without overwriting anything newer.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};

use super::materialise::git_dir_around;
use crate::error::refusal;
use crate::git::index::Index;
use crate::git::index_edit::IndexEdit;
use crate::git::trees::{SUBMODULE, mode_of};
use crate::git::{Head, Oid};
use crate::os::files::Stat;
use crate::os::path;
use crate::snapshot::manifest::Held;
use crate::snapshot::{self, Contents, Snapshot, Version, View};
use crate::state::Tree;
use crate::text::{show, some_of};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Everything,
    /// For a tree that was rebuilt from newer commits: those win, and the rest comes back.
    AllButNewer,
    /// A stash leaves the rest in the tree, where the user may have changed or deleted it since.
    WhatGitHolds,
}

#[derive(Default)]
pub struct Plan {
    /// Each path to write or delete, with what is there now.
    pub(super) writes: Vec<(BString, Option<Version>)>,
    pub(super) index: IndexEdit,
    pub(super) moves_head: bool,
    /// Files outside git that differ from the snapshot, and stay.
    pub kept: Vec<BString>,
    pub(super) brings_operation: bool,
}

impl Plan {
    pub fn changes_nothing(&self) -> bool {
        let index = &self.index;
        self.writes.is_empty()
            && !self.moves_head
            && !self.brings_operation
            && index.entries.is_empty()
            && index.conflicts.is_empty()
            && index.intents_to_add.is_empty()
    }
}

/// HEAD follows the snapshot only where no branch has gone on since.
fn may_move_head(tree: &Tree, now: &Head, saved: &Contents) -> Result<bool> {
    let repo = &tree.project.repo;
    let Some(wanted) = saved.head.commit.filter(|_| *now != saved.head) else { return Ok(false) };
    match &saved.head.branch {
        branch if *branch == now.branch => now.commit.map_or(Ok(true), |current| repo.is_ancestor(current, wanted)),
        Some(branch) => Ok(repo.branch_tip(branch)? == Some(wanted) && repo.worktree_on(branch)?.is_none()),
        None => Ok(true),
    }
}

pub(super) fn plan(tree: &Tree, snapshot: &Snapshot, saved: &Contents, extent: Extent) -> Result<(Plan, Contents)> {
    let (repo, (inspection, now)) = (&tree.project.repo, snapshot::glance(tree)?);
    let refuse = |cause: String| {
        refusal(cause, format!("look at the saved work beside it: wt restore {} --to DIR", snapshot.id.short()))
    };
    let moves_head = extent == Extent::Everything && may_move_head(tree, &now.head, saved)?;
    let is_same_start = moves_head || now.head.commit == saved.head.commit;
    if let Some(operation) = inspection.operation.name.filter(|_| now.head != saved.head) {
        return Err(refuse(format!("a {operation} is under way in {}", tree.name())));
    }
    let (mut ours, mut theirs) = (now.view(repo)?, saved.view(repo)?);
    let between = if moves_head {
        repo.diff(repo.tree_of(now.head.commit)?, repo.tree_of(saved.head.commit)?)?
    } else {
        Default::default()
    };
    let mut paths: BTreeSet<&BStr> =
        saved.changed_paths().into_iter().chain(between.keys()).map(|path| path.as_bstr()).collect();
    if extent != Extent::WhatGitHolds {
        paths.extend(theirs.paths());
        paths.extend(
            now.files.iter().filter(|(_, entry)| entry.is_none() && is_same_start).map(|(path, _)| path.as_bstr()),
        );
    }
    let (mut plan, mut newer) = (Plan { moves_head, ..Plan::default() }, Vec::new());
    for &file in &paths {
        let (is, wanted, start) = (ours.version(file)?, theirs.version(file)?, theirs.at_head(file)?);
        // Unless it is this restore's own, cut off half way.
        let is_merge_risky = is != wanted && tree.record.step.is_none() && !saved.files.contains_key(file);
        if let Some(git_dir) = is_merge_risky.then(|| git_dir_around(&tree.checkout.tree.path, file)).flatten() {
            plan.kept.extend(Some(git_dir.into()).filter(|git_dir| !plan.kept.contains(git_dir)));
            continue;
        }
        let is = if is_stored_twin(tree, file, is, wanted)? { wanted } else { is };
        let is_clean = is == ours.at_head(file)? && (is_same_start || is == start);
        let is_replaceable = is_clean
            || is.is_none() && (is_same_start || ours.at_head(file)? == start)
            || is == theirs.in_index(file)?.map(Version::Git);
        if is != wanted && (is_replaceable || wanted != start || between.contains_key(file)) {
            match is_replaceable {
                true => plan.writes.push((file.to_owned(), is)),
                false if saved.files.contains_key(file) || between.contains_key(file) => newer.push(file.to_owned()),
                false => plan.kept.push(file.to_owned()),
            }
        }
        let (staged, wanted) = (ours.in_index(file)?, theirs.in_index(file)?);
        let is_wanted = saved.staged.contains_key(file)
            || between.contains_key(file)
            || plan.writes.last().is_some_and(|(last, _)| last == file);
        let is_unstaged = staged.is_none() && is.is_none() || staged == ours.committed.get(file)?;
        if staged != wanted && is_wanted && is_unstaged && (is_same_start || ours.at_head(file)? == start) {
            plan.index.entries.insert(file.to_owned(), wanted);
        } else if staged != wanted
            && saved.staged.contains_key(file)
            && wanted != theirs.committed.after(&saved.files, file)?
        {
            // A version that was only staged has no file to come back in.
            if extent == Extent::WhatGitHolds { &mut newer } else { &mut plan.kept }.push(file.to_owned());
        }
    }
    if extent == Extent::AllButNewer {
        plan.kept.append(&mut newer);
    }
    newer.extend(blocked(&plan, &mut ours, &mut theirs)?);
    if !newer.is_empty() {
        return Err(refuse(format!("{} has newer work in {}", tree.name(), some_of(newer.iter().map(show)))));
    }
    if is_same_start {
        add_flags(&mut plan, &inspection.index, &now, saved);
        let has =
            |contents: &Contents| contents.manifest.all(Held::GitFile).chain(contents.manifest.all(Held::Ref)).count();
        plan.brings_operation =
            extent != Extent::WhatGitHolds && inspection.operation.name.is_none() && has(saved) > has(&now);
    }
    Ok((plan, now.clone()))
}

/// The same bytes are git's while they are staged, and the store's once they are large and not.
fn is_stored_twin(tree: &Tree, file: &[u8], is: Option<Version>, wanted: Option<Version>) -> Result<bool> {
    let (Some(Version::Stored { .. }), Some(Version::Git(entry))) = (is, wanted) else { return Ok(false) };
    let file = tree.checkout.file(file);
    let Some(stat) = Stat::of(&file)?.filter(|stat| mode_of(stat) == entry.mode) else { return Ok(false) };
    Ok(Oid::of_file(tree.project.repo.algorithm, &file, &stat)? == entry.id)
}

/// Files that stay, and stand where the snapshot has a folder or inside what it has as a file.
fn blocked(plan: &Plan, ours: &mut View, theirs: &mut View) -> Result<Vec<BString>> {
    let written: BTreeSet<&[u8]> = plan.writes.iter().map(|(file, _)| file.as_slice()).collect();
    let is_leaf = |version: Option<Version>| {
        version.is_some_and(|version| !matches!(version, Version::Git(entry) if entry.mode == SUBMODULE))
    };
    let mut found = Vec::new();
    for file in &written {
        for above in path::folders_above(file).filter(|above| !written.contains(above)) {
            found.extend(
                (theirs.version(file)?.is_some() && is_leaf(ours.version(above)?)).then(|| BString::from(above)),
            );
        }
    }
    for file in ours.paths().into_iter().filter(|file| !written.contains(file.as_bytes())) {
        for above in path::folders_above(file).filter(|above| written.contains(above)) {
            found.extend((ours.version(file)?.is_some() && is_leaf(theirs.version(above)?)).then(|| file.to_owned()));
        }
    }
    Ok(found)
}

/// Conflicts and flags come back on paths where nothing else was staged since.
fn add_flags(plan: &mut Plan, index: &Index, now: &Contents, saved: &Contents) {
    let (wanted, current) = (saved.manifest.index_edit(), now.manifest.index_edit());
    let is_free = |file: &BString| !now.staged.contains_key(file);
    let will_be_there =
        |file: &BString| plan.index.entries.get(file).map_or_else(|| index.get(file).is_some(), Option::is_some);
    let intended: HashSet<&BString> = wanted.intents_to_add.iter().map(|(file, _)| file).collect();
    let already_intended: HashSet<_> = current.intents_to_add.iter().collect();
    let takes_flags = |file: &BString| will_be_there(file) || intended.contains(file);
    let (assume_unchanged, skip_worktree) = (
        wanted.assume_unchanged.into_iter().filter(takes_flags).collect(),
        wanted.skip_worktree.into_iter().filter(takes_flags).collect(),
    );
    let conflicts =
        wanted.conflicts.into_iter().filter(|(file, ..)| is_free(file) && current.conflicts.is_empty()).collect();
    let intents = wanted
        .intents_to_add
        .into_iter()
        .filter(|intent| !will_be_there(&intent.0) && !already_intended.contains(intent))
        .collect();
    plan.index = IndexEdit {
        entries: std::mem::take(&mut plan.index.entries),
        conflicts,
        intents_to_add: intents,
        assume_unchanged,
        skip_worktree,
        refreshes: false,
    };
}
