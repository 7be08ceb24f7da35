//! Putting saved work back, wherever the tree is now.

use std::path::Path;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::plan::Extent;
use super::{Target, apply, commands, materialise, rebuild, recover, resume};
use crate::error::{Hint, failure, hint_of, is_refusal, refusal};
use crate::git::index::Index;
use crate::git::index_edit::IndexEdit;
use crate::git::refs::branch_ref;
use crate::git::worktree::Link;
use crate::git::{Worktree, porcelain};
use crate::os::{files, path};
use crate::report::terminal::warn;
use crate::snapshot::{self, BEFORE_LOSS, Change, Snapshot};
use crate::state::{Project, Raw, Record, Removal, Step, Tree};
use crate::text::{show, show_path, some_of, word};

pub struct Restored {
    /// None if it was only a branch.
    pub tree: Option<Worktree>,
    pub summary: String,
}

/// Restores the tree's last saved work, or else the snapshot `wanted`, which must be one of its own.
pub fn restore(project: &Project, target: &Target, wanted: Option<&Snapshot>) -> Result<Restored> {
    let id = match target {
        Target::Live(tree) => project.identify(project.ensure_ours(tree)?)?,
        Target::Removed(record) => record.id.clone(),
    };
    if let Target::Live(tree) = target
        && project.record(&id)?.is_none()
    {
        project.lock_tree(tree)?;
    }
    let was_returning = project.record(&id)?.is_some_and(|record| record.step == Some(Step::Returning));
    let (mut record, lock) = recover::settle(project, &id, project.lock(&id)?)?;
    project.register();
    if record.is_branch_only() {
        return restore_branch(project, &record);
    }
    match project.worktree_with(&id)? {
        Some(worktree) if worktree.link != Link::Absent => {
            let mut tree = recover::finished(project.tree_under(lock, &id, &worktree)?)?;
            let summary = in_place(&mut tree, wanted)
                .or_else(|error| if was_returning { Ok(format!("Restored {}.", tree.name())) } else { Err(error) })?;
            Ok(Restored { tree: Some(tree.checkout.tree), summary })
        }
        _ => {
            let newest = snapshot::latest(project, &record)?.map(|newest| newest.id);
            let wanted = wanted.filter(|wanted| Some(wanted.id) != newest || record.removal.is_none());
            let on_top = rebuild::prepare(project, &mut record, wanted)?;
            let removal = record.removal.clone().unwrap_or_default();
            let worktree = settle_in(rebuild::bring_back(project, &record, lock)?, &removal, on_top, wanted.is_none())?;
            commands::set_up(project, &worktree)?;
            Ok(Restored { summary: format!("Restored {}.", project.shown(&worktree.path)), tree: Some(worktree) })
        }
    }
}

fn restore_branch(project: &Project, record: &Record) -> Result<Restored> {
    let (removal, name) = (record.removal.clone().unwrap_or_default(), show(&record.name));
    match project.repo.branch_tip(&record.name)? {
        None => rebuild::revive_branch(project, &removal, &record.name)?,
        tip if tip == removal.head => {}
        _ => {
            let id = removal.head.map(|id| id.short()).unwrap_or_default();
            return Err(refusal(
                format!("there is a new branch named {name}"),
                format!("give the old one another name: git branch NAME {id}"),
            ));
        }
    }
    Ok(Restored { tree: None, summary: format!("Restored the branch {name}.") })
}

fn in_place(tree: &mut Tree, wanted: Option<&Snapshot>) -> Result<String> {
    if wanted.is_none()
        && let Some(resumed) = resume(tree)?
    {
        return Ok(resumed);
    }
    let nothing = || failure(format!("nothing was saved of {}", tree.name()), "`wt log` lists what was");
    let snapshot = wanted.cloned().map_or_else(|| worth_restoring(tree)?.ok_or_else(nothing), Ok)?;
    let plan = apply::apply(tree, &snapshot, Extent::Everything)?;
    let resumed = if plan.changes_nothing() { resume(tree)? } else { None };
    let (name, id) = (tree.name(), snapshot.id.short());
    let kept = if plan.kept.is_empty() {
        String::new()
    } else {
        format!(" Kept the newer {}; `wt restore {id} --to DIR` gives the saved.", some_of(plan.kept.iter().map(show)))
    };
    Ok(match resumed {
        Some(resumed) => resumed + &kept,
        None if plan.changes_nothing() => format!(
            "{name} already holds the work of snapshot {id}; `wt log {}` lists the others.{kept}",
            word(&tree.record.name)
        ),
        None => format!("Restored {name} to snapshot {id}.{kept}"),
    })
}

