//! Sending what the backup lacks, or all of it afresh.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::connection::Connection;
use super::destination::Destination;
use super::error::BackupError;
use super::index::{FORMAT, Held, PushIndex};
use super::ledger::{Attempt, Ledger};
use super::left_out::LeftOut;
use super::own_ref::OwnRef;
use super::payload::Payload;
use super::sealed::Sealer;
use crate::error::{Explained, OrLog};
use crate::git::objects::pack::Pack;
use crate::git::objects::packing;
use crate::git::remote::side_repo;
use crate::git::{Hasher, Oid};
use crate::os::files::Stat;
use crate::snapshot;
use crate::state::unsent;
use crate::state::{Project, Record, Urgency};
use crate::vault::StoreKey;

pub struct Sent {
    pub held: Held,
    /// None if the backup held all of it already.
    pub bytes: Option<u64>,
    pub left_out: Vec<LeftOut>,
    /// Why a checkout is not in it.
    pub problems: Vec<String>,
    /// The destination has backups with other keys, and none but this clone's with this one.
    pub is_among_strangers: bool,
}

/// What to do if nothing has changed since the last push.
#[derive(Clone, Copy, PartialEq)]
pub enum Recheck {
    Nothing,
    ReadBack,
}

/// An error leaves the earlier backup as it was.
pub fn push(project: &Project, destination: &Destination, check: Recheck) -> Result<Sent> {
    let sent = Connection::open(project, destination).and_then(|mut connection| {
        unsent::clear(project)?;
        send(&mut connection, check)
    });
    note_outcome(project, sent)
}

pub(super) fn note_outcome<T>(project: &Project, outcome: Result<T>) -> Result<T> {
    if outcome.is_err() {
        unsent::clear(project).or_log("the keeper tries again at once");
        unsent::note(project, Urgency::Routine);
    }
    Attempt::note(project, outcome.as_ref().err()).or_log("the backup's outcome is not noted");
    outcome
}

/// All that must be the same for a push to build on the last one.
fn setting_of(connection: &Connection, payload: &Payload) -> String {
    let place = connection
        .in_folder
        .as_ref()
        .map_or(connection.destination.as_a_setting(), |it| {
            crate::os::path::bytes(it).into()
        });
    let parts = [
        &place,
        &connection.ref_prefix(),
        connection.sender.id.as_bytes(),
        payload.forgetting_token.as_bytes(),
        &FORMAT.to_be_bytes(),
    ];
    Hasher::digest(&parts.join(&0)).to_string()
}

fn send(connection: &mut Connection, check: Recheck) -> Result<Sent> {
    let project = connection.project;
    let mut ledger = Ledger::of(connection.project);
    let mut payload = Payload::of(project, &connection.side)?;
    ensure_nothing_falls_out(&ledger, &payload)?;
    if ledger.setting != setting_of(connection, &payload) {
        ledger = Ledger::default();
    }
    ensure_no_removed_tree_falls_out(project, &ledger, &payload)?;
    let mut sent = Sent {
        held: payload.held(),
        bytes: None,
        left_out: payload.left_out.clone(),
        problems: payload.unreadable.values().cloned().collect(),
        is_among_strangers: false,
    };
    let is_unchanged = ledger.tip.is_some()
        && ledger.checkouts == payload.checkouts
        && payload
            .lfs
            .iter()
            .all(|key| ledger.stored.contains_key(key))
        && ledger.refs == payload.refs
        && ledger.bases == payload.reached.bases;
    if !is_unchanged || check == Recheck::ReadBack {
        let refs = connection.refs()?;
        let own = connection.own_ref(&refs)?;
        sent.is_among_strangers = own.tip.is_none()
            && !refs.is_empty()
            && connection.destination.branch.is_none()
            && refs
                .iter()
                .all(|(name, _)| !name.starts_with(&connection.ref_prefix()));
        let is_sound = |tip| {
            !is_unchanged
                || connection
                    .read(&own.name, tip)
                    .or_log("the backup starts afresh")
                    .is_some()
        };
        if !own
            .tip
            .is_some_and(|tip| Some(tip) == ledger.tip && is_sound(tip))
            || is_outweighed(&ledger, &payload)
        {
            ledger = Ledger::default();
        }
        if !is_unchanged || ledger.tip.is_none() {
            sent.bytes = Some(extend(connection, &own, ledger, &mut payload)?);
        }
    }
    Ok(sent)
}

