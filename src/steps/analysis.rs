//! What each step of a checkout has changed. That is worked out only for the steps that are asked for.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;

use super::authors::Authors;
use super::caches;
use super::change::{StepChange, StepPart};
use super::difference::{Difference, Thing};
use super::list::Log;
use super::states::States;
use super::step::{Author, Step};
use crate::git::Worktree;
use crate::history::{Point, Timeline};
use crate::inspect::database;
use crate::name::RepoPath;
use crate::snapshot::manifest::Held;
use crate::snapshot::{Contents, Output, Snapshot};
use crate::state::{FileKind, Project, Stamp, StepKey, TreeId};
use crate::vault::{calls, notes};

pub struct Steps<'p> {
    project: &'p Project,
    /// The checkout's folder, which may be gone.
    root: PathBuf,
    states: States<'p>,
    authors: Authors,
}

impl<'p> Steps<'p> {
    /// `present` is for a caller that has taken no snapshot of that.
    pub fn of(
        project: &'p Project,
        id: TreeId,
        timeline: &Timeline,
        present: Option<Contents>,
    ) -> Result<Self> {
        let hooks = match &timeline.cut {
            Some(cut) => Cow::from(&cut.hooks),
            None => calls::all(project, id)?.into(),
        };
        let labelled = timeline.labels.iter().flat_map(|it| [it.after, it.upto]);
        let ends: BTreeSet<Stamp> = labelled.chain(hooks.iter().map(|it| it.stamp)).collect();
        let ends_a_step = |(place, point): &(usize, &Point)| {
            let is_amid_git = point.snapshot().is_some_and(|it| it.is_amid_git);
            !is_amid_git || ends.contains(&point.stamp()) || *place == 0 && present.is_none()
        };
        let points = timeline.points.iter().enumerate().filter(ends_a_step);
        let points: Vec<Point> = points.rev().map(|(_, point)| point.clone()).collect();

        let mut states: Vec<Stamp> = points.iter().map(Point::stamp).collect();
        if present.is_some() {
            states.push(states.last().copied().unwrap_or_default().next());
        }
        let deleted = notes::deleted(project);
        let authors = Authors::of(&Log {
            states,
            labels: &timeline.labels,
            hooks: &hooks,
            deleted: &deleted,
            cut: timeline.cut.as_ref().map(|cut| cut.stamp),
        });
        let record = project.record(id)?;
        Ok(Self {
            project,
            root: record.map(|it| project.path_of(&it)).unwrap_or_default(),
            states: States::new(project, points, present),
            authors,
        })
    }

    /// The saved ones. None for a checkout of which wt has no record.
    pub fn of_checkout(project: &'p Project, checkout: &Worktree) -> Result<Option<Self>> {
        let Some(record) = project.record_of(checkout)? else {
            return Ok(None);
        };
        let id = record.id;
        let timeline = Timeline::of(project, &record.into())?;
        Self::of(project, id, &timeline, None).map(Some)
    }

    /// Also those whose change turns out to be empty.
    pub fn newest_first(&self) -> impl Iterator<Item = &Step> {
        self.authors.steps.iter().rev()
    }

    pub fn with_key(&self, key: StepKey) -> Option<&Step> {
        self.newest_first().find(|step| step.key == key)
    }

    /// The step that a snapshot stands for. If it has changes of the user's and of another's, it is the other's.
    pub fn of_snapshot(&self, snapshot: &Snapshot) -> Result<Option<&Step>> {
        let place = self
            .states
            .points
            .partition_point(|it| it.stamp() < snapshot.stamp);
        if place == self.states.points.len() {
            return Ok(None);
        }
        self.of_interval(place)
    }

    fn of_interval(&self, interval: usize) -> Result<Option<&Step>> {
        let things = self.states.changed_in(interval)?;
        let mut authors = Vec::new();
        for thing in things.iter() {
            authors.extend(self.authors_of(interval, thing)?);
        }
        if things.is_empty() {
            authors = self.authors_of(interval, &Thing::Rest)?;
        }
        let rank = |step: &&Step| (step.author != Author::You, step.span.upto, step.ended);
        Ok(match authors.into_iter().max_by_key(rank) {
            Some(step) if step.author != Author::You => Some(step),
            yours => self.authors.blurred_in(interval).or(yours),
        })
    }

