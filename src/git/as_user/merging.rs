//! The commands by which git makes the commits of `wt merge`, with the user's hooks and settings.

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use crate::git::index::Index;
use crate::git::refs::branch_ref;
use crate::git::run::command::fields;
use crate::git::{Checkout, GitCall, Oid};
use crate::name::RepoPath;
use crate::os::child;

pub enum MergeOutcome {
    Cleanly(Oid),
    /// In these files.
    Conflicts(Vec<RepoPath>),
}

/// What those commands lock, besides the branch.
const LOCKED: &str = "HEAD index ORIG_HEAD REBASE_HEAD CHERRY_PICK_HEAD AUTO_MERGE MERGE_MSG COMMIT_EDITMSG MERGE_RR packed-refs";

impl Checkout<'_> {
    /// The tree of a merge of two commits, by the user's merge drivers.
    pub fn merge_trees(&self, ours: Oid, theirs: Oid) -> Result<MergeOutcome> {
        let call = self.git.call([
            "merge-tree",
            "--write-tree",
            "--name-only",
            "--no-messages",
            "-z",
        ]);
        let call = call
            .args([ours.to_string(), theirs.to_string()])
            .without_terminal();
        let output = call.attempt()?;
        if output.status.code() == Some(1) && !output.stdout.is_empty() {
            let files = fields(&output.stdout)
                .skip(1)
                .filter(|file| !file.is_empty());
            return Ok(MergeOutcome::Conflicts(files.map(RepoPath::from).collect()));
        }
        Ok(MergeOutcome::Cleanly(Oid::parse(
            fields(&call.check(output)?).next().unwrap_or_default(),
        )?))
    }

    /// The name and address that a new commit would get.
    pub fn own_author(&self) -> Result<BString> {
        let line = self.git.bare_call(["var", "GIT_AUTHOR_IDENT"]).output()?;
        Ok(line[..line.rfind_byte(b'>').map_or(0, |end| end + 1)].into())
    }

    /// After a conflict or an error, the rebase is left as it stopped.
    pub fn rebase(&self, onto: Oid) -> Result<MergeOutcome> {
        let onto = onto.to_string();
        // Other branches are not wt's to move.
        let mut outcome = self.as_the_user(
            &[
                "rebase",
                "--quiet",
                "--no-autostash",
                "--no-update-refs",
                &onto,
            ],
            b"",
        );
        let mut stopped_at = None;
        while outcome.is_err() {
            if let Some(conflicts) = self.conflicts()? {
                return Ok(conflicts);
            }
            // Git stops even where rerere has resolved and staged all of a conflict.
            let commit = self.git.commit_named(b"REBASE_HEAD")?;
            if self.config.flag("rerere.autoupdate") != Some(true)
                || commit == stopped_at
                || child::was_interrupted()
            {
                break;
            }
            stopped_at = commit;
            outcome = self.as_the_user(&["rebase", "--continue"], b"");
        }
        outcome?;
        self.tip().map(MergeOutcome::Cleanly)
    }

    /// Makes one commit on `onto` of all that HEAD adds to it, if that is anything.
    pub fn squash(&self, onto: Oid, message: &[u8]) -> Result<MergeOutcome> {
        let own = self.tip()?.to_string();
        self.as_the_user(&["reset", "--quiet", "--keep", &onto.to_string()], b"")?;
        let merged = self.as_the_user(
            &[
                "merge",
                "--quiet",
                "--squash",
                "--ff",
                "--no-autostash",
                "--no-verify-signatures",
                &own,
            ],
            b"",
        );
        if let Some(conflicts) = self.conflicts()? {
            return Ok(conflicts);
        }
        let staged = Index::of(self)?.staged_since(self.repo, self.repo.tree_of(Some(onto))?)?;
        if staged.is_empty() {
            return merged.map(|()| MergeOutcome::Cleanly(onto));
        }
        if self.config.flag("rerere.autoupdate") != Some(true) {
            merged?;
        }
        self.as_the_user(&["commit", "--quiet", "--file=-"], message)?;
        self.tip().map(MergeOutcome::Cleanly)
    }

    /// Git refuses, and changes nothing, where it would overwrite any work.
    pub fn fast_forward(&self, commit: Oid, action: &str) -> Result<()> {
        let args = [
            "merge",
            "--quiet",
            "--ff-only",
            "--no-overwrite-ignore",
            "--no-autostash",
            "--no-squash",
        ];
        let call = GitCall::in_folder(&self.worktree.path, args)
            .args(["--no-verify-signatures", &commit.to_string()]);
        let _note = self.note_its_locks()?;
        call.env("GIT_REFLOG_ACTION", action)
            .env("LC_ALL", "C")
            .run()
    }

    fn tip(&self) -> Result<Oid> {
        self.head()?.commit.context("HEAD has no commit")
    }

    fn conflicts(&self) -> Result<Option<MergeOutcome>> {
        let index = Index::of(self)?;
        let stages = index.flagged().filter(|tracked| tracked.stage() > 0);
        let mut files: Vec<RepoPath> = stages.map(|tracked| tracked.path().into()).collect();
        files.dedup();
        Ok((!files.is_empty()).then_some(MergeOutcome::Conflicts(files)))
    }

    /// In the foreground, since a key may ask for its passphrase.
    fn as_the_user(&self, args: &[&str], input: &[u8]) -> Result<()> {
        let _note = self.note_its_locks()?;
        GitCall::in_folder(&self.worktree.path, args)
            .env("GIT_EDITOR", ":")
            .input(input)
            .in_foreground()
            .run_interruptibly()
    }

    pub fn note_its_locks(&self) -> Result<Option<tempfile::NamedTempFile>> {
        let branch = self.head()?.branch.map(|branch| branch_ref(&branch));
        let names = LOCKED
            .split(' ')
            .map(str::as_bytes)
            .chain(branch.as_ref().map(|name| name.as_slice()));
        Ok(self.git.note_locks(&names.collect::<Vec<_>>()))
    }
}
