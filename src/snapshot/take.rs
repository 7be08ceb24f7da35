//! Taking a snapshot: inspect, capture, write, read back, and only then move the ref.

use anyhow::{Context, Result};
use bstr::BString;

use super::capture::Capture;
use super::change::{self, Change, LONGEST_PAUSE};
use super::fingerprints::{self, Fingerprints};
use super::reader::Reader;
use super::stored::Draft;
use super::wip::{OwnWip, own_wip};
use super::{BEFORE_LOSS, Contents, Limits, NEWEST, Reason, Snapshot, latest, pins};
use crate::error::{OrLog, failure};
use crate::git::pack::Writes;
use crate::git::refs::Transaction;
use crate::git::trees::Edits;
use crate::git::{Checkout, Oid};
use crate::inspect::{self, Depth, Inspection, Options};
use crate::os;
use crate::os::files::Stat;
use crate::state::{LockedTree, Project, Record, ignored};
use crate::text::{show, some_of};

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
    pub busy: Vec<BString>,
    /// The room that it took.
    pub bytes: u64,
    pub limits: Option<Limits>,
}

impl Taken {
    /// Fails if anything is missing from the snapshot.
    pub fn complete(&self) -> Result<&Self> {
        self.inspection.complete().map(|_| self)
    }

    /// For when the ignored files are about to be deleted too.
    pub fn ensure_databases(&self) -> Result<()> {
        if self.busy.is_empty() {
            return Ok(());
        }
        let cause = format!("{} keeps changing, so no sound copy can be made", some_of(self.busy.iter().map(show)));
        Err(failure(cause, "stop the program that writes to it"))
    }
}

fn options_for(tree: &LockedTree, reason: Reason) -> Options<'static> {
    // `git add` hides what a filter drops from the file's times too.
    let depth = if tree.checkout.config.may_filter_lossily() { Depth::Contents } else { Depth::Times };
    // The link is as old as the checkout, which needs no reading.
    let link = Stat::of(&tree.checkout.file(b".git")).ok().flatten().filter(|link| link.is_file());
    let reread_since = if tree.checkout.may_convert(&[]) { link.map(|link| link.modified) } else { None };
    Options { reads_submodules: reason == Reason::Remove, reread_since, ..Options::at(depth) }
}

pub fn take(tree: &mut LockedTree, reason: Reason) -> Result<Taken> {
    take_with(tree, reason, options_for(tree, reason), None, When::Always)?.context("no snapshot was taken")
}

/// Takes none of a tree that has never had anything to lose.
pub fn take_if_needed(tree: &mut LockedTree, reason: Reason) -> Result<Option<Taken>> {
    take_with(tree, reason, options_for(tree, reason), None, When::IfNeeded)
}

/// The same for an autosave.
pub fn take_within(tree: &mut LockedTree, options: Options, limits: Limits) -> Result<Option<Taken>> {
    take_with(tree, Reason::Autosave, options, Some(limits), When::IfNeeded)
}

#[derive(PartialEq)]
enum When {
    Always,
    IfNeeded,
}

/// In the middle of an operation the commit is part of what the user is doing.
fn wip_to_look_through(checkout: &Checkout, inspection: &Inspection) -> Result<Option<OwnWip>> {
    let is_busy = inspection.operation.name.is_some() || inspection.index.has_conflicts();
    if is_busy { Ok(None) } else { own_wip(checkout.repo, &inspection.head) }
}

/// The state as trees, with its manifest on the way into the store.
fn draft(project: &Project, capture: &mut Capture, wip: Option<&OwnWip>) -> Result<(Contents, Draft)> {
    let contents = capture.contents(wip)?;
    let manifest = (!contents.manifest.0.is_empty())
        .then(|| capture.reader.intake.add_bytes(&contents.manifest.encode()))
        .transpose()?;
    let draft = Draft::new(&mut capture.pack, &project.repo, &contents, manifest)?;
    Ok((contents, draft))
}

