//! Which of a snapshot's changes can go into a tree without overwriting anything newer.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};

use super::fate::{Fate, Side, Versions};
use super::materialise::git_dir_around;
use crate::error::{OR, refusal};
use crate::git::index::Index;
use crate::git::index_edit::IndexEdit;
use crate::git::trees::{SUBMODULE, mode_of};
use crate::git::{Head, Oid};
use crate::inspect::database;
use crate::os::files::Stat;
use crate::os::path;
use crate::snapshot::manifest::Held;
use crate::snapshot::{self, Contents, Holder, Snapshot, Version, View};
use crate::state::LockedTree;
use crate::text::{show, some_of, word};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Everything,
    /// For a tree that has just been rebuilt or mended: what is newer wins, and the rest comes back.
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
    /// HEAD is, or will be, at the commit on which the work was saved.
    pub is_same_start: bool,
    /// Whether the tree has uncommitted changes now.
    pub(super) has_changes: bool,
    /// Newer changes, which stay.
    pub kept: BTreeSet<BString>,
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
fn may_move_head(tree: &LockedTree, now: &Head, saved: &Contents) -> Result<bool> {
    let repo = &tree.project.repo;
    let Some(wanted) = saved.head.commit else {
        return Ok(false);
    };
    match &saved.head.branch {
        _ if *now == saved.head => Ok(false),
        branch if *branch == now.branch => now
            .commit
            .map_or(Ok(true), |current| repo.is_ancestor(current, wanted)),
        Some(branch) => {
            Ok(repo.branch_tip(branch)? == Some(wanted) && repo.worktree_on(branch)?.is_none())
        }
        None => Ok(true),
    }
}

/// `snapshot` is the id of `saved`, for a refusal to name.
pub fn plan(tree: &LockedTree, snapshot: Oid, saved: &Contents, extent: Extent) -> Result<Plan> {
    let (repo, (inspection, now)) = (&tree.project.repo, snapshot::glance(tree)?);
    let refuse = |cause: String| {
        let beside = word(path::bytes(&tree.project.folder_for_copy(snapshot)));
        let (id, mut hint) = (snapshot.short(), String::new());
        if Snapshot::load(repo, snapshot).is_ok_and(|found| found.tree_id == tree.record.id)
            && extent == Extent::Everything
        {
            hint = format!("to go back to it anyway, with the newer work saved: wt undo {id}{OR}");
        }
        refusal(
            cause,
            format!("{hint}to look at the saved work beside it: wt restore {id} --to {beside}"),
        )
    };
    if let Some(operation) = inspection.operation.name
        && now.head != saved.head
    {
        return Err(refuse(format!(
            "a {operation} is under way in {}",
            tree.name()
        )));
    }
    let moves_head = extent == Extent::Everything && may_move_head(tree, &now.head, saved)?;
    let is_same_start = moves_head || now.head.commit == saved.head.commit;
    let plan = Plan {
        moves_head,
        is_same_start,
        has_changes: !now.changed_paths().is_empty(),
        ..Plan::default()
    };
    let mut planner = Planner {
        tree,
        extent,
        now: now.view(repo)?,
        saved: saved.view(repo)?,
        plan,
    };
    let clashes = planner.decide()?;
    if !clashes.is_empty() {
        return Err(refuse(format!(
            "{} has newer work in {}",
            tree.name(),
            some_of(clashes.iter().map(show))
        )));
    }
    let mut plan = planner.plan;
    if is_same_start {
        add_flags(&mut plan, &inspection.index, &now, saved);
        let has = |contents: &Contents| {
            contents
                .manifest
                .all(Held::GitFile)
                .chain(contents.manifest.all(Held::Ref))
                .count()
        };
        plan.brings_operation = extent != Extent::WhatGitHolds
            && inspection.operation.name.is_none()
            && has(saved) > has(&now);
    }
    Ok(plan)
}

struct Planner<'a> {
    tree: &'a LockedTree<'a>,
    extent: Extent,
    now: View<'a>,
    saved: View<'a>,
    plan: Plan,
}

