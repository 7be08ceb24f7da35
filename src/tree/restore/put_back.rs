//! The ways back: into a tree that is there, for one that is gone or unregistered, and for a branch.

use anyhow::Result;

use super::bring_back::{bring_back, is_behind, recreate_branch};
use super::prepare::{Prepared, prepare};
use super::{Caveat, RestoreError, RestoreOutcome, Restored};
use crate::error::{Explained, OrLog, is_refusal};
use crate::git::Head;
use crate::git::as_user::porcelain;
use crate::git::index::Index;
use crate::git::index::edit::IndexEdit;
use crate::git::refs::{Transaction, branch_ref};
use crate::history::{self, LastWork};
use crate::name::BranchName;
use crate::os::lock::Lock;
use crate::os::time::Time;
use crate::os::{files, path};
use crate::snapshot::{self, Reason};
use crate::state::{DeletedBranch, LockedTree, Project, Record, Removal, TrashDir};
use crate::tree::park::{self, PutIn, PutInScope, resume};
use crate::vault::commits;

pub fn restore_branch(project: &Project, branch: &DeletedBranch) -> Result<Restored> {
    let DeletedBranch { name, tip, .. } = branch;
    snapshot::pins::bring_in(project, branch.id)?;
    // One that an earlier repository has only noted has no snapshot.
    commits::bring_in_whole(project, &[*tip])?;
    match project.repo.branch_tip(name)? {
        None => {
            let removal = Removal {
                head: Some(*tip),
                ..Removal::default()
            };
            recreate_branch(project, &removal, name)?;
        }
        Some(current) if current == *tip => {}
        Some(_) => {
            let error = RestoreError::BranchNameTaken {
                name: name.0.clone(),
                old_tip: *tip,
            };
            return Err(error.refused());
        }
    }
    Ok(Restored {
        name: name.0.clone(),
        tree: None,
        outcome: RestoreOutcome::Branch,
        caveats: Vec::new(),
    })
}

fn restored(tree: &LockedTree, outcome: RestoreOutcome, caveats: Vec<Caveat>) -> Restored {
    Restored {
        name: tree.record.name.0.clone(),
        tree: Some(tree.checkout.worktree.clone()),
        outcome,
        caveats,
    }
}

fn doubts(project: &Project, work: &LastWork) -> Result<Vec<Caveat>> {
    Ok(work
        .doubts(project)?
        .into_iter()
        .map(Caveat::Doubt)
        .collect())
}

/// How the tree still differs from the work that was put into it.
fn differences(work: &LastWork, done: &PutIn) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    if !done.kept.is_empty() {
        caveats.push(Caveat::KeptNewer(
            work.snapshot.id,
            done.kept.iter().cloned().collect(),
        ));
    }
    if !done.is_same_start {
        caveats.extend(work.snapshot.head.commit.map(Caveat::OtherCommit));
    }
    caveats
}

/// Without `wanted`, it resumes what is parked, or else puts back the tree's last work.
pub fn in_place(tree: &mut LockedTree, wanted: Option<LastWork>) -> Result<Restored> {
    if wanted.is_none()
        && let Some(resumed) = resume(tree)?
    {
        return Ok(restored(tree, RestoreOutcome::Resumed(resumed), Vec::new()));
    }
    let nothing = || history::nothing_saved(&tree.record.name);
    let work = wanted.map_or_else(
        || history::last_work(tree.project, &tree.record)?.ok_or_else(nothing),
        Ok,
    )?;
    work.snapshot.ensure_base(tree.project)?;
    let branch_before = tree.checkout.head()?.branch;
    let done = park::put_in(
        tree,
        work.snapshot.id,
        &work.contents,
        PutInScope::Everything,
    )?;
    let mut caveats = differences(&work, &done);
    let branch = tree.checkout.head()?.branch;
    if branch != branch_before {
        caveats.extend(branch.map(Caveat::Switched));
    }
    caveats.extend(doubts(tree.project, &work)?);
    if done.has_changed {
        return Ok(restored(
            tree,
            RestoreOutcome::Applied(work.snapshot.id),
            caveats,
        ));
    }
    if !caveats
        .iter()
        .any(|caveat| matches!(caveat, Caveat::Doubt(_)))
    {
        caveats.extend(work.follows_a_loss().map(Caveat::Doubt));
    }
    let outcome = resume(tree)?.map_or(
        RestoreOutcome::AlreadyThere(work.snapshot.id),
        RestoreOutcome::Resumed,
    );
    Ok(restored(tree, outcome, caveats))
}

