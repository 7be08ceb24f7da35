//! Taking a snapshot: inspect, capture, write, read back, and only then move the ref.

use anyhow::{Context, Result};

use super::autosave::Limits;
use super::capture::Capture;
use super::contents::{self, Change};
use super::fingerprints::{self, Fingerprints};
use super::stored::Draft;
use super::wip::{OwnWip, own_wip};
use super::{BEFORE_LOSS, Contents, NEWEST, Reason, Snapshot, latest, pins};
use crate::git::refs::Transaction;
use crate::git::trees::Edits;
use crate::git::{Checkout, Oid};
use crate::inspect::{self, Depth, Inspection, Options};
use crate::os::files::Stat;
use crate::state::{Project, Record, Tree};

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
    pub(super) bytes: u64,
    pub(super) limits: Option<Limits>,
}

impl Taken {
    /// Fails if anything is missing from the snapshot.
    pub fn complete(&self) -> Result<&Self> {
        self.inspection.complete().map(|_| self)
    }
}

fn options_for(tree: &Tree, reason: Reason) -> Options<'static> {
    // `git add` hides what a filter drops from the file's times too.
    let depth = if tree.checkout.config.may_filter_lossily() { Depth::Contents } else { Depth::Times };
    // The link is as old as the checkout, which needs no reading.
    let link = Stat::of(&tree.checkout.file(b".git")).ok().flatten().filter(|link| link.is_file());
    let reread_since = link.filter(|_| tree.checkout.may_convert(&[])).map(|link| link.modified);
    Options { reads_submodules: reason == Reason::Remove, reread_since, ..Options::at(depth) }
}

pub fn take(tree: &mut Tree, reason: Reason) -> Result<Taken> {
    take_with(tree, reason, options_for(tree, reason), None, true)?.context("no snapshot was taken")
}

/// Takes none of a tree that has never had anything to lose.
pub fn take_if_needed(tree: &mut Tree, reason: Reason) -> Result<Option<Taken>> {
    take_with(tree, reason, options_for(tree, reason), None, false)
}

/// In the middle of an operation the commit is part of what the user is doing.
fn wip_to_look_through(checkout: &Checkout, record: &Record, inspection: &Inspection) -> Result<Option<OwnWip>> {
    let is_busy = record.wips.is_empty() || inspection.operation.name.is_some() || inspection.index.has_conflicts();
    if is_busy { Ok(None) } else { own_wip(checkout.repo, record, &inspection.head) }
}

/// The state as trees, with its manifest on the way into the store.
fn draft(project: &Project, capture: &mut Capture, wip: Option<&OwnWip>) -> Result<(Contents, Draft)> {
    let contents = capture.contents(wip)?;
    let manifest =
        (!contents.manifest.0.is_empty()).then(|| capture.intake.add_bytes(&contents.manifest.encode())).transpose()?;
    let draft = Draft::new(&mut capture.pack, &project.repo, &contents, manifest)?;
    Ok((contents, draft))
}

pub(super) fn take_with(
    tree: &mut Tree,
    reason: Reason,
    mut options: Options,
    limits: Option<Limits>,
    is_always: bool,
) -> Result<Option<Taken>> {
    tree.ensure_present()?;
    let (project, repo) = (tree.project, &tree.project.repo);
    let previous = latest(project, &tree.record)?;
    let known = fingerprints::load(project, &tree.record, previous.as_ref().map(|snapshot| snapshot.id));
    options
        .reread
        .extend(known.iter().filter(|(_, fingerprint)| fingerprint.key.is_some()).map(|(path, _)| path.clone()));
    let mut inspection = inspect::inspect(&tree.checkout, &project.settings, &options)?;
    if !is_always && previous.is_none() && inspection.problems.is_empty() && inspection.findings().is_empty() {
        return Ok(None);
    }
    let wip = wip_to_look_through(&tree.checkout, &tree.record, &inspection)?;
    let _store = project.hold_store()?;
    let mut capture = Capture::new(project, &tree.checkout, &inspection, &known, false);
    capture.limits = limits;
    let (contents, draft) = draft(project, &mut capture, wip.as_ref())?;
    let Capture { mut pack, intake, limits, seen, problems, unstaged, .. } = capture;
    let mut bytes = intake.finish()?;
    let (snapshot, is_new) = match previous {
        Some(previous) if previous.state == draft.state() => (previous, false),
        previous => {
            let (change, before_loss) = compare(project, previous.as_ref(), &contents)?;
            let pins = pins::of_state(&mut pack, &tree.checkout, &inspection, false)?;
            let id = draft.commit(&mut pack, repo, &tree.record, reason, change, pins)?;
            bytes += pack.write()?;
            publish(tree, id, before_loss, reason)?;
            (Snapshot::load(repo, id)?, true)
        }
    };
    if is_new || seen != known {
        fingerprints::save(project, &tree.record, snapshot.id, seen);
    }
    if !matches!(reason, Reason::Autosave | Reason::SessionEnd | Reason::Agent) && snapshot.is_autosave_of(&tree.record)
    {
        tree.record.claimed.push(snapshot.id);
        tree.save_record()?;
    }
    inspection.problems.add(problems);
    Ok(Some(Taken { snapshot, inspection, contents, is_new, wip, unstaged, bytes, limits }))
}

