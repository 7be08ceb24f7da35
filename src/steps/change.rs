//! What one step has changed.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::ignored::Ignored;
use super::step::Step;
use crate::history::Point;
use crate::name::RepoPath;
use crate::snapshot::Contents;
use crate::snapshot::compare::{ChangeSite, Changed};

/// The net change of one step.
#[derive(Default)]
pub struct StepChange {
    /// Newest first. A file is in several if somebody else changed it in between.
    pub parts: Vec<StepPart>,
    /// What changed while another agent's command ran too.
    pub shared: BTreeSet<RepoPath>,
    pub shares_git_state: bool,
    /// The source that others changed between its start and its end.
    pub by_others: BTreeSet<RepoPath>,
    /// What its edit tools wrote in a cache, or in git's own folder.
    pub in_caches: BTreeSet<RepoPath>,
    /// Whether it deleted a branch or a stash entry.
    pub(super) has_deleted: bool,
}

/// Some of what differs between two states.
pub struct StepPart {
    /// None before the first snapshot, where only the commit is known.
    pub start: Option<Point>,
    /// None for the present, if no snapshot has that.
    pub end: Option<Point>,
    pub before: Rc<Contents>,
    pub after: Rc<Contents>,
    /// Source.
    pub files: Vec<Changed>,
    pub ignored: Vec<Ignored>,
    /// Source that it changed, and that one of the two states did not read.
    pub unread: BTreeSet<RepoPath>,
    /// Whether it has the change of HEAD, the index or an operation.
    pub in_git: bool,
    pub in_folders: bool,
}

impl StepChange {
    /// The states before its first change of HEAD, the index or an operation, and after its last.
    pub fn git_states(&self) -> Option<[&Contents; 2]> {
        let mut parts = self.parts.iter().filter(|part| part.in_git);
        let newest = parts.next()?;
        let oldest = parts.next_back().unwrap_or(newest);
        Some([&oldest.before, &newest.after])
    }

    /// Whether the step is worth listing. An undo is, and so is a step of which too little is known to tell.
    pub fn counts_for(&self, step: &Step) -> bool {
        !self.is_empty() || step.is_wts_own() || !step.is_whole
    }

    /// Then it is no step.
    pub fn is_empty(&self) -> bool {
        let counts = |part: &StepPart| {
            part.in_git
                || !part.ignored.is_empty()
                || !part.unread.is_empty()
                || part
                    .files
                    .iter()
                    .any(|file| file.place != ChangeSite::InnerGit)
        };
        !self.has_deleted && self.in_caches.is_empty() && !self.parts.iter().any(counts)
    }
}
