//! The one decision whether saved work may go.
//!
//! Nothing drops a snapshot, a trash or a pinned commit without a [`Permit`], and only [`judge`]
//! makes one. Every `?` in it means keep. Stored files go once no snapshot that is left needs them,
//! which [`judge_store`] works out.
//!
//! A caller asks whether a [`ForgetPart`] of an [`Owner`]'s saved work may go on some [`Ground`], and
//! hands the permit to `erase.rs`. `retention.rs` ranks and ages the snapshots. A whole vault goes
//! by [`judge_vault`] or [`judge_purge`].

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::retention::{self, Term};
use super::versions::Versions;
use super::{Worth, holdings, select, worth};
use crate::git::Oid;
use crate::os::files;
use crate::os::lock::Lock;
use crate::os::time::Time;
use crate::snapshot::{self, Keys, Snapshot};
use crate::state::clock;
use crate::state::{FileKind, Owner, Project, Record, TreeId, Whereabouts};
use crate::vault::commits::{self, Needed};
use crate::vault::notes::Notes;
use crate::vault::place::{self, Presence, Vault};
use crate::vault::{StoreKey, log, packs};

/// Why saved work is to go.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ground {
    /// The user was shown what would go, and said yes.
    Confirmed,
    /// Its tree has been gone for this many seconds.
    Expired(u64),
    /// The rules of `retention` let these snapshots go.
    Thinned,
    /// Nobody asked for these snapshots, and the budget has no room for them.
    OverBudget,
    NeverUsed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ForgetPart {
    /// Snapshots, pinned commits, stash entries and the trash.
    Everything,
    Snapshots(HashSet<Oid>),
    /// The copies of output, and the output in the trash.
    Output,
    /// Some files, in its snapshots and in the trash. The snapshots stay.
    Versions(Versions),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Objection {
    /// A removal or a restore has yet to be finished.
    InTransit,
    StillThere,
    TooRecent,
    Used,
    Needed,
    /// The tree is there, and the stash has the only copy of its work.
    StashedAway,
    /// Dropping the snapshot alone would leave its work where it is.
    AlsoInTheTrash,
    AlsoInAWipCommit,
    /// It is in the vault of a repository that stood at this path before.
    OfAnEarlierRepository,
}

pub enum Verdict<'o> {
    MayGo(Permit<'o>),
    Keep(Objection),
}

pub struct Permit<'o> {
    owner: &'o Owner,
    ground: Ground,
    part: ForgetPart,
    snapshots: Vec<Snapshot>,
}

impl<'o> Permit<'o> {
    pub(super) fn into_parts(self) -> (&'o Owner, Ground, ForgetPart, Vec<Snapshot>) {
        (self.owner, self.ground, self.part, self.snapshots)
    }
}

/// A permit that is to be used must be asked for under the lock that `erase` takes.
pub fn judge<'o>(
    project: &Project,
    owner: &'o Owner,
    part: ForgetPart,
    ground: Ground,
) -> Result<Verdict<'o>> {
    let history = || snapshot::history(project, owner.id());
    let touched = match &part {
        ForgetPart::Snapshots(ids) => ids.clone(),
        ForgetPart::Versions(versions) => versions.find(project, owner.id())?.snapshots,
        ForgetPart::Everything | ForgetPart::Output => HashSet::new(),
    };
    // The first arm that fits decides. `None` lets the work go.
    let objection = match (owner, &part) {
        (Owner::Tree(record), _) if record.is_in_transit() => Some(Objection::InTransit),
        _ if log::lender_of(&project.repo, owner.id()).is_some() => {
            Some(Objection::OfAnEarlierRepository)
        }
        // Without its snapshots, any tree looks unused.
        (_, ForgetPart::Everything)
            if ground != Ground::Confirmed && place::is_out_of_reach(&project.repo) =>
        {
            Some(Objection::Needed)
        }

        // Only the user may ask for these parts.
        (_, ForgetPart::Output | ForgetPart::Versions(_)) if ground != Ground::Confirmed => {
            Some(Objection::Needed)
        }
        (Owner::Tree(record), ForgetPart::Versions(_)) => {
            let stashed = stashed_away(project, record)?;
            stashed
                .iter()
                .any(|id| touched.contains(id))
                .then_some(Objection::StashedAway)
        }
        (_, ForgetPart::Output | ForgetPart::Versions(_)) => None,
        (_, ForgetPart::Everything) => against_everything(project, owner, ground)?,
        (Owner::Tree(record), ForgetPart::Snapshots(ids)) => {
            against_some(project, record, &history()?, ids, ground)?
        }
        // Its one snapshot is all that keeps its commits.
        (Owner::Branch(_), ForgetPart::Snapshots(_)) => Some(Objection::Needed),
    };
    if let Some(objection) = objection {
        return Ok(Verdict::Keep(objection));
    }
    let mut snapshots = history()?;
    if part != ForgetPart::Everything {
        snapshots.retain(|snapshot| touched.contains(&snapshot.id));
    }
    Ok(Verdict::MayGo(Permit {
        owner,
        ground,
        part,
        snapshots,
    }))
}

