//! The steps of a checkout, newest first. They are worked out as the user scrolls to them.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::commands::age;
use crate::commands::patch_line::PatchLine;
use crate::commands::rows::{self, Change};
use crate::commands::time::Time;
use crate::error::OrLog;
use crate::history::{Patch, Point, Search, Side, Stored, Timeline};
use crate::snapshot::{self, Contents, compare};
use crate::state::{Project, Stamp};
use crate::text::show;
use crate::tree::{self, Target};
use crate::vault::About;

pub struct Filter {
    pub places: Vec<BString>,
    pub text: Option<BString>,
    pub since: Option<Time>,
}

pub struct Step {
    /// None for the first snapshot, before which nothing is known.
    pub start: Option<Point>,
    /// None for the changes that no snapshot has yet.
    pub end: Option<Point>,
    pub change: Change,
    pub title: String,
}

pub struct Steps<'p> {
    project: &'p Project,
    pub name: String,
    timeline: Timeline,
    /// The checkout's folder and state, if it is there.
    present: Option<(std::path::PathBuf, Contents)>,
    filter: Filter,
    search: Option<Search>,
    /// The place of the point at which the next step ends. None before the present has been looked at.
    next: Option<usize>,
    pub loaded: Vec<Step>,
}

impl<'p> Steps<'p> {
    pub fn of(project: &'p Project, target: &Target, filter: Filter) -> Result<Self> {
        let timeline = target
            .owner(project)?
            .map_or(Ok(Timeline::default()), |owner| {
                Timeline::of(project, &owner)
            })?;
        let mut present = None;
        if let Target::Live(checkout) = target {
            let glance = tree::lock(project, checkout).and_then(|tree| snapshot::glance(&tree));
            present = glance
                .or_log("only what is saved is shown")
                .map(|(_, now)| (checkout.path.clone(), now));
        }
        let (name, search) = (
            show(target.name(project)),
            filter.text.clone().map(Search::new),
        );
        Ok(Self {
            project,
            name,
            timeline,
            present,
            filter,
            search,
            next: None,
            loaded: Vec::new(),
        })
    }

    pub fn searched_text(&self) -> Option<String> {
        self.filter.text.as_ref().map(show)
    }

    pub fn is_searching(&self) -> bool {
        self.search.is_some()
    }

    /// Starts again with the steps whose label, file names or changes have this text. With none, with all.
    pub fn search(&mut self, text: &str) {
        self.filter.text = if text.is_empty() {
            None
        } else {
            Some(text.into())
        };
        (self.search, self.next, self.loaded) =
            (self.filter.text.clone().map(Search::new), None, Vec::new());
    }

    pub fn load(&mut self, wanted: usize) -> Result<()> {
        while self.loaded.len() < wanted
            && self
                .next
                .is_none_or(|next| next < self.timeline.points.len())
        {
            if let Some(mut step) = self.next_step().or_log("a step cannot be read").flatten()
                && self.is_wanted(&mut step)?
            {
                self.loaded.push(step);
            }
        }
        Ok(())
    }

    fn next_step(&mut self) -> Result<Option<Step>> {
        let (project, points) = (self.project, &self.timeline.points);
        let Some(place) = self.next else {
            self.next = Some(0);
            let (Some((_, now)), Some(newest)) = (&self.present, points.first()) else {
                return Ok(None);
            };
            let change = Change::between(project, newest.contents(project)?, now.clone())?;
            return Ok(Some(Step {
                start: Some(newest.clone()),
                end: None,
                title: change.in_words(),
                change,
            }));
        };
        let (end, label) = (
            &points[place],
            self.timeline.step_around(points[place].stamp()),
        );
        let start_place = label
            .and_then(|label| self.timeline.place_of(label.after))
            .unwrap_or(0)
            .max(place + 1);
        self.next = Some(start_place);

        let (start, after) = (points.get(start_place).cloned(), end.contents(project)?);
        let before = start
            .as_ref()
            .map_or(Ok(Contents::clean(after.head.clone())), |start| {
                start.contents(project)
            })?;
        let change = Change::between(project, before, after)?;
        let own = self
            .timeline
            .labels
            .iter()
            .rfind(|it| it.upto == end.stamp() && !matches!(it.about, About::BeforeGit(_)));
        let title = label.or(own).map_or_else(
            || change.in_words(),
            |label| show(rows::label_in_words(&label.about)),
        );
        Ok(Some(Step {
            start,
            end: Some(end.clone()),
            change,
            title,
        }))
    }

    fn is_wanted(&mut self, step: &mut Step) -> Result<bool> {
        let (
            project,
            Filter {
                places,
                text,
                since,
            },
        ) = (self.project, &self.filter);
        let is_recent = step
            .end
            .as_ref()
            .zip(*since)
            .is_none_or(|(end, since)| end.stamp() >= since.start);
        if !is_recent || !compare::differ(project, &step.change.before, &step.change.after)? {
            return Ok(false);
        }
        if !step.change.narrow(project, places, None)? && !places.is_empty() {
            return Ok(false);
        }
        let Some(text) = text.as_ref().map(|text| text.to_lowercase()) else {
            return Ok(true);
        };
        let names = step
            .change
            .files
            .iter()
            .map(|file| file.path.as_bytes())
            .chain([step.title.as_bytes()]);
        if names
            .into_iter()
            .any(|name| name.to_lowercase().contains_str(&text))
        {
            return Ok(true);
        }
        // The present is in no object that could be read.
        Ok(step.end.is_some() && step.change.narrow(project, places, self.search.as_mut())?)
    }

    pub fn patch(&self, step: &Step, file: &BString) -> Result<Vec<PatchLine>> {
        let folder = if step.end.is_none() {
            self.present.as_ref().map(|(folder, _)| folder.as_path())
        } else {
            None
        };
        let sides = [
            Side::saved(&step.change.before),
            Side {
                contents: &step.change.after,
                folder,
            },
        ];
        let text = Patch::between(
            self.project,
            sides,
            std::slice::from_ref(file),
            Stored::Shown,
        )?
        .text()?;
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

impl Step {
    pub fn age(&self) -> String {
        let Some(end) = &self.end else {
            return "new".into();
        };
        age::short(Stamp::now().0.saturating_sub(end.stamp().0) / 1000)
    }
}
