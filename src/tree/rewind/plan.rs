//! What an undo or a redo is to do. Nothing is changed here.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::branches;
use crate::error::{OR, refusal};
use crate::git::{Head, Oid};
use crate::history::{Point, Timeline, last_work};
use crate::inspect::{Caches, kind};
use crate::os::{files, path};
use crate::snapshot::compare::{self, Changed, Place};
use crate::snapshot::manifest::Held;
use crate::snapshot::{Contents, Output, Snapshot, Version};
use crate::state::{FileKind, LockedTree, Move, Reach, Stamp, TreeId, ignored};
use crate::text::{ago, word};
use crate::vault::{About, place};

#[derive(Clone)]
pub enum Goal {
    LastStep,
    Snapshot(Box<Snapshot>),
    At(Stamp),
    Redo,
}

/// Whether a branch may lose commits that a remote has, or that were made elsewhere.
#[derive(Clone, Copy, PartialEq)]
pub enum Force {
    No,
    Yes,
}

pub struct Plan {
    pub target: Point,
    pub wanted: Contents,
    /// The turn or the git command that is taken back.
    pub step: Option<About>,
    pub files: Vec<Changed>,
    /// Submodules and nested repositories that differ, and stay as they are.
    pub repositories: BTreeSet<BString>,
    /// Output that is gone now, and of which the target has a copy.
    pub missing_output: Vec<BString>,
    /// The same where it has none.
    pub lost_output: Vec<BString>,
    /// Source and data that have changed since, and that the target left out.
    pub left_out: Vec<Output>,
    /// Those of the repositories in which the target has files.
    pub with_saved_files: Vec<BString>,
    pub head_before: Head,
    pub changes_index: bool,
    pub moves: Vec<Move>,
    pub commits_taken_off: usize,
    pub commits_put_back: usize,
    pub is_empty: bool,
}

/// `now` is the present state.
pub fn plan(tree: &LockedTree, now: &Contents, goal: &Goal, force: Force) -> Result<Plan> {
    let timeline = Timeline::of(tree.project, &tree.record.clone().into())?;
    let (mut step, mut undone) = (None, &[][..]);
    let target = match goal {
        Goal::Snapshot(snapshot) => Point::Snapshot(snapshot.clone()),
        Goal::At(moment) => point_at(tree, &timeline, *moment)?,
        Goal::LastStep => {
            let (start, about) = last_step(tree, &timeline, now)?;
            step = about;
            start
        }
        Goal::Redo => {
            let none = || {
                refusal(
                    format!("there is no undo to take back in {}", tree.name()),
                    "`wt log` lists the snapshots",
                )
            };
            let redo = timeline.redo().ok_or_else(none)?;
            if redo.result.map_or(Ok(true), |result| {
                compare::differ(tree.project, &result.contents(tree.project)?, now)
            })? {
                let cause = format!("{} has changed since that undo", tree.name());
                let hint = format!(
                    "to go back to before it anyway, with the new work saved: {}",
                    command_for(tree, redo.target)
                );
                return Err(refusal(cause, hint));
            }
            undone = redo.moves;
            redo.target.clone()
        }
    };

    if let Point::Snapshot(snapshot) = &target
        && snapshot.head.commit != now.head.commit
    {
        snapshot.ensure_base(tree.project)?;
    }
    let wanted = target.contents(tree.project)?;
    let moves = branches::moves(tree, &now.head, &wanted, undone)?;
    let unforeseen = moves.iter().filter(|moved| {
        undone
            .iter()
            .all(|it| (&it.branch, it.to) != (&moved.branch, moved.from))
    });
    for moved in unforeseen {
        if force == Force::No
            && let Some(cause) = branches::objection(tree, moved)?
        {
            let mut hint = format!(
                "to do it anyway, with the commits kept by wt: {} --force",
                command_for(tree, &target)
            );
            hint.extend(target.id().map(|id| {
                format!(
                    "{OR}to put back only some files: wt restore {} -- PATH",
                    id.short()
                )
            }));
            return Err(refusal(cause, hint));
        }
    }
    Ok(Plan {
        step,
        ..Plan::between(tree, now, target, moves)?
    })
}

