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

pub struct Deletion {
    project: Project,
    checkout: Worktree,
    command: String,
    deleted_before: Vec<Deleted>,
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
                deleted_before: notes::deleted(&project),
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
        let deleted = since(&self.project, &self.deleted_before);
        if deleted.is_empty() {
            return Ok(());
        }
        // The snapshot only gives the step its place after the edits so far.
        let mut tree = tree::lock(&self.project, &self.checkout)?;
        snapshot::take_at_hook(&mut tree, Reason::Autosave, Occasion::Hook)?;
        let command = self.command;
        let about = About::Deletion { command, deleted };
        tree.add_label(Label::at(turns::newest_stamp(&tree)?, about))
    }
}

fn note(project: &Project, checkout: &Worktree) -> Result<()> {
    snapshot::note_repository(project, project.identify(checkout)?, commits::AT_ONCE)
}

/// What the notes say has gone, beside what was `known`.
pub fn since(project: &Project, known: &[Deleted]) -> Vec<Deleted> {
    let mut deleted = notes::deleted(project);
    deleted.retain(|it| !known.contains(it));
    deleted
}
