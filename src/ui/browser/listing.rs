//! The steps of a checkout, newest first. They are worked out as the user scrolls to them.

use std::path::PathBuf;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::error::OrLog;
use crate::history::{Patch, PatchSide, Point, Search, Stored, Timeline};
use crate::name::RepoPath;
use crate::os::path;
use crate::snapshot::compare::{self, ChangeSite, Changed};
use crate::snapshot::{self, Contents, Snapshot};
use crate::state::{Project, Stamp};
use crate::steps::{Author, Ignored, Step, StepPart, Steps};
use crate::text::{short_age, show};
use crate::tree::{self, Target};
use crate::ui::arguments::paths;
use crate::ui::arguments::time::TypedTime;
use crate::ui::patch_line::PatchLine;
use crate::ui::words::changes;
use crate::ui::words::labels::Labels;

pub struct Filter {
    pub places: Vec<RepoPath>,
    pub text: Option<BString>,
    pub since: Option<TypedTime>,
}

/// One step, as it is listed.
pub struct ListedStep {
    /// None for the first snapshot, before which nothing is known.
    pub start: Option<Point>,
    /// The one that stands for it.
    pub snapshot: Option<Snapshot>,
    pub age: String,
    pub title: String,
    pub summary: String,
    pub files: Vec<ListedFile>,
    parts: Vec<StepPart>,
}

pub struct ListedFile {
    pub change: Changed,
    /// The place of the part that it is in.
    part: usize,
}

pub struct Listing<'p> {
    project: &'p Project,
    pub name: String,
    /// None if nothing is known of the checkout.
    steps: Option<Steps<'p>>,
    labels: Labels,
    /// The checkout's folder and state, if it is there.
    present: Option<(PathBuf, Contents)>,
    filter: Filter,
    /// How many steps have been looked at.
    seen: usize,
    pub loaded: Vec<ListedStep>,
}

impl<'p> Listing<'p> {
    pub fn of(project: &'p Project, target: &Target, filter: Filter) -> Result<Self> {
        let mut present = None;
        if let Target::Live(checkout) = target {
            let now = tree::lock(project, checkout).and_then(|tree| snapshot::look(&tree));
            let now = now.or_log("only what is saved is shown");
            present = now.map(|now| (checkout.path.clone(), now));
        }
        let mut steps = None;
        let mut labels = Labels::default();
        if let Some(owner) = target.owner(project)? {
            let timeline = Timeline::of(project, &owner)?;
            let now = present.as_ref().map(|(_, now)| now.clone());
            steps = Some(Steps::of(project, owner.id(), &timeline, now)?);
            labels = Labels::of(&timeline);
        }
        Ok(Self {
            project,
            name: show(target.name(project)),
            steps,
            labels,
            present,
            filter,
            seen: 0,
            loaded: Vec::new(),
        })
    }

    pub fn searched_text(&self) -> Option<String> {
        self.filter.text.as_ref().map(show)
    }

    pub fn is_searching(&self) -> bool {
        self.filter.text.is_some()
    }

    /// Starts again with the steps whose label, file names or changes have this text. With none, with all.
    pub fn search(&mut self, text: &str) {
        self.filter.text = (!text.is_empty()).then(|| text.into());
        self.seen = 0;
        self.loaded.clear();
    }

    pub fn load(&mut self, wanted: usize) -> Result<()> {
        let Some(steps) = &self.steps else {
            return Ok(());
        };
        let mut search = self.filter.text.clone().map(Search::new);
        for step in steps.newest_first().skip(self.seen) {
            if self.loaded.len() >= wanted {
                break;
            }
            self.seen += 1;
            if let Some(mut entry) = self
                .entry(steps, step)
                .or_log("a step cannot be read")
                .flatten()
                && self.narrow(&mut entry, search.as_mut())?
            {
                self.loaded.push(entry);
            }
        }
        Ok(())
    }

