//! An owner's log: one line of JSON for each snapshot, oldest first.
//!
//! Only the holder of the owner's lock writes it. A line that a crash has torn is passed over.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::{StoreKey, lines, place};
use crate::git::{Oid, Repo};
use crate::name::{BranchName, Raw};
use crate::os::{durable, files};
use crate::state::{Project, Stamp, TreeId};

pub const LOG: &str = ".log";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogEntry {
    pub id: Oid,
    /// What the clock said. `stamp` gives the order.
    pub time: Stamp,
    pub stamp: Stamp,
    pub reason: String,
    pub change: ChangeKind,
    /// HEAD, on which the lists build.
    pub commit: Option<Oid>,
    pub branch: Option<BranchName>,
    #[serde(flatten)]
    pub lists: Lists,
    /// What an operation under way names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<Oid>,
    /// False where the main checkout's ignored files were not looked at.
    pub has_ignored_files: bool,
    /// Git was at work in the checkout, and a hook of its may have hidden files for a moment.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_amid_git: bool,
    /// The owner's name and path, from which a lost record can be made again. A deleted branch has no path.
    pub name: Raw,
    pub path: Raw,
}

/// What differs from the commit. An empty list is left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lists {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<StoreKey>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<StoreKey>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<StoreKey>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<StoreKey>,
}

impl Lists {
    pub fn keys(self) -> impl Iterator<Item = StoreKey> {
        [self.files, self.index, self.manifest, self.output]
            .into_iter()
            .flatten()
    }
}

/// How a snapshot follows from the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    Grew,
    /// Files were deleted or reverted, among other things.
    Lost,
    /// Files were deleted, and nobody wrote anything but logs.
    OnlyDeleted,
    /// Programs wrote their logs and databases.
    OnlyLogs,
}

impl ChangeKind {
    pub fn is_a_loss(self) -> bool {
        matches!(self, Self::Lost | Self::OnlyDeleted)
    }
}

/// One of an owner's files, which differ in their ending.
pub fn file_in(vault: &Path, owner: TreeId, ending: &str) -> PathBuf {
    vault.join(format!("logs/{owner}{ending}"))
}

/// That file in each vault.
pub(super) fn files_of(repo: &Repo, owner: TreeId, ending: &str) -> Vec<PathBuf> {
    let vaults = place::to_read(repo);
    vaults
        .iter()
        .map(|vault| file_in(vault, owner, ending))
        .collect()
}

/// The earlier vault that has this owner's snapshots, unless the repository has some of its own.
pub fn lender_of(repo: &Repo, owner: TreeId) -> Option<&Path> {
    let has_it = |vault: &&PathBuf| file_in(vault, place::alias(vault, owner), LOG).exists();
    let lender = place::earlier(repo).iter().find(has_it)?;
    let is_our_own = files_of(repo, owner, LOG).iter().any(|file| file.exists());
    (!is_our_own).then_some(lender)
}

/// Like [`files_of`], with an earlier vault's, which is never changed.
pub(super) fn files_to_read(repo: &Repo, owner: TreeId, ending: &str) -> Vec<PathBuf> {
    match lender_of(repo, owner) {
        Some(vault) => vec![file_in(vault, place::alias(vault, owner), ending)],
        None => files_of(repo, owner, ending),
    }
}

pub(super) fn file_to_write(project: &Project, owner: TreeId, ending: &str) -> Result<PathBuf> {
    Ok(project
        .vault_folder("logs")?
        .join(format!("{owner}{ending}")))
}

/// The owners that have such a file.
pub fn owners_with(repo: &Repo, ending: &str) -> Result<BTreeSet<TreeId>> {
    let mut owners = BTreeSet::new();
    for vault in place::to_read(repo) {
        owners.extend(owners_in(&vault, ending)?);
    }
    Ok(owners)
}

pub fn owners_in(vault: &Path, ending: &str) -> Result<Vec<TreeId>> {
    let names = files::names_in(&vault.join("logs"))?;
    let ids = names
        .iter()
        .filter_map(|name| name.strip_suffix(ending.as_bytes()));
    Ok(ids.filter_map(TreeId::parse).collect())
}

pub fn owners(repo: &Repo) -> Result<BTreeSet<TreeId>> {
    owners_with(repo, LOG)
}

fn parse(line: &[u8]) -> Option<LogEntry> {
    lines::parse(line)
}

/// The entries of one log, as they stand in it.
pub fn read(file: &Path) -> Result<Vec<LogEntry>> {
    lines::read(file)
}

/// Oldest first.
pub fn all(repo: &Repo, owner: TreeId) -> Result<Vec<LogEntry>> {
    Ok(tail(repo, owner, Stamp::NEVER, usize::MAX)?.entries)
}

/// The end of a log.
pub struct Tail {
    /// Oldest first.
    pub entries: Vec<LogEntry>,
    pub is_whole: bool,
}

