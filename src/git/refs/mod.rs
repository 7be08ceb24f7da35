//! Reading and changing refs, their reflogs and the stash.

pub mod reflog;
pub mod stash;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::{Git, Oid, Repo};
use crate::name::BranchName;
use crate::os::path;

pub fn branch_ref(branch: &[u8]) -> BString {
    [b"refs/heads/", branch].concat().into()
}

pub fn is_branch_name(name: &[u8]) -> bool {
    !name.starts_with(b"-")
        && !matches!(name, b"HEAD" | b"@")
        && gix_index::validate::reference::name(branch_ref(name).as_bstr()).is_ok()
}

/// Ref changes that git makes together or not at all.
#[derive(Default)]
#[must_use]
pub struct Transaction {
    input: Vec<u8>,
    /// What git will lock.
    locked: Vec<BString>,
}

impl Transaction {
    fn command(mut self, verb: &str, name: &[u8], values: &[Option<Oid>]) -> Self {
        self.input
            .extend([verb.as_bytes(), b" ", name, b"\0"].concat());
        for value in values {
            self.input.extend(
                value
                    .map(String::from)
                    .unwrap_or_default()
                    .bytes()
                    .chain([0]),
            );
        }
        self.locked.push(name.into());
        if verb == "delete" {
            self.locked.push("packed-refs".into());
        }
        self
    }

    /// Sets a ref, or deletes it, whatever it was.
    pub fn set(self, name: impl AsRef<[u8]>, id: Option<Oid>) -> Self {
        match id {
            Some(_) => self.command("update", name.as_ref(), &[id, None]),
            None => self.command("delete", name.as_ref(), &[None]),
        }
    }

    /// The same, but only if it is still at `old`; none stands for "not there".
    pub fn swap(self, name: impl AsRef<[u8]>, old: Option<Oid>, new: Option<Oid>) -> Self {
        match (old, new) {
            (None, None) => self,
            (None, Some(_)) => self.command("create", name.as_ref(), &[new]),
            (Some(_), None) => self.command("delete", name.as_ref(), &[old]),
            (Some(_), Some(_)) => self.command("update", name.as_ref(), &[new, old]),
        }
    }

    pub fn commit(self, git: &Git, message: &str) -> Result<()> {
        self.commit_with(git, message, &[])
    }

    /// Starts a reflog for each ref that has none.
    pub fn commit_logged(self, git: &Git, message: &str) -> Result<()> {
        self.commit_with(git, message, &["--create-reflog"])
    }

    fn commit_with(self, git: &Git, message: &str, options: &[&str]) -> Result<()> {
        if self.input.is_empty() {
            return Ok(());
        }
        // Input that is cut off before `commit` changes nothing.
        let input = [&b"start\0"[..], &self.input, b"commit\0"].concat();
        let _note = git.note_locks(
            &self
                .locked
                .iter()
                .map(|name| name.as_slice())
                .collect::<Vec<_>>(),
        );
        git.call(["update-ref", "-m", message, "-z", "--stdin"])
            .args(options)
            .input(input)
            .run()
    }
}

impl Git {
    /// Points HEAD at a branch, or else straight at a commit. No file changes.
    pub fn point_head(&self, branch: Option<&BranchName>, commit: Option<Oid>) -> Result<()> {
        let _note = self.note_locks(&[b"HEAD"]);
        match (branch, commit) {
            (Some(branch), _) => self
                .call(["symbolic-ref", "HEAD"])
                .arg(path::os(&branch_ref(branch)))
                .run(),
            (None, Some(commit)) => self
                .call([
                    "update-ref",
                    "-m",
                    "wt: restore",
                    "--no-deref",
                    "HEAD",
                    &commit.to_string(),
                ])
                .run(),
            (None, None) => Ok(()),
        }
    }

    /// The refs whose names start with one of the folders in `prefixes`.
    pub fn refs(&self, prefixes: &[&str]) -> Result<Vec<(BString, Oid)>> {
        let lines = self
            .call(["for-each-ref", "--format=%(objectname) %(refname)"])
            .args(prefixes)
            .lines()?;
        lines
            .iter()
            .filter_map(|line| line.split_once_str(" "))
            .map(|(id, name)| Ok((name.into(), Oid::parse(id)?)))
            .collect()
    }

    /// The local branch that a revision, as a user types it, names.
    pub fn branch_named(&self, revision: &[u8]) -> Result<Option<BranchName>> {
        let call = self.call([
            "rev-parse",
            "-q",
            "--symbolic-full-name",
            "--verify",
            "--end-of-options",
        ]);
        let output = call.arg(path::os(revision)).attempt()?;
        Ok(output
            .stdout
            .trim_end()
            .strip_prefix(b"refs/heads/")
            .map(BranchName::from))
    }

    /// The commit that a revision, as a user types it, names.
    pub fn commit_named(&self, revision: &[u8]) -> Result<Option<Oid>> {
        let verify = |revision: &[u8]| -> Result<Option<Oid>> {
            let output = self
                .call(["rev-parse", "-q", "--verify", "--end-of-options"])
                .arg(path::os(revision))
                .attempt()?;
            Ok(if output.status.success() {
                Oid::parse(output.stdout.trim()).ok()
            } else {
                None
            })
        };
        // In two steps, as the suffix would become part of a search such as `:/fix`.
        verify(revision)?.map_or(Ok(None), |id| verify(format!("{id}^{{commit}}").as_bytes()))
    }
}

impl Repo {
    pub fn branch_tip(&self, branch: &[u8]) -> Result<Option<Oid>> {
        self.resolve(branch_ref(branch))
    }
}
