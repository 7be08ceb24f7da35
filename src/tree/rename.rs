//! `wt mv`: another name for a tree's folder and its branch.

use std::path::PathBuf;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::name::{NameError, free_folder};
use super::{park, remove};
use crate::error::{Explained, OrLog};
use crate::git::as_user::porcelain;
use crate::git::refs::{Transaction, branch_ref};
use crate::git::worktree::Link;
use crate::git::{Head, Oid, Worktree};
use crate::inspect::{self, Class, Options, WorkKind};
use crate::name::{BranchName, Raw};
use crate::os::lock::Lock;
use crate::os::process::Process;
use crate::os::{durable, files, path};
use crate::snapshot::{self, Reason};
use crate::state::{LockedTree, Moving, Project, Record, Rename};
use crate::text::{show, some_of};

#[derive(Debug, thiserror::Error)]
pub enum RenameError {
    #[error("the branch {} exists already", show(.0))]
    BranchExists(BString),
    #[error("{} is a remote's branch, which it would hide", show(.0))]
    HidesRemoteBranch(BString),
    #[error("the main checkout is not renamed")]
    MainCheckout,
    #[error("{} is locked", show(.name))]
    Locked { name: Raw },
    #[error("{} is in use by {}", show(.name), some_of(.users.iter().map(ToString::to_string)))]
    InUse { name: Raw, users: Vec<Process> },
    #[error("a {operation} is under way in {}", show(.name))]
    MidOperation { name: Raw, operation: &'static str },
    #[error("{} holds a submodule or another worktree, whose links to git would break", show(.name))]
    HoldsRepository { name: Raw },
}

/// Returns the tree in its new place.
pub fn rename(mut tree: LockedTree, name: &[u8]) -> Result<Worktree> {
    let project = tree.project;
    let repo = &tree.project.repo;
    refuse_if_bound(&tree)?;
    let folder = place_for(&tree, name)?;
    let branch = tree
        .checkout
        .head()?
        .branch
        .filter(|branch| branch != name && !repo.default_branch().is(branch));
    if let Some(own) = &branch {
        let is_in_the_way = |other: &&[u8]| {
            own != other && (path::is_within(other, name) || path::is_within(name, other))
        };
        let branches = repo.git.refs(&["refs/heads"])?;
        if let Some(other) = branches
            .iter()
            .filter_map(|(it, _)| it.strip_prefix(b"refs/heads/"))
            .find(is_in_the_way)
        {
            return Err(RenameError::BranchExists(other.into()).failed());
        }
    }
    if repo.resolve([b"refs/remotes/", name].concat())?.is_some() {
        return Err(RenameError::HidesRemoteBranch(name.into()).failed());
    }
    project.check_root()?;
    let tip = tree.checkout.head()?.commit;
    let moving = Moving {
        name: Raw::of(name),
        path: Raw::of(path::bytes(
            folder.strip_prefix(repo.anchor()).unwrap_or(&folder),
        )),
        branch: branch.zip(tip),
    };
    snapshot::take_if_needed(&mut tree, Reason::Autosave)?;
    tree.record.begin_moving(moving.clone());
    tree.save_record()?;
    finish(project, &mut tree.record, &moving, &tree.lock)?;
    Ok(Worktree {
        path: folder,
        ..tree.checkout.worktree
    })
}

fn refuse_if_bound(tree: &LockedTree) -> Result<()> {
    let name = tree.record.name.clone();
    let worktree = &tree.checkout.worktree;
    if worktree.is_main {
        return Err(RenameError::MainCheckout.refused());
    }
    tree.ensure_present()?;
    if worktree.lock_reason().is_some() {
        return Err(RenameError::Locked { name }.refused());
    }
    let users = remove::users_of(tree.path());
    if !users.is_empty() {
        return Err(RenameError::InUse { name, users }.refused());
    }
    park::refuse_under_git(tree)?;
    let found = inspect::inspect(&tree.checkout, &tree.project.settings, &Options::default())?;
    if let Some(operation) = found.operation.name {
        return Err(RenameError::MidOperation { name, operation }.refused());
    }
    let has_submodules = found.items.iter().any(|item| {
        matches!(
            item.class,
            Class::CleanSubmodule | Class::Work(WorkKind::Submodule)
        )
    });
    if has_submodules || !found.inner_worktrees.is_empty() {
        return Err(RenameError::HoldsRepository { name }.refused());
    }
    Ok(())
}

/// A tree that another tool has made stays beside its neighbours.
fn place_for(tree: &LockedTree, name: &[u8]) -> Result<PathBuf> {
    let usual = free_folder(tree.project, name)?;
    if tree.path().starts_with(&tree.project.settings.root) {
        return Ok(usual);
    }
    let Some(above) = tree.path().parent() else {
        return Ok(usual);
    };
    let beside = path::under(above, name);
    if files::exists(&beside) {
        let folder = tree.project.shown(&beside);
        return Err(NameError::FolderExists { folder }.failed());
    }
    Ok(beside)
}

/// Carries out `Life::Moving`, or on an error leaves all as it was. It can be cut off anywhere and run again.
pub fn finish(project: &Project, record: &mut Record, moving: &Moving, lock: &Lock) -> Result<()> {
    let outcome = carry_out(project, record, moving);
    if outcome.is_err() {
        keep_on_a_branch(project, record, moving)?;
    }
    record.become_live();
    project.save_record(record, lock).and(outcome)
}

/// A rename that fails half way must not leave HEAD at a branch that git has deleted.
fn keep_on_a_branch(project: &Project, record: &Record, moving: &Moving) -> Result<()> {
    let (Some(tree), Some((_, tip))) = (project.worktree_with(record.id)?, &moving.branch) else {
        return Ok(());
    };
    let Head {
        commit: None,
        branch: Some(branch),
    } = project.repo.head_of(&tree.git_dir)?
    else {
        return Ok(());
    };
    Transaction::default()
        .swap(branch_ref(&branch), None, Some(*tip))
        .commit(&project.repo.git, "wt: mv")
}

fn carry_out(project: &Project, record: &mut Record, moving: &Moving) -> Result<()> {
    let repo = &project.repo;
    let old = project.path_of(record);
    let Some(listed) = project.worktree_with(record.id)? else {
        return Ok(());
    };
    let new = path::resolve(&path::under(repo.anchor(), &moving.path));
    if let Some((branch, tip)) = &moving.branch {
        rename_branch(project, &listed, branch, &moving.name, *tip)?;
    }
    if files::exists(&old) {
        let moved =
            files::make_folders_above(&new).and_then(|()| durable::rename_synced(&old, &new));
        if moved.is_err()
            && files::exists(&old)
            && let Some((branch, tip)) = &moving.branch
        {
            rename_branch(project, &listed, &moving.name, branch, *tip)?;
        }
        moved?;
    }
    repo.mend_links(&mut Worktree {
        path: new,
        link: Link::Moved,
        ..listed
    })?;
    if let Ok(inside) = old.strip_prefix(&project.settings.root) {
        files::remove_empty_folders_above(&project.settings.root, path::bytes(inside));
    }
    record.name = moving.name.clone();
    record.path = moving.path.clone();
    if let Some((branch, _)) = &moving.branch {
        let newest = snapshot::latest(project, record.id)
            .or_log("earlier snapshots keep the old name")
            .flatten();
        record.renames.extend(newest.map(|it| Rename {
            from: branch.clone(),
            to: BranchName::of(&moving.name),
            upto: it.stamp,
        }));
        if let Some(noted) = record
            .noted
            .as_mut()
            .filter(|noted| noted.branch.as_ref() == Some(branch))
        {
            noted.branch = Some(BranchName::of(&moving.name));
        }
    }
    Ok(())
}

/// Git deletes the old ref before it makes the new one, and moves HEAD last.
fn rename_branch(
    project: &Project,
    tree: &Worktree,
    from: &[u8],
    to: &[u8],
    tip: Oid,
) -> Result<()> {
    let repo = &project.repo;
    match (repo.branch_tip(from)?, repo.branch_tip(to)?) {
        (Some(_), _) => porcelain::rename_branch(repo, &tree.git_dir, from, to)?,
        (None, None) => Transaction::default()
            .swap(branch_ref(to), None, Some(tip))
            .commit(&repo.git, "wt: mv")?,
        (None, Some(_)) => {}
    }
    if repo
        .branch_of(&tree.git_dir)?
        .is_some_and(|branch| branch.as_bytes() == from)
    {
        repo.git
            .with_git_dir(&tree.git_dir)
            .point_head(Some(&to.into()), None)?;
    }
    Ok(())
}