/// The entries from a stamp on, and about `more` before it.
pub fn tail(repo: &Repo, owner: TreeId, from: Stamp, more: usize) -> Result<Tail> {
    let mut entries = Vec::new();
    let mut newest_unread = None;
    // Back to front, like their lines.
    for file in files_to_read(repo, owner, LOG).iter().rev() {
        let mut earlier = 0;
        let unread = lines::find_from_the_end(file, |line| {
            let entry = parse(line)?;
            earlier += usize::from(entry.stamp < from);
            if earlier > more {
                return Some(entry.stamp);
            }
            entries.push(entry);
            None
        })?;
        newest_unread = newest_unread.max(unread);
    }
    entries.reverse();
    let mut seen = HashSet::with_capacity(entries.len());
    entries.retain(|entry| Some(entry.stamp) > newest_unread && seen.insert(entry.id));
    entries.sort_by_key(|entry| entry.stamp);
    Ok(Tail {
        entries,
        is_whole: newest_unread.is_none(),
    })
}

pub fn newest(repo: &Repo, owner: TreeId) -> Result<Option<LogEntry>> {
    let mut last = Vec::new();
    for file in files_to_read(repo, owner, LOG) {
        last.extend(lines::find_from_the_end(&file, parse)?);
    }
    Ok(last.into_iter().max_by_key(|entry| entry.stamp))
}

/// The entries whose id starts with these hex digits.
pub fn find(repo: &Repo, prefix: &str) -> Result<Vec<(TreeId, LogEntry)>> {
    let start = format!("{{\"id\":\"{prefix}");
    let is_a_whole_id = Oid::parse(prefix.as_bytes()).is_ok();
    let mut found: Vec<(TreeId, LogEntry)> = Vec::new();
    let mut owners = owners(repo)?;
    for vault in place::earlier(repo) {
        let theirs = owners_in(vault, LOG)?;
        owners.extend(theirs.into_iter().map(|id| place::alias(vault, id)));
    }
    for owner in owners {
        for file in files_to_read(repo, owner, LOG) {
            let the_only_one = lines::find_from_the_end(&file, |line| {
                let entry = line.starts_with(start.as_bytes()).then(|| parse(line))??;
                found.push((owner, entry));
                is_a_whole_id.then_some(())
            })?;
            if the_only_one.is_some() {
                return Ok(found);
            }
        }
    }
    let mut seen = HashSet::new();
    found.retain(|(_, entry)| seen.insert(entry.id));
    Ok(found)
}

/// What can still be made out of the lists that damaged lines name.
pub fn lists_in_damaged_lines(repo: &Repo, owner: TreeId) -> Result<Vec<StoreKey>> {
    let mut keys = Vec::new();
    for file in files_of(repo, owner, LOG) {
        let content = files::read(&file)?.unwrap_or_default();
        for line in content.lines().filter(|line| parse(line).is_none()) {
            let words = line.split(|byte| !byte.is_ascii_hexdigit());
            keys.extend(words.filter_map(|word| StoreKey::parse(word).ok()));
        }
    }
    Ok(keys)
}

/// For an entry that is newer than all others.
pub fn append(project: &Project, owner: TreeId, entry: &LogEntry) -> Result<()> {
    durable::append_line(
        &file_to_write(project, owner, LOG)?,
        &serde_json::to_vec(entry)?,
    )
}

/// Puts entries of any age in their places. One that is there already stays as it is.
pub fn add(project: &Project, owner: TreeId, entries: &[LogEntry]) -> Result<()> {
    let file = file_to_write(project, owner, LOG)?;
    let content = files::read(&file)?.unwrap_or_default();
    let mut lines = Vec::new();
    let mut known = HashSet::new();
    for line in content.lines() {
        let entry = parse(line);
        known.extend(entry.as_ref().map(|entry| entry.id));
        lines.push((entry.map(|entry| entry.stamp), line.to_vec()));
    }
    for entry in entries.iter().filter(|entry| known.insert(entry.id)) {
        lines.push((Some(entry.stamp), serde_json::to_vec(entry)?));
    }
    lines.sort_by_key(|(stamp, _)| *stamp);
    lines::write(&file, lines.into_iter().map(|(_, line)| line).collect())
}

/// Replaces each entry by what `change` makes of it, in every vault. A damaged line stays.
pub fn rewrite(
    repo: &Repo,
    owner: TreeId,
    change: impl Fn(LogEntry) -> Option<LogEntry>,
) -> Result<()> {
    for file in files_of(repo, owner, LOG) {
        let content = files::read(&file)?.unwrap_or_default();
        let mut lines = Vec::new();
        for line in content.lines() {
            match parse(line).map(&change) {
                None => lines.push(line.to_vec()),
                Some(Some(entry)) => lines.push(serde_json::to_vec(&entry)?),
                Some(None) => {}
            }
        }
        if !lines.iter().eq(content.lines()) {
            lines::write(&file, lines)?;
        }
    }
    Ok(())
}

/// Deletes the owner's log, and the files beside it.
pub fn delete(repo: &Repo, owner: TreeId) -> Result<()> {
    for ending in [
        super::calls::CALLS,
        super::labels::LABELS,
        super::pins::PINS,
        LOG,
    ] {
        for file in files_of(repo, owner, ending) {
            files::remove_file(&file)?;
        }
    }
    Ok(())
}
