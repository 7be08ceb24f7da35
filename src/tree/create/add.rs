//! Having git make the tree, and filling it with what it is to start with.

use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use super::carry::Carried;
use super::error::CreateError;
use super::start::{local_head, starting_commit};
use super::{CreateNote, NewTree, include};
use crate::error::{Explained, Hint, OrLog};
use crate::git::as_user::porcelain;
use crate::git::as_user::porcelain::{Hooks, Start};
use crate::git::refs::{Transaction, branch_ref, is_branch_name};
use crate::git::remote::tracking_ref;
use crate::git::{Oid, Worktree};
use crate::name::{BranchName, Raw};
use crate::os::{files, path};
use crate::state::Project;
use crate::tree::name::{free_folder, invent_name};
use crate::tree::pull_request::{PullRequest, follows_a_request, is_a_strangers, set_stranger};

/// `wt.setup` is left to the caller.
pub fn create(project: &Project, new: &NewTree, notes: &mut Vec<CreateNote>) -> Result<Worktree> {
    let name = new.name.clone().map_or_else(|| invent_name(project), Ok)?;
    let folder = free_folder(project, &name)?;
    if project.repo.branch_tip(&name)?.is_some() {
        return Err(CreateError::BranchExists(name).failed());
    }
    let mut start = starting_commit(project, new, notes)?;
    let carried = if new.carry {
        Some(changes_to_carry(project, new, &mut start, notes)?)
    } else {
        None
    };
    let trust = trust_in(project, new, start)?;
    let tree = add(
        project,
        &name,
        &folder,
        &Start::NewBranchAt(start),
        trust,
        notes,
    )?;
    note_origin(project, &tree, new, start).or_log("its base goes by its first commit alone");
    for remote in project.repo.remotes() {
        if project
            .repo
            .resolve(tracking_ref(remote, &name))?
            .is_some_and(|theirs| theirs != start || new.from.is_none())
        {
            notes.push(CreateNote::RemoteHasIt {
                remote: remote.into(),
                branch: name.clone().into(),
            });
        }
    }
    if let Some(carried) = carried {
        let not_carried = |cause| CreateError::NotCarried {
            cause,
            folder: project.shown(&folder),
        };
        carried.copy_to(project, &tree).or_explain(not_carried)?;
    }
    copy_included(project, &tree, notes);
    Ok(tree)
}

/// For `wt diff --base`, once the tree has taken in more of that branch.
fn note_origin(project: &Project, tree: &Worktree, new: &NewTree, start: Oid) -> Result<()> {
    let repo = &project.repo;
    let mut origin = new
        .from
        .clone()
        .filter(|from| from != "HEAD" && from != "@");
    if origin.is_none()
        && let Some(here) = &new.here
        && !repo.default_branch().tips(repo)?.contains(&start)
    {
        origin = repo.branch_of(&here.git_dir)?.map(|branch| branch.0);
    }
    if let Some(origin) = origin.filter(|name| !repo.default_branch().is(name)) {
        let mut locked = project.lock_tree(tree)?;
        locked.record.began_on = Some(Raw(origin));
        locked.save_record()?;
    }
    Ok(())
}

/// A tree for the local or remote branch of that name, if there is one.
pub fn for_branch(
    project: &Project,
    name: &[u8],
    notes: &mut Vec<CreateNote>,
) -> Result<Option<Worktree>> {
    let Some((branch, start)) = branch_named(project, name)? else {
        return Ok(None);
    };
    if let Some(tree) = project
        .repo
        .worktree_on(&branch)?
        .filter(Worktree::is_present)
    {
        return Ok(Some(tree));
    }
    let trust = if follows_a_request(&project.repo, &branch) {
        Trust::Withheld
    } else {
        Trust::Given
    };
    let tree = add(
        project,
        &branch,
        &free_folder(project, &branch)?,
        &start,
        trust,
        notes,
    )?;
    notes.push(CreateNote::ForBranch(tree.path.clone(), branch));
    copy_included(project, &tree, notes);
    Ok(Some(tree))
}

pub fn for_request(
    project: &Project,
    request: &PullRequest,
    notes: &mut Vec<CreateNote>,
) -> Result<Worktree> {
    let folder = free_folder(project, &request.branch)?;
    request.fetch(&project.repo)?;
    let tree = add(
        project,
        &request.branch,
        &folder,
        &Start::ExistingBranch,
        Trust::Withheld,
        notes,
    )?;
    notes.push(CreateNote::ForBranch(
        tree.path.clone(),
        request.branch.clone(),
    ));
    Ok(tree)
}