impl Planner<'_> {
    /// Fills in the plan, and returns the paths that stand in its way.
    fn decide(&mut self) -> Result<Vec<BString>> {
        let (mut paths, mut clashes) = (BTreeMap::new(), Vec::new());
        for file in self.paths()? {
            let versions = self.versions(&file)?;
            match self
                .inner_repository(&file, &versions)
                .or_else(|| self.left_out_around(&file))
            {
                Some(folder) => drop(self.plan.kept.insert(folder)),
                None => drop(paths.insert(file, (versions, versions.file_fate()))),
            }
        }
        self.hold_databases_together(&mut paths)?;
        for (file, (versions, fate)) in &paths {
            let saved_blob = self
                .saved
                .committed
                .after(&self.saved.contents.files, file)?;
            let in_index = versions.index_fate(*fate, saved_blob);
            if *fate == Fate::Write {
                self.plan.writes.push((file.clone(), versions.now.file));
            }
            if in_index == Fate::Write {
                self.plan
                    .index
                    .entries
                    .insert(file.clone(), versions.saved.staged);
            }
            let is_kept = matches!(fate, Fate::Keep | Fate::Clash) || in_index == Fate::Keep;
            match self.extent {
                Extent::Everything if *fate == Fate::Clash => clashes.push(file.clone()),
                // The entry is dropped once it is popped, so all of it must come back.
                Extent::WhatGitHolds if *fate == Fate::Clash || in_index == Fate::Keep => {
                    clashes.push(file.clone())
                }
                _ if is_kept => drop(self.plan.kept.insert(file.clone())),
                _ => {}
            }
        }
        for file in self
            .now
            .paths()
            .into_iter()
            .filter(|file| !paths.contains_key(*file))
        {
            let is_inner = git_dir_around(self.tree.path(), file).is_some();
            if !is_inner && self.now.version(file)? != self.saved.version(file)? {
                self.plan.kept.insert(file.into());
            }
        }
        clashes.extend(blocked(&self.plan, &mut self.now, &mut self.saved)?);
        Ok(clashes)
    }

    /// Those that the restore may have to write.
    fn paths(&self) -> Result<BTreeSet<BString>> {
        let (repo, now, saved) = (
            &self.tree.project.repo,
            self.now.contents,
            self.saved.contents,
        );
        let mut paths: BTreeSet<BString> = saved.changed_paths().into_iter().cloned().collect();
        if self.plan.moves_head {
            paths.extend(
                repo.diff(
                    repo.tree_of(now.head.commit)?,
                    repo.tree_of(saved.head.commit)?,
                )?
                .into_keys(),
            );
        }
        if self.extent != Extent::WhatGitHolds {
            paths.extend(self.saved.paths().into_iter().map(BStr::to_owned));
            if self.plan.is_same_start {
                paths.extend(
                    now.files
                        .iter()
                        .filter(|(_, entry)| entry.is_none())
                        .map(|(path, _)| path.clone()),
                );
            }
        }
        Ok(paths)
    }

    fn versions(&mut self, file: &BString) -> Result<Versions> {
        let side = |view: &mut View| -> Result<Side> {
            Ok(Side {
                file: view.version(file)?,
                staged: view.in_index(file)?,
                committed: view.committed.get(file)?,
            })
        };
        let (mut now, saved) = (side(&mut self.now)?, side(&mut self.saved)?);
        if is_stored_twin(self.tree, file, now.file, saved.file)? {
            now.file = saved.file;
        }
        let is_in_git = self.saved.contents.files.contains_key(file);
        Ok(Versions {
            now,
            saved,
            is_same_start: self.plan.is_same_start,
            is_in_git,
        })
    }

    /// The inner repository that has changed and must stay whole, unless this very restore began to write it.
    fn inner_repository(&self, file: &[u8], versions: &Versions) -> Option<BString> {
        if versions.now.file == versions.saved.file
            || versions.is_in_git
            || self.tree.record.is_in_transit()
        {
            return None;
        }
        git_dir_around(self.tree.path(), file).map(BString::from)
    }

    /// No snapshot has what is there now, so nothing in it may be replaced.
    fn left_out_around(&self, file: &[u8]) -> Option<BString> {
        let mut left_out = self
            .now
            .contents
            .outputs
            .iter()
            .filter(|output| output.holder == Holder::Nobody);
        left_out
            .find(|output| path::is_within(&output.root, database::main_of(file)))
            .map(|output| output.root.clone())
    }

    /// Writes no part of a database beside a part that is newer.
    fn hold_databases_together(
        &mut self,
        paths: &mut BTreeMap<BString, (Versions, Fate)>,
    ) -> Result<()> {
        let written = paths.iter().filter(|(_, (_, fate))| *fate == Fate::Write);
        let mains: BTreeSet<BString> = written
            .map(|(file, _)| database::main_of(file).into())
            .collect();
        for main in mains {
            let is_stored = |version| matches!(version, Some(Version::Stored { .. }));
            if !database::is_named_like_one(&main)
                && ![self.now.version(&main)?, self.saved.version(&main)?]
                    .into_iter()
                    .any(is_stored)
            {
                continue;
            }
            let (family, mut has_a_newer_part) = (database::family(&main), false);
            for member in &family[..family.len() - 1] {
                has_a_newer_part |= match paths.get(member) {
                    Some((versions, fate)) => {
                        *fate != Fate::Write && versions.now.file != versions.saved.file
                    }
                    None => self.now.version(member)? != self.saved.version(member)?,
                };
            }
            for member in &family {
                if has_a_newer_part && let Some((_, fate @ Fate::Write)) = paths.get_mut(member) {
                    *fate = if self.extent == Extent::WhatGitHolds {
                        Fate::Clash
                    } else {
                        Fate::Keep
                    };
                }
            }
        }
        Ok(())
    }
}