/// What changed, and the new value of the `before-loss` ref if it gets one.
fn compare(project: &Project, previous: Option<&Snapshot>, now: &Contents) -> Result<(Change, Option<Option<Oid>>)> {
    let before = previous.and_then(|previous| Some((previous, previous.contents(project).ok()?)));
    let change =
        before.as_ref().map_or(Ok(Change::Grew), |(_, before)| contents::change(&project.repo, before, now))?;
    let starts_afresh = before.as_ref().is_none_or(|(_, before)| before.head != now.head);
    Ok(match before {
        _ if starts_afresh
            && contents::change(&project.repo, &Contents::clean(now.head.clone()), now)? == Change::OnlyDeleted =>
        {
            (Change::OnlyDeleted, (change != Change::Grew).then(|| previous.map(|previous| previous.id)))
        }
        // A slow `rm -rf` is one loss, however many snapshots it takes.
        Some((previous, _)) if change == Change::OnlyDeleted && previous.only_deleted_files() => (change, None),
        Some((previous, _)) if change != Change::Grew => (change, Some(Some(previous.id))),
        _ => (change, None),
    })
}

pub(super) fn publish(tree: &Tree, id: Oid, before_loss: Option<Option<Oid>>, reason: Reason) -> Result<()> {
    let (repo, record) = (&tree.project.repo, &tree.record);
    pins::clear_stale_locks(repo, record)?;
    if let Some(before_loss) = before_loss {
        Transaction::default().set(record.ref_name(BEFORE_LOSS), before_loss).commit(&repo.git, "wt")?;
    }
    Transaction::default().set(record.ref_name(NEWEST), Some(id)).commit_logged(&repo.git, reason.name())
}

fn dry_draft(
    project: &Project,
    checkout: &Checkout,
    record: &Record,
    inspection: &Inspection,
    known: &Fingerprints,
) -> Result<(Contents, Draft)> {
    let mut capture = Capture::new(project, checkout, inspection, known, true);
    let drafted = draft(project, &mut capture, wip_to_look_through(checkout, record, inspection)?.as_ref())?;
    capture.problems.ensure_none().map(|()| drafted)
}

/// What a snapshot would hold now. Nothing is written.
pub fn glance(tree: &Tree) -> Result<(Inspection, Contents)> {
    let (project, record) = (tree.project, &tree.record);
    let inspection = inspect::inspect(&tree.checkout, &project.settings, &options_for(tree, Reason::Restore))?;
    let known = fingerprints::load(project, record, project.repo.resolve(record.ref_name(NEWEST))?);
    let (contents, _) = dry_draft(project, &tree.checkout, record, inspection.complete()?, &known)?;
    Ok((inspection, contents))
}

/// Whether the tree's newest snapshot holds just this state. A large file that was written since
/// is not read, and counts as changed.
pub fn is_saved(project: &Project, checkout: &Checkout, record: &Record, inspection: &Inspection) -> Result<bool> {
    let Some(newest) = latest(project, record)?.filter(|_| inspection.problems.is_empty()) else { return Ok(false) };
    let known = fingerprints::load(project, record, Some(newest.id));
    let mut large = inspection
        .items
        .iter()
        .filter_map(|item| Some((item, item.stat.filter(|stat| stat.is_file() && stat.size > 16 << 20)?)));
    if large.any(|(item, stat)| {
        item.class != inspect::Class::Cache && known.get(&item.path).is_none_or(|fingerprint| fingerprint.stat != stat)
    }) {
        return Ok(false);
    }
    Ok(dry_draft(project, checkout, record, inspection, &known).is_ok_and(|(_, draft)| draft.state() == newest.state))
}
