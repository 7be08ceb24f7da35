//! Writing a snapshot again, for another owner or with less in it.

use anyhow::Result;

use super::draft::Draft;
use super::{Contents, Snapshot, lists};
use crate::git::pack::{Pack, Writes};
use crate::git::{Oid, Repo};
use crate::state::store::Intake;
use crate::state::{Owner, Project, StoreKey};

/// Only for a holder of the store's lock. The same input always gives the same id.
pub struct Copier<'r> {
    repo: &'r Repo,
    pack: Pack<'r>,
    intake: Intake,
    lists: Vec<StoreKey>,
}

impl<'r> Copier<'r> {
    /// The objects go to `repo`, which must see the originals, and the lists to the project's store.
    pub fn new(project: &Project, repo: &'r Repo) -> Self {
        Self {
            repo,
            pack: Pack::new(repo),
            intake: Intake::new(project.store(), Writes::ToDisk),
            lists: Vec::new(),
        }
    }

    /// The copy has `contents`, without output, and the times of the original.
    pub fn add(&mut self, original: &Snapshot, contents: &Contents, owner: &Owner) -> Result<Oid> {
        let mut draft = Draft::new(&mut self.pack, self.repo, contents)?;
        draft.manifest_key = lists::write(
            &mut self.intake,
            contents.manifest.records(),
            &mut self.lists,
        )?;
        (draft.stamp, draft.time) = (original.stamp, original.time);
        let index = original
            .parent(1)
            .map(|index| self.repo.commit(index))
            .transpose()?;
        let pins = index.and_then(|index| index.parents.get(1).copied());
        draft.commit(
            &mut self.pack,
            owner,
            &original.reason,
            original.change,
            pins,
        )
    }

    pub fn finish(self) -> Result<()> {
        self.intake.finish(&self.lists.into_iter().collect())?;
        self.pack.write().map(drop)
    }
}
