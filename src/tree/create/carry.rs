//! `wt new --carry`: copying uncommitted changes into a new tree.

use anyhow::Result;

use crate::git::index::Index;
use crate::git::index_edit::IndexEdit;
use crate::git::trees::Lookup;
use crate::git::{Oid, Worktree};
use crate::inspect::{self, Inspection, Item, Options};
use crate::os::{files, path};
use crate::state::Project;

pub struct Carried {
    source: Worktree,
    inspection: Inspection,
}

impl Carried {
    pub fn from(project: &Project, source: Worktree) -> Result<Self> {
        let inspection = inspect::inspect(
            &project.repo.checkout(&source)?,
            &project.settings,
            &Options::default(),
        )?;
        inspection.complete()?;
        Ok(Self { source, inspection })
    }

    fn items(&self) -> impl Iterator<Item = &Item> {
        self.inspection
            .items
            .iter()
            .filter(|item| item.is_shown_by_git())
    }

    /// Whether `start` has each changed path just as the commit on which it was changed.
    pub fn fit_on(&self, project: &Project, start: Oid) -> Result<bool> {
        let repo = &project.repo;
        let (mut old, mut new) = (
            Lookup::new(repo, repo.tree_of(self.inspection.head.commit)?),
            Lookup::new(repo, repo.tree_of(Some(start))?),
        );
        for path in self
            .items()
            .map(|item| &item.path)
            .chain(self.inspection.staged.keys())
        {
            if old.get(path)? != new.get(path)? || old.occupies(path)? != new.occupies(path)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The new tree holds only a checkout, so nothing is lost by replacing its files.
    pub fn copy_to(&self, project: &Project, tree: &Worktree) -> Result<()> {
        let paths: std::collections::BTreeSet<_> = self
            .items()
            .map(|item| &item.path)
            .chain(self.inspection.staged.keys())
            .collect();
        for file in paths
            .iter()
            .filter(|file| files::is_file_at(&tree.path, file).unwrap_or(false))
        {
            files::remove_file(&path::under(&tree.path, file))?;
            files::remove_empty_folders_above(&tree.path, file);
        }
        for file in paths
            .iter()
            .filter(|file| files::is_file_at(&self.source.path, file).unwrap_or(false))
        {
            files::copy_between(&self.source.path, &tree.path, file)?;
        }
        let checkout = project.repo.checkout(tree)?;
        let intents = self
            .inspection
            .index
            .flagged()
            .filter(|tracked| tracked.is_intent_to_add());
        let intents_to_add = intents
            .map(|tracked| (tracked.path().to_owned(), tracked.entry().mode))
            .collect();
        let edit = IndexEdit {
            entries: self.inspection.staged.clone(),
            intents_to_add,
            ..IndexEdit::default()
        };
        checkout.edit_index(&Index::of(&checkout)?, &edit)
    }
}
