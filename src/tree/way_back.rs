//! What lets `wt merge` leave a checkout as it found it, even if it is killed.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};
use bstr::BString;

use super::park;
use crate::error::{Explained, OrLog};
use crate::git::objects::trees::Lookup;
use crate::git::{Head, Oid};
use crate::inspect::{Class, Item, WorkKind};
use crate::name::{BranchName, RepoPath};
use crate::os::process::{Identity, Liveness};
use crate::os::{files, path};
use crate::snapshot::compare::{self, ChangeSite};
use crate::snapshot::manifest::Held;
use crate::snapshot::{self, Contents, Reason, Snapshot, Taken};
use crate::state::parking;
use crate::state::{LockedTree, Merging, Move, Occasion, notices};
use crate::text::{show, some_of};
use crate::vault::{About, Label};
use crate::write::{self, Extent, Left, Newer, WriteRequest};

/// Why the uncommitted work of a tree cannot be set aside for a merge.
#[derive(Debug, thiserror::Error)]
pub enum SetAsideError {
    #[error("{} is being written, and cannot be put out of the way", some_of(.files.iter().map(show)))]
    BeingWritten { files: Left },
    #[error(
        "the merge would overwrite {} in {}, which no commit or snapshot has",
        some_of(.files.iter().map(show)),
        show(.name)
    )]
    WouldOverwrite {
        name: BString,
        files: BTreeSet<RepoPath>,
    },
}

/// What going back has taken out of a checkout.
pub struct WentBack {
    /// The snapshot of what was there.
    pub found: Oid,
    /// Files had changed that were in no commit.
    pub has_leftovers: bool,
    pub left: Left,
}

/// Records the way back for a checkout that git is to take to `tip`, with its uncommitted work.
pub fn before_fast_forward(tree: &mut LockedTree, tip: Oid) -> Result<Snapshot> {
    let taken = snapshot::take(tree, Reason::Guard)?;
    begin(tree, &taken, Some(tip))?;
    Ok(taken.snapshot)
}

/// Records the way back, and leaves the tree as its last commit of the user's has it. Ignored files stay.
/// Returns the repositories in it that have changes, and that stay too. Git is then to write `incoming`.
pub fn set_work_aside(
    tree: &mut LockedTree,
    incoming: &BTreeSet<RepoPath>,
) -> Result<Vec<RepoPath>> {
    park::refuse_under_git(tree)?;
    let mut taken = snapshot::take_on(tree, Reason::Save, Occasion::Carry)?;
    // The way back knows a `wip:` commit only with nothing on top of it.
    if taken.wip.is_some() && !taken.inspection.shown_by_git().is_empty() {
        park::resume(tree)?;
        taken = snapshot::take_on(tree, Reason::Save, Occasion::Carry)?;
    }
    taken.complete()?;
    let now = as_git_sees_it(tree, &taken)?;
    refuse_to_lose_files(tree, &now, incoming)?;
    let mut clean = Contents::clean(taken.contents.head.clone());
    clean.manifest = now.manifest.only(&[
        Held::Absent,
        Held::AssumeUnchanged,
        Held::SkipWorktree,
        Held::Folder,
    ]);
    clean
        .manifest
        .0
        .extend(compare::operation_of(&now).into_iter().cloned());
    let is_a_repository = |item: &&Item| {
        matches!(
            item.class,
            Class::Work(WorkKind::NestedRepository | WorkKind::Submodule)
        )
    };
    let is_work = |item: &&Item| {
        matches!(item.class, Class::Work(kind) if kind != WorkKind::Ignored)
            && !is_a_repository(item)
    };
    let items = &taken.inspection.items;
    let mut paths: BTreeSet<RepoPath> = items
        .iter()
        .filter(is_work)
        .map(|item| item.path.clone())
        .collect();
    paths.extend(taken.contents.changed_paths().into_iter().cloned());
    let request = WriteRequest {
        now: &now,
        wanted: &clean,
        paths,
        newer: Newer::Replace,
        extent: Extent::Checkout(moves(tree, &clean.head)?),
    };
    let staged = write::plan(tree, &request)?.stage(tree, taken.inspection.began)?;
    begin(tree, &taken, None)?;
    let left = staged.write(tree)?;
    if !left.is_empty() {
        return Err(SetAsideError::BeingWritten { files: left }.refused());
    }
    Ok(items
        .iter()
        .filter(is_a_repository)
        .map(Item::name)
        .collect())
}

