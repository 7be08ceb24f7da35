//! `wt show`: one step, with its author, its commits and its patch.

mod heading;

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use super::in_project_at;
use crate::error::{OrLog, refusal};
use crate::git::as_user::porcelain;
use crate::history::{self, PatchDraft, PatchSide, Timeline};
use crate::name::RepoPath;
use crate::os::path;
use crate::snapshot::compare::ChangeSite;
use crate::snapshot::{self, Snapshot};
use crate::state::{Access, LockedTree, Owner, Project, Stamp};
use crate::steps::{Step, StepChange, StepPart, Steps};
use crate::text::{show, some_of};
use crate::tree::{self, Target};
use crate::ui::arguments::subject::{self, Subject};
use crate::ui::arguments::{Offer, offering, paths};
use crate::ui::pager;
use crate::ui::terminal::say;
use crate::ui::words::changes;

const LATER: &str = "Later in the same step, after somebody else had changed these files:\n";

/// Show one step: its author, its commits and its patch
///
/// With no id, it is the step that `wt undo` would take back. The patch is the step's net change,
/// without what others changed meanwhile. Data is only named. Files kept outside git may be secrets,
/// and are shown only if PATH is given.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wt show\n  wt show 5c1e77d0 --stat\n  wt show -- .env")]
pub struct Args {
    /// A step's id from `wt log`, or a tree for its newest step [default: the current checkout]
    #[arg(value_name = "ID|TREE", add = offering(&[Offer::Trees, Offer::RemovedTrees, Offer::Snapshots]))]
    subject: Option<OsString>,
    /// Only the size of each file's change
    #[arg(long)]
    stat: bool,
    /// Only these files or folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<OsString>,
}

/// Some files of one part of a step.
type Selection<'c> = (&'c StepPart, Vec<RepoPath>);

impl Args {
    pub fn run(mut self) -> Result<u8> {
        let location = paths::locate(&self.subject, &self.paths)?;
        in_project_at(&location, Access::Reading, |project| {
            paths::take_subject(project, &mut self.subject, &mut self.paths);
            self.show(project, &paths::resolve(project, &self.paths)?)?;
            Ok(0)
        })
    }

    fn show(&self, project: &Project, places: &[RepoPath]) -> Result<()> {
        let subject = Subject::find(project, subject::bytes(&self.subject))?;
        let target = subject.target(project)?;
        let name = show(target.name(project));
        let no_step = || {
            refusal(
                format!("{name} has no step yet"),
                "`wt log` lists what is saved",
            )
        };

        let locked = lock_for_a_look(project, &subject, &target)?;
        let present = locked
            .as_ref()
            .and_then(|tree| snapshot::look(tree).or_log("only what is saved is shown"));
        let owner = match &locked {
            Some(tree) => tree.record.clone().into(),
            None => target.owner(project)?.ok_or_else(no_step)?,
        };
        let from = match &subject {
            Subject::Snapshot(snapshot) => snapshot.stamp,
            Subject::Tree(_) => Stamp::NEVER,
        };
        let steps_in =
            |timeline: &Timeline| Steps::of(project, owner.id(), timeline, present.clone());
        let next_to_undo = |timeline: &Timeline, steps: &Steps| {
            tree::next_to_undo(locked.as_ref()?, timeline, steps, present.as_ref()?)
        };
        let mut timeline = Timeline::recent(project, &owner, from, Timeline::A_FEW_STEPS)?;
        let mut steps = steps_in(&timeline)?;
        let step = if let Subject::Snapshot(snapshot) = &subject {
            match of_snapshot(&steps, snapshot)? {
                Some(step) => step,
                None => return tell_of_no_step(project, &timeline, snapshot),
            }
        } else {
            let mut next = next_to_undo(&timeline, &steps);
            if next.is_none() && timeline.cut.is_some() {
                timeline = Timeline::of(project, &owner)?;
                steps = steps_in(&timeline)?;
                next = next_to_undo(&timeline, &steps);
            }
            let step = match next {
                Some(key) => steps.with_key(key),
                None if present.is_some() => newest_before(&steps, Stamp::NEVER)?,
                None => newest_before(&steps, end_of_work(project, &owner)?)?,
            };
            step.ok_or_else(no_step)?
        };
        let folder = locked.as_ref().map(|tree| tree.path().to_owned());
        // The pager may stay open for long.
        drop(locked);

        let change = steps.change_of(step)?;
        let heading = heading::of(project, &name, step, steps.snapshot_of(step)?, &change)?;
        self.print(project, heading, &change, folder.as_deref(), places)
    }

