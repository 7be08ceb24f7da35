//! `wt new --carry`: copying uncommitted changes into a new tree.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use crate::git::objects::trees::Lookup;
use crate::git::{Oid, Worktree};
use crate::name::RepoPath;
use crate::snapshot::{self, Contents, Reason};
use crate::state::{Occasion, Project};
use crate::text::{show, some_of};
use crate::tree::reconcile;
use crate::write::{self, Extent, Newer, WriteRequest};

pub struct Carried {
    contents: Contents,
    paths: BTreeSet<RepoPath>,
}

impl Carried {
    pub fn from(project: &Project, source: &Worktree) -> Result<Self> {
        let taken = snapshot::take_on(
            &mut reconcile::lock(project, source)?,
            Reason::Save,
            Occasion::Carry,
        )?;
        let paths = taken.complete()?.inspection.shown_by_git();
        let mut contents = taken.contents;
        contents.add_stored_output(&project.store());
        Ok(Self { contents, paths })
    }

    /// Whether `start` has each changed path just as the commit on which it was changed.
    pub fn fit_on(&self, project: &Project, start: Oid) -> Result<bool> {
        let repo = &project.repo;
        let mut old = Lookup::new(repo, repo.tree_of(self.contents.head.commit)?);
        let mut new = Lookup::new(repo, repo.tree_of(Some(start))?);
        for path in &self.paths {
            if old.get(path)? != new.get(path)? || old.occupies(path)? != new.occupies(path)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The new tree holds only a checkout, so nothing is lost by replacing its files.
    pub fn copy_to(self, project: &Project, tree: &Worktree) -> Result<()> {
        let mut tree = reconcile::lock(project, tree)?;
        let (inspection, now) = snapshot::glance(&tree)?;
        let request = WriteRequest {
            now: &now,
            wanted: &self.contents,
            paths: self.paths,
            newer: Newer::Replace,
            extent: Extent::WithEntries,
        };
        let left = write::plan(&tree, &request)?
            .stage(&tree, inspection.began)?
            .write(&mut tree)?;
        ensure!(
            left.is_empty(),
            "cannot write {}",
            some_of(left.iter().map(show))
        );
        Ok(())
    }
}
