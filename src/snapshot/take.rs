//! Taking a snapshot: inspect, capture, store its files and commits, and only then log it.

use std::collections::BTreeSet;
use std::io;

use anyhow::{Context, Result};

use super::capture::Capture;
use super::error::SnapshotError;
use super::fingerprints::Memory;
use super::large::{Chooser, Unread};
use super::noting::note_repository;
use super::reader::Reader;
use super::reading::{self, Reading, options_for};
use super::wip::{OwnWip, is_wip};
use super::{
    ChangeKind, Contents, Draft, Limits, Reason, Snapshot, change, latest, pins, uncopied,
};
use crate::error::{Explained, OrLog};
use crate::git::Oid;
use crate::git::objects::pack::Writes;
use crate::git::objects::trees::Edits;
use crate::inspect::{self, Class, Inspection, Options, Scope};
use crate::name::RepoPath;
use crate::os::files;
use crate::os::lock::Lock;
use crate::state::unsent;
use crate::state::usage;
use crate::state::{
    LockedTree, Noted, Occasion, Owner, Project, Reach, Stamp, Turn, Urgency, ignored,
};
use crate::vault::{TurnEnd, commits, log};

pub struct Taken {
    pub snapshot: Snapshot,
    pub inspection: Inspection,
    pub contents: Contents,
    /// False if the newest snapshot already held this state.
    pub is_new: bool,
    /// The `wip:` commit that the snapshot looks through.
    pub wip: Option<OwnWip>,
    /// From the index to the files that git holds.
    pub unstaged: Edits,
    /// Databases that were being written all the while, and are not in it as they are now.
    pub busy: Vec<RepoPath>,
    /// Data and output for which the disk had no room.
    pub no_room: BTreeSet<RepoPath>,
    pub limits: Option<Limits>,
}

impl Taken {
    /// Fails if anything is missing from the snapshot.
    pub fn complete(&self) -> Result<&Self> {
        self.inspection.complete().map(|_| self)
    }

    /// For when the ignored files are about to be deleted too.
    pub fn ensure_output(&self) -> Result<()> {
        if !self.no_room.is_empty() {
            return Err(SnapshotError::NoRoom(self.no_room.clone()).failed());
        }
        if !self.busy.is_empty() {
            return Err(SnapshotError::KeepsChanging(self.busy.clone()).failed());
        }
        Ok(())
    }
}

pub fn take(tree: &mut LockedTree, reason: Reason) -> Result<Taken> {
    take_always(tree, reason, options_for(tree, reason))
}

/// For where the reason alone does not say which large things are to be copied.
pub fn take_on(tree: &mut LockedTree, reason: Reason, occasion: Occasion) -> Result<Taken> {
    let options = Options {
        occasion,
        ..options_for(tree, reason)
    };
    take_always(tree, reason, options)
}

/// For an agent's hook.
pub fn take_at_hook(
    tree: &mut LockedTree,
    reason: Reason,
    occasion: Occasion,
) -> Result<Option<Taken>> {
    let options = Options {
        occasion,
        ..quick_options(tree, reason)
    };
    take_with(tree, reason, options, None, When::IfNeeded)
}

/// For when these files and folders are about to be overwritten or deleted, however large they are.
pub fn take_with_these(
    tree: &mut LockedTree,
    reason: Reason,
    paths: Vec<RepoPath>,
) -> Result<Taken> {
    let options = Options {
        paths_at_risk: paths,
        asks_the_keeper: false,
        ..quick_options(tree, reason)
    };
    take_always(tree, reason, options)
}

/// Takes none of a tree that has never had anything to lose.
pub fn take_if_needed(tree: &mut LockedTree, reason: Reason) -> Result<Option<Taken>> {
    take_with(
        tree,
        reason,
        options_for(tree, reason),
        None,
        When::IfNeeded,
    )
}

/// Like [`take`], with the keeper's help. Not for before a tree is parked or removed.
pub fn take_quickly(tree: &mut LockedTree, reason: Reason) -> Result<Taken> {
    take_always(tree, reason, quick_options(tree, reason))
}

pub fn take_quickly_if_needed(tree: &mut LockedTree, reason: Reason) -> Result<Option<Taken>> {
    take_with(
        tree,
        reason,
        quick_options(tree, reason),
        None,
        When::IfNeeded,
    )
}

fn quick_options(tree: &LockedTree, reason: Reason) -> Options<'static> {
    let mut options = options_for(tree, reason);
    options.asks_the_keeper = true;
    if reason == Reason::Guard {
        options.occasion = Occasion::Guard;
    }
    options
}

