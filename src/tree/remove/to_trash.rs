//! Saving a tree, and moving it to the trash once that is proven.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use bstr::BString;

use super::refuse::{refuse_if_in_use, refuse_if_unfinished};
use super::{Proof, RemoveError, RemoveOptions};
use crate::error::{Hint, OrLog};
use crate::git::locate::REMOVED;
use crate::git::objects::merged;
use crate::git::refs::{Transaction, branch_ref};
use crate::git::worktree::write_link;
use crate::git::{Config, Head};
use crate::history;
use crate::inspect::Class;
use crate::name::{BranchName, Raw, RepoPath};
use crate::os::lock::Lock;
use crate::os::time::Time;
use crate::os::{durable, files, path};
use crate::snapshot::wip::users_commit;
use crate::snapshot::{Reason, Taken};
use crate::state::{LockedTree, Project, Record, Removal, TrashDir};
use crate::tree::park::{self, Saved, stash};

pub struct Removed {
    pub name: BString,
    pub path: PathBuf,
    pub saved: Saved,
    /// Commits that only the tree and its branch had.
    pub unpushed: usize,
    /// They are deleted for good.
    pub caches: Vec<RepoPath>,
    pub deleted_branch: Option<BranchName>,
    pub kept_branch: Option<BranchName>,
}

pub fn remove(mut tree: LockedTree, options: RemoveOptions) -> Result<Removed> {
    if !options.ignore_processes {
        refuse_if_in_use(&tree)?;
    }
    // The last snapshot is to hold the work, whatever becomes of the stash that all trees share.
    if !options.only_if_finished && tree.checkout.worktree.is_present() {
        stash::pop_if_possible(&mut tree)?;
    }
    let mut saved = Saved::default();
    let proof = Proof::after(tree, Reason::Remove, |tree, taken| {
        if options.only_if_finished {
            refuse_if_unfinished(tree, taken)?;
        }
        saved = park::park(tree, taken, tree.project.settings.mode, Reason::Remove)?;
        Ok(())
    })?;
    move_to_trash(proof, saved, options).or_explain(RemoveError::MoveToTrash)
}

fn is_branch_unneeded(tree: &LockedTree, head: &Head) -> Result<bool> {
    let repo = &tree.project.repo;
    let (Some(branch), Some(tip)) = (&head.branch, head.commit) else {
        return Ok(false);
    };
    if repo.default_branch().is(branch) || repo.other_worktree_on(branch, tree.git_dir())?.is_some()
    {
        return Ok(false);
    }
    // Commits that only its own remote branch shares are still its own.
    let remote_branches: Vec<BString> = repo
        .remotes()
        .iter()
        .map(|remote| path::join(remote, branch).0)
        .collect();
    Ok(merged::is_merged(repo, tip)?
        || repo
            .git
            .commits_only_in(&[tip], std::slice::from_ref(branch), &remote_branches)?
            .is_empty())
}

fn describe(tree: &LockedTree, taken: Option<&Taken>, options: RemoveOptions) -> Result<Removal> {
    let repo = &tree.project.repo;
    let head = tree.checkout.head()?;
    let paths = |class| {
        taken
            .iter()
            .flat_map(|taken| taken.inspection.paths_of(class))
            .map(RepoPath::of)
            .collect()
    };
    let base = match taken {
        Some(taken) => taken.contents.head.commit,
        None => users_commit(repo, &head)?,
    };
    let needs_branch =
        base != head.commit || taken.is_some_and(|taken| taken.inspection.operation.name.is_some());
    let settings = head
        .branch
        .iter()
        .flat_map(|branch| repo.config.local(Config::key("branch", branch, "")));
    Ok(Removal {
        time: Time::now(),
        head: head.commit,
        base,
        branch: head.branch.clone(),
        deletes_branch: !options.keep_branch && !needs_branch && is_branch_unneeded(tree, &head)?,
        branch_config: settings
            .map(|(key, value)| (Raw::of(key), Raw::of(value)))
            .collect(),
        caches: paths(Class::Cache),
        clean_submodules: paths(Class::CleanSubmodule),
        read_at: taken.map(|taken| taken.inspection.began),
        awaits_reaping: taken.is_some(),
        ..Removal::default()
    })
}