/// Git overwrites an ignored file without a word, and no snapshot has those of a cache.
fn refuse_to_lose_files(
    tree: &LockedTree,
    now: &Contents,
    incoming: &BTreeSet<RepoPath>,
) -> Result<()> {
    let mut held = now.view(&tree.project.repo)?;
    let mut lost = BTreeSet::new();
    for file in incoming {
        for found in in_the_way_of(tree.path(), file)? {
            if held.version(&found)?.is_none() {
                lost.insert(found);
            }
        }
    }
    if lost.is_empty() {
        return Ok(());
    }
    let name = tree.record.name.0.clone();
    Err(SetAsideError::WouldOverwrite { name, files: lost }.refused())
}

/// The files that must go for a file to be written: one in its place or in that of its folders, or all
/// those of a folder in its place.
fn in_the_way_of(root: &Path, file: &[u8]) -> Result<Vec<RepoPath>> {
    for place in path::folders_above(file).chain([file]) {
        if files::is_file_at(root, place)? {
            return Ok(vec![place.into()]);
        }
    }
    let folder = path::under(root, file);
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let inside = files::everything(&folder, b"")?.into_iter();
    Ok(inside
        .filter(|(_, stat)| !stat.is_folder())
        .map(|(name, _)| path::join(file, &name))
        .collect())
}

fn begin(tree: &mut LockedTree, taken: &Taken, fast_forward_to: Option<Oid>) -> Result<()> {
    let process = Identity::of(std::process::id()).context("wt cannot see its own process")?;
    let wip = taken.wip.as_ref().map(|wip| wip.commit);
    tree.record.merging = Some(Merging {
        process,
        snapshot: taken.snapshot.id,
        wip,
        landing: fast_forward_to,
    });
    tree.save_record()
}

/// Drops the way back.
pub fn end(tree: &mut LockedTree) -> Result<()> {
    tree.record.merging = None;
    tree.save_record()
}

/// Makes the checkout as it was, if a way back is recorded. A snapshot keeps what is there now.
pub fn go_back(tree: &mut LockedTree) -> Result<Option<WentBack>> {
    let project = tree.project;
    let Some(merging) = tree.record.merging.clone() else {
        return Ok(None);
    };
    let before = Snapshot::load(&project.repo, merging.snapshot)?;
    let wanted = state_before(tree, &merging, &before)?;
    if merging.landing.is_some() && tree.checkout.head()? != wanted.head {
        return end(tree).map(|()| None);
    }

    if merging.landing.is_none() {
        put_back_ignore_files(tree, &wanted)?;
    }
    let taken = snapshot::take(tree, Reason::Guard)?;
    write::ensure_held(tree, &taken)?;
    let now = as_git_sees_it(tree, &taken)?;
    let (paths, extent) = match merging.landing {
        Some(tip) => (
            paths_of_fast_forward(tree, &now, &wanted, tip)?,
            Extent::WithEntries,
        ),
        None => (
            paths_that_differ(tree, &taken, &now, &wanted)?,
            Extent::Checkout(moves(tree, &wanted.head)?),
        ),
    };
    let is_uncommitted = |file: &RepoPath| {
        taken
            .inspection
            .item(file)
            .is_some_and(Item::is_shown_by_git)
    };
    let has_leftovers =
        paths.iter().any(is_uncommitted) && taken.inspection.operation.name.is_none();
    let request = WriteRequest {
        now: &now,
        wanted: &wanted,
        paths,
        newer: Newer::Replace,
        extent,
    };
    // The `wip:` commit comes back to its branch.
    let _parking = merging.wip.map(|_| parking::begin(project)).transpose()?;
    let left = write::plan(tree, &request)?
        .stage(tree, taken.inspection.began)?
        .write(tree)?;
    end(tree)?;

    let after = snapshot::take(tree, Reason::Restore)?.snapshot;
    if after.id != before.id && after.has_the_state_of(&before) {
        tree.add_label(Label::at(after.stamp, About::Resume { to: before.stamp }))?;
    }
    Ok(Some(WentBack {
        found: taken.snapshot.id,
        has_leftovers,
        left,
    }))
}