/// For an autosave.
pub fn take_within(
    tree: &mut LockedTree,
    options: Options,
    limits: Limits,
) -> Result<Option<Taken>> {
    take_with(
        tree,
        Reason::Autosave,
        Options {
            occasion: Occasion::Autosave,
            ..options
        },
        Some(limits),
        When::IfNeeded,
    )
}

#[derive(Clone, Copy, PartialEq)]
enum When {
    Always,
    IfNeeded,
}

fn take_always(tree: &mut LockedTree, reason: Reason, options: Options) -> Result<Taken> {
    take_with(tree, reason, options, None, When::Always)?.context("no snapshot was taken")
}

/// Turns to the inner vault if the other one is full.
fn take_with(
    tree: &mut LockedTree,
    reason: Reason,
    options: Options,
    limits: Option<Limits>,
    when: When,
) -> Result<Option<Taken>> {
    let taken = match take_checkout(tree, reason, options.clone(), limits.clone(), when) {
        Err(error) if files::is_for_lack_of_room(&error) && tree.project.has_more_room_inside() => {
            tree.project.turn_to_the_inner_vault();
            take_checkout(tree, reason, options, limits, when)?
        }
        taken => taken?,
    };
    let limit = limit_for_commits(tree.project, reason);
    note_repository(tree.project, tree.record.id, limit).or_log("the next snapshot notes it");
    Ok(taken)
}

fn limit_for_commits(project: &Project, reason: Reason) -> u64 {
    if reason == Reason::Autosave {
        project.settings.autosave_budget
    } else {
        commits::AT_ONCE
    }
}

fn take_checkout(
    tree: &mut LockedTree,
    reason: Reason,
    mut options: Options,
    limits: Option<Limits>,
    when: When,
) -> Result<Option<Taken>> {
    tree.ensure_present()?;
    let project = tree.project;
    let previous = latest(project, tree.record.id)?;
    let mut memory = Memory::load(
        project,
        tree.record.id,
        previous.as_ref().map(|snapshot| snapshot.id),
    );
    add_remembered_files(&mut options, &memory);
    let mut inspection = inspect::inspect(&tree.checkout, &project.settings, &options)?;
    ignored::note_seen(tree, &inspection.ignored).or_log("what is ignored is not remembered");
    let noted_stamp = tree.record.noted.as_ref().map(|noted| noted.stamp);
    let newest_stamp = previous.as_ref().map(|previous| previous.stamp);
    let newest_stamp = newest_stamp.or(noted_stamp).unwrap_or_default();
    tree.end_turns(newest_stamp, TurnEnd::Silent, Turn::is_abandoned)
        .or_log("the turn stays open");
    if when == When::IfNeeded && previous.is_none() && needs_no_snapshot(tree, reason, &inspection)?
    {
        return Ok(None);
    }

    let store = project.hold_store()?;
    let copied_before = memory.copied_in_turn.clone();
    let unread = choose_unread(
        tree,
        reason,
        &options,
        previous.as_ref(),
        &mut inspection,
        &mut memory,
    );
    let mut capture = Capture::new(
        project,
        &tree.checkout,
        &inspection,
        &memory.files,
        Writes::ToDisk,
    )?;
    capture.blobs = previous
        .as_ref()
        .map(|previous| previous.blobs(&project.store()))
        .unwrap_or_default();
    capture.reader.writer.verifies = verifies(reason);
    capture.unread = unread;
    capture.reader.limits = limits;
    capture.reader.room = room_for_output(project, reason);
    let Reading {
        contents,
        lists,
        wip,
        keys,
        ..
    } = reading::read(&mut capture, &tree.checkout, &inspection)?;
    let Capture {
        reader:
            Reader {
                writer,
                limits,
                seen,
                problems,
                busy,
                no_room,
                ..
            },
        unstaged,
        ..
    } = capture;
    if problems.0.iter().any(|it| it.is_for_lack_of_room) && project.has_more_room_inside() {
        return Err(io::Error::from(io::ErrorKind::StorageFull).into());
    }
    writer.finish(&keys)?;

    let objects = keep_commits(tree, reason, &inspection, &contents, &store)?;

    let previous_id = previous.as_ref().map(|previous| previous.id);
    // Only the keeper's own snapshots come at any moment.
    let is_the_keepers = limits.is_some();
    let is_amid_git = || is_the_keepers && tree.checkout.worktree.git_at_work().is_some();
    // A state that has outlasted git is logged again, and then ends a step.
    let has_outlasted_git = |it: &Snapshot| is_the_keepers && it.is_amid_git && !is_amid_git();
    let is_a_repeat = previous
        .as_ref()
        .is_some_and(|it| it.head == contents.head && it.lists == lists);
    let snapshot = match previous {
        Some(previous) if is_a_repeat && !has_outlasted_git(&previous) => previous,
        previous => {
            let owner = Owner::from(tree.record.clone());
            // A repeat is neither work nor a loss.
            let change = if is_a_repeat {
                ChangeKind::OnlyLogs
            } else {
                change_since(project, previous.as_ref(), &contents)?
            };
            let draft = Draft {
                change,
                stamp: newest_stamp.next(),
                objects,
                is_amid_git: is_amid_git(),
                has_ignored_files: !tree.checkout.worktree.is_main
                    || tree.policy().reach == Reach::Everything,
                ..Draft::new(&owner, reason.name())
            };
            let entry = draft.entry(&project.repo, &contents.head, lists)?;
            log::append(project, tree.record.id, &entry)?;
            unsent::note(project, Urgency::Routine);
            Snapshot::of(tree.record.id, entry)
        }
    };
    drop(store);

    let is_new = previous_id != Some(snapshot.id);
    if is_new {
        charge(project, memory.replaced_by(&seen)).or_log("the budget is checked later");
    }
    if is_new || seen != memory.files || copied_before != memory.copied_in_turn {
        memory
            .save(project, tree.record.id, snapshot.id, &inspection, seen)
            .or_log("the next save reads more");
    }
    claim(tree, &snapshot, reason)?;
    inspection.problems.add(problems.0);
    let no_room = no_room
        .iter()
        .filter_map(|path| Some(inspection.item(path)?.name()))
        .collect();
    Ok(Some(Taken {
        snapshot,
        inspection,
        contents,
        is_new,
        wip,
        unstaged,
        busy,
        no_room,
        limits,
    }))
}