/// A command that leads to this point, even after further edits.
fn command_for(tree: &LockedTree, point: &Point) -> String {
    match point.id() {
        Some(id) => format!("wt undo {}", id.short()),
        None => {
            let time =
                jiff::Timestamp::from_millisecond(point.stamp().0 as i64).unwrap_or_default();
            format!("wt undo {} --at {time}", word(path::bytes(tree.path())))
        }
    }
}

pub fn point_at(tree: &LockedTree, timeline: &Timeline, moment: Stamp) -> Result<Point> {
    let too_early = || {
        let age = timeline
            .points
            .last()
            .map(|first| ago(Stamp::now().0.saturating_sub(first.stamp().0) / 1000));
        let hint = age.map_or("to take a snapshot: wt save".into(), |age| {
            format!("the oldest is from {age}; see `wt log`")
        });
        refusal(
            format!("{} has no snapshot from that time or before", tree.name()),
            hint,
        )
    };
    timeline.at(moment).cloned().ok_or_else(too_early)
}

pub fn nothing_to_undo(tree: &LockedTree) -> anyhow::Error {
    let hint = match earlier_work(tree) {
        Some(id) => format!(
            "an earlier repository stood here; to get its last work: wt restore {}",
            id.short()
        ),
        None => "wt knows no earlier state; `wt log` lists what it has".into(),
    };
    refusal(format!("there is nothing to undo in {}", tree.name()), hint)
}

/// The last work of the main checkout that this one has replaced.
fn earlier_work(tree: &LockedTree) -> Option<Oid> {
    let project = tree.project;
    let vaults = place::earlier(&project.repo)
        .iter()
        .filter(|_| tree.checkout.worktree.is_main);
    let records =
        vaults.filter_map(|vault| project.record(place::alias(vault, TreeId::Main)).ok()?);
    let newest = records.max_by_key(|record| record.created)?;
    Some(last_work(project, &newest).ok()??.snapshot.id)
}

fn last_step(
    tree: &LockedTree,
    timeline: &Timeline,
    now: &Contents,
) -> Result<(Point, Option<About>)> {
    let differs = |point: &Point| {
        compare::differ(
            tree.project,
            &point.contents_beside(tree.project, now)?,
            now,
        )
    };
    let newest = timeline
        .points
        .first()
        .ok_or_else(|| nothing_to_undo(tree))?;
    // A dry run has taken no snapshot, so the present may be ahead of the newest.
    let is_ahead = differs(newest)?;
    if is_ahead
        && tree
            .record
            .turns
            .iter()
            .all(|turn| turn.after >= newest.stamp() || turn.is_abandoned())
    {
        let turn = timeline.step_around(newest.stamp().next());
        return Ok((newest.clone(), turn.map(|turn| turn.about.clone())));
    }
    let step = timeline
        .step_to(0, differs)?
        .ok_or_else(|| nothing_to_undo(tree))?;
    Ok((
        step.start.clone(),
        step.label.map(|label| label.about.clone()),
    ))
}

