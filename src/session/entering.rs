//! A session comes to a tree, and finds its work as it was left.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use super::keeper_lock::has_a_keeper;
use super::register::{Register, Session, current};
use super::{ensure_keeper, shells, wake_keeper};
use crate::error::OrLog;
use crate::git::Worktree;
use crate::git::files::ignore;
use crate::git::locate::Location;
use crate::name::Raw;
use crate::os::files::{self, Stat};
use crate::os::path;
use crate::os::process::Identity;
use crate::os::time::Time;
use crate::state::{Access, LOOKED, Mode, Project, TreeId, ignored, standing};
use crate::text::word;
use crate::ui::words;
use crate::{history, snapshot, tree};

/// How long a prompt waits for a save that is under way.
const PATIENCE: Duration = Duration::from_secs(10);

/// Notes where a shell stands now, and resumes the work there. Returns a line for the user.
pub fn enter(shell: &Identity, folder: Option<&Path>) -> Result<Option<String>> {
    let location = folder.and_then(|folder| {
        Location::nearest_tree(folder).or_else(|| Location::around(folder).ok())
    });
    // A repository at the root holds every folder, and is nobody's project.
    let location = location.filter(|location| location.top.as_deref() != Some(Path::new("/")));
    for common in shells::repositories(shell) {
        if location
            .as_ref()
            .is_none_or(|location| location.common != common)
        {
            // That repository may be gone, which is no concern of this one.
            leave(shell, &common).or_log("the session stays on record there");
        }
    }
    shells::point_to_keeper(shell, None).or_log("the prompt looks for an earlier keeper");
    if let Some(location) = &location {
        standing::note_use(&location.common);
    }
    match location {
        Some(location) if standing::is_a_visitor(&location.common) => Ok(location
            .is_linked()
            .then(|| "This tree is another user's, so nothing is saved here.".into())),
        Some(location) if location.is_linked() => stand_in(shell, &location),
        // Many a main checkout is read-only, and only looked at.
        Some(location) => Ok(stand_in(shell, &location).unwrap_or_default()),
        None => Ok(None),
    }
}

fn leave(shell: &Identity, common: &Path) -> Result<()> {
    let register = Register::of(common);
    if !register
        .all()
        .iter()
        .any(|session| session.process == *shell && session.current.is_some())
    {
        return Ok(());
    }
    register.edit(shell, |session| match session {
        Some(session) if !session.trees.is_empty() => session.current = None,
        _ => *session = None,
    })
}

fn stand_in(shell: &Identity, location: &Location) -> Result<Option<String>> {
    let project = Project::open(location, Access::Automatic)?;
    super::upgrade(&project);
    let unwatched_until = (!has_a_keeper(&location.common)).then(SystemTime::now);
    let Some(tree) = project
        .repo
        .worktree_at(location)
        .filter(|tree| !tree.is_main)
    else {
        register(&project, shell, |session| {
            session.current = Some(TreeId::Main)
        })?;
        look_after_keeper(shell, location);
        if let Some(main) = project.repo.worktree_at(location) {
            await_note(&project, &main, unwatched_until);
        }
        return Ok(None);
    };
    let id = project.identify(&tree)?;
    let is_first = register(&project, shell, |session| {
        session.trees.insert(id);
        session.current = Some(id);
        is_alone(&project, shell, id)
    })?;
    look_after_keeper(shell, location);
    let line = if is_first {
        resume(&project, &tree)?
    } else {
        None
    };
    await_note(&project, &tree, unwatched_until);
    Ok(line)
}

fn look_after_keeper(shell: &Identity, location: &Location) {
    shells::point_to_keeper(shell, Some(&location.common))
        .or_log("the prompt will not miss the keeper");
}