/// For pulled work, whose branch this clone may lack, or have without its newest commits.
pub fn from_another_clone(tree: &mut LockedTree, work: LastWork) -> Result<Restored> {
    let repo = &tree.project.repo;
    let Head { commit, branch } = work.contents.head.clone();
    let Some(branch) = branch else {
        return in_place(tree, Some(work));
    };
    let tip = repo.branch_tip(&branch)?;
    if repo.worktree_on(&branch)?.is_some() || tip == commit || !is_behind(repo, tip, commit)? {
        return in_place(tree, Some(work));
    }
    let move_branch = |from, to| {
        Transaction::default()
            .swap(branch_ref(&branch), from, to)
            .commit(&repo.git, "wt: restore")
    };
    move_branch(tip, commit)?;
    let restored = in_place(tree, Some(work));
    if restored.as_ref().is_err_and(is_refusal) {
        move_branch(commit, tip)?;
    }
    restored
}

pub fn from_gone(
    project: &Project,
    mut record: Record,
    lock: Lock,
    mut wanted: Option<LastWork>,
) -> Result<Restored> {
    // The trash has the newest snapshot's state and more: late writes, the reflog, file times.
    let newest = snapshot::latest(project, record.id)?.map(|newest| newest.id);
    if record.removal().is_some() && files::exists(&TrashDir::of(project, &record).files()) {
        wanted.take_if(|wanted| Some(wanted.snapshot.id) == newest);
    }
    let is_named = wanted.is_some();
    let Prepared {
        removal,
        work,
        goes_on_top,
        lost,
    } = prepare(project, &mut record, wanted, &lock)?;
    let mut tree = bring_back(project, &record, &removal, lock)?;
    let mut caveats = if is_named {
        Vec::new()
    } else {
        resume_if_possible(&mut tree, &removal)?
    };
    if let Some(work) = &work {
        if goes_on_top {
            caveats.extend(put_on_top(&mut tree, work, None));
        }
        caveats.extend(doubts(project, work)?);
    }
    if !lost.is_empty() {
        caveats.push(Caveat::Lost(lost));
    }
    copy_output(&mut tree).or_log("the next save copies the output");
    finish(tree, &removal, RestoreOutcome::BroughtBack, caveats)
}

/// While the tree was in the trash, that held its output.
fn copy_output(tree: &mut LockedTree) -> Result<()> {
    let Some(newest) = snapshot::latest(tree.project, tree.record.id)? else {
        return Ok(());
    };
    if newest
        .outputs(tree.project)?
        .iter()
        .any(|output| output.copy().is_none())
    {
        snapshot::take(tree, Reason::Restore)?;
    }
    Ok(())
}

/// Gives a tree whose files are there a new git folder.
pub fn register_again(project: &Project, mut record: Record, lock: Lock) -> Result<Restored> {
    let repo = &project.repo;
    let work = history::last_work(project, &record)?;
    let unsaved = || Head {
        commit: None,
        branch: Some(BranchName::of(&record.name)),
    };
    let saved = work
        .as_ref()
        .map_or_else(unsaved, |work| work.snapshot.head.clone());
    let tip = saved
        .branch
        .as_ref()
        .map_or(Ok(None), |branch| repo.branch_tip(branch))?;
    let mut removal = Removal {
        time: Time::now(),
        branch: saved.branch.clone(),
        ..Removal::default()
    };
    let current = Head {
        commit: tip,
        branch: saved.branch,
    };
    removal.head = snapshot::wip::users_commit(repo, &current)?.or(saved.commit);
    if removal.head == saved.commit {
        removal.rebuilds_from = work.as_ref().map(|work| work.snapshot.id);
    } else {
        removal.head = tip;
    }
    removal.head = removal
        .head
        .or(repo.default_branch().tips(repo)?.first().copied());
    removal.base = removal.head;
    let trash = TrashDir::of(project, &record);
    trash.make()?;
    trash.set_tree_aside()?;
    record.begin_return(removal.clone());
    project.save_record(&record, &lock)?;
    let mut tree = bring_back(project, &record, &removal, lock)?;
    let mut caveats = fill_in(&mut tree, work)?;
    caveats.extend(tree.checkout.head()?.branch.map(Caveat::AssumedBranch));
    finish(tree, &removal, RestoreOutcome::Mended, caveats)
}