/// The backup may have the only good copy of a checkout that cannot be read here.
fn ensure_nothing_falls_out(ledger: &Ledger, payload: &Payload) -> Result<()> {
    match payload
        .unreadable
        .iter()
        .find(|(id, _)| ledger.checkouts.contains_key(id))
    {
        Some((_, problem)) => Err(BackupError::UnreadableHere {
            problem: problem.clone(),
        }
        .failed()),
        None => Ok(()),
    }
}

/// A removed tree whose record has outlived its snapshots was in a vault that is lost.
fn ensure_no_removed_tree_falls_out(
    project: &Project,
    ledger: &Ledger,
    payload: &Payload,
) -> Result<()> {
    for id in ledger
        .checkouts
        .keys()
        .filter(|id| !payload.checkouts.contains_key(id))
    {
        let Some(record) = project.record(*id)?.filter(|it| it.gone_since().is_some()) else {
            continue;
        };
        let is_its_copy = |other: &Record| other.pulled.as_ref().is_some_and(|it| it.tree == *id);
        if snapshot::latest(project, *id)?.is_none() && !project.records()?.iter().any(is_its_copy)
        {
            return Err(BackupError::OnlyCopy(record.name.0).failed());
        }
    }
    Ok(())
}

/// Whether more than half of the backup's bytes are no longer needed.
fn is_outweighed(ledger: &Ledger, payload: &Payload) -> bool {
    let objects = payload
        .reached
        .objects
        .iter()
        .filter_map(|object| ledger.objects.get(&object.id));
    let live: u64 = objects
        .chain(
            payload
                .stored
                .keys()
                .filter_map(|key| ledger.stored.get(key)),
        )
        .sum();
    ledger.bytes > 2 * live
}

/// Divides the bytes of a pack among its contents, by their sizes.
fn shares<K: Ord>(sizes: Vec<(K, u64)>, bytes: u64) -> BTreeMap<K, u64> {
    let total: u128 = sizes.iter().map(|(_, size)| u128::from(*size) + 1).sum();
    sizes
        .into_iter()
        .map(|(key, size)| {
            (
                key,
                ((u128::from(size) + 1) * u128::from(bytes) / total) as u64,
            )
        })
        .collect()
}

/// Pushes what the ledger lacks on top of its tip. Returns how many bytes that took.
fn extend(
    connection: &mut Connection,
    own: &OwnRef,
    mut ledger: Ledger,
    payload: &mut Payload,
) -> Result<u64> {
    // The store is not locked while the network is waited for, so a `forget` may have come between.
    let store_lock = connection.project.hold_store()?;
    if unsent::forgetting_token(connection.project)? != payload.forgetting_token {
        *payload = Payload::of(connection.project, &connection.side)?;
        ledger = Ledger::default();
    }
    ledger.setting = setting_of(connection, payload);
    let mut index = PushIndex {
        format: FORMAT,
        clone: connection.sender.id.clone(),
        machine: rustix::system::uname().nodename().to_string_lossy().into(),
        stamp: connection.sender.stamp.next(),
        first_commit: connection.sender.first_commit,
        parent: ledger.tip,
        bases: payload.reached.bases.clone(),
        refs: payload.refs.clone(),
        lfs: payload.lfs.clone(),
        ..PushIndex::default()
    };
    for id in ledger.checkouts.keys().chain(payload.checkouts.keys()) {
        if ledger.checkouts.get(id) != payload.checkouts.get(id) {
            index
                .checkouts
                .insert(*id, payload.checkouts.get(id).cloned());
        }
    }
    let mut sealer = Sealer::new(&connection.key, &connection.side);
    seal_objects(connection, &mut sealer, payload, &mut ledger, &mut index)?;
    seal_store(connection, &mut sealer, payload, &mut ledger, &mut index)?;
    let (tip, bytes) = sealer.finish(&index, &mut ledger.last_commits)?;
    drop(store_lock);

    // A push that is cut off may have arrived, and must then be known as this clone's.
    connection
        .sender
        .tips
        .retain(|earlier| Some(*earlier) == own.tip);
    connection.sender.tips.push(tip);
    connection.sender.save(connection.project)?;
    connection.swap(&own.name, own.tip, Some(tip), bytes)?;
    connection.sender.stamp = index.stamp;
    connection.sender.note_destination(connection.destination);
    connection.sender.save(connection.project)?;
    if index.parent.is_none() {
        clear_out(connection, own.tip);
    }

    ledger.tip = Some(tip);
    ledger.bytes += bytes;
    ledger.checkouts = payload.checkouts.clone();
    ledger.bases = index.bases;
    ledger.refs = index.refs;
    ledger.save(connection.project).map(|()| bytes)
}