/// The first command typed here is to have a state to go back to. The keeper notes it, and in a small checkout
/// that takes less time than a person notices. While no keeper ran, anything may have changed.
fn await_note(project: &Project, checkout: &Worktree, unwatched_until: Option<SystemTime>) {
    const LONGEST_WAIT: Duration = Duration::from_millis(400);
    const LARGEST_INDEX: u64 = 512 << 10;
    let is_small = Stat::of(&checkout.git_dir.join("index"))
        .is_ok_and(|index| index.is_none_or(|it| it.size < LARGEST_INDEX));
    let is_known = || -> Result<bool> {
        let Some(record) = project.record_of(checkout)? else {
            return Ok(false);
        };
        if let Some(moment) = unwatched_until {
            let looked = files::optional(project.file_of(record.id, LOOKED).metadata())?;
            return Ok(looked.is_some_and(|file| file.modified().is_ok_and(|time| time >= moment)));
        }
        Ok(record.noted.is_some() || snapshot::latest(project, record.id)?.is_some())
    };
    let began = Instant::now();
    if is_small && project.settings.autosaves() && project.protects(checkout) {
        while !is_known().unwrap_or(true) && began.elapsed() < LONGEST_WAIT {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

/// Asked while registering, so that of two sessions that arrive together exactly one is alone.
fn is_alone(project: &Project, session: &Identity, tree: TreeId) -> bool {
    Register::of(&project.repo.common)
        .open_in(tree)
        .iter()
        .all(|other| other == session)
}

fn register<T>(
    project: &Project,
    process: &Identity,
    change: impl FnOnce(&mut Session) -> T,
) -> Result<T> {
    project.folder("sessions")?;
    // The guard chooses no vault, and so needs one to be there.
    if project.settings.mode != Mode::Off {
        project.lasting_vault();
    }
    let register = Register::of(&project.repo.common);
    let ignore_file = ignore::global_ignore_file(&project.repo);
    let answer = register.open(process, |session| {
        session.ignore_file = ignore_file.map(|file| Raw::of(path::bytes(&file)));
        let answer = change(session);
        // Under the sessions' lock, so that two that arrive together leave out neither.
        let others = register
            .all()
            .into_iter()
            .filter(|other| other.process != *process);
        let files = others
            .filter_map(|other| other.ignore_file)
            .chain(session.ignore_file.clone());
        ignored::note_rule_files(project, files).or_log("the keeper goes by its own ignore rules");
        answer
    })?;
    // Without this note the trap finds nothing, and the keeper ends the session.
    shells::note(process, &project.repo.common).or_log("the shell will not wait for the save");
    wake_keeper(&project.repo.common);
    Ok(answer)
}

/// Puts a session in a tree until its end. True if no other is there.
fn hold(project: &Project, process: &Identity, tree: &Worktree) -> Result<bool> {
    if tree.is_main {
        return Ok(false);
    }
    let id = project.identify(tree)?;
    register(project, process, |session| {
        session.trees.insert(id);
        session.held.insert(id);
        is_alone(project, process, id)
    })
}

/// Puts a session in a tree until its end, and resumes the work there. Returns a line for the user.
pub fn occupy(project: &Project, session: &Identity, tree: &Worktree) -> Result<Option<String>> {
    if hold(project, session, tree)? {
        resume(project, tree)
    } else {
        Ok(None)
    }
}

/// The session is registered by now. Whoever parks a tree marks its record before looking for
/// sessions, so either that sees this session or this sees the mark.
fn resume(project: &Project, worktree: &Worktree) -> Result<Option<String>> {
    let record = project.record_of(worktree)?.unwrap_or_default();
    let was_parked = !record.wips.is_empty() || !record.stashes.is_empty();
    if !was_parked
        && !record.is_in_transit()
        && !record.awaits_parking
        && !tree::is_parked(project, worktree)?
    {
        return Ok(None);
    }
    let name = project.name_of(worktree);
    let how = format!("wt restore {}", word(&name));
    let Some(mut tree) = tree::lock_within(project, worktree, PATIENCE)? else {
        return Ok(Some(format!(
            "This tree is still being saved. To go on where you left off: {how}"
        )));
    };
    if tree::is_parked(project, worktree)? {
        if !project.settings.resume {
            return Ok(Some(format!(
                "The work in {} is put away. To bring it back: {how}",
                tree.name()
            )));
        }
        if let Err(error) = tree::refuse_under_git(&tree) {
            return Ok(Some(format!(
                "The work stays put away, since {error}. To bring it back afterwards: {how}"
            )));
        }
    }
    if project.settings.resume
        && let Some(resumed) = tree::resume(&mut tree)?
    {
        return Ok(Some(words::resumed(&resumed)));
    }
    let Some(branch) = tree.checkout.head()?.branch else {
        return Ok(None);
    };
    if tree.record.wips.is_empty() {
        return Ok(None);
    }
    Ok(tree::buried_wips(project)?
        .contains_key(&branch)
        .then(|| words::buried(&branch)))
}

/// Has a tree saved when the current session ends.
pub fn join(project: &Project, tree: &Worktree) -> Result<()> {
    let Some(session) = current().filter(|_| !project.repo.is_plain()) else {
        return Ok(());
    };
    let id = project.identify(tree)?;
    register(project, &session, |session| {
        session.trees.extend((!tree.is_main).then_some(id))
    })
}

/// For a tree that another program made and works in: the current session is in it from now on.
/// Without a session, it is watched.
pub fn join_or_watch(project: &Project, tree: &Worktree) -> Result<()> {
    hold_or_watch(project, current(), tree)
}

pub(super) fn hold_or_watch(
    project: &Project,
    session: Option<Identity>,
    tree: &Worktree,
) -> Result<()> {
    let stands_here = |session: &Identity| {
        !tree.is_main
            || Register::of(&project.repo.common)
                .open_in(TreeId::Main)
                .contains(session)
    };
    match session {
        Some(session) if is_held_by(project, &session, tree) => {
            ensure_keeper(&project.repo.common);
            Ok(())
        }
        Some(session) if stands_here(&session) => hold(project, &session, tree).map(drop),
        _ => watch(project, tree),
    }
}

fn is_held_by(project: &Project, process: &Identity, tree: &Worktree) -> bool {
    let Ok(Some(id)) = project.id_of(tree) else {
        return false;
    };
    let session = Register::of(&project.repo.common).find(process);
    session.is_some_and(|it| it.ended_by.is_none() && it.held.contains(&id))
}

/// Autosaves a tree without a session, until it is gone or has been idle for an hour.
pub fn watch(project: &Project, tree: &Worktree) -> Result<()> {
    // A plain folder has no keeper, so the hooks that save it also let its history age.
    if project.repo.is_plain() {
        return history::maintain(project);
    }
    if !project.protects(tree) || !project.settings.autosaves() {
        return Ok(());
    }
    // An agent asks again at each of its tool calls.
    let since = project.record_of(tree)?.and_then(|it| it.watched_since);
    if since.is_some_and(|since| since.distance_from_now() <= 60) {
        ensure_keeper(&project.repo.common);
        return Ok(());
    }
    let mut tree = project.lock_tree(tree)?;
    tree.record.watched_since = Some(Time::now());
    tree.save_record()?;
    drop(tree);
    wake_keeper(&project.repo.common);
    Ok(())
}

/// For when the agent that had the main checkout watched has left.
pub fn stop_watching(project: &Project, checkout: &Worktree) -> Result<()> {
    let mut tree = project.lock_tree(checkout)?;
    if tree.record.turns.is_empty() && tree.record.watched_since.take().is_some() {
        tree.save_record()
    } else {
        Ok(())
    }
}

/// The open sessions that are in a tree.
pub fn sessions_in(project: &Project, tree: &Worktree) -> Vec<Identity> {
    let Ok(Some(id)) = project.id_of(tree) else {
        return Vec::new();
    };
    Register::of(&project.repo.common).open_in(id)
}

/// Whether a session other than the current one is in a tree.
pub fn is_occupied_by_another(project: &Project, tree: &Worktree) -> bool {
    let own = current();
    sessions_in(project, tree)
        .iter()
        .any(|session| Some(session) != own.as_ref())
}
