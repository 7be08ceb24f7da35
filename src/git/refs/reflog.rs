//! Reading a ref's log, and dropping entries from it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::branch_ref;
use crate::git::{Git, Oid, Repo};
use crate::name::BranchName;
use crate::os::time::Time;
use crate::os::{files, path};
use crate::text::show;

impl Git {
    /// What a ref has pointed at, newest first. The ref must exist.
    pub fn reflog(&self, name: impl AsRef<[u8]>) -> Result<Vec<Oid>> {
        self.call(["rev-list", "--walk-reflogs"])
            .arg(path::os(name.as_ref()))
            .arg("--")
            .ids()
    }

    /// Each entry with what git noted of it, such as `commit (amend): …`. Newest first. The ref must exist.
    pub fn reflog_with_actions(&self, name: &[u8]) -> Result<Vec<(Oid, BString)>> {
        let log = self
            .call(["log", "--walk-reflogs", "--format=%H %gs"])
            .arg(path::os(name))
            .arg("--")
            .lines()?;
        let entries = log.iter().filter_map(|line| line.split_once_str(" "));
        entries
            .map(|(id, action)| Ok((Oid::parse(id)?, action.into())))
            .collect()
    }

    /// Where the branches were just before a time, as far as their reflogs tell.
    pub fn branch_tips_before(&self, time: Time) -> Result<BTreeSet<Oid>> {
        let log = self
            .call(["log", "--walk-reflogs", "--date=unix", "--format=%H %gD"])
            .args(["--branches", "--"])
            .offline()
            .lines()?;
        let mut tips = BTreeMap::new();
        for line in &log {
            let unreadable = || format!("cannot read the reflog entry {}", show(line));
            let (id, entry) = line.split_once_str(" ").with_context(unreadable)?;
            let (branch, date) = entry.rsplit_once_str("@{").with_context(unreadable)?;
            let date = date.to_str_lossy().trim_end_matches('}').parse::<u64>();
            if date.is_ok_and(|date| Time(date) < time) {
                tips.entry(branch).or_insert(Oid::parse(id)?);
            } else {
                // The newest come first. What came after this entry is not earlier, whatever its date.
                tips.remove(branch);
            }
        }
        Ok(tips.into_values().collect())
    }

    /// Drops the entries of a reflog that `is_dropped` picks. Git rewrites the whole log for each one.
    pub fn drop_from_reflog(&self, name: &[u8], is_dropped: impl Fn(Oid) -> bool) -> Result<()> {
        let log = self
            .call(["log", "--walk-reflogs", "--format=%H %gD"])
            .arg(path::os(name))
            .arg("--")
            .lines()?;
        let entries = log.iter().rev().filter_map(|line| line.split_once_str(" "));
        let dropped: Vec<_> = entries
            .filter(|(id, _)| Oid::parse(id).is_ok_and(&is_dropped))
            .map(|(_, entry)| path::os(entry))
            .collect();
        let _note = self.note_locks(&[name]);
        dropped.chunks(1000).try_for_each(|entries| {
            self.call(["reflog", "delete", "--rewrite"])
                .args(entries)
                .run()
        })
    }
}

/// Where a branch, or else a tree's HEAD, was when its reflog began.
pub fn first_commit(
    repo: &Repo,
    git_dir: &Path,
    branch: Option<&BranchName>,
) -> Result<Option<Oid>> {
    let name = branch.map_or_else(|| "HEAD".into(), |branch| branch_ref(branch));
    if repo.has_reftable() {
        return Ok(repo.git.with_git_dir(git_dir).reflog(name)?.pop());
    }
    let logs = if branch.is_some() {
        &repo.common
    } else {
        git_dir
    }
    .join("logs");
    let log = files::read(&path::under(&logs, &name))?.unwrap_or_default();
    Ok(log.fields().nth(1).and_then(|id| Oid::parse(id).ok()))
}