    /// The last snapshot that stands for a step. None if each that has a change of its stands for another.
    pub fn snapshot_of(&self, step: &Step) -> Result<Option<&Snapshot>> {
        for interval in self.authors.reach_of(step).rev() {
            let Some(snapshot) = self.states.points.get(interval).and_then(Point::snapshot) else {
                continue;
            };
            if self
                .of_interval(interval)?
                .is_some_and(|it| it.key == step.key)
            {
                return Ok(Some(snapshot));
            }
        }
        Ok(None)
    }

    /// Whether it is the user's only for lack of the snapshots that would tell.
    pub fn is_blurred(&self, step: &Step) -> bool {
        let mut intervals = self.authors.intervals_of(step);
        step.author == Author::You && intervals.any(|it| self.authors.blurred_in(it).is_some())
    }

    /// The newest state that is kept from before a step.
    pub fn start_of(&self, step: &Step) -> Option<&Point> {
        let points = &self.states.points;
        points[..points.partition_point(|it| it.stamp() <= step.span.after)].last()
    }

    /// Of a turn that went on after an undo, this is what came afterwards. Of a step that is not whole, it is
    /// also all that cannot be told from it.
    pub fn change_of(&self, step: &Step) -> Result<StepChange> {
        let mut change = StepChange {
            has_deleted: !step.deleted.is_empty(),
            ..StepChange::default()
        };
        let mut intervals = self.authors.reach_of(step);
        if !step.is_undone {
            let first = intervals
                .clone()
                .find(|it| !self.authors.is_undone(step, *it));
            intervals.start = first.unwrap_or(intervals.end);
        }
        // For each thing: the intervals in which it changed, and whether that was this step's doing.
        let mut histories: BTreeMap<Thing, Vec<(usize, bool)>> = BTreeMap::new();
        for interval in intervals.clone() {
            for thing in self.states.changed_in(interval)?.iter() {
                let mut authors = self.authors_of(interval, thing)?;
                if !step.is_whole && authors.iter().all(|it| it.author == Author::You) {
                    authors = vec![step];
                }
                let counts = |it: &Step| step.is_undone || !self.authors.is_undone(it, interval);
                let is_ours = counts(step) && authors.iter().any(|it| it.key == step.key);
                let is_theirs = authors.iter().any(|it| it.key != step.key && counts(it));
                match (thing, is_ours, is_theirs) {
                    (Thing::Rest, true, true) => change.shares_git_state = true,
                    (_, true, true) => change.shared.extend(thing.path().cloned()),
                    (Thing::File(file), false, true) => drop(change.by_others.insert(file.clone())),
                    _ => {}
                }
                histories
                    .entry(thing.clone())
                    .or_default()
                    .push((interval, is_ours));
            }
        }
        let last_state = || self.states.at(intervals.end.saturating_sub(1));
        change.in_caches = caches::written_by(self.project, &self.root, step, last_state)?;
        let all: BTreeSet<Thing> = histories.keys().cloned().collect();
        let mut groups: BTreeMap<(usize, usize), BTreeSet<Thing>> = BTreeMap::new();
        for (thing, history) in histories {
            for mut run in runs(&history, intervals.clone()) {
                // A snapshot on the way to its first change may have copied it, as the guard's does.
                if self.states.lacks(run.start, &thing)? {
                    let changes = history.iter().map(|(interval, _)| *interval);
                    run.start = changes
                        .filter(|it| run.contains(it))
                        .min()
                        .unwrap_or(run.start);
                }
                groups
                    .entry((run.end, run.start))
                    .or_default()
                    .insert(thing.clone());
            }
        }
        for ((end, start), things) in groups.into_iter().rev() {
            change
                .parts
                .push(self.part(step, start..end, &things, &all)?);
        }
        Ok(change)
    }

