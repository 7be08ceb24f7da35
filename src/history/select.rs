//! The one answer to "which snapshot?": the tree's last work.
//!
//! That is not always the newest. Autosave also sees a tree half way through `rm -rf`, and a tree
//! that a stash has emptied.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use anyhow::Result;

use super::error::HistoryError;
use crate::error::Explained;
use crate::git::objects::trees::SUBMODULE;
use crate::git::refs::stash;
use crate::git::{Head, Oid};
use crate::name::RepoPath;
use crate::os::time::Time;
use crate::os::{files, path};
use crate::snapshot::{
    self, ChangeKind, Contents, Holder, LONGEST_PAUSE, Output, Snapshot, Version,
};
use crate::state::{Project, Record, Stash, TrashDir};

/// How many earlier losses are looked through for a snapshot with most of the files.
const LOSSES_SEARCHED: usize = 10;

/// The work that a command is to give back or show.
pub struct LastWork {
    pub snapshot: Snapshot,
    pub contents: Contents,
    /// A newer snapshot that does not count.
    passed_over: Option<Oid>,
    /// The snapshots before earlier losses, newest first.
    before_losses: Vec<Snapshot>,
    /// Files were deleted shortly before, and only ignored ones have changed since.
    ends_in_a_deletion: bool,
    /// Output that a removal has left in this folder of the trash.
    pub in_trash: Option<(PathBuf, Vec<Output>)>,
    /// Data and output of which no copy is kept any longer.
    output_gone: Vec<RepoPath>,
    /// What the snapshot has no copy of, or only an older one.
    pub left_out: Vec<Output>,
}

/// Why the user may want another snapshot.
pub enum Doubt {
    PassedOver(Oid),
    /// Most files had been deleted. This snapshot has them, or else the commit.
    MostlyMissing(Option<Oid>),
    /// Files had just been deleted or reverted, and this snapshot is from before.
    FollowsALoss(Oid),
    /// The snapshot had this data or output, of which no copy is kept any longer.
    OutputGone(Vec<RepoPath>),
    /// It has no copy of these, or only an older one.
    LeftOut(Vec<Output>),
}

