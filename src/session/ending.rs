//! The end of a session: a snapshot at once, and the `wip:` commit or stash once everyone has left.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::register::{Register, Session};
use super::wake_keeper;
use crate::error::OrLog;
use crate::os::process::{self, Identity, Life, Process};
use crate::snapshot::Reason;
use crate::state::{Access, LockedTree, Mode, Project, Record, TreeId, notices};
use crate::text::{show, show_path, some_of};
use crate::{report, tree};

/// What to do in a repository once it has a `wip:` commit.
pub type AfterWip = fn(&Project);

/// The first attempt to park a tree takes the snapshot that cannot wait.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Attempt {
    First,
    Later,
}

/// What became of a tree whose session has ended.
#[derive(Default)]
pub(super) struct Settled {
    summary: Option<String>,
    /// The processes that the `wip:` commit or stash waits for.
    pub waits_for: Vec<Process>,
}

/// Ends a session in each of its repositories, and tells what was saved or was not.
pub fn finish(process: &Identity, repositories: &[PathBuf], after_wip: AfterWip, tell: &dyn Fn(&str)) {
    let claim = |common: &Path| {
        let claimed = Register::of(common).edit(process, |session| {
            let session = session.as_mut()?;
            session.ended_by = Identity::of(std::process::id());
            Some(session.clone())
        });
        claimed.or_log("the keeper is left to end the session").flatten()
    };
    let claimed: Vec<_> = repositories.iter().filter_map(|common| Some((common, claim(common)?))).collect();
    for (common, session) in claimed {
        let project = Project::at(common, Access::Automatic);
        let project = project.with_context(|| format!("the trees of {} were not saved", show_path(common)));
        if let Err(error) = project.and_then(|project| end(&project, &session, after_wip, tell)) {
            tell(&format!("{error:#}"));
            report_failure(common, &error);
        }
        wake_keeper(common);
    }
}

pub(super) fn report_failure(common: &Path, error: &anyhow::Error) {
    notices::post(common, format!("{error:#}. The files are untouched; to try again: wt save --all"));
}

/// Saves each tree of a session. The session stays on record unless all of them were saved.
pub(super) fn end(project: &Project, session: &Session, after_wip: AfterWip, tell: &dyn Fn(&str)) -> Result<()> {
    let end_in = |&id: &TreeId| -> Result<()> {
        let Some(worktree) = project.worktree_with(id)?.filter(|tree| tree.is_present()) else { return Ok(()) };
        let save = || {
            let mut tree = tree::lock(project, &worktree)?;
            // We cannot list another host's processes, so take a snapshot and do not park.
            if session.process.life() == Life::Elsewhere {
                return snapshot(&mut tree);
            }
            tree.record.awaits_parking = true;
            tree.save_record()?;
            Ok(settle(&mut tree, Attempt::First, after_wip)?.summary)
        };
        match save() {
            Ok(Some(summary)) => tell(&summary),
            Ok(None) => {}
            Err(_) if project.worktree_with(id)?.is_none() => {}
            Err(error) => return Err(error.context(format!("{} was not saved", show(project.name_of(&worktree))))),
        }
        Ok(())
    };
    if project.settings.mode != Mode::Off {
        let outcomes: Vec<Result<()>> = session.trees.iter().map(end_in).collect();
        outcomes.into_iter().collect::<Result<()>>()?;
    }
    // A shell that outlived its hang-up may have opened the session again meanwhile.
    Register::of(&project.repo.common).edit(&session.process, |stored| {
        stored.take_if(|stored| stored.ended_by == session.ended_by);
    })
}

fn snapshot(tree: &mut LockedTree) -> Result<Option<String>> {
    Ok(report::saved(&tree::save(tree, Mode::Snapshot, Reason::SessionEnd)?))
}

/// Parks a tree that awaits it, if nobody is left there.
pub(super) fn settle(tree: &mut LockedTree, attempt: Attempt, after_wip: AfterWip) -> Result<Settled> {
    let (project, mut settled) = (tree.project, Settled::default());
    let register = Register::of(&project.repo.common);
    let mode = project.settings.mode;
    // Another session in the tree will park it at its own end.
    let is_due = matches!(mode, Mode::Commit | Mode::Stash) && register.open_in(tree.record.id).is_empty();
    if is_due {
        settled.waits_for = workers_in(tree.path(), &register);
    }
    if is_due && settled.waits_for.is_empty() {
        let saved = tree::save(tree, mode, Reason::SessionEnd)?;
        settled.summary = report::saved(&saved);
        if saved.wrote_wip() {
            after_wip(project);
        }
    } else if attempt == Attempt::First && mode != Mode::Off {
        settled.summary = snapshot(tree)?;
    }
    if settled.waits_for.is_empty() {
        tree.record.awaits_parking = false;
        tree.save_record()?;
    } else if let Some(summary) = &mut settled.summary {
        let next = if mode == Mode::Stash { "stash" } else { "wip: commit" };
        summary
            .push_str(&format!(" The {next} waits for {}.", some_of(settled.waits_for.iter().map(Process::to_string))));
    }
    Ok(settled)
}

/// The processes in a tree, without wt's own and the shells that are on their way out.
fn workers_in(root: &Path, register: &Register) -> Vec<Process> {
    let mut inside = process::inside(root);
    let ended = register.all().into_iter().filter(|session| session.ended_by.is_some());
    let leaving: Vec<u32> =
        ended.filter(|session| session.process.life() == Life::Alive).map(|session| session.process.pid).collect();
    inside.retain(|process| !process.is_wt() && !leaving.contains(&process.pid));
    inside
}

/// Changes the record of a tree that may be gone or broken.
pub(super) fn edit_record(project: &Project, id: TreeId, change: impl FnOnce(&mut Record)) -> Result<()> {
    let _lock = project.lock(id)?;
    let Some(mut record) = project.record(id)? else { return Ok(()) };
    change(&mut record);
    project.save_record(&record)
}
