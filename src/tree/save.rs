//! Saving as `wt.mode` says, and resuming what was saved.

use anyhow::Result;
use bstr::BString;

use super::{stash, wip};
use crate::git::Oid;
use crate::inspect::{Class, Item};
use crate::os::path;
use crate::snapshot::manifest::Held;
use crate::snapshot::{self, Reason, Taken};
use crate::state::{Mode, Tree};
use crate::text::{count, show, some_of};

#[derive(Clone, Debug)]
pub struct Saved {
    pub name: BString,
    /// None if the tree has never had anything to lose.
    pub snapshot: Option<Oid>,
    /// What was really done: `Commit`, `Stash` or `Snapshot`.
    pub mode: Mode,
    /// Why a snapshot alone was taken, where more was asked for.
    pub fallback: Option<String>,
    /// Files that git holds.
    pub changed: usize,
    /// What only the store holds.
    pub stored: Vec<BString>,
    branch: Option<BString>,
    operation: Option<&'static str>,
}

impl Saved {
    pub(super) fn nothing(tree: &Tree) -> Self {
        let name = tree.record.name.0.clone();
        Self {
            name,
            snapshot: None,
            mode: Mode::Snapshot,
            fallback: None,
            changed: 0,
            stored: Vec::new(),
            branch: None,
            operation: None,
        }
    }

    pub fn had_work(&self) -> bool {
        self.changed > 0 || !self.stored.is_empty() || self.operation.is_some()
    }

    pub fn wrote_wip(&self) -> bool {
        self.mode == Mode::Commit
    }

    /// One line on what was saved and how; none if there was nothing to save.
    pub fn summary(&self) -> Option<String> {
        let (name, files, kept) =
            (show(&self.name), count(self.changed, "changed file"), some_of(self.stored.iter().map(show)));
        let id = self.snapshot.filter(|_| self.had_work())?.short();
        let saved = match (self.mode, self.changed, self.operation) {
            (Mode::Commit, ..) => {
                format!("Saved {files} as a wip: commit on {}", self.branch.as_ref().map_or(name, show))
            }
            (Mode::Stash, ..) => format!("Saved {files} of {name} in git's stash"),
            (_, 0, Some(operation)) => format!("Saved the {operation} in {name} as snapshot {id}"),
            (_, 0, None) => return Some(format!("Saved {kept} of {name} as snapshot {id}.")),
            _ => format!("Saved {files} of {name} as snapshot {id}"),
        };
        let fallback = self.fallback.as_ref().map(|cause| format!(" only, since {cause}")).unwrap_or_default();
        let kept = if kept.is_empty() { kept } else { format!("; kept {kept} outside git") };
        Some(format!("{saved}{fallback}{kept}."))
    }
}

pub fn save(tree: &mut Tree, mode: Mode, reason: Reason) -> Result<Saved> {
    // A stash goes on HEAD, so an earlier commit of wt's must not stand there.
    if mode == Mode::Stash {
        let _ = wip::undo(tree);
    }
    let Some(taken) = snapshot::take_if_needed(tree, reason)? else { return Ok(Saved::nothing(tree)) };
    park(tree, taken.complete()?, mode, true)
}

/// Adds the `wip:` commit or the stash to a snapshot. Where that fails, the snapshot stands.
pub(super) fn park(tree: &mut Tree, taken: &Taken, mode: Mode, tree_stays: bool) -> Result<Saved> {
    let (contents, inspection) = (&taken.contents, &taken.inspection);
    let changed = contents.changed_paths();
    let is_store_only = |item: &&Item| matches!(item.class, Class::Work(_)) && !changed.contains(&item.path);
    let mut stored: Vec<BString> =
        inspection.items.iter().filter(is_store_only).map(|item| item.path.clone()).collect();
    stored.extend(
        inspection.submodule_git_dirs.iter().filter(|_| contents.manifest.all(Held::File).next().is_none()).cloned(),
    );
    let (snapshot, branch, operation) =
        (Some(taken.snapshot.id), contents.head.branch.clone(), inspection.operation.name);
    let mut saved = Saved { snapshot, changed: changed.len(), stored, branch, operation, ..Saved::nothing(tree) };
    if !matches!(mode, Mode::Commit | Mode::Stash) {
        return Ok(saved);
    }
    if changed.is_empty() {
        // All that the commit held has been reverted since.
        let _ = wip::undo(tree);
        return Ok(saved);
    }
    // The commit is there already, and holds the work as well as a stash would.
    let mode = if taken.wip.is_some() { Mode::Commit } else { mode };
    saved.fallback = obstacle(tree, taken, mode == Mode::Stash && tree_stays)?;
    if saved.fallback.is_none() {
        match if mode == Mode::Commit { wip::commit(tree, taken) } else { stash::push(tree, taken, tree_stays) } {
            Ok(()) => saved.mode = mode,
            Err(error) if tree.record.step.is_some() || tree.checkout.has_unfinished_index_swap() => return Err(error),
            Err(error) => saved.fallback = Some(format!("{error:#}")),
        }
    }
    Ok(saved)
}

fn obstacle(tree: &Tree, taken: &Taken, takes_files_out: bool) -> Result<Option<String>> {
    let (head, inspection) = (&taken.contents.head, &taken.inspection);
    Ok(match (&head.branch, inspection.operation.name) {
        _ if tree.checkout.tree.is_main => Some("this is the main checkout".into()),
        (_, Some(operation)) => Some(format!("a {operation} is under way")),
        _ if inspection.index.has_conflicts() => Some("it has conflicts".into()),
        (None, _) => Some("HEAD is detached".into()),
        _ if head.commit.is_none() => Some("its branch has no commit yet".into()),
        (Some(branch), _) if tree.project.repo.default_branch().is(branch) => {
            Some("it is on the default branch".into())
        }
        (Some(branch), _) if tree.project.repo.other_worktree_on(branch, &tree.checkout.tree.git_dir)?.is_some() => {
            Some("another tree has the same branch".into())
        }
        _ if displaces_a_hidden_entry(taken) => Some("a new file stands where the index hides one".into()),
        _ if takes_files_out => stash::harm(tree, taken)?.map(String::from),
        _ => None,
    })
}

/// A file cannot be added above or below an entry without taking that entry, and its flags, away.
fn displaces_a_hidden_entry(taken: &Taken) -> bool {
    let hidden = path::Footprint::of(taken.contents.manifest.all(Held::Absent).map(|line| line.path.as_slice()));
    taken.unstaged.iter().any(|(file, entry)| entry.is_some() && hidden.displaces(file))
}

/// Whether [`resume`] has something to undo.
pub fn is_parked(tree: &Tree) -> Result<bool> {
    Ok(wip::undoable(tree)?.is_some() || !stash::listed(tree.project, &tree.record.stashes)?.is_empty())
}

/// Undoes wt's own `wip:` commit and stash entries, and says so in one line.
pub fn resume(tree: &mut Tree) -> Result<Option<String>> {
    let (undone, popped) = (wip::undo(tree)?, stash::pop(tree)?);
    let source = if undone.is_some() { "the wip: commit" } else { "the stash" };
    let changed = undone.into_iter().chain(popped).reduce(|a, b| a + b);
    Ok(changed
        .map(|changed| format!("Resumed {}: {} back from {source}.", tree.name(), count(changed, "changed file"))))
}
