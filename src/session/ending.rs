//! The end of a session: a snapshot at once, and the `wip:` commit or stash once everyone has left.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::register::{Register, Session};
use super::wake_keeper;
use crate::error::OrLog;
use crate::git::Worktree;
use crate::history;
use crate::os;
use crate::os::process::{self, Identity, Liveness, Process};
use crate::snapshot::Reason;
use crate::state::unsent;
use crate::state::{Access, LockedTree, Mode, Project, Record, TreeId, Urgency, notices};
use crate::text::{show, show_path, some_of};
use crate::tree::{self, Obstacle, Parking, Saved, Stillness, WATCHED_FOR, parks};
use crate::ui::words;

/// Whoever waits for the end of a session.
#[derive(Clone, Copy)]
pub struct Listener<'a> {
    pub tell: &'a dyn Fn(&str),
    /// A script goes on to use the `wip:` commit. A person wants the window to close, and the keeper does the rest.
    pub waits_for_parking: bool,
    /// Without one, what the user must know also goes to the next prompt.
    pub has_a_terminal: bool,
}

impl Listener<'_> {
    pub(super) const NOBODY: Self = Self {
        tell: &|_| {},
        waits_for_parking: false,
        has_a_terminal: false,
    };

    fn hear(&self, project: &Project, settled: &Settled) {
        let Some(mut line) = words::saved(&settled.saved) else {
            return;
        };
        let next = if project.settings.mode == Mode::Stash {
            "stash"
        } else {
            "wip: commit"
        };
        if settled.must_stay.is_some() {
            line += &format!(" The {next} follows in a moment, if nothing more is written.");
        } else if !settled.waits_for.is_empty() {
            line += &format!(
                " The {next} waits for {}.",
                some_of(settled.waits_for.iter().map(Process::to_string))
            );
        }
        (self.tell)(&line);
        if !self.has_a_terminal
            && settled
                .saved
                .obstacle
                .as_ref()
                .is_some_and(Obstacle::is_a_precaution)
        {
            notices::post_about(&project.repo.common, &settled.saved.name, line);
        }
    }
}

/// The first attempt to park a tree takes the snapshot that cannot wait.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Attempt {
    First,
    Later,
}

/// What became of a tree whose session has ended.
#[derive(Default)]
struct Settled {
    saved: Saved,
    /// The processes that the `wip:` commit or stash waits for.
    waits_for: Vec<Process>,
    /// It was written a moment ago, and is parked if it stays like this.
    must_stay: Option<Stillness>,
}

/// Ends a session in each of its repositories, and tells what was saved or was not.
pub fn finish(process: &Identity, repositories: &[PathBuf], listener: Listener) {
    let claim = |common: &Path| {
        let claimed = Register::of(common).edit(process, |session| {
            let session = session.as_mut()?;
            session.ended_by = Identity::of(std::process::id());
            Some(session.clone())
        });
        claimed
            .or_log("the keeper is left to end the session")
            .flatten()
    };
    let claimed: Vec<_> = repositories
        .iter()
        .filter_map(|common| Some((common, claim(common)?)))
        .collect();
    let open = |common: &Path| {
        Project::at(common, Access::Automatic)
            .inspect(super::upgrade)
            .with_context(|| format!("the trees of {} were not saved", show_path(common)))
    };
    // Take the snapshots in every repository first, and then pause once for all of them.
    let begun: Vec<_> = claimed
        .iter()
        .map(|(common, session)| open(common).map(|project| Ending::begin(project, session)))
        .collect();
    if listener.waits_for_parking && begun.iter().flatten().any(Ending::must_pause) {
        std::thread::sleep(os::paced(WATCHED_FOR));
    }
    for ((common, _), ending) in claimed.iter().zip(begun) {
        if let Err(error) = ending.and_then(|ending| ending.conclude(listener)) {
            (listener.tell)(&format!("{error:#}"));
            report_failure(common, &error);
        }
        wake_keeper(common);
    }
}

pub(super) fn report_failure(common: &Path, error: &anyhow::Error) {
    notices::post(
        common,
        format!("{error:#}. The files are untouched; to try again: wt save --all"),
    );
}

/// Ends a session whose process is gone.
pub(super) fn end(project: Project, session: &Session) -> Result<()> {
    Ending::begin(project, session).conclude(Listener::NOBODY)
}

/// A session's end in one repository, once each of its trees has its snapshot.
struct Ending<'s> {
    project: Project,
    session: &'s Session,

    trees: Vec<(TreeId, Result<Settled>)>,
}

impl<'s> Ending<'s> {
    fn begin(project: Project, session: &'s Session) -> Self {
        let save = |tree: &mut LockedTree| {
            // We cannot list another host's processes, so take a snapshot and do not park.
            if session.is_in_an_editor || session.process.life() == Liveness::Elsewhere {
                let mut saved = tree::save(tree, Mode::Snapshot, Reason::SessionEnd)?;
                if session.is_in_an_editor && saved.changed > 0 && parks(project.settings.mode) {
                    saved.obstacle = Some(Obstacle::EditorsTerminal);
                }
                return Ok(Settled {
                    saved,
                    ..Settled::default()
                });
            }
            tree.record.awaits_parking = true;
            tree.save_record()?;
            settle(tree, Attempt::First, None)
        };
        let trees = if project.settings.mode == Mode::Off {
            Vec::new()
        } else {
            session
                .trees
                .iter()
                .map(|&id| (id, if_still_there(&project, id, save)))
                .collect()
        };
        Self {
            project,
            session,
            trees,
        }
    }

