//! What the log says of one step.

use crate::name::{Raw, RepoPath};
use crate::state::{Stamp, StepKey, TurnId};
use crate::vault::notes::Deleted;

#[derive(Clone, Debug, PartialEq)]
pub enum Author {
    Turn {
        agent: String,
        prompt: String,
        id: TurnId,
        /// The folders of the other checkouts that the turn has reached.
        elsewhere: Vec<Raw>,
    },
    /// A guarded git command, or a command of wt's that does the same.
    Command(String),
    You,
    Undo,
    Redo,
}

/// What lies between two moments. Mostly they are the stamps of two states.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub after: Stamp,
    pub upto: Stamp,
}

impl Span {
    pub fn holds(self, other: Self) -> bool {
        self.after <= other.after && other.upto <= self.upto && self.after < self.upto
    }

    pub fn has(self, moment: Stamp) -> bool {
        self.after < moment && moment <= self.upto
    }

    pub fn with(self, other: Self) -> Self {
        Self {
            after: self.after.min(other.after),
            upto: self.upto.max(other.upto),
        }
    }
}

/// A tool call of an agent's.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    pub states: Span,
    /// By the clock.
    pub time: Span,
    /// Those that an edit tool names. None for a command.
    pub files: Option<Vec<RepoPath>>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub key: StepKey,
    pub author: Author,
    /// From the state before it to its last one.
    pub span: Span,
    /// When it began, by the clock. It may have been later.
    pub began: Stamp,
    /// When it ended, by the clock.
    pub ended: Stamp,
    /// The branches and stash entries that it deleted.
    pub deleted: Vec<Deleted>,
    /// False if a snapshot has gone that told its changes from those of others.
    pub is_whole: bool,
    pub is_undone: bool,
    pub(super) calls: Vec<ToolCall>,
    /// For a turn: the spans in which it was running.
    pub(super) running: Vec<Span>,
    /// For an undo or a redo: [`crate::state::UndoRecord::ignored`].
    pub(super) ignored: Option<Vec<RepoPath>>,
}

impl Step {
    pub(super) fn new(key: StepKey, author: Author, span: Span) -> Self {
        Self {
            key,
            author,
            span,
            began: span.after,
            ended: span.upto,
            deleted: Vec::new(),
            is_whole: true,
            is_undone: false,
            calls: Vec::new(),
            running: Vec::new(),
            ignored: None,
        }
    }

    pub fn is_a_turn(&self) -> bool {
        matches!(self.author, Author::Turn { .. })
    }

    /// The first snapshot differs from its commit, but nobody knows since when.
    pub fn is_the_first(&self) -> bool {
        self.author == Author::You && self.span.after == Stamp::default()
    }

    /// Whether it is an undo or a redo.
    pub fn is_wts_own(&self) -> bool {
        matches!(self.author, Author::Undo | Author::Redo)
    }
}