/// Whether what the vault has already is checked before it is counted on.
fn verifies(reason: Reason) -> bool {
    matches!(reason, Reason::Save | Reason::Remove | Reason::SessionEnd)
}

/// Has the inspection look again at what the last snapshot read.
fn add_remembered_files(options: &mut Options, memory: &Memory) {
    let stored = memory
        .files
        .iter()
        .filter(|(_, fingerprint)| fingerprint.blob.is_none() || fingerprint.is_converted);
    options.reread.extend(stored.map(|(path, _)| path.clone()));
    // A command's snapshot may have seen a write of which the keeper got no event.
    if let Some(scope) = &mut options.scope {
        *scope = Scope::of(scope.paths().chain(memory.files.keys()).cloned());
    }
}

/// What this snapshot does not read: unchanged output, and large things that it leaves out.
fn choose_unread(
    tree: &LockedTree,
    reason: Reason,
    options: &Options,
    previous: Option<&Snapshot>,
    inspection: &mut Inspection,
    memory: &mut Memory,
) -> Unread {
    let project = tree.project;
    let saved_output = previous.and_then(|previous| previous.outputs(project).ok());
    // A removal reuses no output.
    let reusable = if reason == Reason::Remove {
        Vec::new()
    } else {
        saved_output.unwrap_or_default()
    };
    let unchanged = memory.recall_output(project, tree.record.id, inspection, &reusable);
    if options.occasion == Occasion::TurnStart || tree.record.turns.is_empty() {
        memory.copied_in_turn.clear();
    }
    if reason == Reason::Remove {
        let room = room_for_output(project, reason);
        return Unread {
            pieces: uncopied::leave_to_the_trash(&tree.checkout, inspection, room),
            ..Unread::default()
        };
    }
    let chooser = Chooser {
        project,
        checkout: &tree.checkout,
        options,
        inspection,
        memory,
        previous,
        pieces: &reusable,
        unchanged,
    };
    let (unread, copied) = chooser.choose();
    if matches!(options.occasion, Occasion::TurnStart | Occasion::Hook) {
        memory.copied_in_turn.extend(copied);
    }
    unread
}

