//! What no undo writes or deletes: other repositories, and what the earlier snapshot did not look at.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::ByteSlice;

use super::plan::Spared;
use crate::git::locate::Location;
use crate::git::objects::trees::SUBMODULE;
use crate::inspect::Caches;
use crate::name::RepoPath;
use crate::os::path;
use crate::snapshot::compare::{ChangeSite, Changed};
use crate::snapshot::manifest::Held;
use crate::snapshot::{Contents, Snapshot, Version};
use crate::state::{LockedTree, Reach, ignored};
use crate::steps::submodules;

/// Returns those of the `changes` towards `wanted` that may be made. That state is from `snapshot`.
pub fn sort_out(
    tree: &LockedTree,
    now: &Contents,
    wanted: &Contents,
    snapshot: Option<&Snapshot>,
    changes: Vec<Changed>,
    spared: &mut Spared,
) -> Result<Vec<Changed>> {
    let inner_now = inner_repositories(now);
    let inner_then = inner_repositories(wanted);
    let absent = wanted.manifest.all(Held::Absent);
    let unseen = Unseen {
        tree,
        now,
        caches: Caches::new(&tree.project.settings),
        once_ignored: ignored::seen_in(&tree.checkout)?,
        absent: absent.map(|line| line.path.clone()).collect(),
        lacks_ignored_files: snapshot.is_some_and(|snapshot| !snapshot.has_ignored_files),
    };
    let mut files = Vec::new();
    let mut repositories = BTreeSet::new();
    for change in changes {
        let inner = inner_now
            .iter()
            .find(|top| path::is_within(top, &change.path));
        match (change.place, inner) {
            (ChangeSite::Submodule, _) => drop(repositories.insert(change.path)),
            // An undo never deletes a nested repository.
            (_, Some(top)) if !inner_then.contains(top) => drop(repositories.insert(top.clone())),
            (ChangeSite::InnerGit, Some(_)) => {}
            _ if change.before.is_some()
                && change.after.is_none()
                && unseen.may_have_been_there(&change) => {}
            _ => files.push(change),
        }
    }
    let mut then = wanted.view(&tree.project.repo)?;
    let mut present = now.view(&tree.project.repo)?;
    let saved_paths = then.paths();
    for top in repositories {
        if !spared.repositories.insert(top.clone()) {
            continue;
        }
        let heads_now = submodules::heads(&mut present, top.as_bstr())?;
        let mut heads = submodules::heads(&mut then, top.as_bstr())?;
        heads.retain(|head| !heads_now.is_empty() && !heads_now.contains(head));
        spared.earlier_heads.extend(heads);
        let is_in_the_index = present
            .in_index(&top)?
            .is_some_and(|it| it.mode == SUBMODULE);
        if is_in_the_index && Location::at(&tree.checkout.file(&top)).is_none() {
            spared.deleted_submodules.push(top.clone());
        }
        let is_in_it = |file: &&bstr::BStr| path::folders_above(file).any(|above| above == top);
        if saved_paths.iter().any(is_in_it) {
            spared.with_saved_files.push(top);
        }
    }
    Ok(files)
}

/// What the target's snapshot did not look at.
struct Unseen<'a> {
    tree: &'a LockedTree<'a>,
    now: &'a Contents,
    caches: Caches,
    once_ignored: BTreeSet<RepoPath>,
    /// The files that it looked for, and did not find.
    absent: BTreeSet<RepoPath>,
    lacks_ignored_files: bool,
}

impl Unseen<'_> {
    /// For a file that the target lacks.
    fn may_have_been_there(&self, change: &Changed) -> bool {
        if self.absent.contains(&change.path) {
            return false;
        }
        let is_stored = matches!(change.before, Some(Version::Stored { .. }))
            && !self.now.files.contains_key(&change.path);
        // Without its rule in `.gitignore`, a cache looks like new work.
        let was_a_cache = |folder: &[u8]| {
            self.once_ignored.contains(folder.as_bstr())
                && self.caches.matches(self.tree.path(), folder, true)
        };
        self.tree.policy().reach == Reach::Tracked
            || is_stored && self.lacks_ignored_files
            || path::folders_above(&change.path).any(was_a_cache)
    }
}

/// The folders of the nested repositories that are in no submodule.
fn inner_repositories(contents: &Contents) -> BTreeSet<RepoPath> {
    let gits = contents
        .manifest
        .0
        .iter()
        .filter(|line| path::last_part(&line.path) == b".git");
    let mut tops: BTreeSet<RepoPath> = gits.map(|line| path::parent(&line.path).into()).collect();
    for submodule in contents.manifest.all(Held::SubmoduleHead) {
        tops.retain(|top| !path::is_within(&submodule.path, top));
    }
    tops
}
