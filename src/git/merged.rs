//! Whether a branch's work is on the default branch: by merge, rebase or squash.

use std::collections::HashSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::pack::Aside;
use super::trees::{Edits, Lookup};
use super::{Oid, Repo};
use crate::os::path;

/// Past this many paths, git is not told which ones to look at.
const MOST_PATHS: usize = 200;

impl Repo {
    pub fn is_merged(&self, tip: Oid) -> Result<bool> {
        for target in self.default_branch().tips(self)? {
            if self.is_merged_into(tip, target)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_merged_into(&self, tip: Oid, target: Oid) -> Result<bool> {
        let Some(base) = self.merge_base(tip, target)? else {
            return Ok(false);
        };
        if base == tip || base == target {
            return Ok(base == tip);
        }
        let (base_tree, target_tree) = (self.tree_of(Some(base))?, self.tree_of(Some(target))?);
        let work = self.diff(base_tree, self.tree_of(Some(tip))?)?;
        let (mut before, mut now) = (Lookup::new(self, base_tree), Lookup::new(self, target_tree));
        let mut is_all_there = true;
        for (path, entry) in &work {
            let (was, is) = (before.get(path)?, now.get(path)?);
            if was.is_some() && was == is {
                return Ok(false);
            }
            is_all_there &= is == *entry;
        }
        // A branch whose commits cancel out is not merged: no other branch has those commits.
        if is_all_there {
            return Ok(!work.is_empty());
        }
        let theirs = self.commits_touching(&work, base, target)?;
        Ok(!theirs.is_empty()
            && (self.patches_are_among(base, tip, &theirs)?
                || self.merge_adds_nothing(tip, target, target_tree)?))
    }

    fn commits_touching(&self, work: &Edits, base: Oid, target: Oid) -> Result<Vec<BString>> {
        let call = self.git.call([
            "rev-list",
            "--no-merges",
            "--full-history",
            &format!("{base}..{target}"),
            "--",
        ]);
        if work.len() > MOST_PATHS {
            return call.lines();
        }
        call.env("GIT_LITERAL_PATHSPECS", "1")
            .args(work.keys().map(|path| path::os(path)))
            .lines()
    }

    /// Whether the whole branch, or else each of its commits, has the patch of one of `theirs`.
    fn patches_are_among(&self, base: Oid, tip: Oid, theirs: &[BString]) -> Result<bool> {
        let theirs = self.patch_ids(theirs)?;
        let is_among = |commits: &[BString]| {
            self.patch_ids(commits)
                .map(|ids| !ids.is_empty() && ids.is_subset(&theirs))
        };
        if is_among(&[format!("{tip} {base}").into()])? {
            return Ok(true);
        }
        // A merge commit has no patch, and may hold work of its own.
        let ours = self
            .git
            .call(["rev-list", "--parents", &format!("{base}..{tip}")])
            .lines()?;
        Ok(ours.iter().all(|line| line.fields().count() == 2) && is_among(&ours)?)
    }

    /// Each line is a commit, perhaps followed by what to compare it with.
    fn patch_ids(&self, commits: &[BString]) -> Result<HashSet<BString>> {
        let mut ids = HashSet::new();
        for batch in commits.chunks(200) {
            let patches = self
                .git
                .call(["diff-tree", "--stdin", "--patch", "--full-index"])
                .offline()
                .input_list(batch, b'\n')
                .output()?;
            let lines = self
                .git
                .call(["patch-id", "--verbatim"])
                .input(patches)
                .lines()?;
            ids.extend(
                lines
                    .iter()
                    .filter_map(|line| line.fields().next().map(BString::from)),
            );
        }
        Ok(ids)
    }

    fn merge_adds_nothing(&self, tip: Oid, target: Oid, target_tree: Oid) -> Result<bool> {
        // The trial merge writes its objects aside, so that looking changes nothing.
        let aside = Aside::new(self)?;
        let call = self.git.call([
            "merge-tree",
            "--write-tree",
            &target.to_string(),
            &tip.to_string(),
        ]);
        let output = aside.for_call(call).offline().attempt()?;
        Ok(output.status.success() && output.stdout.trim() == target_tree.to_string().as_bytes())
    }
}