/// Gives a stranger's tree what it was not given when it was made, apart from `wt.setup`.
pub fn trust(project: &Project, tree: &Worktree, notes: &mut Vec<CreateNote>) -> Result<()> {
    set_stranger(project, tree, false)?;
    copy_included(project, tree, notes);
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Trust {
    Given,
    Withheld,
}

/// A tree that starts from a stranger's commits is a stranger's too.
fn trust_in(project: &Project, new: &NewTree, start: Oid) -> Result<Trust> {
    let repo = &project.repo;
    let mut sources: Vec<Worktree> = new.here.iter().cloned().collect();
    let git = repo
        .git
        .with_git_dir(new.here.as_ref().map_or(&repo.common, |here| &here.git_dir));
    if let Some(branch) = new
        .from
        .as_ref()
        .map_or(Ok(None), |from| git.branch_named(from))?
    {
        match repo.worktree_on(&branch)? {
            Some(tree) => sources = vec![tree],
            None if follows_a_request(repo, &branch) => return Ok(Trust::Withheld),
            None => sources.clear(),
        }
    }
    let is_on_default = || {
        repo.default_branch().tips(repo).is_ok_and(|tips| {
            tips.iter()
                .any(|tip| repo.is_ancestor(start, *tip).unwrap_or(false))
        })
    };
    for source in &sources {
        if is_a_strangers(project, source)? && !is_on_default() {
            return Ok(Trust::Withheld);
        }
    }
    Ok(Trust::Given)
}

fn branch_named(project: &Project, name: &[u8]) -> Result<Option<(BranchName, Start)>> {
    let repo = &project.repo;
    let remote_part = repo.remotes().into_iter().find_map(|remote| {
        Some((
            remote,
            name.strip_prefix(remote.as_bytes())?.strip_prefix(b"/")?,
        ))
    });
    let (remotes, branch) = match remote_part {
        Some((remote, branch)) if repo.branch_tip(name)?.is_none() => (vec![remote], branch),
        _ => (repo.remotes(), name),
    };
    if !is_branch_name(branch) {
        return Ok(None);
    }
    if repo.branch_tip(branch)?.is_some() {
        return Ok(Some((branch.into(), Start::ExistingBranch)));
    }
    let known = remotes.iter().find(|remote| {
        repo.resolve(tracking_ref(remote, branch))
            .is_ok_and(|tip| tip.is_some())
    });
    let found = known.or_else(|| {
        remotes
            .first()
            .filter(|remote| project.settings.sync && repo.fetch_branch(remote, branch).is_ok())
    });
    Ok(found.map(|remote| {
        (
            branch.into(),
            Start::NewBranchTracking(tracking_ref(remote, branch)),
        )
    }))
}

fn changes_to_carry(
    project: &Project,
    new: &NewTree,
    start: &mut Oid,
    notes: &mut Vec<CreateNote>,
) -> Result<Carried> {
    let nowhere = || CreateError::NothingToCarry.failed();
    let carried = Carried::from(project, new.here.as_ref().ok_or_else(nowhere)?)?;
    if !carried.fit_on(project, *start)? {
        let head = local_head(project, new.here.as_ref())?;
        let Some(head) = head.filter(|_| new.from.is_none()) else {
            return Err(CreateError::ChangesDoNotFit.failed());
        };
        *start = head;
        notes.push(CreateNote::CarriesFromHead);
    }
    Ok(carried)
}

fn add(
    project: &Project,
    name: &[u8],
    folder: &Path,
    start: &Start,
    trust: Trust,
    notes: &mut Vec<CreateNote>,
) -> Result<Worktree> {
    let repo = &project.repo;
    project.check_root()?;
    // Git trips over a worktree that another git has half made.
    let lock = project.lock("add")?;
    free_folder(project, name)?;
    let had_branch = repo.branch_tip(name)?.is_some();
    let hooks = match trust {
        Trust::Given => Hooks::Run,
        Trust::Withheld => Hooks::Skip,
    };
    let added = porcelain::add_worktree(repo, folder, name, start, hooks);
    let Some(tree) = repo
        .linked_worktrees()?
        .into_iter()
        .find(|tree| tree.path == path::resolve(folder) && tree.is_present())
    else {
        if let Some(tip) = repo.branch_tip(name)?
            && !had_branch
        {
            Transaction::default()
                .swap(branch_ref(name), Some(tip), None)
                .commit(&repo.git, "wt")?;
        }
        files::remove_empty_folders_above(&project.settings.root, name);
        return Err(added
            .err()
            .unwrap_or_else(|| anyhow::anyhow!("git made no tree")))
        .or_explain(CreateError::GitFailed);
    };
    project.hide_root()?;
    drop(lock);
    // With the tree there, it was the user's post-checkout hook that failed.
    notes.extend(added.err().map(CreateNote::HookFailed));
    repo.write_gitfile(&tree, tree.end_of_checkout())?;
    let mut locked = project.lock_tree(&tree)?;
    locked.record.name = Raw::of(name);
    if let Start::NewBranchAt(commit) = start {
        locked.record.began_at = Some(*commit);
    }
    locked.record.is_a_strangers = Some(trust == Trust::Withheld);
    locked.save_record().map(|()| tree)
}

fn copy_included(project: &Project, tree: &Worktree, notes: &mut Vec<CreateNote>) {
    if is_a_strangers(project, tree).unwrap_or(true) {
        return;
    }
    let copied = include::copy_included(project, tree, notes);
    notes.extend(copied.err().map(CreateNote::NotAllIncluded));
}
