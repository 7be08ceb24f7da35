//! Which steps have been taken back, and which undo a redo takes back.

use super::step::Span;
use crate::state::{Stamp, StepKey};
use crate::vault::{About, Label};

#[derive(Debug, Default)]
pub struct Undone {
    /// Each was taken back as far as it had come at that state.
    steps: Vec<(StepKey, Stamp)>,
    /// The checkout went back to the start of each, so all in it is undone.
    spans: Vec<Span>,
}

impl Undone {
    /// `labels` are oldest first.
    pub fn of(labels: &[Label]) -> Self {
        let mut undone = Self::default();
        let mut redos = 0;
        for label in labels.iter().rev() {
            if undone.spans.iter().any(|span| span.has(label.upto)) {
                continue;
            }
            match label.about {
                About::Redo { .. } => redos += 1,
                About::Undo { .. } if redos > 0 => redos -= 1,
                About::Undo {
                    step: Some(step), ..
                } => undone.steps.push((step, label.after)),
                About::Undo { to, .. } | About::Resume { to } => undone.spans.push(Span {
                    after: to,
                    upto: label.upto,
                }),
                _ => {}
            }
        }
        undone
    }

    /// Whether what a step did on the way to this state has been taken back.
    pub fn has(&self, step: StepKey, state: Stamp) -> bool {
        self.spans.iter().any(|span| span.has(state))
            || (self.steps.iter()).any(|(key, upto)| *key == step && state <= *upto)
    }
}

/// The label of the last undo that no redo has taken back.
pub fn last_undo(labels: &[Label]) -> Option<&Label> {
    let mut undos = Vec::new();
    for label in labels {
        match label.about {
            About::Undo { .. } => undos.push(label),
            About::Redo { .. } => drop(undos.pop()),
            _ => {}
        }
    }
    undos.pop()
}