fn against_everything(
    project: &Project,
    owner: &Owner,
    ground: Ground,
) -> Result<Option<Objection>> {
    let whereabouts = owner
        .record()
        .map_or(Ok(Whereabouts::Gone), |record| project.whereabouts(record))?;
    let is_gone = matches!(whereabouts, Whereabouts::Gone);
    // A tree that nobody has yet noted as gone has only just gone.
    let gone_for = owner
        .gone_since()
        .map_or(0, |since| clock::read(project).age_of(since));
    Ok(match (ground, owner.record()) {
        (Ground::Confirmed, Some(record)) if !stashed_away(project, record)?.is_empty() => {
            Some(Objection::StashedAway)
        }
        (Ground::Confirmed, _) => None,
        (Ground::Thinned | Ground::OverBudget, _) => Some(Objection::Needed),
        (Ground::Expired(_) | Ground::NeverUsed, _) if !is_gone => Some(Objection::StillThere),
        (Ground::Expired(age), _) if gone_for < age => Some(Objection::TooRecent),
        (Ground::Expired(_), _) => None,
        (Ground::NeverUsed, Some(record)) if worth(project, record)? == Worth::Nothing => None,
        (Ground::NeverUsed, _) => Some(Objection::Used),
    })
}

/// The snapshots of a tree that is there, whose work a stash has taken out of it.
fn stashed_away(project: &Project, record: &Record) -> Result<Vec<Oid>> {
    let has_files = match project.whereabouts(record)? {
        Whereabouts::Listed(tree) => !tree.is_absent(),
        Whereabouts::Unregistered => true,
        Whereabouts::Gone => false,
    };
    let mut stashes = select::stashes(project, record)?;
    stashes.retain(|stash| has_files && stash.is_taken_out);
    Ok(stashes.iter().map(|stash| stash.snapshot).collect())
}

fn against_some(
    project: &Project,
    record: &Record,
    history: &[Snapshot],
    ids: &HashSet<Oid>,
    ground: Ground,
) -> Result<Option<Objection>> {
    match ground {
        Ground::Thinned | Ground::OverBudget => {
            let terms = retention::terms(project, record, history)?;
            let clock = clock::read(project);
            // A later `Term` is a weaker claim, so `from` and all after it may go before they expire.
            let from = if ground == Ground::Thinned {
                Term::Thinnable
            } else {
                Term::Landmark
            };
            let mut doomed = terms.iter().filter(|kept| ids.contains(&kept.id));
            let may_go = doomed.all(|kept| kept.term >= from || kept.has_expired(clock));
            Ok((!may_go).then_some(Objection::Needed))
        }
        Ground::Confirmed => {
            if record.removal().is_some()
                && history
                    .first()
                    .is_some_and(|newest| ids.contains(&newest.id))
            {
                return Ok(Some(Objection::AlsoInTheTrash));
            }
            for snapshot in history.iter().filter(|snapshot| ids.contains(&snapshot.id)) {
                let tip = snapshot
                    .head
                    .branch
                    .as_ref()
                    .map_or(Ok(None), |branch| project.repo.branch_tip(branch))?;
                if record
                    .wips
                    .iter()
                    .any(|wip| wip.snapshot == snapshot.id && Some(wip.commit) == tip)
                {
                    return Ok(Some(Objection::AlsoInAWipCommit));
                }
            }
            Ok(None)
        }
        Ground::Expired(_) | Ground::NeverUsed => Ok(Some(Objection::Needed)),
    }
}

/// Why the whole vault of a deleted repository is to go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VaultGround {
    Confirmed,
    HoldsOnlyAClone,
}

