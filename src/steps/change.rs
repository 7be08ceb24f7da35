//! What each step of a checkout has changed. That is worked out only for the steps that are asked for.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};
use bstr::BString;

use super::caches;
use super::difference::{Difference, Thing};
use super::ignored::{Ignored, place_of};
use super::list::Log;
use super::owners::Owners;
use super::step::{Author, Step};
use crate::git::Worktree;
use crate::history::{Point, Timeline};
use crate::inspect::database;
use crate::snapshot::compare::{Changed, Place};
use crate::snapshot::manifest::Held;
use crate::snapshot::{Contents, Output, Snapshot};
use crate::state::{FileKind, Project, Raw, Stamp, StepKey, TreeId};
use crate::vault::{calls, notes};

/// The net change of one step.
#[derive(Default)]
pub struct Change {
    /// Newest first. A file is in several if somebody else changed it in between.
    pub parts: Vec<Part>,
    /// What changed while another agent's command ran too.
    pub shared: BTreeSet<BString>,
    pub shares_git_state: bool,
    /// The source that others changed between its start and its end.
    pub by_others: BTreeSet<BString>,
    /// What its edit tools wrote in a cache, or in git's own folder.
    pub in_caches: BTreeSet<BString>,
    /// Whether it deleted a branch or a stash entry.
    has_deleted: bool,
}

/// Some of what differs between two states.
pub struct Part {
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
    pub unread: BTreeSet<BString>,
    /// Whether it has the change of HEAD, the index or an operation.
    pub in_git: bool,
    pub in_folders: bool,
}

impl Change {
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
        let counts = |part: &Part| {
            part.in_git
                || !part.ignored.is_empty()
                || !part.unread.is_empty()
                || part.files.iter().any(|file| file.place != Place::InnerGit)
        };
        !self.has_deleted && self.in_caches.is_empty() && !self.parts.iter().any(counts)
    }
}