/// Nothing else takes a tree's folder away.
fn move_to_trash(proof: Proof, saved: Saved, options: RemoveOptions) -> Result<Removed> {
    let (mut tree, taken) = proof.into_parts();
    let project = tree.project;
    let folder = tree.path().to_owned();
    let mut removal = describe(&tree, taken.as_ref(), options)?;
    let unpushed = match &taken {
        Some(taken) if !removal.deletes_branch => taken
            .inspection
            .unpushed
            .len()
            .saturating_sub(taken.wip.iter().count()),
        _ => 0,
    };
    removal.made_no_commit = taken.is_some()
        && unpushed == 0
        && !history::reflog_has_own_commits(project, &tree.checkout.worktree)?;
    removal.was_unused = options.unused && !saved.had_work() && unpushed == 0;
    let trash = TrashDir::of(project, &tree.record);
    trash.make()?;
    trash.set_tree_aside()?;
    tree.record.begin_removal(removal.clone());
    tree.save_record()?;
    let moved = match taken {
        Some(_) => durable::rename_synced(&folder, &trash.files()),
        None => durable::rename_synced(tree.git_dir(), &trash.git_dir()),
    };
    finish(project, &mut tree.record, removal.clone(), &tree.lock)?;
    moved?;
    let mut kept_branch = removal.branch;
    let deleted_branch =
        kept_branch.take_if(|branch| matches!(project.repo.branch_tip(&*branch), Ok(None)));
    let caches = removal.caches;
    Ok(Removed {
        name: tree.record.name.0,
        path: folder,
        saved,
        unpushed,
        caches,
        deleted_branch,
        kept_branch,
    })
}

/// Ends a removal, perhaps one that was cut off: forwards once the first rename is done, else backwards.
pub fn finish(project: &Project, record: &mut Record, removal: Removal, lock: &Lock) -> Result<()> {
    let trash = TrashDir::of(project, record);
    if !files::exists(&trash.files()) && !files::exists(&trash.git_dir()) {
        record.become_live();
        return project.save_record(record, lock);
    }
    // Once the name is reused, the old link would lead into the new tree.
    let unlink = || write_link(&trash.files().join(".git"), "gitdir: ", REMOVED.as_ref());
    if files::exists(&trash.files()) && unlink().is_err() {
        files::set_permissions(&trash.files(), 0o755)?;
        unlink()?;
    }
    if let Some(tree) = project.worktree_with(record.id)? {
        durable::rename_synced(&tree.git_dir, &trash.git_dir())?;
    }
    // Like git, delete an empty `worktrees/`, unless another wt is about to add a tree there.
    if let Some(_adding) = Lock::within(&project.lock_file("add")?, Duration::ZERO)? {
        files::remove_if_empty(&project.repo.common.join("worktrees"));
    }
    if removal.deletes_branch
        && let Some(branch) = &removal.branch
    {
        delete_branch(project, branch, &removal).or_log("the branch stays");
    }
    if let Ok(inside) = project.path_of(record).strip_prefix(&project.settings.root) {
        files::remove_empty_folders_above(&project.settings.root, path::bytes(inside));
    }
    record.reach_trash(removal);
    project.save_record(record, lock)
}

/// Leaves a branch that has moved since the removal began.
fn delete_branch(project: &Project, branch: &[u8], removal: &Removal) -> Result<()> {
    let repo = &project.repo;
    if repo.branch_tip(branch)? == removal.head {
        Transaction::default()
            .swap(branch_ref(branch), removal.head, None)
            .commit(&repo.git, "wt: remove")?;
        if !removal.branch_config.is_empty() {
            repo.git.remove_section(&[b"branch.", branch].concat())?;
        }
    }
    Ok(())
}
