//! Writing a snapshot's trees and commits.

use anyhow::{Context, Result};
use bstr::BString;

use super::lists::LONGEST_WHOLE;
use super::stored::{CHANGES, FORMAT};
use super::{Change, Contents};
use crate::git::commit::Commit;
use crate::git::pack::{Kind, Pack};
use crate::git::trees::Edits;
use crate::git::{Hasher, Head, Oid, Repo};
use crate::os;
use crate::state::{Owner, Stamp, StoreKey};
use crate::text::show;

/// The trees of a snapshot that is not yet a commit.
pub(super) struct Draft {
    head: Head,
    index: Oid,
    tracked: Oid,
    untracked: Option<Oid>,
    pub manifest_key: Option<StoreKey>,
    pub output_key: Option<StoreKey>,
    pub stamp: Stamp,
    pub time: u64,
    /// It is of the main checkout, and has its ignored files.
    pub has_ignored_files_of_main: bool,
    format: u32,
}

impl Draft {
    /// The keys of its lists are left to the caller.
    pub fn new(pack: &mut Pack, repo: &Repo, contents: &Contents) -> Result<Self> {
        let (mut view, base) = (contents.view(repo)?, repo.tree_of(contents.head.commit)?);
        let (mut tracked, mut untracked) = (Edits::new(), Edits::new());
        for path in contents.changed_paths() {
            let file = view.committed.after(&contents.files, path)?;
            let is_tracked = view.in_index(path)?.is_some();
            tracked.insert(path.clone(), if is_tracked { file } else { None });
            if !is_tracked && file.is_some() {
                untracked.insert(path.clone(), file);
            }
        }
        Ok(Self {
            head: contents.head.clone(),
            index: pack.edit_tree(base, &contents.staged)?,
            tracked: pack.edit_tree(base, &tracked)?,
            untracked: (!untracked.is_empty())
                .then(|| pack.edit_tree(Oid::empty_tree(repo.algorithm), &untracked))
                .transpose()?,
            manifest_key: None,
            output_key: None,
            stamp: Stamp::now(),
            time: os::now(),
            has_ignored_files_of_main: false,
            format: if contents.outputs.is_empty() && contents.manifest.0.len() <= LONGEST_WHOLE {
                1
            } else {
                FORMAT
            },
        })
    }

    pub fn state(&self) -> BString {
        let ids = [
            self.head.commit,
            Some(self.index),
            Some(self.tracked),
            self.untracked,
        ];
        let ids = ids
            .map(|id| id.map(String::from).unwrap_or_default())
            .join(" ");
        let lists = [self.manifest_key, self.output_key]
            .map(|key| key.map(StoreKey::hex).unwrap_or_default());
        let ids = format!("{ids} {}", lists.concat());
        Hasher::digest(
            &[
                ids.as_bytes(),
                self.head.branch.as_ref().map_or(b"", |branch| branch),
            ]
            .join(&b' '),
        )
        .to_string()
        .into()
    }

    /// `pins` becomes a second parent of the index's commit, where `git stash` does not look.
    pub fn commit(
        &self,
        pack: &mut Pack,
        owner: &Owner,
        reason: &str,
        change: Change,
        pins: Option<Oid>,
    ) -> Result<Oid> {
        let (time, name) = (self.time, show(owner.name()));
        let empty = if self.head.commit.is_none() {
            Some(pack.add(Kind::Tree, b"")?)
        } else {
            None
        };
        let mut add = |tree, parents, message: BString| {
            pack.add_commit(&Commit {
                tree,
                parents,
                time,
                message,
            })
        };
        let base = match empty {
            Some(empty) => add(empty, Vec::new(), "wt: no commit yet\n".into())?,
            None => self.head.commit.context("no HEAD")?,
        };
        let mut parents = vec![
            base,
            add(
                self.index,
                [base].into_iter().chain(pins).collect(),
                format!("wt: index of {name}\n").into(),
            )?,
        ];
        parents.extend(
            self.untracked
                .map(|tree| {
                    add(
                        tree,
                        Vec::new(),
                        format!("wt: untracked files of {name}\n").into(),
                    )
                })
                .transpose()?,
        );
        let mut message = BString::from(format!("wt: {name} ({reason})\n\n"));
        let trailers = [
            ("Wt-Format", Some(self.format.to_string().into())),
            ("Wt-Tree", Some(owner.id().to_string().into())),
            ("Wt-Reason", Some(reason.into())),
            ("Wt-Stamp", Some(self.stamp.0.to_string().into())),
            (
                "Wt-Ignored",
                self.has_ignored_files_of_main.then(|| "saved".into()),
            ),
            ("Wt-Branch", self.head.branch.clone()),
            ("Wt-Unborn", empty.map(|_| "true".into())),
            ("Wt-Manifest", self.manifest_key.map(|key| key.hex().into())),
            ("Wt-Output", self.output_key.map(|key| key.hex().into())),
            (
                "Wt-Change",
                CHANGES
                    .iter()
                    .find(|(known, _)| *known == change)
                    .map(|(_, name)| (*name).into()),
            ),
            ("Wt-State", Some(self.state())),
        ];
        for (key, value) in trailers
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
        {
            message.extend([key.as_bytes(), b": ", &value, b"\n"].concat());
        }
        add(self.tracked, parents, message)
    }
}