pub struct Steps<'p> {
    project: &'p Project,
    /// The checkout's folder, which may be gone.
    root: PathBuf,
    /// Oldest first. The state at the place after the last is the present.
    points: Vec<Point>,
    present: Option<Rc<Contents>>,
    owners: Owners,
    states: RefCell<HashMap<usize, Rc<Contents>>>,
    changed: RefCell<HashMap<usize, Rc<BTreeSet<Thing>>>>,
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
        let owners = Owners::of(&Log {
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
            points,
            present: present.map(Rc::new),
            owners,
            states: RefCell::default(),
            changed: RefCell::default(),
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
        self.owners.steps.iter().rev()
    }

    pub fn with_key(&self, key: StepKey) -> Option<&Step> {
        self.newest_first().find(|step| step.key == key)
    }

    /// The step that a snapshot stands for. If it has changes of the user's and of another's, it is the other's.
    pub fn of_snapshot(&self, snapshot: &Snapshot) -> Result<Option<&Step>> {
        let place = self
            .points
            .partition_point(|it| it.stamp() < snapshot.stamp);
        if place == self.points.len() {
            return Ok(None);
        }
        self.of_interval(place)
    }

    fn of_interval(&self, interval: usize) -> Result<Option<&Step>> {
        let things = self.changed_in(interval)?;
        let mut owners = Vec::new();
        for thing in things.iter() {
            owners.extend(self.owners_of(interval, thing)?);
        }
        if things.is_empty() {
            owners = self.owners_of(interval, &Thing::Rest)?;
        }
        let rank = |step: &&Step| (step.author != Author::You, step.span.upto, step.ended);
        Ok(match owners.into_iter().max_by_key(rank) {
            Some(step) if step.author != Author::You => Some(step),
            yours => self.owners.blurred_in(interval).or(yours),
        })
    }

    /// The last snapshot that stands for a step. None if each that has a change of its stands for another.
    pub fn snapshot_of(&self, step: &Step) -> Result<Option<&Snapshot>> {
        for interval in self.owners.reach_of(step).rev() {
            let Some(snapshot) = self.points.get(interval).and_then(Point::snapshot) else {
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
        let mut intervals = self.owners.intervals_of(step);
        step.author == Author::You && intervals.any(|it| self.owners.blurred_in(it).is_some())
    }

    /// The newest state that is kept from before a step.
    pub fn start_of(&self, step: &Step) -> Option<&Point> {
        let points = &self.points;
        points[..points.partition_point(|it| it.stamp() <= step.span.after)].last()
    }

    /// Of a turn that went on after an undo, this is what came afterwards. Of a step that is not whole, it is
    /// also all that cannot be told from it.
    pub fn change_of(&self, step: &Step) -> Result<Change> {
        let mut change = Change {
            has_deleted: !step.deleted.is_empty(),
            ..Change::default()
        };
        let mut intervals = self.owners.reach_of(step);
        if !step.is_undone {
            let first = intervals
                .clone()
                .find(|it| !self.owners.is_undone(step, *it));
            intervals.start = first.unwrap_or(intervals.end);
        }
        // For each thing: the intervals in which it changed, and whether that was this step's doing.
        let mut histories: BTreeMap<Thing, Vec<(usize, bool)>> = BTreeMap::new();
        for interval in intervals.clone() {
            for thing in self.changed_in(interval)?.iter() {
                let mut owners = self.owners_of(interval, thing)?;
                if !step.is_whole && owners.iter().all(|it| it.author == Author::You) {
                    owners = vec![step];
                }
                let counts = |it: &Step| step.is_undone || !self.owners.is_undone(it, interval);
                let is_ours = counts(step) && owners.iter().any(|it| it.key == step.key);
                let is_theirs = owners.iter().any(|it| it.key != step.key && counts(it));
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
        let last_state = || self.state(intervals.end.saturating_sub(1));
        change.in_caches = caches::written_by(self.project, &self.root, step, last_state)?;
        let all: BTreeSet<Thing> = histories.keys().cloned().collect();
        let mut groups: BTreeMap<(usize, usize), BTreeSet<Thing>> = BTreeMap::new();
        for (thing, history) in histories {
            for mut run in runs(&history, intervals.clone()) {
                // A snapshot on the way to its first change may have copied it, as the guard's does.
                if self.lacks(run.start, &thing)? {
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

    /// Whether the state before an interval left out some of a thing.
    fn lacks(&self, interval: usize, thing: &Thing) -> Result<bool> {
        let Some((place, path)) = interval.checked_sub(1).zip(thing.path()) else {
            return Ok(false);
        };
        let pieces = &self.state(place)?.outputs;
        let first = pieces.partition_point(|piece| piece.root < *path);
        let mut near = pieces[first..]
            .iter()
            .take_while(|piece| piece.root.starts_with(path));
        Ok(near.any(|piece| piece.is_left_out() && place_of(piece) == path))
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
                    let has_it = |places: &Vec<Raw>| places.iter().any(|place| place.0 == it.place);
                    it.before.0.is_empty() || step.ignored.as_ref().is_none_or(has_it)
                }
                // A running program makes no step.
                (Author::You, kind) => kind == FileKind::Data && it.is_deleted(),
                (_, FileKind::Data) => !it.was_only_appended_to(&store, &self.root),
                (_, FileKind::Output) => it.before.has_only_lost_files_by(&it.after, &store),
            });
        // What autosave holds back is part of the step that has its next copy.
        if step.author == Author::You {
            let has_no_copy = |file: &BString| {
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

    /// An agent's hooks copy large source once in a turn, so what the turn left is first in a later snapshot.
    fn with_later_copies(&self, place: usize, mut pieces: Vec<&Output>) -> Result<Contents> {
        let store = self.project.store();
        let mut state = Contents::clone(&*self.state(place)?);
        let states = self.points.len() + usize::from(self.present.is_some());
        for place in place + 1..states {
            if pieces.is_empty() {
                break;
            }
            let later = self.state(place)?;
            pieces.retain(|piece| {
                state.fill_in(piece, &later, &store);
                Output::find(&later.outputs, &piece.root)
                    .is_some_and(|it| it.is_left_out() && it.is_as(piece))
            });
        }
        Ok(state)
    }

    fn part(
        &self,
        step: &Step,
        run: Range<usize>,
        things: &BTreeSet<Thing>,
        all: &BTreeSet<Thing>,
    ) -> Result<Part> {
        let mut after = self.state(run.end - 1)?;
        let before = self.state_before(run.start, &after)?;
        let mut difference = self.difference(step, [&before, &after], things, all)?;
        let of_source = difference
            .ignored
            .iter()
            .filter(|it| it.kind == FileKind::Source || it.was_plain);
        let left_out: Vec<&Output> = of_source.flat_map(|it| it.after.left_out()).collect();
        if !left_out.is_empty() {
            after = self.with_later_copies(run.end - 1, left_out)?.into();
            difference = self.difference(step, [&before, &after], things, all)?;
        }
        Ok(Part {
            start: run
                .start
                .checked_sub(1)
                .map(|place| self.points[place].clone()),
            end: self.points.get(run.end - 1).cloned(),
            before,
            after,
            files: difference.files,
            ignored: difference.ignored,
            unread: difference.unread,
            in_git: difference.in_git,
            in_folders: difference.in_folders,
        })
    }

    fn owners_of(&self, interval: usize, thing: &Thing) -> Result<Vec<&Step>> {
        let has_changed = |earlier| Ok(self.changed_in(earlier)?.contains(thing));
        let path = thing.path().map(|path| path.as_slice());
        self.owners.of_change(interval, path, has_changed)
    }

    fn changed_in(&self, interval: usize) -> Result<Rc<BTreeSet<Thing>>> {
        if let Some(known) = self.changed.borrow().get(&interval) {
            return Ok(known.clone());
        }
        let after = self.state(interval)?;
        let before = self.state_before(interval, &after)?;
        let things = Rc::new(Difference::between(self.project, &before, &after)?.things());
        self.changed.borrow_mut().insert(interval, things.clone());
        Ok(things)
    }

    fn state_before(&self, interval: usize, after: &Contents) -> Result<Rc<Contents>> {
        let Some(place) = interval.checked_sub(1) else {
            return Ok(Contents::clean(after.head.clone()).into());
        };
        let before = self.state(place)?;
        if before.manifest.all(Held::Unseen).next().is_none() {
            return Ok(before);
        }
        Ok(self.points[place]
            .contents_beside(self.project, after)?
            .into())
    }

    fn state(&self, place: usize) -> Result<Rc<Contents>> {
        const MOST_IN_MEMORY: usize = 16;
        let Some(point) = self.points.get(place) else {
            return self.present.clone().context("there is no such state");
        };
        let mut states = self.states.borrow_mut();
        if let Some(known) = states.get(&place) {
            return Ok(known.clone());
        }
        if states.len() >= MOST_IN_MEMORY {
            states.clear();
        }
        let state = Rc::new(point.contents(self.project)?);
        states.insert(place, state.clone());
        Ok(state)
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
