//! Reading a ref's log, and dropping entries from it.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::refs::branch_ref;
use super::{Git, Oid, Repo};
use crate::error::OrLog;
use crate::os::{durable, files, path};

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

impl Repo {
    /// Like [`Git::reflog`] for a ref that all trees share, and without a process where its log is a file.
    pub fn reflog(&self, name: &str) -> Result<Vec<Oid>> {
        if self.has_reftable() {
            return self.git.reflog(name);
        }
        let (log, mut ids) = (
            files::read(&self.common.join("logs").join(name))?.unwrap_or_default(),
            Vec::new(),
        );
        for id in log
            .lines()
            .rev()
            .filter_map(|line| Oid::parse(line.fields().nth(1)?).ok())
        {
            if id != Oid::null(self.algorithm) && self.has_object(id)? {
                ids.push(id);
            }
        }
        Ok(ids)
    }

    /// As after `git reflog expire`. The ref must exist, and be one that all trees share.
    pub fn has_empty_reflog(&self, name: &str) -> Result<bool> {
        if self.has_reftable() {
            return Ok(self
                .git
                .call(["rev-list", "--walk-reflogs", "-1", name, "--"])
                .output()?
                .is_empty());
        }
        Ok(files::Stat::of(&self.common.join("logs").join(name))?.is_none_or(|log| log.size == 0))
    }

    /// Where a branch, or else a tree's HEAD, was when its reflog began.
    pub fn first_commit(&self, git_dir: &Path, branch: Option<&BString>) -> Result<Option<Oid>> {
        let name = branch.map_or_else(|| "HEAD".into(), |branch| branch_ref(branch));
        if self.has_reftable() {
            return Ok(self.git.with_git_dir(git_dir).reflog(name)?.pop());
        }
        let logs = if branch.is_some() {
            &self.common
        } else {
            git_dir
        }
        .join("logs");
        let log = files::read(&path::under(&logs, &name))?.unwrap_or_default();
        Ok(log.fields().nth(1).and_then(|id| Oid::parse(id).ok()))
    }

    /// Like [`Git::drop_from_reflog`], for any number of entries of a ref that all trees share.
    pub fn thin_reflog(&self, name: &[u8], is_dropped: impl Fn(Oid) -> bool) -> Result<()> {
        if !self.has_reftable()
            && self
                .rewrite_reflog(name, &is_dropped)
                .or_log("git will thin the log")
                .is_some()
        {
            return Ok(());
        }
        self.git.drop_from_reflog(name, is_dropped)
    }

    /// One pass, under the lock that git itself takes for this.
    fn rewrite_reflog(&self, name: &[u8], is_dropped: impl Fn(Oid) -> bool) -> Result<()> {
        let logs = self.common.join("logs");
        // A packed ref has no folder. In a shared repository, others must be able to write in it.
        for folder in path::folders_above(name)
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
        {
            let (made, permissions) = (
                path::under(&self.common, folder),
                path::under(&logs, folder).metadata()?.permissions(),
            );
            if fs::create_dir(&made).is_ok() {
                fs::set_permissions(made, permissions)?;
            }
        }
        let (lock, log) = (
            path::under(&self.common, name).with_added_extension("lock"),
            path::under(&logs, name),
        );
        let _note = self.git.note_locks(&[name]);
        File::create_new(&lock)?;
        let rewritten = fs::read(&log)
            .with_context(|| files::cannot_read(&log))
            .and_then(|entries| without(&entries, Oid::null(self.algorithm), is_dropped))
            .and_then(|kept| durable::rewrite(&log, &kept));
        files::remove_file(&lock).and(rewritten)
    }
}

/// Each line is `OLD NEW WHO...`, and its `OLD` must be the `NEW` of the line before.
fn without(entries: &[u8], mut previous: Oid, is_dropped: impl Fn(Oid) -> bool) -> Result<Vec<u8>> {
    let mut kept = Vec::with_capacity(entries.len());
    for line in entries.lines_with_terminator() {
        let (_, rest) = line.split_once_str(" ").context("a damaged reflog")?;
        let id = Oid::parse(rest.fields().next().unwrap_or_default())?;
        if !is_dropped(id) {
            kept.extend([previous.to_string().as_bytes(), b" ", rest].concat());
            previous = id;
        }
    }
    Ok(kept)
}