fn seal_objects(
    connection: &Connection,
    sealer: &mut Sealer,
    payload: &Payload,
    ledger: &mut Ledger,
    index: &mut PushIndex,
) -> Result<()> {
    let new: Vec<_> = payload
        .reached
        .objects
        .iter()
        .filter(|object| !ledger.objects.contains_key(&object.id))
        .collect();
    if !new.is_empty() {
        let (pieces, bytes) =
            sealer.add(|out| packing::pack_objects(&connection.side, &new, out))?;
        let sizes = new
            .iter()
            .map(|object| Ok((object.id, connection.side.size_of(object.id)?)));
        ledger
            .objects
            .extend(shares(sizes.collect::<Result<Vec<(Oid, u64)>>>()?, bytes));
        index.object_pieces = pieces;
    }
    Ok(())
}

fn seal_store(
    connection: &Connection,
    sealer: &mut Sealer,
    payload: &Payload,
    ledger: &mut Ledger,
    index: &mut PushIndex,
) -> Result<()> {
    let mut pack = Pack::new(&connection.side);
    let mut sizes = Vec::new();
    for (key, file) in &payload.stored {
        if ledger.stored.contains_key(key) {
            continue;
        }
        let stat = Stat::of(file)?.context("a stored file is missing")?;
        // A damaged copy must not take the place of a good one.
        ensure!(
            StoreKey::of_file(file)? == *key,
            "the stored file {} is damaged",
            key.hex()
        );
        index.files.insert(*key, pack.add_file(file, &stat)?);
        sizes.push((*key, stat.size));
    }
    let (pieces, bytes) = sealer.add(|out| pack.write_to(out))?;
    ledger.stored.extend(shares(sizes, bytes));
    index.store_pieces = pieces;
    Ok(())
}

/// In a folder, no host collects the garbage.
fn clear_out(connection: &Connection, replaced: Option<Oid>) {
    if let (Some(folder), Some(old)) = (&connection.in_folder, replaced) {
        side_repo::clear_out_backup_repo(&connection.project.repo, folder, old)
            .or_log("old pieces stay in the folder");
    }
}

/// Takes this clone's backup off the destination, and those of earlier clones in its place. Returns whether there was one.
pub fn delete(project: &Project, destination: &Destination) -> Result<bool> {
    let mut connection = Connection::open(project, destination)?;
    let refs = connection.refs()?;
    let own = connection.own_ref(&refs)?;
    let from_here = [
        connection.ref_prefix().as_slice(),
        connection.sender.place().as_bytes(),
    ]
    .concat();
    let doomed: Vec<_> = refs
        .into_iter()
        .filter(|(name, _)| *name == own.name || name.starts_with(&from_here))
        .collect();
    for (name, tip) in &doomed {
        connection.swap(name, Some(*tip), None, 0)?;
        clear_out(&connection, Some(*tip));
    }
    Ledger::discard(project).map(|()| !doomed.is_empty())
}