pub struct VaultPermit<'v>(&'v Path);

impl VaultPermit<'_> {
    pub(super) fn folder(&self) -> &Path {
        self.0
    }
}

/// No age lets saved work go with its repository's folder.
pub fn judge_vault(vault: &Vault, ground: VaultGround) -> Result<Option<VaultPermit<'_>>> {
    // The repository may only have been moved, and would report its vault as lost.
    const WAIT: u64 = 30 * 24 * 3600;
    if !matches!(vault.presence(), Presence::Gone | Presence::Replaced) {
        return Ok(None);
    }
    let may_go = match ground {
        VaultGround::Confirmed => true,
        VaultGround::HoldsOnlyAClone => {
            let age = Time(vault.written_at().as_secs()).age();
            age >= WAIT && holds_only_a_clone(vault)?
        }
    };
    Ok(may_go.then_some(VaultPermit(&vault.folder)))
}

/// For an uninstall that the user has told to delete every vault. A parked tree needs its snapshot to resume.
pub fn judge_purge(vault: &Path, all_are_resumed: bool) -> Option<VaultPermit<'_>> {
    all_are_resumed.then_some(VaultPermit(vault))
}

/// Whether a fresh clone has all that the vault has: it holds no file and no commit, and its notes say nothing new.
pub(super) fn holds_only_a_clone(vault: &Vault) -> Result<bool> {
    vault.check_format()?;
    let has_files = !files::names_in(&vault.folder.join("store"))?.is_empty();
    let packs = files::names_in(&vault.folder.join(packs::FOLDER))?;
    let has_commits = packs.iter().any(|name| name.ends_with(b".pack"));
    let notes = Notes::read(&vault.folder)?.unwrap_or_default();
    Ok(!has_files && !has_commits && notes.are_those_of_a_clone())
}

pub struct StorePermit {
    kept: Keys,
    packs: Needed,
    /// What the spare copies among those take.
    pub spare_room: u64,
}

impl StorePermit {
    pub(super) fn packs(&self) -> &Needed {
        &self.packs
    }

    pub(super) fn kept(&self) -> &HashSet<StoreKey> {
        &self.kept.all
    }
}

/// Keeps all that the snapshots name, apart from data and output, and of those what `copies` says and `room` holds.
/// `going` is what a permit is about to take.
pub(super) fn judge_store(
    project: &Project,
    going: Option<(TreeId, &ForgetPart)>,
    room: u64,
    _exclusive_store: &Lock,
) -> Result<StorePermit> {
    let store = project.store();
    let mut kept = Keys::default();
    let mut spare = Vec::new();
    for mut holding in holdings::all(project)? {
        let part = going.and_then(|(id, part)| (id == holding.id).then_some(part));
        match part {
            Some(ForgetPart::Everything) => holding.history.clear(),
            Some(ForgetPart::Snapshots(ids)) => holding
                .history
                .retain(|snapshot| !ids.contains(&snapshot.id)),
            Some(ForgetPart::Output | ForgetPart::Versions(_)) | None => {}
        }
        kept.add(&store, holdings::lists_of(&holding.history))?;
        if part != Some(&ForgetPart::Everything) {
            kept.add(
                &store,
                log::lists_in_damaged_lines(&project.repo, holding.id)?,
            )?;
        }
        let stays = |kind: FileKind| kind != FileKind::Output || part != Some(&ForgetPart::Output);
        let copies = holding.copies(project)?;
        let needed = copies.needed.into_iter().filter(|(kind, _)| stays(*kind));
        kept.add(&store, needed.map(|(_, copy)| copy))?;
        spare.extend(
            copies
                .spare
                .into_iter()
                .filter(|(rank, _)| stays(rank.kind)),
        );
    }
    let packs = commits::needed(project, &commits::all_in_use(project)?)?;
    kept.all.extend(&packs.files);

    // Spare copies are those that no rule needs. Each stays, in order of rank, if it still fits.
    spare.sort();
    let mut spare_room = 0;
    for (_, list) in spare {
        let more = kept.missing_of(&store, list)?;
        let size = store.room_of(&more.all);
        if size <= room - spare_room {
            spare_room += size;
            kept.extend(more);
        }
    }
    Ok(StorePermit {
        kept,
        packs,
        spare_room,
    })
}