/// The newest snapshot, unless that is only an autosave's record of a loss.
fn worth_restoring(tree: &Tree) -> Result<Option<Snapshot>> {
    let (project, newest) = (tree.project, snapshot::latest(tree.project, &tree.record)?);
    match project.repo.resolve(tree.record.ref_name(BEFORE_LOSS))? {
        Some(before)
            if newest
                .as_ref()
                .is_some_and(|newest| newest.change != Change::Grew && newest.is_autosave_of(&tree.record)) =>
        {
            Snapshot::load(&project.repo, before).map(Some)
        }
        _ => Ok(newest),
    }
}

/// What follows once the tree is back. A failure here leaves it there, with its work in git.
fn settle_in(mut tree: Tree, removal: &Removal, on_top: Option<Snapshot>, resumes: bool) -> Result<Worktree> {
    let (worktree, repo) = (tree.checkout.tree.clone(), &tree.project.repo);
    if resumes && let Err(error) = resume(&mut tree) {
        if !is_refusal(&error) {
            return Err(error);
        }
        warn(format!("{error:#}, so the earlier work stays put away; {}", hint_of(&error).unwrap_or_default()));
    }
    let head = tree.checkout.head()?;
    if head.commit != removal.base && head.commit == removal.head {
        warn("the wip: commit stays, since another branch, tag or remote has it now; `git reset HEAD~` undoes it here");
    }
    if let Some(snapshot) = on_top
        && let Err(error) = apply::apply(&mut tree, &snapshot, Extent::AllButNewer)
    {
        warn(format!("{error:#}; `wt restore {} --to DIR` gives the last snapshot", snapshot.id.short()));
    }
    // Every file is new to the index. Git would otherwise read them all on each `status`.
    let refresh = IndexEdit { refreshes: true, ..IndexEdit::default() };
    let _ = tree.checkout.swap_index(&Index::of(&tree.checkout)?, &refresh, tree.checkout.head()?.commit, || Ok(()));
    if let Some(branch) = removal.branch.as_ref().filter(|_| head.branch.is_none()) {
        let is_there = repo.resolve(branch_ref(branch))?.is_some();
        if !is_there || tree.checkout.switch_to(branch).is_err() {
            warn(format!(
                "the branch {} has gone on or is in use, so HEAD is detached where the work was left",
                show(branch)
            ));
        }
    }
    drop(tree);
    fetch_submodules(&worktree, &removal.clean_submodules);
    Ok(worktree)
}

fn fetch_submodules(tree: &Worktree, submodules: &[Raw]) {
    let is_empty =
        |submodule: &&Raw| files::names_in(&path::under(&tree.path, submodule)).is_ok_and(|names| names.is_empty());
    let missing: Vec<_> = submodules.iter().filter(is_empty).map(|submodule| &submodule[..]).collect();
    if !missing.is_empty()
        && let Err(error) = porcelain::check_out_submodules(&tree.path, &missing)
    {
        warn(format!("{error:#}; run `git submodule update --init` there once the remote can be reached"));
    }
}

/// Writes all of a snapshot's files into a new folder, which is no worktree.
pub fn restore_to(project: &Project, snapshot: &Snapshot, folder: &Path) -> Result<()> {
    let folder =
        path::resolve(&std::path::absolute(folder).context("the folder has no name").hint("give --to a folder")?);
    if files::exists(&folder) && !(folder.is_dir() && files::names_in(&folder)?.is_empty()) {
        return Err(refusal(format!("{} is not empty", show_path(&folder)), "give --to a new folder"));
    }
    let contents = snapshot.contents(project)?;
    files::make_folders(&folder)?;
    materialise::all(&project.repo.checkout_at(&folder)?, project, &contents, &folder)?;
    // A submodule's `.git` file would lead back into the real tree's git folder.
    for line in contents.manifest.stored_files().filter(|line| line.path.ends_with_str("/.git")) {
        files::remove_file(&path::under(&folder, &line.path))?;
    }
    Ok(())
}
