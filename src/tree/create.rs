//! Making a tree.

use std::path::Path;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::carry::Carried;
use super::find::{self, Target};
use super::name::{free_folder, invent_name};
use super::start::{local_head, starting_commit};
use super::{commands, include};
use crate::error::{Hint, failure};
use crate::git::porcelain::Start;
use crate::git::refs::{Transaction, branch_ref, is_branch_name};
use crate::git::remote::tracking_ref;
use crate::git::{Oid, Worktree};
use crate::os::{files, path};
use crate::report::Progress;
use crate::report::terminal::{say, warn};
use crate::state::{Project, Raw};
use crate::text::{show, word};

#[derive(Clone, Debug, Default)]
pub struct NewTree {
    /// Invented if none.
    pub name: Option<BString>,
    pub from: Option<BString>,
    pub no_sync: bool,
    pub carry: bool,
}

pub fn create(project: &Project, new: &NewTree) -> Result<Worktree> {
    let name = new.name.clone().map_or_else(|| invent_name(project), Ok)?;
    let folder = free_folder(project, &name)?;
    if project.repo.branch_tip(&name)?.is_some() {
        return Err(failure(
            format!("the branch {} exists already", show(&name)),
            format!("pick another name, or go to it: wt switch {}", word(&name)),
        ));
    }
    let here = find::find_live(project, None).ok();
    let mut start = starting_commit(project, new, here.as_ref())?;
    let carried = match here.filter(|_| new.carry) {
        Some(here) => Some(changes_to_carry(project, here, new, &mut start)?),
        None if new.carry => {
            return Err(failure("there are no changes here to carry", "run it inside a checkout, or without --carry"));
        }
        None => None,
    };
    let tree = add(project, &name, &folder, &Start::NewBranchAt(start))?;
    if let Some(carried) = carried {
        carried
            .copy_to(project, &tree)
            .hint(format!("the changes are still where they were, and {} is made", project.shown(&folder)))?;
    }
    furnish(project, tree)
}

/// The tree of that name, branch or path: brought back if it was removed, made if only a local or
/// remote branch has the name.
pub fn open_or_restore(project: &Project, name: &[u8]) -> Result<Option<Worktree>> {
    match find::look_up(project, name)? {
        Some(Target::Live(tree)) if tree.is_present() => return Ok(Some(tree)),
        Some(target) => {
            let restored = super::restore(project, &target, None)?;
            say(&restored.summary);
            if restored.tree.is_some() {
                return Ok(restored.tree);
            }
        }
        None => {}
    }
    let Some((branch, start)) = branch_named(project, name)? else { return Ok(None) };
    let tree = add(project, &branch, &free_folder(project, &branch)?, &start)?;
    say(format!("Made {} for the branch {}.", project.shown(&tree.path), show(&branch)));
    furnish(project, tree).map(Some)
}

fn branch_named(project: &Project, name: &[u8]) -> Result<Option<(BString, Start)>> {
    let repo = &project.repo;
    let remote_part = repo
        .remotes()
        .into_iter()
        .find_map(|remote| Some((remote, name.strip_prefix(remote.as_bytes())?.strip_prefix(b"/")?)));
    let (remotes, branch) = match remote_part.filter(|_| repo.branch_tip(name).is_ok_and(|tip| tip.is_none())) {
        Some((remote, branch)) => (vec![remote], branch),
        None => (repo.remotes(), name),
    };
    if !is_branch_name(branch) {
        return Ok(None);
    }
    if repo.branch_tip(branch)?.is_some() {
        return Ok(Some((branch.into(), Start::ExistingBranch)));
    }
    let known = remotes.iter().find(|remote| repo.resolve(tracking_ref(remote, branch)).is_ok_and(|tip| tip.is_some()));
    let found = known.or_else(|| {
        remotes.first().filter(|remote| project.settings.sync && repo.fetch_branch(remote, branch).is_ok())
    });
    Ok(found.map(|remote| (branch.into(), Start::NewBranchTracking(tracking_ref(remote, branch)))))
}

fn changes_to_carry(project: &Project, here: Worktree, new: &NewTree, start: &mut Oid) -> Result<Carried> {
    if !here.is_main {
        super::resume(&mut super::lock(project, &here)?)?.into_iter().for_each(say);
    }
    let head = local_head(project, Some(&here))?;
    let carried = Carried::from(project, here)?;
    if !carried.fit_on(project, *start)? {
        let misfit = || {
            failure("some of the changed files differ at that commit", "leave out --from, or commit the changes first")
        };
        *start = head.filter(|_| new.from.is_none()).ok_or_else(misfit)?;
        say("The remote has changed some of the same files, so this starts from the local HEAD.");
    }
    Ok(carried)
}

fn add(project: &Project, name: &[u8], folder: &Path, start: &Start) -> Result<Worktree> {
    let repo = &project.repo;
    // Git trips over a worktree that another git has half made.
    let lock = project.lock("add")?;
    free_folder(project, name)?;
    let had_branch = repo.branch_tip(name)?.is_some();
    let added = {
        let _progress = Progress::start(format!("Checking out {}", show(name)));
        repo.add_worktree(folder, name, start)
    };
    let Some(tree) =
        repo.linked_worktrees()?.into_iter().find(|tree| tree.path == path::resolve(folder) && tree.is_present())
    else {
        if let Some(tip) = repo.branch_tip(name)?.filter(|_| !had_branch) {
            Transaction::default().swap(branch_ref(name), Some(tip), None).commit(&repo.git, "wt")?;
        }
        files::remove_empty_folders_above(&project.settings.root, name);
        return Err(added.err().unwrap_or_else(|| anyhow::anyhow!("git made no tree")))
            .hint("pick another name, or mend that");
    };
    hide_root(project)?;
    drop(lock);
    // With the tree there, it was the user's post-checkout hook that failed.
    added.unwrap_or_else(|error| warn(format!("{error:#}")));
    repo.write_gitfile(&tree, tree.end_of_checkout())?;
    let mut locked = project.lock_tree(&tree)?;
    locked.record.name = Raw::of(name);
    locked.save_record().map(|()| tree)
}

fn furnish(project: &Project, tree: Worktree) -> Result<Worktree> {
    include::copy_included(project, &tree)
        .unwrap_or_else(|error| warn(format!("not all of .worktreeinclude was copied: {error:#}")));
    commands::set_up(project, &tree).map(|()| tree)
}

/// Keeps the trees' folder out of the main checkout's `git status`.
fn hide_root(project: &Project) -> Result<()> {
    let inside = project.repo.main.as_ref().and_then(|main| project.settings.root.strip_prefix(main).ok());
    let root = inside.map(path::bytes).filter(|root| !root.is_empty());
    project.repo.exclude(root.map(|root| [root.as_bytes(), b"/"].concat()))
}
