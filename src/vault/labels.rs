//! What led to a checkout's snapshots: agents' turns, git commands, undos, and the user's own names.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;
use bstr::Finder;
use serde::{Deserialize, Serialize};

use super::notes::{self, Deleted};
use super::{calls, lines, log};
use crate::git::Oid;
use crate::name::{Raw, RepoPath};
use crate::os::durable;
use crate::os::lock::Lock;
use crate::state::{LockedTree, Move, Project, Stamp, StepKey, TreeId, Turn, TurnId};
use crate::text::without_passwords;

pub const LABELS: &str = ".labels";

/// It is about the snapshots that follow `after`, up to and with `upto`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub after: Stamp,
    pub upto: Stamp,
    pub about: About,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum About {
    /// Given by `wt save -m`.
    Name(String),
    Turn(TurnLabel),
    /// A guarded command began in this state.
    BeforeGit(String),
    Git(String),
    /// A guarded command that deleted branches or stash entries. Only a `stash pop` changes files too.
    Deletion {
        command: String,
        deleted: Vec<Deleted>,
    },
    /// With no `step`, these three brought back the state that the checkout had at `to`.
    Undo {
        to: Stamp,
        moves: Vec<Move>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        step: Option<StepKey>,
        /// The entries that it put back into git's stash.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        stashes: Vec<Oid>,
        /// As in [`crate::state::UndoRecord`].
        #[serde(default, skip_serializing_if = "Option::is_none")]
        ignored: Option<Vec<RepoPath>>,
    },
    Redo {
        to: Stamp,
        moves: Vec<Move>,
        /// As in [`crate::state::UndoRecord`].
        #[serde(default, skip_serializing_if = "Option::is_none")]
        ignored: Option<Vec<RepoPath>>,
    },
    Resume {
        to: Stamp,
    },
}

/// The fields are those of [`Turn`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnLabel {
    pub agent: String,
    pub prompt: String,
    pub id: TurnId,
    pub reports_calls: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub elsewhere: Vec<Raw>,
    pub began: Option<Stamp>,
    /// By the clock.
    pub ended: Stamp,
}

impl About {
    /// What the user or an agent typed.
    pub fn words(&mut self) -> Option<&mut String> {
        match self {
            Self::Name(words) | Self::BeforeGit(words) | Self::Git(words) => Some(words),
            Self::Turn(turn) => Some(&mut turn.prompt),
            Self::Deletion { command, .. } => Some(command),
            Self::Undo { .. } | Self::Redo { .. } | Self::Resume { .. } => None,
        }
    }
}

impl Label {
    /// About one snapshot.
    pub fn at(stamp: Stamp, about: About) -> Self {
        Self {
            after: stamp,
            upto: stamp,
            about,
        }
    }

    /// `ended` is by the clock.
    pub fn of_turn(turn: &Turn, upto: Stamp, ended: Stamp) -> Self {
        Self {
            after: turn.after,
            upto,
            about: About::Turn(TurnLabel {
                agent: turn.agent.clone(),
                prompt: turn.prompt.clone(),
                id: turn.id,
                reports_calls: turn.reports_calls,
                elsewhere: turn.elsewhere.clone(),
                began: turn.began,
                ended,
            }),
        }
    }

    fn drop_passwords(&mut self) {
        if let Some(words) = self.about.words() {
            *words = without_passwords(words);
        }
    }

    pub fn covers(&self, stamp: Stamp) -> bool {
        stamp == self.upto || self.after < stamp && stamp < self.upto
    }
}

pub fn read(file: &Path) -> Result<Vec<Label>> {
    lines::read(file)
}

/// Oldest first.
pub fn all(project: &Project, id: TreeId) -> Result<Vec<Label>> {
    those_labels(project, id, |_| true)
}

/// Those of undos and redos, oldest first.
pub fn of_undos(project: &Project, id: TreeId) -> Result<Vec<Label>> {
    // Inside a JSON string, every quote has a backslash before it.
    let keys = ["\"undo\":", "\"redo\":"].map(Finder::new);
    those_labels(project, id, |line| {
        keys.iter().any(|key| key.find(line).is_some())
    })
}

fn those_labels(project: &Project, id: TreeId, fits: impl Fn(&[u8]) -> bool) -> Result<Vec<Label>> {
    let mut labels: Vec<Label> = Vec::new();
    for file in log::files_to_read(&project.repo, id, LABELS) {
        let mut more = lines::read_those(&file, &fits)?;
        let is_the_first = labels.is_empty();
        more.retain(|label| !labels.contains(label));
        labels.extend(more);
        if !is_the_first {
            labels.sort_by_key(|label| label.upto);
        }
    }
    Ok(labels)
}