fn take_with(
    tree: &mut LockedTree,
    reason: Reason,
    mut options: Options,
    limits: Option<Limits>,
    when: When,
) -> Result<Option<Taken>> {
    tree.ensure_present()?;
    let (project, repo) = (tree.project, &tree.project.repo);
    let previous = latest(project, tree.record.id)?;
    let known = fingerprints::load(project, tree.record.id, previous.as_ref().map(|snapshot| snapshot.id));
    options
        .reread
        .extend(known.iter().filter(|(_, fingerprint)| fingerprint.key.is_some()).map(|(path, _)| path.clone()));
    let mut inspection = inspect::inspect(&tree.checkout, &project.settings, &options)?;
    ignored::note_seen(tree, &inspection.ignored).or_log("what is ignored is not remembered");
    if when == When::IfNeeded
        && previous.is_none()
        && inspection.problems.is_empty()
        && inspection.findings().is_empty()
    {
        return Ok(None);
    }
    let wip = wip_to_look_through(&tree.checkout, &inspection)?;
    let _store = project.hold_store()?;
    let mut capture = Capture::new(project, &tree.checkout, &inspection, &known, Writes::ToDisk);
    capture.reader.limits = limits;
    let (contents, draft) = draft(project, &mut capture, wip.as_ref())?;
    let Capture { mut pack, reader: Reader { intake, limits, seen, problems, busy, .. }, unstaged, .. } = capture;
    let mut bytes = intake.finish(&contents.manifest.keys().chain(draft.manifest_key).collect())?;
    let (snapshot, is_new) = match previous {
        Some(previous) if previous.state == draft.state() => (previous, false),
        previous => {
            let change = change_since(project, previous.as_ref(), &contents)?;
            let pins = pins::of_state(&mut pack, &tree.checkout, &inspection)?;
            let id = draft.commit(&mut pack, &tree.record.clone().into(), reason, change, pins)?;
            bytes += pack.write()?;
            publish(tree, id, reason, previous.filter(|previous| begins_a_loss(previous, change)))?;
            (Snapshot::load(repo, id)?, true)
        }
    };
    if is_new || seen != known {
        fingerprints::save(project, tree.record.id, snapshot.id, seen);
    }
    let claims_it = match reason {
        Reason::Save | Reason::Remove => !snapshot.was_asked_for(&tree.record),
        Reason::Guard | Reason::Restore => snapshot.is_autosave_of(&tree.record),
        Reason::Autosave | Reason::SessionEnd | Reason::Agent | Reason::BranchDelete => false,
    };
    if claims_it {
        tree.record.claimed.push(snapshot.id);
        tree.save_record()?;
    }
    inspection.problems.add(problems);
    Ok(Some(Taken { snapshot, inspection, contents, is_new, wip, unstaged, busy, bytes, limits }))
}

fn change_since(project: &Project, previous: Option<&Snapshot>, now: &Contents) -> Result<Change> {
    // A damaged snapshot must not keep the next one from being taken.
    let before = previous.and_then(|previous| previous.contents(project).ok());
    // After a commit, or with no snapshot before, a deletion shows against the commit.
    if before.as_ref().is_none_or(|before| before.head != now.head)
        && change::between(&project.repo, &Contents::clean(now.head.clone()), now)? == Change::OnlyDeleted
    {
        return Ok(Change::OnlyDeleted);
    }
    before.map_or(Ok(Change::Grew), |before| change::between(&project.repo, &before, now))
}

/// A slow `rm -rf` is one loss, however many snapshots it takes.
fn begins_a_loss(previous: &Snapshot, change: Change) -> bool {
    let goes_on = previous.change == Change::OnlyDeleted && os::now() <= previous.time + LONGEST_PAUSE;
    change == Change::Lost || change == Change::OnlyDeleted && !goes_on
}

fn publish(tree: &LockedTree, snapshot: Oid, reason: Reason, before_loss: Option<Snapshot>) -> Result<()> {
    let (repo, id) = (&tree.project.repo, tree.record.id);
    pins::clear_stale_locks(repo, id)?;
    if let Some(before_loss) = before_loss {
        Transaction::default().set(id.ref_name(BEFORE_LOSS), Some(before_loss.id)).commit(&repo.git, "wt")?;
    }
    Transaction::default().set(id.ref_name(NEWEST), Some(snapshot)).commit_logged(&repo.git, reason.name())
}

fn dry_draft(
    project: &Project,
    checkout: &Checkout,
    inspection: &Inspection,
    known: &Fingerprints,
) -> Result<(Contents, Draft)> {
    let mut capture = Capture::new(project, checkout, inspection, known, Writes::Nothing);
    let drafted = draft(project, &mut capture, wip_to_look_through(checkout, inspection)?.as_ref())?;
    capture.reader.problems.ensure_none().map(|()| drafted)
}

/// What a snapshot would hold now. Nothing is written.
pub fn glance(tree: &LockedTree) -> Result<(Inspection, Contents)> {
    let (project, record) = (tree.project, &tree.record);
    let inspection = inspect::inspect(&tree.checkout, &project.settings, &options_for(tree, Reason::Restore))?;
    let known = fingerprints::load(project, record.id, project.repo.resolve(record.id.ref_name(NEWEST))?);
    let (contents, _) = dry_draft(project, &tree.checkout, inspection.complete()?, &known)?;
    Ok((inspection, contents))
}

/// Whether the tree's newest snapshot holds just this state. A large file that was written since
/// is not read, and counts as changed.
pub fn is_saved(project: &Project, checkout: &Checkout, record: &Record, inspection: &Inspection) -> Result<bool> {
    let Some(newest) = latest(project, record.id)? else { return Ok(false) };
    let known = fingerprints::load(project, record.id, Some(newest.id));
    let mut large = inspection
        .items
        .iter()
        .filter_map(|item| Some((item, item.stat.filter(|stat| stat.is_file() && stat.size > 16 << 20)?)));
    if !inspection.problems.is_empty()
        || large.any(|(item, stat)| {
            item.class != inspect::Class::Cache
                && known.get(&item.path).is_none_or(|fingerprint| fingerprint.stat != stat)
        })
    {
        return Ok(false);
    }
    Ok(dry_draft(project, checkout, inspection, &known).is_ok_and(|(_, draft)| draft.state() == newest.state))
}
