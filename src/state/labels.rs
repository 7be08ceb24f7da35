//! What led to a checkout's snapshots: agents' turns, git commands, undos, and the user's own names.
//!
//! Prompts and command lines are private, so labels are lines of a file in the state, and no git objects.

use std::io::Write;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::record::{Move, Turn};
use super::{LockedTree, Project, Stamp, TreeId};
use crate::os::{durable, files};

pub(super) const ENDING: &str = ".labels";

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
    Turn {
        agent: String,
        prompt: String,
    },
    /// A guarded command began in this state.
    BeforeGit(String),
    Git(String),
    /// These three brought back the state that the checkout had at `to`.
    Undo {
        to: Stamp,
        moves: Vec<Move>,
    },
    Redo {
        to: Stamp,
        moves: Vec<Move>,
    },
    Resume {
        to: Stamp,
    },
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

    pub fn of_turn(turn: &Turn, upto: Stamp) -> Self {
        Self {
            after: turn.after,
            upto,
            about: About::Turn {
                agent: turn.agent.clone(),
                prompt: turn.prompt.clone(),
            },
        }
    }

    pub fn covers(&self, stamp: Stamp) -> bool {
        stamp == self.upto || self.after < stamp && stamp < self.upto
    }
}

impl Project {
    /// Oldest first. A line that a crash has torn, or that a newer wt wrote, is passed over.
    pub fn labels(&self, id: TreeId) -> Result<Vec<Label>> {
        let content = files::read(&self.file_of(id, ENDING))?.unwrap_or_default();
        Ok(content
            .lines()
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect())
    }

    /// Under the checkout's lock.
    pub fn add_label(&self, id: TreeId, label: &Label) -> Result<()> {
        // The line break comes first, to end a torn line.
        let (file, line) = (
            self.file_of(id, ENDING),
            [&b"\n"[..], &serde_json::to_vec(label)?].concat(),
        );
        let append = || -> std::io::Result<()> {
            let mut labels = std::fs::OpenOptions::new()
                .create(true)
                .append(true)
                .open(&file)?;
            labels.write_all(&line)?;
            durable::flush(&labels)
        };
        append().with_context(|| files::cannot_write(&file))
    }

    /// Drops the labels that are about none of the snapshots that are `left`. Under the checkout's lock.
    pub fn drop_labels(&self, id: TreeId, left: &[Stamp]) -> Result<()> {
        let (file, all) = (self.file_of(id, ENDING), self.labels(id)?);
        let kept: Vec<&Label> = all
            .iter()
            .filter(|label| left.iter().any(|stamp| label.covers(*stamp)))
            .collect();
        if kept.is_empty() {
            return files::remove_file(&file);
        }
        if kept.len() < all.len() {
            let lines = kept
                .iter()
                .map(serde_json::to_vec)
                .collect::<Result<Vec<_>, _>>()?;
            durable::write(&file, &lines.join(&b'\n'))?;
        }
        Ok(())
    }
}

impl LockedTree<'_> {
    pub fn add_label(&self, label: Label) -> Result<()> {
        self.project.add_label(self.record.id, &label)
    }

    /// Turns the open turns that `is_over` picks into labels. `newest` is their last snapshot.
    pub fn end_turns(&mut self, newest: Stamp, is_over: impl Fn(&Turn) -> bool) -> Result<()> {
        let ended: Vec<Turn> = self
            .record
            .turns
            .extract_if(.., |turn| is_over(turn))
            .collect();
        for turn in ended.iter().filter(|turn| turn.after < newest) {
            self.add_label(Label::of_turn(turn, newest))?;
        }
        if ended.is_empty() {
            Ok(())
        } else {
            self.save_record()
        }
    }
}