/// What the choice depends on, of one snapshot.
#[derive(Clone, Debug)]
pub(super) struct Facts {
    pub effect: Effect,
    pub time: Time,
    pub head: Head,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Effect {
    /// Somebody wrote, committed, saved or parked.
    Work,
    Logs,
    /// Files were deleted and nothing else, or all work was discarded.
    Loss,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Chosen {
    AsItIs(usize),
    /// No snapshot shows the tree before its deletion, so this one counts with the committed files put back.
    Undeleted(usize),
}

impl Chosen {
    /// The snapshot's place in the history.
    pub fn place(self) -> usize {
        let (Self::AsItIs(place) | Self::Undeleted(place)) = self;
        place
    }
}

/// Goes back past the losses at the end of a history, which is newest first and not empty.
pub(super) fn choose(history: &[Facts]) -> Chosen {
    let mut chosen = 0;
    let mut until = history[0].time;
    for (n, snapshot) in history.iter().enumerate() {
        // The user went on from an earlier loss: with work, or by keeping the tree for a while.
        if snapshot.effect == Effect::Work || snapshot.time + LONGEST_PAUSE < until {
            break;
        }
        if snapshot.effect == Effect::Loss {
            chosen = n + 1;
            until = snapshot.time;
        }
    }
    match history.get(chosen) {
        Some(before) if before.head == history[0].head => Chosen::AsItIs(chosen),
        _ => Chosen::Undeleted(chosen - 1),
    }
}

pub(super) fn facts(record: &Record, history: &[Snapshot]) -> Vec<Facts> {
    let mut facts = Vec::new();
    for snapshot in history {
        let effect = match snapshot.change {
            _ if snapshot.was_asked_for(record) || record.parked == Some(snapshot.id) => {
                Effect::Work
            }
            ChangeKind::OnlyLogs => Effect::Logs,
            ChangeKind::OnlyDeleted => Effect::Loss,
            ChangeKind::Lost if !snapshot.has_changes() => Effect::Loss,
            ChangeKind::Lost | ChangeKind::Grew => Effect::Work,
        };
        facts.push(Facts {
            effect,
            time: snapshot.time,
            head: snapshot.head.clone(),
        });
    }
    facts
}

/// The tree's entries in git's stash that the user has not popped or dropped, oldest first.
pub fn stashes(project: &Project, record: &Record) -> Result<Vec<Stash>> {
    let entries = if record.stashes.is_empty() {
        Vec::new()
    } else {
        stash::entries(&project.repo)?
    };
    Ok(record
        .stashes
        .iter()
        .filter(|stash| entries.contains(&stash.entry()))
        .copied()
        .collect())
}

/// Whether a save has taken the tree's work out of it, and into git's stash.
pub fn is_stashed(project: &Project, record: &Record) -> Result<bool> {
    Ok(stashes(project, record)?
        .iter()
        .any(|stash| stash.is_taken_out))
}

/// Where the stash is that has emptied the tree, unless there is new work since.
fn stash_in(project: &Project, record: &Record, history: &[Snapshot]) -> Result<Option<usize>> {
    let Some(stash) = stashes(project, record)?
        .into_iter()
        .rfind(|stash| stash.is_taken_out)
    else {
        return Ok(None);
    };
    for (n, snapshot) in history.iter().enumerate() {
        if snapshot.has_changes() {
            return Ok((snapshot.id == stash.snapshot).then_some(n));
        }
    }
    Ok(None)
}

/// The files of a tree that is in the trash.
pub(super) fn trash_of(project: &Project, record: &Record) -> Option<PathBuf> {
    record.removal()?;
    Some(TrashDir::of(project, record).files()).filter(|files| files::exists(files))
}

pub fn nothing_saved(name: &[u8]) -> anyhow::Error {
    HistoryError::NothingSaved(name.into()).failed()
}

/// None if nothing was saved of the tree.
pub fn last_work(project: &Project, record: &Record) -> Result<Option<LastWork>> {
    let history = snapshot::history(project, record.id)?;
    let Some(newest) = history.first() else {
        return Ok(None);
    };
    let facts = facts(record, &history);
    let stash = stash_in(project, record, &history)?;
    let chosen = stash.map_or_else(|| choose(&facts), Chosen::AsItIs);
    let n = chosen.place();
    let mut choice = LastWork::with_earlier_copies(project, history[n].clone(), &history[n + 1..])?;
    let changed = choice.contents.files.len();
    if chosen == Chosen::Undeleted(n) {
        let Contents { files, staged, .. } = &mut choice.contents;
        files.retain(|path, entry| entry.is_some() || staged.contains_key(path));
    }
    // What a stash has taken away is no loss to speak of.
    let is_only_the_stash =
        stash.is_some() && facts[..n].iter().all(|later| later.effect == Effect::Loss);
    if n > 0 && !is_only_the_stash || choice.contents.files.len() < changed {
        choice.passed_over = Some(newest.id);
    }
    let losses = history[n..]
        .windows(2)
        .filter(|pair| pair[0].change.is_a_loss());
    choice.before_losses = losses
        .take(LOSSES_SEARCHED)
        .map(|pair| pair[1].clone())
        .collect();
    if !choice.snapshot.was_asked_for(record) {
        choice.ends_in_a_deletion = ends_in_a_deletion(project, &choice, &history[n + 1..]);
    }
    Ok(Some(choice))
}

fn ends_in_a_deletion(project: &Project, choice: &LastWork, earlier: &[Snapshot]) -> bool {
    let mut recent = earlier
        .iter()
        .take_while(|one| one.time + LONGEST_PAUSE >= choice.snapshot.time);
    let deletion = recent
        .find(|one| one.change == ChangeKind::OnlyDeleted && one.head == choice.snapshot.head);
    deletion.is_some_and(|deletion| {
        deletion
            .contents(project)
            .is_ok_and(|then| then.files == choice.contents.files)
    })
}

impl LastWork {
    /// For a snapshot that the user has named.
    pub fn of(project: &Project, snapshot: Snapshot) -> Result<Self> {
        Self::with_earlier_copies(project, snapshot, &[])
    }

    /// A removal that did not go through has left its output uncopied. It then comes from one of `earlier`.
    fn with_earlier_copies(
        project: &Project,
        snapshot: Snapshot,
        earlier: &[Snapshot],
    ) -> Result<Self> {
        let mut contents = snapshot.contents(project)?;
        let mut left_out = contents.left_out();
        contents
            .outputs
            .retain(|output| output.holder != Holder::Nobody);
        let mut trash = project
            .record(snapshot.tree_id)
            .ok()
            .flatten()
            .and_then(|record| trash_of(project, &record));
        if snapshot::latest(project, snapshot.tree_id)?
            .is_none_or(|newest| newest.id != snapshot.id)
        {
            trash = None;
        }
        let is_in_trash = |output: &Output| {
            output.copy().is_none()
                && trash
                    .as_ref()
                    .is_some_and(|trash| files::exists(&path::under(trash, &output.root)))
        };
        for output in contents
            .outputs
            .iter_mut()
            .filter(|output| output.copy().is_none() && !is_in_trash(output))
        {
            let last_copy = earlier.iter().find_map(|one| {
                let piece = Output::find(&one.outputs(project).ok()?, &output.root)?.clone();
                piece.copy().map(|_| (piece, one.taken_at))
            });
            if let Some((mut copy, taken_at)) = last_copy {
                if !copy.is_as(output) {
                    copy.older_copy.get_or_insert(taken_at);
                }
                left_out.extend(copy.is_left_out().then(|| copy.clone()));
                *output = copy;
            }
        }
        let (in_trash, gone): (Vec<_>, Vec<_>) = contents
            .add_stored_output(&project.store())
            .into_iter()
            .partition(is_in_trash);
        left_out.retain(|piece| Output::find(&gone, &piece.root).is_none());
        Ok(Self {
            contents,
            left_out,
            snapshot,
            passed_over: None,
            before_losses: Vec::new(),
            ends_in_a_deletion: false,
            in_trash: trash.map(|trash| (trash, in_trash)),
            output_gone: gone.into_iter().map(|output| output.root).collect(),
        })
    }

    /// Where its commit is lost, makes it a state that builds on none, with all files that are left. Returns that commit.
    pub fn do_without_a_lost_base(&mut self, project: &Project) -> Result<Option<Oid>> {
        let Some(commit) = self.snapshot.lost_base(project)? else {
            return Ok(None);
        };
        let saved = &mut self.contents;
        let stored = saved.manifest.stored_files().map(|line| &line.path);
        let own = saved.files.keys().chain(stored);
        let own = path::Footprint::of(own.map(|file| file.as_slice()));
        let mut left = project.repo.surviving_files(commit);
        left.retain(|file, _| !own.touches(file));
        saved.files.extend(left);
        saved.head.commit = None;
        Ok(Some(commit))
    }

    /// Leaves out the files at `places`, or anywhere, of which no sound copy is left. Returns them.
    pub fn do_without_damaged_files(
        &mut self,
        project: &Project,
        places: &[RepoPath],
    ) -> Result<Vec<RepoPath>> {
        let saved = &mut self.contents;
        let mut view = saved.view(&project.repo)?;
        let mut damaged = BTreeSet::new();
        for file in view.paths() {
            if !places.is_empty() && !places.iter().any(|place| path::is_within(place, file)) {
                continue;
            }
            let is_left = match view.version(file)? {
                Some(Version::Stored { key, .. }) => project.store().verify(key).is_ok(),
                Some(Version::Git(entry)) if entry.mode != SUBMODULE => {
                    saved.stream(project, entry.id, &mut io::sink()).is_ok()
                }
                _ => true,
            };
            if !is_left {
                damaged.insert(RepoPath::from(file));
            }
        }
        saved
            .manifest
            .0
            .retain(|line| !damaged.contains(&line.path));
        // The commit's version must not pass for the saved one.
        saved
            .files
            .extend(damaged.iter().map(|file| (file.clone(), None)));
        Ok(damaged.into_iter().collect())
    }

    /// The files that git does not hold, with one name for each piece of output.
    pub fn outside_git(&self) -> Vec<&RepoPath> {
        let files = self.contents.manifest.stored_files().map(|line| &line.path);
        let roots = self.contents.outputs.iter().map(|output| &output.root);
        let files = files.filter(|file| !self.contents.has_output_at(file));
        files
            .chain(roots.filter(|root| !self.output_gone.contains(root)))
            .collect()
    }

    /// What to tell whoever gets this work.
    pub fn doubts(&self, project: &Project) -> Result<Vec<Doubt>> {
        let mut doubts: Vec<Doubt> = self
            .passed_over
            .map(Doubt::PassedOver)
            .into_iter()
            .collect();
        match self.mostly_missing(project)? {
            Some(doubt) => doubts.push(doubt),
            None if self.passed_over.is_some()
                || self.ends_in_a_deletion
                || !self.snapshot.has_changes() =>
            {
                doubts.extend(self.follows_a_loss());
            }
            None => {}
        }
        if !self.output_gone.is_empty() {
            doubts.push(Doubt::OutputGone(self.output_gone.clone()));
        }
        if !self.left_out.is_empty() {
            doubts.push(Doubt::LeftOut(self.left_out.clone()));
        }
        Ok(doubts)
    }

    pub fn follows_a_loss(&self) -> Option<Doubt> {
        let before = self.before_losses.first()?;
        (self.snapshot.change.is_a_loss() || self.ends_in_a_deletion)
            .then_some(Doubt::FollowsALoss(before.id))
    }

    fn mostly_missing(&self, project: &Project) -> Result<Option<Doubt>> {
        let repo = &project.repo;
        if self.before_losses.is_empty() && self.contents.files.values().all(Option::is_some) {
            return Ok(None);
        }
        let committed = repo
            .all_entries(repo.tree_of(self.contents.head.commit)?)?
            .len();
        // An estimate that spares a look at each file: a changed one counts as a new one.
        let count = |contents: &Contents| {
            let deleted = contents
                .files
                .values()
                .filter(|entry| entry.is_none())
                .count();
            (committed + contents.files.len()).saturating_sub(2 * deleted)
        };
        let twice = 2 * count(&self.contents);
        for before in self
            .before_losses
            .iter()
            .filter(|before| before.head == self.snapshot.head)
        {
            if before
                .contents(project)
                .is_ok_and(|contents| count(&contents) > twice)
            {
                return Ok(Some(Doubt::MostlyMissing(Some(before.id))));
            }
        }
        Ok((committed > twice).then_some(Doubt::MostlyMissing(None)))
    }
}

#[cfg(test)]
mod tests {
    use super::Chosen::*;
    use super::Effect::*;
    use super::*;

    #[test]
    fn only_a_loss_at_the_very_end_is_passed_over() {
        for (case, effects, expected) in [
            ("plain work", &[(Work, 0), (Work, 9)][..], AsItIs(0)),
            (
                "a slow rm -rf",
                &[(Loss, 0), (Loss, 500), (Work, 9000)],
                AsItIs(2),
            ),
            (
                "a log beside it",
                &[
                    (Logs, 0),
                    (Loss, 5),
                    (Logs, 10),
                    (Loss, 15),
                    (Logs, 20),
                    (Work, 25),
                ],
                AsItIs(4),
            ),
            (
                "the user went on",
                &[(Logs, 0), (Work, 5), (Loss, 10), (Work, 15)],
                AsItIs(0),
            ),
            (
                "the tree lived on",
                &[(Logs, 0), (Loss, 3600), (Work, 3605)],
                AsItIs(0),
            ),
            (
                "a deletion long before",
                &[(Loss, 0), (Loss, 3600), (Work, 3605)],
                AsItIs(1),
            ),
            ("nothing before it", &[(Loss, 0), (Loss, 5)], Undeleted(1)),
        ] {
            let facts = |&(effect, age): &(Effect, u64)| Facts {
                effect,
                time: Time(10_000 - age),
                head: Head {
                    commit: None,
                    branch: None,
                },
            };
            assert_eq!(
                choose(&effects.iter().map(facts).collect::<Vec<_>>()),
                expected,
                "{case}"
            );
        }
    }
}