/// For a tree whose link was mended, or whose return was cut off and has now been finished.
pub fn after_mending(tree: &mut LockedTree) -> Result<Restored> {
    let work = history::last_work(tree.project, &tree.record)?;
    let caveats = fill_in(tree, work)?;
    Ok(restored(tree, RestoreOutcome::Mended, caveats))
}

/// Adds what the tree lacks of its last work.
fn fill_in(tree: &mut LockedTree, work: Option<LastWork>) -> Result<Vec<Caveat>> {
    let mut caveats = resume_if_possible(tree, &Removal::default())?;
    if let Some(work) = &work {
        caveats.extend(put_on_top(
            tree,
            work,
            Some(Caveat::FilledIn(work.snapshot.id)),
        ));
        caveats.extend(doubts(tree.project, work)?);
    }
    Ok(caveats)
}

fn resume_if_possible(tree: &mut LockedTree, removal: &Removal) -> Result<Vec<Caveat>> {
    let mut caveats = Vec::new();
    match resume(tree) {
        Err(error) if is_refusal(&error) => caveats.push(Caveat::StashStays(error)),
        other => drop(other?),
    }
    if removal.head != removal.base && tree.checkout.head()?.commit == removal.head {
        caveats.push(Caveat::WipStays);
    }
    Ok(caveats)
}

fn put_on_top(tree: &mut LockedTree, work: &LastWork, if_changed: Option<Caveat>) -> Vec<Caveat> {
    match park::put_in(
        tree,
        work.snapshot.id,
        &work.contents,
        PutInScope::AllButNewer,
    ) {
        Ok(done) if !done.has_changed => differences(work, &done),
        Ok(done) => if_changed
            .into_iter()
            .chain(differences(work, &done))
            .collect(),
        Err(error) => vec![Caveat::NotApplied(work.snapshot.id, error)],
    }
}

/// The last steps for a tree that git has just come to know again.
fn finish(
    tree: LockedTree,
    removal: &Removal,
    outcome: RestoreOutcome,
    mut caveats: Vec<Caveat>,
) -> Result<Restored> {
    let checkout = &tree.checkout;
    // Every file is new to the index. Git would otherwise read them all on each `status`.
    let refresh = IndexEdit {
        refreshes: true,
        ..IndexEdit::default()
    };
    checkout
        .edit_index(&Index::of(checkout)?, &refresh)
        .or_log("git refreshes the index later");
    if let (Some(branch), None) = (&removal.branch, checkout.head()?.branch) {
        let tip = checkout.repo.branch_tip(branch)?;
        // Pulled commits that this clone's branch lacks would be out of sight there.
        let may_follow = tip.is_some()
            && (tree.record.pulled.is_none() || is_behind(checkout.repo, removal.head, tip)?);
        if !may_follow
            || checkout
                .switch_to(branch)
                .or_log("HEAD stays detached")
                .is_none()
        {
            caveats.push(Caveat::Detached(branch.clone()));
        }
    }
    let mut restored = restored(&tree, outcome, caveats);
    let top = tree.path().to_owned();
    // A fetch may take long, or prompt.
    drop(tree);
    let is_empty = |name: &&[u8]| {
        files::names_in(&path::under(&top, name)).is_ok_and(|names| names.is_empty())
    };
    let missing: Vec<&[u8]> = removal
        .clean_submodules
        .iter()
        .map(|name| &name[..])
        .filter(is_empty)
        .collect();
    if !missing.is_empty()
        && let Err(error) = porcelain::check_out_submodules(&top, &missing)
    {
        restored.caveats.push(Caveat::NoSubmodules(error));
    }
    Ok(restored)
}