    fn entry(&self, steps: &Steps, step: &Step) -> Result<Option<ListedStep>> {
        let is_old = self
            .filter
            .since
            .is_some_and(|since| step.ended < since.start);
        if is_old || self.labels.is_parking(step) || steps.is_blurred(step) {
            return Ok(None);
        }
        let change = steps.change_of(step)?;
        if !change.counts_for(step) {
            return Ok(None);
        }
        let snapshot = steps.snapshot_of(step)?;
        let summary = changes::step_in_words(step, &change);
        let mut title = show(self.labels.of_step(step, snapshot));
        if step.author == Author::You && snapshot.is_none_or(|it| !self.labels.has_a_name_for(it)) {
            title = format!("{}: {summary}", self.labels.of_step(step, None));
        }
        let mut files = Vec::new();
        for (place, part) in change.parts.iter().enumerate().rev() {
            let changes = files_of(self.project, part)?.into_iter();
            files.extend(changes.map(|change| ListedFile {
                change,
                part: place,
            }));
        }
        files.sort_by(|a, b| a.change.path.cmp(&b.change.path));
        let age = if change.parts.iter().any(|part| part.end.is_none()) {
            "new".into()
        } else {
            short_age(Stamp::now().0.saturating_sub(step.ended.0) / 1000)
        };
        Ok(Some(ListedStep {
            start: steps.start_of(step).cloned(),
            snapshot: snapshot.cloned(),
            age,
            title,
            summary,
            files,
            parts: change.parts,
        }))
    }

    /// Keeps the files that pass the filter. Returns whether the step does.
    fn narrow(&self, entry: &mut ListedStep, search: Option<&mut Search>) -> Result<bool> {
        let places = &self.filter.places;
        entry
            .files
            .retain(|file| paths::are_near(places, &file.change.path));
        if entry.files.is_empty() && !places.is_empty() {
            return Ok(false);
        }
        let Some((search, text)) = search.zip(self.filter.text.as_ref()) else {
            return Ok(true);
        };
        let has_it = |name: &[u8]| name.to_lowercase().contains_str(text.to_lowercase());
        if has_it(entry.title.as_bytes())
            || entry.files.iter().any(|file| has_it(&file.change.path))
        {
            return Ok(true);
        }
        for file in std::mem::take(&mut entry.files) {
            // The present is in no object that could be read.
            if entry.parts[file.part].end.is_some()
                && search.compare(self.project, &file.change)?.is_ne()
            {
                entry.files.push(file);
            }
        }
        Ok(!entry.files.is_empty())
    }

    /// Whether anybody has changed the file since that step did.
    pub fn has_changed_since(&self, entry: &ListedStep, file: &ListedFile) -> Result<bool> {
        let Some((_, now)) = &self.present else {
            return Ok(true);
        };
        let then = &entry.parts[file.part].after;
        let name = &file.change.path;
        let files = compare::files(self.project, then, now)?;
        let ignored = Ignored::between(self.project, then, now)?;
        Ok(files.iter().any(|it| path::is_within(name, &it.path))
            || ignored.iter().any(|it| path::is_within(&it.place, name)))
    }

    pub fn patch(&self, entry: &ListedStep, file: &ListedFile) -> Result<Vec<PatchLine>> {
        let part = &entry.parts[file.part];
        let present = self.present.as_ref().filter(|_| part.end.is_none());
        let after = PatchSide {
            contents: &part.after,
            folder: present.map(|(folder, _)| folder.as_path()),
        };
        let sides = [PatchSide::saved(&part.before), after];
        let places = std::slice::from_ref(&file.change.path);
        let text = Patch::between(self.project, sides, places, Stored::Shown)?.text()?;
        // The pane's title has the name.
        let is_a_name = |line: &&[u8]| {
            ["diff --git ", "index ", "--- ", "+++ "]
                .iter()
                .any(|start| line.starts_with_str(start))
        };
        let heading = text.lines().take_while(|line| !line.starts_with(b"@@"));
        let hunks = text.lines().skip(heading.clone().count());
        Ok(heading
            .filter(|line| !is_a_name(line))
            .chain(hunks)
            .map(PatchLine::of)
            .collect())
    }
}

impl ListedStep {
    /// The state from which a file is put back.
    pub fn before(&self, file: &ListedFile) -> Option<&Point> {
        self.parts[file.part].start.as_ref()
    }
}

/// Its source and its small data. Other data is one entry, with no versions.
fn files_of(project: &Project, part: &StepPart) -> Result<Vec<Changed>> {
    let mut files = part.files.clone();
    if !part.ignored.is_empty() {
        let all = compare::files(project, &part.before, &part.after)?;
        for ignored in &part.ignored {
            let known = files.len();
            let inside = all
                .iter()
                .filter(|file| path::is_within(&ignored.place, &file.path));
            files.extend(inside.filter(|file| !part.files.contains(file)).cloned());
            if files.len() == known {
                files.push(Changed::new(ignored.place.clone(), None, None));
            }
        }
    }
    files.retain(|file| file.place != ChangeSite::InnerGit);
    Ok(files)
}
