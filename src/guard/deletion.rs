//! A command that deletes branches or stash entries, as a step of the checkout in which it runs.
//!
//! The repository's notes tell what has gone, so a command that git refuses leaves no step.

use anyhow::Result;

use super::project;
use super::query::Query;
use crate::error::OrLog;
use crate::git::Worktree;
use crate::history::turns;
use crate::snapshot::{self, Reason};
use crate::state::{Occasion, Project};
use crate::tree;
use crate::vault::notes::{self, Deleted};
use crate::vault::{About, Label, commits};

/// The branches and stash entries that had gone before a command ran.
pub struct DeletedBefore(Vec<Deleted>);

impl DeletedBefore {
    pub fn read(project: &Project) -> Self {
        Self(notes::deleted(project))
    }

    /// None if the notes have nothing that has gone since.
    pub fn label_for(&self, project: &Project, command: &str) -> Option<About> {
        let mut deleted = notes::deleted(project);
        deleted.retain(|it| !self.0.contains(it));
        (!deleted.is_empty()).then(|| About::Deletion {
            command: command.into(),
            deleted,
        })
    }
}

pub struct Deletion {
    project: Project,
    checkout: Worktree,
    command: String,
    deleted_before: DeletedBefore,
}

impl Deletion {
    /// It never stops git: whatever could be lost has been pinned.
    pub fn begin(query: &Query) -> Option<Self> {
        let begin = || -> Result<Option<Self>> {
            let Some((project, checkout)) = project::protected_checkout(query)? else {
                return Ok(None);
            };
            note(&project, &checkout)?;
            Ok(Some(Self {
                deleted_before: DeletedBefore::read(&project),
                command: query.label(),
                project,
                checkout,
            }))
        };
        begin().or_log("the command is no step").flatten()
    }

    /// Once git has ended.
    pub fn end(self) -> Result<()> {
        note(&self.project, &self.checkout)?;
        let Some(about) = self.deleted_before.label_for(&self.project, &self.command) else {
            return Ok(());
        };
        // The snapshot only gives the step its place after the edits so far.
        let mut tree = tree::lock(&self.project, &self.checkout)?;
        snapshot::take_at_hook(&mut tree, Reason::Autosave, Occasion::Hook)?;
        tree.add_label(Label::at(turns::newest_stamp(&tree)?, about))
    }
}

fn note(project: &Project, checkout: &Worktree) -> Result<()> {
    snapshot::note_repository(project, project.identify(checkout)?, commits::AT_ONCE)
}