/// The tree's own rules say which files stay. By those of another commit, `node_modules` may be a
/// leftover, and a file of the user's may be ignored.
fn put_back_ignore_files(tree: &mut LockedTree, wanted: &Contents) -> Result<()> {
    let repo = &tree.project.repo;
    let head = tree.checkout.head()?;
    let moved = repo.diff(
        repo.tree_of(head.commit)?,
        repo.tree_of(wanted.head.commit)?,
    )?;
    let paths: BTreeSet<RepoPath> = moved
        .keys()
        .chain(wanted.changed_paths())
        .filter(|file| path::last_part(file) == b".gitignore")
        .cloned()
        .collect();
    if paths.is_empty() {
        return Ok(());
    }
    let put_back = |tree: &mut LockedTree, now: &Contents, read_at| -> Result<Left> {
        let request = WriteRequest {
            now,
            wanted,
            paths: paths.clone(),
            newer: Newer::Replace,
            extent: Extent::FilesAlone,
        };
        write::plan(tree, &request)?
            .stage(tree, read_at)?
            .write(tree)
    };
    // A snapshot by the wrong rules would copy every cache, so it is taken only for a file that HEAD lacks.
    if !put_back(tree, &Contents::clean(head), SystemTime::UNIX_EPOCH)?.is_empty() {
        let taken = snapshot::take(tree, Reason::Guard)?;
        write::ensure_held(tree, &taken)?;
        let now = as_git_sees_it(tree, &taken)?;
        put_back(tree, &now, taken.inspection.began)?;
    }
    Ok(())
}

/// Goes back if the merge's process is gone, and has the next prompt say so.
pub fn after_a_kill(tree: &mut LockedTree) -> Result<()> {
    let Some(merging) = tree
        .record
        .merging
        .clone()
        .filter(|merging| merging.process.life() == Liveness::Dead)
    else {
        return Ok(());
    };
    // Its git may have outlived it.
    park::refuse_under_git(tree)?;
    let was_full = files::spare_room(tree.git_dir()) == 0;
    let news = match go_back(tree) {
        Ok(None) => return Ok(()),
        // Nothing tells the merge's commits from those that the user has made since.
        Ok(Some(went_back)) => format!(
            "is as it was before. A snapshot has whatever was written or committed since. To go to that: wt undo {}",
            went_back.found.short()
        ),
        Err(error) if was_full || files::spare_room(tree.git_dir()) == 0 => return Err(error),
        // Trying for ever would stop every later save.
        Err(error) => {
            end(tree).or_log("the next command tries again");
            format!(
                "cannot go back: {error:#}. To try again: wt undo {}",
                merging.snapshot.short()
            )
        }
    };
    let news = format!("A merge was cut off, and {} {news}", tree.name());
    notices::post_about(&tree.project.repo.common, &tree.record.name, &news);
    log::warn!("{news}");
    Ok(())
}