impl Plan {
    /// It depends on no file of the checkout, so it also describes an undo that was cut off.
    pub fn between(
        tree: &LockedTree,
        now: &Contents,
        target: Point,
        moves: Vec<Move>,
    ) -> Result<Self> {
        let repo = &tree.project.repo;
        let mut wanted = target.contents_beside(tree.project, now)?;
        let (inner_now, inner_then) = (inner_repositories(now), inner_repositories(&wanted));
        let unseen = Unseen {
            tree,
            now,
            caches: Caches::new(&tree.project.settings),
            once_ignored: ignored::seen_in(&tree.checkout)?,
            absent: wanted
                .manifest
                .all(Held::Absent)
                .map(|line| line.path.clone())
                .collect(),
            lacks_ignored_files: target
                .snapshot()
                .is_some_and(|snapshot| !snapshot.has_ignored_files),
        };
        let (mut files, mut repositories) = (Vec::new(), BTreeSet::new());
        for change in compare::files(tree.project, now, &wanted)? {
            let inner = inner_now
                .iter()
                .find(|top| path::is_within(top, &change.path));
            match (change.place, inner) {
                (Place::Submodule, _) => drop(repositories.insert(change.path)),
                // An undo never deletes a nested repository.
                (_, Some(top)) if !inner_then.contains(top) => {
                    repositories.insert(top.clone());
                }
                (Place::InnerGit, Some(_)) => {}
                _ if change.after.is_none() && unseen.may_have_been_there(&change) => {}
                _ => files.push(change),
            }
        }

        let is_empty = moves.is_empty() && !compare::differ(tree.project, now, &wanted)?;
        let store = tree.project.store();
        let missing = wanted
            .outputs
            .iter()
            .filter(|it| !files::exists(&tree.checkout.file(&it.root)))
            .filter(|it| !kind::is_editor_state(&it.root) && it.small_data(&store).is_none());
        let (missing, mut lost): (Vec<&Output>, Vec<&Output>) =
            missing.partition(|output| output.is_in(&store));
        // Lost output matters only if the step may have renamed it, and then the undo takes some file away.
        if files.iter().all(|file| file.after.is_some()) {
            lost.clear();
        }
        let roots = |outputs: Vec<&Output>| {
            outputs
                .into_iter()
                .map(|output| output.root.clone())
                .collect()
        };
        let missing_output: Vec<BString> = roots(missing);
        let lost_output: Vec<BString> = roots(lost);
        let mut left_out = match target.snapshot() {
            Some(snapshot) => snapshot.outputs(tree.project)?,
            None => Vec::new(),
        };
        left_out.retain(|piece| {
            piece.is_left_out()
                && piece.kind != FileKind::Output
                && !lost_output.contains(&piece.root)
                && !Output::find(&now.outputs, &piece.root).is_some_and(|it| it.is_as(piece))
        });
        let saved_paths = wanted.view(repo)?.paths();
        let has_saved_files = |top: &&BString| {
            saved_paths
                .iter()
                .any(|file| path::folders_above(file).any(|above| above == **top))
        };
        let with_saved_files = repositories
            .iter()
            .filter(has_saved_files)
            .cloned()
            .collect();
        // A file that has ceased to be output comes from the copy of that.
        if files.iter().any(|file| wanted.has_output_at(&file.path)) {
            wanted.add_stored_output(&store);
        }
        let (mut commits_taken_off, mut commits_put_back) = (0, 0);
        for moved in moves.iter().filter(|moved| {
            moved.from.is_some() || now.head.branch.as_ref() == Some(&moved.branch.0)
        }) {
            commits_taken_off += repo.git.count_between(moved.from, moved.to)?;
            commits_put_back += repo.git.count_between(moved.to, moved.from)?;
        }
        Ok(Self {
            missing_output,
            lost_output,
            left_out,
            with_saved_files,
            is_empty,
            changes_index: compare::index_differs(now, &wanted),
            head_before: now.head.clone(),
            step: None,
            target,
            wanted,
            files,
            repositories,
            moves,
            commits_taken_off,
            commits_put_back,
        })
    }
}

/// What the target's snapshot did not look at.
struct Unseen<'a> {
    tree: &'a LockedTree<'a>,
    now: &'a Contents,
    caches: Caches,
    once_ignored: BTreeSet<BString>,
    /// The files that it looked for, and did not find.
    absent: BTreeSet<BString>,
    lacks_ignored_files: bool,
}

impl Unseen<'_> {
    /// For a file that the target lacks.
    fn may_have_been_there(&self, change: &Changed) -> bool {
        if self.absent.contains(&change.path) {
            return false;
        }
        let is_stored = matches!(change.before, Some(Version::Stored { .. }))
            && !self.now.files.contains_key(&change.path);
        // Without its rule in `.gitignore`, a cache looks like new work.
        let was_a_cache = |folder: &[u8]| {
            self.once_ignored.contains(folder.as_bstr())
                && self.caches.matches(self.tree.path(), folder, true)
        };
        self.tree.policy().reach == Reach::Tracked
            || is_stored && self.lacks_ignored_files
            || path::folders_above(&change.path).any(was_a_cache)
    }
}

/// The folders of the nested repositories.
fn inner_repositories(contents: &Contents) -> BTreeSet<BString> {
    let gits = contents
        .manifest
        .0
        .iter()
        .filter(|line| path::last_part(&line.path) == b".git");
    gits.map(|line| path::parent(&line.path).into()).collect()
}