/// Whether a stored file has the wanted blob's bytes. A large file is in git while staged, and else in the store.
fn is_stored_twin(
    tree: &LockedTree,
    file: &[u8],
    is: Option<Version>,
    wanted: Option<Version>,
) -> Result<bool> {
    let (Some(Version::Stored { .. }), Some(Version::Git(entry))) = (is, wanted) else {
        return Ok(false);
    };
    let file = tree.checkout.file(file);
    let Some(stat) = Stat::of(&file)?.filter(|stat| mode_of(stat) == entry.mode) else {
        return Ok(false);
    };
    Ok(Oid::of_file(tree.project.repo.algorithm, &file, &stat)? == entry.id)
}

/// Files that stay, and stand where the snapshot has a folder or inside what it has as a file.
fn blocked(plan: &Plan, now: &mut View, saved: &mut View) -> Result<Vec<BString>> {
    let written: BTreeSet<&[u8]> = plan
        .writes
        .iter()
        .map(|(file, _)| file.as_slice())
        .collect();
    let is_leaf = |version: Option<Version>| {
        version.is_some_and(
            |version| !matches!(version, Version::Git(entry) if entry.mode == SUBMODULE),
        )
    };
    let mut found = Vec::new();
    for file in &written {
        for above in path::folders_above(file).filter(|above| !written.contains(above)) {
            if saved.version(file)?.is_some() && is_leaf(now.version(above)?) {
                found.push(above.into());
            }
        }
    }
    for file in now
        .paths()
        .into_iter()
        .filter(|file| !written.contains(file.as_bytes()))
    {
        for above in path::folders_above(file).filter(|above| written.contains(above)) {
            if now.version(file)?.is_some() && is_leaf(saved.version(above)?) {
                found.push(file.to_owned());
            }
        }
    }
    Ok(found)
}

/// Conflicts and flags come back on paths where nothing else was staged since.
fn add_flags(plan: &mut Plan, index: &Index, now: &Contents, saved: &Contents) {
    let (wanted, current) = (saved.manifest.index_edit(), now.manifest.index_edit());
    let is_free = |file: &BString| !now.staged.contains_key(file);
    let will_be_there = |file: &BString| {
        plan.index
            .entries
            .get(file)
            .map_or_else(|| index.get(file).is_some(), Option::is_some)
    };
    let intended: HashSet<&BString> = wanted.intents_to_add.iter().map(|(file, _)| file).collect();
    let already_intended: HashSet<_> = current.intents_to_add.iter().collect();
    let takes_flags = |file: &BString| will_be_there(file) || intended.contains(file);
    let (assume_unchanged, skip_worktree) = (
        wanted
            .assume_unchanged
            .into_iter()
            .filter(takes_flags)
            .collect(),
        wanted
            .skip_worktree
            .into_iter()
            .filter(takes_flags)
            .collect(),
    );
    let conflicts = wanted
        .conflicts
        .into_iter()
        .filter(|(file, ..)| is_free(file) && current.conflicts.is_empty())
        .collect();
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
