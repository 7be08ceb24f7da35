//! Taking back what one step did to source: a file that is as the step left it gets its earlier version, and
//! one that has changed since is merged by line.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use bstr::ByteSlice;

use super::merge::{self, ConflictKind, FileConflict, FileContent};
use super::plan::Why;
use super::step_files::{FilePlan, MergeMode};
use super::{spared, submodule_files};
use crate::inspect::database;
use crate::name::RepoPath;
use crate::os::files;
use crate::snapshot::Contents;
use crate::snapshot::compare::Changed;
use crate::state::LockedTree;
use crate::steps::{self, StepChange, StepPart};
use crate::write::materialise;

/// What a file is to become, as far as the parts have been taken back.
enum SourceFate<'p> {
    /// As it was before this part.
    Earlier(&'p StepPart),
    Merged(Option<FileContent>),
    Stays,
}

impl FilePlan<'_> {
    /// Like [`Self::leave`], for a file that the step may have made.
    fn leave_source(&mut self, path: &RepoPath, why: Why, part: &StepPart) -> Result<()> {
        let earlier = part.before.view(&self.tree.project.repo)?.version(path)?;
        self.leave(path, why, earlier.and(Some(part)));
        Ok(())
    }

    pub fn take_back_source(&mut self, change: &StepChange) -> Result<()> {
        for file in &change.in_caches {
            self.leave(file, Why::NoCopy, None);
        }
        let mut outcomes: BTreeMap<RepoPath, SourceFate> = BTreeMap::new();
        for part in &change.parts {
            for file in &part.unread {
                self.leave_source(file, Why::NoCopy, part)?;
                outcomes.insert(file.clone(), SourceFate::Stays);
            }
        }
        for part in change.parts.iter().filter(|part| !part.files.is_empty()) {
            let start = part.start.as_ref().and_then(|start| start.snapshot());
            let mut reversed: Vec<Changed> = part.files.iter().map(Changed::reversed).collect();
            submodule_files::open(self.tree, self.now, &part.before, &mut reversed)?;
            let allowed = spared::sort_out(
                self.tree,
                self.now,
                &part.before,
                start,
                reversed,
                &mut self.spared,
            )?;
            let since = steps::changed_files(self.tree.project, &part.after, self.now)?;
            let since: BTreeSet<RepoPath> = since.into_iter().map(|it| it.path).collect();
            for Changed { path, .. } in allowed {
                let outcome = match outcomes.remove(&path) {
                    _ if change.shared.contains(database::unit_of(&path).as_bstr()) => {
                        self.leave_source(&path, Why::Shared, part)?;
                        SourceFate::Stays
                    }
                    None if self.is_part_of_a_changed_database(&path, &since) => {
                        self.leave_source(&path, Why::ChangedSince, part)?;
                        SourceFate::Stays
                    }
                    _ if self.now.output_at(&path).is_some_and(|it| it.is_left_out()) => {
                        self.leave_source(&path, Why::Unsaved, part)?;
                        SourceFate::Stays
                    }
                    // What a job has appended since must not be a conflict that stops all the rest.
                    _ if self.open().contains(database::unit_of(&path).as_bstr()) => {
                        self.leave_source(&path, Why::Open, part)?;
                        SourceFate::Stays
                    }
                    None if !since.contains(&path) => SourceFate::Earlier(part),
                    so_far => self.merge(&path, so_far, part)?,
                };
                outcomes.insert(path, outcome);
            }
        }
        self.write_down(&outcomes, change)
    }

    fn is_part_of_a_changed_database(&self, path: &[u8], since: &BTreeSet<RepoPath>) -> bool {
        let main = database::main_of(path);
        database::family(main).iter().any(|it| since.contains(it))
            && database::is_at(self.tree.path(), main)
    }

    fn merge<'p>(
        &mut self,
        path: &RepoPath,
        so_far: Option<SourceFate>,
        part: &'p StepPart,
    ) -> Result<SourceFate<'p>> {
        let ours = match so_far {
            Some(SourceFate::Stays) => return Ok(SourceFate::Stays),
            Some(SourceFate::Earlier(later)) => self.read(&later.before, path)?,
            Some(SourceFate::Merged(file)) => file,
            None => FileContent::read(self.tree.path(), path)?,
        };
        let left = self.read(&part.after, path)?;
        if ours == left {
            return Ok(SourceFate::Earlier(part));
        }
        let earlier = self.read(&part.before, path)?;
        let merged = match self.merging {
            MergeMode::No if ours != earlier => Err(ConflictKind::SameLines),
            _ => merge::take_back(earlier, left, ours)?,
        };
        Ok(merged.map(SourceFate::Merged).unwrap_or_else(|kind| {
            let path = path.clone();
            self.conflicts.push(FileConflict { path, kind });
            SourceFate::Stays
        }))
    }

    /// As it would be on disk.
    fn read(&self, state: &Contents, path: &RepoPath) -> Result<Option<FileContent>> {
        let project = self.tree.project;
        let folder = files::temporary_folder()?;
        if submodule_files::is_committed(self.tree, state, path)? {
            let inner = submodule_files::check_out(self.tree, path, folder.path())?;
            return FileContent::read(folder.path(), &inner);
        }
        let state = with_output_at(self.tree, state, [path]);
        materialise::some(
            &self.tree.checkout,
            project,
            &state,
            &[path.as_bstr()],
            folder.path(),
        )?;
        FileContent::read(folder.path(), path)
    }

    fn write_down(
        &mut self,
        outcomes: &BTreeMap<RepoPath, SourceFate>,
        change: &StepChange,
    ) -> Result<()> {
        let tree = self.tree;
        let repo = &tree.project.repo;
        let now = with_output_at(tree, self.now, outcomes.keys());
        let mut present = now.view(repo)?;
        for part in &change.parts {
            let is_its = |outcome: &SourceFate| matches!(outcome, SourceFate::Earlier(it) if std::ptr::eq(*it, part));
            let paths = outcomes
                .iter()
                .filter(|(_, it)| is_its(it))
                .map(|(path, _)| path);
            let paths: BTreeSet<&RepoPath> = paths.collect();
            let earlier = with_output_at(tree, &part.before, paths.iter().copied());
            self.adopt(&paths, &earlier, &mut present)?;
        }
        for (path, outcome) in outcomes {
            if let SourceFate::Merged(file) = outcome
                && *file != FileContent::read(tree.path(), path)?
            {
                self.add_merged(path, file.as_ref(), &mut present)?;
            }
        }
        Ok(())
    }
}

/// A file of source may be output in another state.
fn with_output_at<'c, 'p>(
    tree: &LockedTree,
    state: &'c Contents,
    paths: impl IntoIterator<Item = &'p RepoPath>,
) -> Cow<'c, Contents> {
    let mut state = Cow::Borrowed(state);
    if paths.into_iter().any(|path| state.has_output_at(path)) {
        state.to_mut().add_current_output(&tree.project.store());
        state.to_mut().manifest.0.sort();
    }
    state
}
