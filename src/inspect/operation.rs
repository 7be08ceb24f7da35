//! What a tree's git folder holds besides HEAD and the index: an operation under way, its own
//! refs, and its own settings.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::git::{Checkout, Oid};
use crate::name::RepoPath;
use crate::os::{files, path};

/// The file or ref that gives each operation away.
const SIGNS: &[(&str, &str)] = &[
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("MERGE_AUTOSTASH", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick"),
    ("BISECT_LOG", "bisect"),
];
const OPERATION_FILES: &str = "rebase-merge rebase-apply sequencer MERGE_HEAD MERGE_MSG MERGE_MODE MERGE_RR \
    BISECT_LOG BISECT_START BISECT_TERMS BISECT_NAMES BISECT_FIRST_PARENT BISECT_ANCESTORS_OK";
/// Files with the usual ref storage, and not with reftable.
const OPERATION_REFS: [&str; 7] = [
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "MERGE_AUTOSTASH",
    "REBASE_HEAD",
    "ORIG_HEAD",
    "BISECT_HEAD",
    "BISECT_EXPECTED_REV",
];
const LASTING_FILES: &str = "config.worktree info/sparse-checkout SQUASH_MSG";

/// Whether a file or ref of the git folder belongs to an operation, and ends with it.
pub fn is_part_of_one(name: &[u8]) -> bool {
    let top = name.split_str("/").next().unwrap_or_default();
    OPERATION_FILES
        .split_whitespace()
        .chain(OPERATION_REFS)
        .any(|known| known.as_bytes() == top)
        || name == b"SQUASH_MSG"
        || name.starts_with(b"refs/bisect/")
        || name.starts_with(b"refs/rewritten/")
}

/// Git leaves these behind, so they may be from another command than the operation under way.
pub fn may_be_left_over(name: &[u8]) -> bool {
    matches!(name, b"ORIG_HEAD" | b"REBASE_HEAD" | b"MERGE_RR")
}

#[derive(Clone, Debug, Default)]
pub struct State {
    /// The operation under way.
    pub name: Option<&'static str>,
    /// Files and folders to keep, relative to the git folder.
    pub files: Vec<RepoPath>,
    pub refs: Vec<(BString, Oid)>,
}

impl State {
    pub fn of(checkout: &Checkout) -> Result<Self> {
        let git_dir = &checkout.worktree.git_dir;
        let has_reftable = checkout.repo.has_reftable();
        let ids: Vec<Option<Oid>> = if has_reftable {
            checkout
                .git
                .look_up(&OPERATION_REFS)?
                .into_iter()
                .map(|found| found.map(|(id, _)| id))
                .collect()
        } else {
            OPERATION_REFS
                .iter()
                .map(|name| Oid::parse(files::read(&git_dir.join(name)).ok()??.trim()).ok())
                .collect()
        };
        let mut refs: Vec<(BString, Oid)> = OPERATION_REFS
            .iter()
            .zip(ids)
            .filter_map(|(name, id)| Some(((*name).into(), id?)))
            .collect();
        let is_there = |name: &str| files::exists(&git_dir.join(name));
        let name = SIGNS
            .iter()
            .find(|(sign, _)| is_there(sign) || refs.iter().any(|(name, _)| name == sign))
            .map(|(_, name)| *name);
        if name.is_none() {
            refs.clear();
        }
        let folders = ["refs/worktree/", "refs/bisect/", "refs/rewritten/"];
        if has_reftable || folders.iter().any(|folder| is_there(folder)) {
            refs.extend(checkout.git.refs(&folders)?);
        }
        let operation_files = if name.is_some() { OPERATION_FILES } else { "" };
        let wanted = LASTING_FILES
            .split_whitespace()
            .chain(operation_files.split_whitespace());
        Ok(Self {
            name,
            files: wanted
                .filter(|name| is_there(name))
                .map(RepoPath::from)
                .collect(),
            refs,
        })
    }

    /// What the user's `refs/worktree/` point at.
    pub(super) fn own_refs(&self) -> impl Iterator<Item = Oid> {
        self.refs
            .iter()
            .filter(|(name, _)| name.starts_with(b"refs/worktree/"))
            .map(|(_, id)| *id)
    }

    /// Every object that this state names, with its kind. Going on with the operation needs them.
    pub fn named_objects(&self, checkout: &Checkout) -> Result<Vec<(Oid, BString)>> {
        let mut names: Vec<BString> = self
            .refs
            .iter()
            .map(|(_, id)| id.to_string().into())
            .collect();
        let searched = if self.name.is_some() {
            self.files.as_slice()
        } else {
            &[]
        };
        for kept in searched {
            for (file, _) in files::everything(&checkout.worktree.git_dir, kept)?
                .iter()
                .filter(|(_, stat)| stat.is_file())
            {
                let content = files::read(&path::under(&checkout.worktree.git_dir, file))?
                    .unwrap_or_default();
                names.extend(
                    content
                        .split(|byte| !byte.is_ascii_hexdigit())
                        .filter(|word| (7..=64).contains(&word.len()))
                        .map(BString::from),
                );
            }
        }
        names.sort();
        names.dedup();
        Ok(checkout
            .git
            .look_up(&names)?
            .into_iter()
            .flatten()
            .collect())
    }
}