    fn must_pause(&self) -> bool {
        self.trees.iter().any(|(_, settled)| {
            settled
                .as_ref()
                .is_ok_and(|settled| settled.must_stay.is_some())
        })
    }

    /// The session stays on record unless all of its trees were saved.
    fn conclude(self, listener: Listener) -> Result<()> {
        let project = &self.project;
        let mut outcome = Ok(());
        for (id, mut settled) in self.trees {
            if listener.waits_for_parking {
                settled = settled.and_then(|first| look_again(project, id, first));
            }
            match settled {
                Ok(settled) => listener.hear(project, &settled),
                Err(error) => outcome = outcome.and(Err(error)),
            }
        }
        unsent::note(project, Urgency::AtOnce);
        outcome?;
        // A shell that outlived its hang-up may have opened the session again meanwhile.
        Register::of(&project.repo.common).edit(&self.session.process, |stored| {
            stored.take_if(|stored| stored.ended_by == self.session.ended_by);
        })
    }
}

/// A tree that is gone, or goes meanwhile, has nothing to save.
fn if_still_there(
    project: &Project,
    id: TreeId,
    act: impl FnOnce(&mut LockedTree) -> Result<Settled>,
) -> Result<Settled> {
    let Some(worktree) = project.worktree_with(id)?.filter(Worktree::is_present) else {
        return Ok(Settled::default());
    };
    let within_budget =
        |mut tree| act(&mut tree).inspect(|_| history::keep_within_budget(&mut tree));
    match tree::lock(project, &worktree).and_then(within_budget) {
        Err(_) if project.worktree_with(id)?.is_none() => Ok(Settled::default()),
        other => {
            other.with_context(|| format!("{} was not saved", show(project.name_of(&worktree))))
        }
    }
}

/// After the pause, in which the tree was not locked.
fn look_again(project: &Project, id: TreeId, first: Settled) -> Result<Settled> {
    let Some(before) = &first.must_stay else {
        return Ok(first);
    };
    let second = if_still_there(project, id, |tree| {
        settle(tree, Attempt::Later, Some(before))
    })?;
    Ok(if second.saved.snapshot.is_some() {
        second
    } else {
        Settled {
            saved: first.saved,
            ..second
        }
    })
}

/// For the keeper. Returns the processes that the `wip:` commit or stash still waits for.
pub(super) fn park_if_due(project: &Project, id: TreeId, attempt: Attempt) -> Result<Vec<Process>> {
    let first = if_still_there(project, id, |tree| settle(tree, attempt, None))?;
    if first.must_stay.is_some() {
        std::thread::sleep(os::paced(WATCHED_FOR));
    }
    let settled = look_again(project, id, first)?;
    Listener::NOBODY.hear(project, &settled);
    if settled.waits_for.is_empty() {
        unsent::note(project, Urgency::AtOnce);
    }
    Ok(settled.waits_for)
}

/// Parks a tree that awaits it, if nobody is left there.
fn settle(tree: &mut LockedTree, attempt: Attempt, before: Option<&Stillness>) -> Result<Settled> {
    let project = tree.project;
    let mut settled = Settled::default();
    if !tree.record.awaits_parking {
        return Ok(settled);
    }
    let register = Register::of(&project.repo.common);
    let mode = project.settings.mode;
    // Another session in the tree will park it at its own end.
    let is_due = parks(mode) && register.open_in(tree.record.id).is_empty();
    if is_due {
        settled.waits_for = workers_in(tree.path(), &register);
    }
    if is_due && settled.waits_for.is_empty() {
        match tree::park_if_still(tree, mode, before)? {
            Parking::Done(saved) => settled.saved = saved,
            Parking::TooEarly(saved, now) => {
                settled.saved = saved;
                settled.must_stay = Some(now);
            }
        }
    } else if attempt == Attempt::First && mode != Mode::Off {
        settled.saved = tree::save(tree, Mode::Snapshot, Reason::SessionEnd)?;
    }

    if settled.waits_for.is_empty() && settled.must_stay.is_none() {
        tree.record.awaits_parking = false;
        tree.save_record()?;
    }
    Ok(settled)
}

/// The processes in a tree, without wt's own and the shells that are on their way out.
fn workers_in(root: &Path, register: &Register) -> Vec<Process> {
    let mut inside = process::inside(root);
    let ended = register
        .all()
        .into_iter()
        .filter(|session| session.ended_by.is_some());
    let leaving: Vec<u32> = ended
        .filter(|session| session.process.life() == Liveness::Alive)
        .map(|session| session.process.pid)
        .collect();
    inside.retain(|process| !process.is_wt() && !leaving.contains(&process.pid));
    inside
}

/// Changes the record of a tree that may be gone or broken.
pub(super) fn edit_record(
    project: &Project,
    id: TreeId,
    change: impl FnOnce(&mut Record),
) -> Result<()> {
    let lock = project.lock(id)?;
    let Some(mut record) = project.record(id)? else {
        return Ok(());
    };
    change(&mut record);
    project.save_record(&record, &lock)
}
