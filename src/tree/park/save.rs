//! Saving as `wt.mode` says.

use anyhow::Result;
use bstr::BString;

use super::stash::{self, Afterwards};
use super::{Obstacle, obstacle, wip};
use crate::error::OrLog;
use crate::git::Oid;
use crate::git_hooks::{GitHooks, Hindrance};
use crate::inspect::{Class, Item};
use crate::name::{BranchName, RepoPath};
use crate::snapshot::manifest::Held;
use crate::snapshot::{self, Output, Reason, Taken};
use crate::state::{LockedTree, Mode};

#[derive(Debug, Default)]
pub struct Saved {
    pub name: BString,
    /// None if the tree has never had anything to lose.
    pub snapshot: Option<Oid>,
    /// `Commit` or `Stash`, if one of those was made too.
    pub parked: Option<Mode>,
    pub obstacle: Option<Obstacle>,
    /// Why a push of the `wip:` commit that was made would not be stopped.
    pub unchecked: Option<Hindrance>,
    /// Files that git holds.
    pub changed: usize,
    /// What only the store holds.
    pub stored: Vec<RepoPath>,
    /// Databases of which no sound copy could be made.
    pub busy: Vec<RepoPath>,
    /// Output for which the disk had no room.
    pub no_room: Vec<RepoPath>,
    /// What else the snapshot lacks.
    pub left_out: Vec<Output>,
    pub branch: Option<BranchName>,
    pub operation: Option<&'static str>,
}

impl Saved {
    pub fn had_work(&self) -> bool {
        self.changed > 0
            || !self.stored.is_empty()
            || !self.busy.is_empty()
            || !self.no_room.is_empty()
            || !self.left_out.is_empty()
            || self.operation.is_some()
    }

    pub(super) fn of(tree: &LockedTree, taken: &Taken) -> Self {
        let Taken {
            contents,
            inspection,
            busy,
            no_room,
            ..
        } = taken;
        let changed = contents.changed_paths();
        let mut left_out = contents.left_out();
        let is_store_only = |item: &&Item| {
            // A tree's copies of the main checkout's ignored files are no work of its own.
            let is_its_own = matches!(item.class, Class::Work(_) | Class::IgnoredRepository)
                || item.is_ignored() && tree.checkout.worktree.is_main;
            is_its_own
                && !contents
                    .output_at(&item.path)
                    .is_some_and(Output::is_left_out)
                && !changed.contains(&item.path)
                && !busy.contains(&item.path)
        };
        let mut stored: Vec<RepoPath> = inspection
            .items
            .iter()
            .filter(is_store_only)
            .map(Item::name)
            .collect();
        stored.sort();
        stored.dedup();
        let root_of = |name: &RepoPath| RepoPath::from(name.strip_suffix(b"/").unwrap_or(name));
        stored.retain(|name| {
            !no_room.contains(name) && Output::find(&left_out, &root_of(name)).is_none()
        });
        let named: Vec<RepoPath> = busy.iter().chain(no_room).map(root_of).collect();
        left_out.retain(|piece| !named.contains(&piece.root));
        if contents.manifest.all(Held::File).next().is_none() {
            stored.extend(inspection.submodule_git_dirs.iter().cloned());
        }
        Self {
            name: tree.record.name.0.clone(),
            snapshot: Some(taken.snapshot.id),
            changed: changed.len(),
            stored,
            busy: busy.clone(),
            no_room: no_room.iter().cloned().collect(),
            left_out,
            branch: contents.head.branch.clone(),
            operation: inspection.operation.name,
            ..Self::default()
        }
    }
}

/// Whether this mode adds a `wip:` commit or a stash to the snapshot.
pub fn parks(mode: Mode) -> bool {
    matches!(mode, Mode::Commit | Mode::Stash)
}

pub fn save(tree: &mut LockedTree, mode: Mode, reason: Reason) -> Result<Saved> {
    // A stash goes on HEAD, so an earlier commit of wt's must not stand there.
    if mode == Mode::Stash {
        wip::undo(tree).or_log("the wip: commit stays, and takes the place of a stash");
    }
    let take = if !parks(mode) && reason == Reason::Save {
        snapshot::take_quickly_if_needed
    } else {
        snapshot::take_if_needed
    };
    let Some(taken) = take(tree, reason)? else {
        return Ok(Saved::default());
    };
    if parks(mode) {
        tree.record.is_parked_on_request = reason == Reason::Save;
    }
    park(tree, taken.complete()?, mode, reason)
}

/// Adds the `wip:` commit or the stash to a snapshot. Where that fails, the snapshot stands.
pub fn park(tree: &mut LockedTree, taken: &Taken, mode: Mode, reason: Reason) -> Result<Saved> {
    let afterwards = if reason == Reason::Remove {
        Afterwards::TreeGoes
    } else {
        Afterwards::TreeStays
    };
    let is_asked = reason == Reason::Save;
    let mut saved = Saved::of(tree, taken);
    if !parks(mode) {
        return Ok(saved);
    }
    if saved.changed == 0 {
        // All that the commit held has been reverted since.
        saved.obstacle = wip::undo(tree).err().map(Obstacle::Failed);
        return Ok(saved);
    }
    // The commit is there already, and holds the work as well as a stash would.
    let mode = if taken.wip.is_some() {
        Mode::Commit
    } else {
        mode
    };
    saved.obstacle = obstacle::to_parking(tree, taken)?;
    if saved.obstacle.is_none() && mode == Mode::Stash && afterwards == Afterwards::TreeStays {
        saved.obstacle = obstacle::to_taking_files_out(tree, taken)?;
    }
    if saved.obstacle.is_none() && mode == Mode::Commit {
        let may_go_unchecked = is_asked || tree.project.settings.insists_on_commits;
        match GitHooks::ensure_push_check(tree.project, &tree.checkout) {
            Ok(hindrance) if may_go_unchecked => saved.unchecked = hindrance,
            Ok(hindrance) => saved.obstacle = hindrance.map(Obstacle::NoPushCheck),
            Err(error) if may_go_unchecked => log::warn!("wt installed no git hooks: {error:#}"),
            Err(error) => saved.obstacle = Some(Obstacle::Failed(error)),
        }
    }
    if saved.obstacle.is_none() {
        let parked = if mode == Mode::Commit {
            wip::commit(tree, taken, is_asked)
        } else {
            stash::push(tree, taken, afterwards)
        };
        match parked {
            Ok(()) => saved.parked = Some(mode),
            Err(error)
                if tree.record.is_in_transit() || tree.checkout.has_unfinished_index_swap() =>
            {
                return Err(error);
            }
            Err(error) => saved.obstacle = Some(Obstacle::Failed(error)),
        }
    }
    Ok(saved)
}