    fn print(
        &self,
        project: &Project,
        mut heading: String,
        change: &StepChange,
        folder: Option<&Path>,
        places: &[RepoPath],
    ) -> Result<()> {
        let stored = paths::stored_in_a_patch(places);
        let mut draft = PatchDraft::new(project, stored);
        let mut sections = Vec::new();
        for round in rounds(change, places) {
            for (part, files) in round {
                let after = PatchSide {
                    contents: &part.after,
                    folder: folder.filter(|_| part.end.is_none()),
                };
                draft.add([PatchSide::saved(&part.before), after], &files)?;
            }
            sections.push((LATER.to_owned(), draft.take_trees()?));
        }
        // The heading names a submodule's files already, and they are not ignored.
        let files = change.parts.iter().flat_map(|part| &part.files);
        let inner = files.filter(|file| file.place == ChangeSite::Submodule);
        let inner: HashSet<&RepoPath> = inner.map(|file| &file.path).collect();
        draft.named.retain(|file| !inner.contains(file));
        draft.named.sort();
        draft.named.dedup();
        if !draft.named.is_empty() {
            let names = heading::names(&draft.named);
            heading += &heading::line(
                "Ignored",
                format!("{names}. To see such a file, name it after --"),
            );
        }
        sections[0].0 = heading;
        let is_empty = sections.iter().all(|(_, [before, after])| before == after);

        let (objects, commits) = draft.into_commits(sections)?;
        pager::run(self.stat, |reader, flags| {
            porcelain::show_command(&project.repo, &objects, &commits, reader, flags)
        })?;
        if is_empty && !places.is_empty() {
            say(format!(
                "That step has no patch for {}.",
                some_of(places.iter().map(show))
            ));
        }
        Ok(())
    }
}

/// The checkout, if what has changed since its last snapshot may be part of the step.
fn lock_for_a_look<'p>(
    project: &'p Project,
    subject: &Subject,
    target: &Target,
) -> Result<Option<LockedTree<'p>>> {
    let Target::Live(checkout) = target else {
        return Ok(None);
    };
    let record = project.record_of(checkout)?;
    let is_in_a_turn = record.as_ref().is_some_and(|it| !it.turns.is_empty());
    let is_stashed = record.map_or(Ok(false), |it| history::is_stashed(project, &it))?;
    let may_count = matches!(subject, Subject::Tree(_)) || is_in_a_turn;
    if !may_count || is_stashed || !checkout.is_present() {
        return Ok(None);
    }
    tree::lock(project, checkout).map(Some)
}

fn of_snapshot<'s>(steps: &'s Steps, snapshot: &Snapshot) -> Result<Option<&'s Step>> {
    let Some(step) = steps.of_snapshot(snapshot)? else {
        return Ok(None);
    };
    Ok((step.is_a_turn() || steps.change_of(step)?.counts_for(step)).then_some(step))
}

/// What follows a tree's last work is its deletion, or its parking.
fn end_of_work(project: &Project, owner: &Owner) -> Result<Stamp> {
    let work = owner
        .record()
        .map_or(Ok(None), |record| history::last_work(project, record))?;
    Ok(work.map_or(Stamp::NEVER, |work| work.snapshot.stamp))
}

/// For where `wt undo` would take back none. One that still stands comes before any that does not.
fn newest_before<'s>(steps: &'s Steps, end: Stamp) -> Result<Option<&'s Step>> {
    let earlier = steps.newest_first().filter(|step| step.span.after < end);
    let (others, standing): (Vec<_>, Vec<_>) =
        earlier.partition(|step| step.is_undone || step.is_wts_own());
    for step in standing.into_iter().chain(others) {
        if !steps.change_of(step)?.is_empty() {
            return Ok(Some(step));
        }
    }
    Ok(None)
}

fn tell_of_no_step(project: &Project, timeline: &Timeline, snapshot: &Snapshot) -> Result<()> {
    let before = timeline.before(project, snapshot)?;
    let change = changes::SnapshotChange::between(project, before, snapshot.contents(project)?)?;
    let id = snapshot.id.short();
    say(format!(
        "Snapshot {id} is part of no step. Its changes: {}.",
        change.in_words()
    ));
    say(format!("To see what it has: wt diff {id}"));
    Ok(())
}

/// At least one. A file that somebody else changed in the middle of the step is in the next round too, so that no
/// patch has that other change.
fn rounds<'c>(change: &'c StepChange, places: &[RepoPath]) -> Vec<Vec<Selection<'c>>> {
    let mut rounds = vec![Vec::new()];
    let mut times_seen: HashMap<RepoPath, usize> = HashMap::new();
    for part in change.parts.iter().rev() {
        let mut by_round: HashMap<usize, Vec<RepoPath>> = HashMap::new();
        for file in shown_of(part, places) {
            let seen = times_seen.entry(file.clone()).or_default();
            by_round.entry(*seen).or_default().push(file);
            *seen += 1;
        }
        for (round, files) in by_round {
            if rounds.len() <= round {
                rounds.resize(round + 1, Vec::new());
            }
            rounds[round].push((part, files));
        }
    }
    rounds
}

/// Its source at `places`, and its data only where they name that.
fn shown_of(part: &StepPart, places: &[RepoPath]) -> Vec<RepoPath> {
    let mut roots: Vec<&RepoPath> = part.files.iter().map(|file| &file.path).collect();
    if !places.is_empty() {
        roots.extend(part.ignored.iter().map(|it| &it.place));
    }
    let mut shown = Vec::new();
    for root in roots {
        if paths::include(places, root) {
            shown.push(root.clone());
        } else {
            shown.extend(
                places
                    .iter()
                    .filter(|it| path::is_within(root, it))
                    .cloned(),
            );
        }
    }
    shown.sort();
    shown.dedup();
    shown
}