/// With the files of its output, and without looking through a `wip:` commit.
fn as_git_sees_it(tree: &LockedTree, taken: &Taken) -> Result<Contents> {
    let repo = &tree.project.repo;
    let mut state = taken.contents.clone();
    state.add_current_output(&tree.project.store());
    if taken.wip.is_some() {
        state.head = taken.inspection.head.clone();
        state.staged = taken.inspection.staged.clone();
        let files = state
            .staged
            .clone()
            .into_iter()
            .chain(taken.unstaged.clone());
        state.files =
            Lookup::new(repo, repo.tree_of(state.head.commit)?).effective(files.collect())?;
        state
            .manifest
            .0
            .retain(|line| line.held != Held::IntentToAdd);
    }
    Ok(state)
}

fn state_before(tree: &LockedTree, merging: &Merging, before: &Snapshot) -> Result<Contents> {
    let mut state = before.contents(tree.project)?;
    state.add_stored_output(&tree.project.store());
    if merging.wip.is_some() {
        state.head.commit = merging.wip;
        state.staged.clear();
        state.files.clear();
        state
            .manifest
            .0
            .retain(|line| line.held != Held::IntentToAdd);
    }
    Ok(state)
}

fn moves(tree: &LockedTree, to: &Head) -> Result<Vec<Move>> {
    let Some(branch) = &to.branch else {
        return Ok(Vec::new());
    };
    let from = tree.project.repo.branch_tip(branch)?;
    if from == to.commit {
        return Ok(Vec::new());
    }
    Ok(vec![Move {
        branch: BranchName::of(branch),
        from,
        to: to.commit,
    }])
}

/// Ignored files stay as they are, unless they are gone.
fn paths_that_differ(
    tree: &LockedTree,
    taken: &Taken,
    now: &Contents,
    wanted: &Contents,
) -> Result<BTreeSet<RepoPath>> {
    let repo = &tree.project.repo;
    // A submodule that is not checked out is only an empty folder, which comes and goes like a file.
    let has_no_files = |folder: &RepoPath| {
        files::names_in(&tree.checkout.file(folder)).is_ok_and(|names| names.is_empty())
    };
    let changes = compare::files(tree.project, now, wanted)?
        .into_iter()
        .filter(|change| {
            change.place == ChangeSite::Plain
                || change.place == ChangeSite::Submodule && has_no_files(&change.path)
        });
    let mut paths: BTreeSet<RepoPath> = changes.map(|change| change.path).collect();
    // An untracked file may be output, which that comparison passes over.
    let mut present = now.view(repo)?;
    for file in wanted.view(repo)?.paths().into_iter().map(RepoPath::from) {
        if present.version(&file)?.is_none() {
            paths.insert(file);
        }
    }
    // Git has written the files of the tree's commits anew, and by the target's attributes.
    if paths
        .iter()
        .any(|file| path::last_part(file) == b".gitattributes")
    {
        let own = wanted.head.commit.map(String::from);
        let made = now.head.commit.map(|commit| format!("^{commit}"));
        let range: Vec<String> = own.into_iter().chain(made).collect();
        paths.extend(repo.files_written_by(&repo.git.search(&[], &range, &[])?)?);
    }
    paths.retain(|file| !taken.inspection.item(file).is_some_and(Item::is_ignored));
    Ok(paths)
}

/// Those that a fast-forward writes. All else in that checkout may be somebody's new work.
fn paths_of_fast_forward(
    tree: &LockedTree,
    now: &Contents,
    wanted: &Contents,
    tip: Oid,
) -> Result<BTreeSet<RepoPath>> {
    let repo = &tree.project.repo;
    let mut old = now.view(repo)?;
    let mut new = wanted.view(repo)?;
    let mut paths = BTreeSet::new();
    let from = repo.tree_of(wanted.head.commit)?;
    let to = repo.tree_of(Some(tip))?;
    for file in repo.diff(from, to)?.into_keys() {
        if old.version(&file)? != new.version(&file)?
            || old.in_index(&file)? != new.in_index(&file)?
        {
            paths.insert(file);
        }
    }
    Ok(paths)
}