/// Takes what the state builds on into the vault. Returns the objects that it names besides HEAD.
fn keep_commits(
    tree: &LockedTree,
    reason: Reason,
    inspection: &Inspection,
    contents: &Contents,
    store: &Lock,
) -> Result<Vec<Oid>> {
    let project = tree.project;
    let mut objects = pins::of_operation(&tree.checkout, inspection)?;
    objects.extend(pins::staged_pointers(&project.repo, contents));
    let named: Vec<_> = contents
        .head
        .commit
        .iter()
        .chain(&objects)
        .copied()
        .collect();
    let limit = limit_for_commits(project, reason);
    if verifies(reason) {
        commits::distrust_changed(project).or_log("the packs are taken as they are");
    }
    match commits::keep(project, &named, limit, store) {
        Err(error) if files::is_for_lack_of_room(&error) && project.has_more_room_inside() => {
            return Err(error);
        }
        // The files matter most, and a damaged repository must not keep them from being saved.
        kept => _ = kept.or_log("the next snapshot takes in the commits"),
    }
    Ok(objects)
}

/// For a checkout that has none yet. If it is just as git checked it out, that is noted, for an undo to go back to.
fn needs_no_snapshot(tree: &mut LockedTree, reason: Reason, found: &Inspection) -> Result<bool> {
    if !found.problems.is_empty() || !found.findings().is_empty() {
        return Ok(false);
    }
    let is_plain = !found.index.has_flags_or_conflicts()
        && found.unseen.is_empty()
        && found.items.iter().all(|item| {
            matches!(
                item.class,
                Class::Cache | Class::Empty | Class::CleanSubmodule
            )
        });
    let commit = found.head.commit;
    let branch = found.head.branch.clone();
    let is_as_noted = tree
        .record
        .noted
        .as_ref()
        .is_none_or(|noted| (noted.commit, &noted.branch) == (commit, &branch));
    let is_parked = found
        .head
        .commit
        .is_some_and(|id| tree.project.repo.commit(id).is_ok_and(|tip| is_wip(&tip)));
    if is_plain
        && !is_parked
        && tree.record.noted.is_none()
        && tree.policy().reach != Reach::NotIgnored
    {
        tree.record.noted = Some(Noted {
            commit,
            branch,
            stamp: Stamp::now(),
        });
        tree.save_record()?;
    }
    let marks_a_step = matches!(
        reason,
        Reason::Autosave | Reason::Save | Reason::Agent | Reason::AgentCommand
    );
    Ok(is_plain && is_as_noted || !marks_a_step && tree.policy().is_disposable)
}

/// A copy that nobody waits for must not be what fills the disk.
fn room_for_output(project: &Project, reason: Reason) -> u64 {
    let room = project
        .vault_to_write()
        .map_or(0, |vault| files::spare_room(&vault));
    if matches!(reason, Reason::Save | Reason::Guard) {
        room
    } else {
        room / 2
    }
}

/// Counts against the budget a snapshot's lists, and the versions that it replaced.
fn charge(project: &Project, replaced: u64) -> Result<()> {
    const LISTS: u64 = 16 << 10;
    usage::change(project, |usage| {
        usage.history = usage.history.saturating_add(replaced + LISTS);
        usage.replaced = usage.replaced.saturating_add(replaced);
    })
}

/// A snapshot that was found unchanged is kept as if it had been taken for this reason.
fn claim(tree: &mut LockedTree, snapshot: &Snapshot, reason: Reason) -> Result<()> {
    let record = &mut tree.record;
    let is_new_to_the_guard = !snapshot.is_the_guards(record);
    match reason {
        Reason::Save | Reason::Remove | Reason::Undo if !snapshot.was_asked_for(record) => {
            record.claimed.push(snapshot.id)
        }
        Reason::Guard if is_new_to_the_guard => record.guarded.push(snapshot.id),
        Reason::Restore if snapshot.is_autosave_of(record) => record.guarded.push(snapshot.id),
        _ => return Ok(()),
    }
    tree.save_record()
}

fn change_since(
    project: &Project,
    previous: Option<&Snapshot>,
    now: &Contents,
) -> Result<ChangeKind> {
    // A damaged snapshot must not keep the next one from being taken, and git gets no commit back for it.
    let before = previous.and_then(|previous| previous.contents_in(&project.store()).ok());
    // After a commit, or with no snapshot before, a deletion shows against the commit.
    if before.as_ref().is_none_or(|before| before.head != now.head)
        && change::between(project, &Contents::clean(now.head.clone()), now)?
            == ChangeKind::OnlyDeleted
    {
        return Ok(ChangeKind::OnlyDeleted);
    }
    let Some(before) = before else {
        return Ok(ChangeKind::Grew);
    };
    let change = change::between(project, &before, now).or_log("it counts as a loss");
    Ok(change.unwrap_or(ChangeKind::Lost))
}