    /// What counts, of the changes of these things.
    fn difference(
        &self,
        step: &Step,
        [before, after]: [&Contents; 2],
        things: &BTreeSet<Thing>,
        all: &BTreeSet<Thing>,
    ) -> Result<Difference> {
        let mut difference = Difference::between(self.project, before, after)?;
        difference.keep_only(things, all);
        let store = self.project.store();
        difference
            .ignored
            .retain(|it| match (&step.author, it.kind) {
                (_, FileKind::Source) => true,
                // A program may have written elsewhere meanwhile.
                (Author::Undo | Author::Redo, _) => {
                    let has_it = |places: &Vec<RepoPath>| places.contains(&it.place);
                    it.before.0.is_empty() || step.ignored.as_ref().is_none_or(has_it)
                }
                // A running program makes no step.
                (Author::You, kind) => kind == FileKind::Data && it.is_deleted(),
                (_, FileKind::Data) => !it.was_only_appended_to(&store, &self.root),
                (_, FileKind::Output) => it.before.has_only_lost_files_by(&it.after, &store),
            });
        // What autosave holds back is part of the step that has its next copy.
        if step.author == Author::You {
            let has_no_copy = |file: &RepoPath| {
                let mut marks = before.manifest.all(Held::Outdated);
                marks.any(|mark| mark.path == *file && mark.modified.is_none())
            };
            difference.unread.retain(has_no_copy);
        }
        let unread = &difference.unread;
        let is_unread = |file: &[u8]| {
            unread
                .iter()
                .any(|it| database::unit_of(it) == database::unit_of(file))
        };
        difference.files.retain(|file| !is_unread(&file.path));
        Ok(difference)
    }

    fn part(
        &self,
        step: &Step,
        run: Range<usize>,
        things: &BTreeSet<Thing>,
        all: &BTreeSet<Thing>,
    ) -> Result<StepPart> {
        let mut after = self.states.at(run.end - 1)?;
        let before = self.states.before(run.start, &after)?;
        let mut difference = self.difference(step, [&before, &after], things, all)?;
        let of_source = difference
            .ignored
            .iter()
            .filter(|it| it.kind == FileKind::Source || it.was_plain);
        let left_out: Vec<&Output> = of_source.flat_map(|it| it.after.left_out()).collect();
        if !left_out.is_empty() {
            after = self.states.with_later_copies(run.end - 1, left_out)?.into();
            difference = self.difference(step, [&before, &after], things, all)?;
        }
        Ok(StepPart {
            start: run
                .start
                .checked_sub(1)
                .map(|place| self.states.points[place].clone()),
            end: self.states.points.get(run.end - 1).cloned(),
            before,
            after,
            files: difference.files,
            ignored: difference.ignored,
            unread: difference.unread,
            in_git: difference.in_git,
            in_folders: difference.in_folders,
        })
    }

    fn authors_of(&self, interval: usize, thing: &Thing) -> Result<Vec<&Step>> {
        let has_changed = |earlier| Ok(self.states.changed_in(earlier)?.contains(thing));
        let path = thing.path().map(|path| path.as_slice());
        self.authors.of_change(interval, path, has_changed)
    }
}

/// The longest stretches of `intervals` in which a thing was changed by the step, and by nobody else.
fn runs(history: &[(usize, bool)], intervals: Range<usize>) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let mut start = intervals.start;
    let mut has_a_change = false;
    for &(interval, is_ours) in history.iter().chain([&(intervals.end, false)]) {
        if !is_ours {
            runs.extend(has_a_change.then_some(start..interval));
            start = interval + 1;
        }
        has_a_change = is_ours;
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_by_somebody_else_ends_a_run() {
        for (history, expected) in [
            (&[(2, true), (4, true)][..], &[(1, 6)][..]),
            (&[(1, true), (3, false), (5, true)], &[(1, 3), (4, 6)]),
            (&[(2, false), (3, true), (4, false)], &[(3, 4)]),
            (&[(2, false)], &[]),
        ] {
            let found = runs(history, 1..6);
            let found: Vec<_> = found.iter().map(|run| (run.start, run.end)).collect();
            assert_eq!(found, expected, "{history:?}");
        }
    }
}