/// For an owner that is new. A checkout has [`LockedTree::add_label`].
pub fn add(project: &Project, id: TreeId, label: &Label) -> Result<()> {
    let mut label = label.clone();
    label.drop_passwords();
    durable::append_line(
        &log::file_to_write(project, id, LABELS)?,
        &serde_json::to_vec(&label)?,
    )
}

/// Puts in labels that are older than those that are there.
pub fn add_earlier(
    project: &Project,
    id: TreeId,
    mut labels: Vec<Label>,
    _lock: &Lock,
) -> Result<()> {
    let file = log::file_to_write(project, id, LABELS)?;
    labels.iter_mut().for_each(Label::drop_passwords);
    let mut newer = read(&file)?;
    newer.retain(|label| !labels.contains(label));
    labels.extend(newer);
    write(&file, &labels)
}

pub fn reword(
    project: &Project,
    id: TreeId,
    reword: impl Fn(&mut String),
    _lock: &Lock,
) -> Result<()> {
    for file in log::files_of(&project.repo, id, LABELS) {
        let before = read(&file)?;
        let mut labels = before.clone();
        labels
            .iter_mut()
            .filter_map(|label| label.about.words())
            .for_each(&reword);
        if labels != before {
            write(&file, &labels)?;
        }
    }
    Ok(())
}

/// Drops the labels and tool calls that are about none of the snapshots that are `left`.
pub fn drop_unneeded(project: &Project, id: TreeId, left: &[Stamp], _lock: &Lock) -> Result<()> {
    let record = project.record(id)?;
    let noted = record.iter().flat_map(|record| &record.noted);
    let left: BTreeSet<Stamp> = noted
        .map(|it| it.stamp)
        .chain(left.iter().copied())
        .collect();
    let open_turns = record.into_iter().flat_map(|record| record.turns);
    let mut turns: HashSet<TurnId> = open_turns.map(|turn| turn.id).collect();
    for file in log::files_of(&project.repo, id, LABELS) {
        let mut labels = read(&file)?;
        let before = labels.len();
        labels.retain(|label| {
            let last = left.range(..=label.upto).next_back();
            last.is_some_and(|stamp| label.covers(*stamp))
        });
        if labels.len() < before {
            write(&file, &labels)?;
        }
        for label in labels {
            if let About::Turn(turn) = label.about {
                turns.insert(turn.id);
            }
        }
    }
    calls::retain(project, id, |turn| turns.contains(&turn))
}

fn write(file: &Path, labels: &[Label]) -> Result<()> {
    let lines: Result<_, _> = labels.iter().map(serde_json::to_vec).collect();
    lines::write(file, lines?)
}

impl LockedTree<'_> {
    pub fn add_label(&self, label: Label) -> Result<()> {
        add(self.project, self.record.id, &label)
    }

    /// Makes labels of the open turns that `is_over` picks. `newest` is the checkout's last snapshot.
    pub fn end_turns(
        &mut self,
        newest: Stamp,
        ending: TurnEnd,
        is_over: impl Fn(&Turn) -> bool,
    ) -> Result<()> {
        let ended: Vec<Turn> = self
            .record
            .turns
            .extract_if(.., |turn| is_over(turn))
            .collect();
        for turn in &ended {
            let mut label = Label::of_turn(turn, newest, Stamp::now());
            if ending == TurnEnd::Silent && turn.reports_calls {
                // As after Esc. What followed its last hook is the user's.
                label = match calls::last_of(self.project, self.record.id, turn.id)? {
                    Some(last) => Label::of_turn(turn, last.stamp, last.time),
                    None => continue,
                };
            }
            // An edit in a cache makes no snapshot.
            let is_an_edit = |hook: &calls::ToolHook| hook.files.iter().flatten().next().is_some();
            if label.after < label.upto
                || notes::has_a_deletion_since(self.project, turn.began)
                || calls::of_turn(self.project, self.record.id, turn.id)?
                    .iter()
                    .any(is_an_edit)
            {
                self.add_label(label)?;
            }
        }
        if ended.is_empty() {
            Ok(())
        } else {
            self.save_record()
        }
    }
}

/// Whether the agent has said that its turn is over.
#[derive(Clone, Copy, PartialEq)]
pub enum TurnEnd {
    Reported,
    Silent,
}
