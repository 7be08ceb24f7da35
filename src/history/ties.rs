//! Where a history can be cut, so that the steps after the cut follow from what comes after it alone.

use std::collections::{HashMap, HashSet};

use crate::state::{Stamp, TurnId};
use crate::vault::calls::Outline;
use crate::vault::{About, Label};

/// The first and the last stamp of what must be read together.
#[derive(Clone, Copy)]
struct StampRange {
    first: Stamp,
    last: Stamp,
}

impl StampRange {
    fn at(stamp: Stamp) -> Self {
        Self {
            first: stamp,
            last: stamp,
        }
    }

    fn with(self, other: Self) -> Self {
        Self {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
        }
    }
}

/// It must be told of all labels and hooks, in any order.
#[derive(Default)]
pub struct Ties {
    turns: HashMap<TurnId, StampRange>,
    /// A subagent ties together the turns in which its hooks ran.
    subagents: HashMap<Vec<u8>, HashSet<TurnId>>,
    others: Vec<StampRange>,
}

impl Ties {
    pub fn add_label(&mut self, label: &Label) {
        let extent = StampRange::at(label.after).with(StampRange::at(label.upto));
        match &label.about {
            About::Turn(turn) => self.widen(turn.id, extent),
            _ => self.others.push(extent),
        }
    }

    pub fn add_hook(&mut self, hook: &Outline) {
        self.widen(hook.turn, StampRange::at(hook.stamp));
        if let Some(subagent) = hook.subagent {
            let turns = self.subagents.entry(subagent.into()).or_default();
            turns.insert(hook.turn);
        }
    }

    fn widen(&mut self, turn: TurnId, extent: StampRange) {
        let known = self.turns.entry(turn).or_insert(extent);
        *known = known.with(extent);
    }

    /// The first of these states that nothing reaches across.
    pub fn first_cut(&self, mut states: impl Iterator<Item = Stamp>) -> Option<Stamp> {
        let of_subagents = self.subagents.values().filter_map(|turns| {
            let extents = turns.iter().filter_map(|turn| self.turns.get(turn));
            extents.copied().reduce(StampRange::with)
        });
        let others = self.turns.values().chain(&self.others).copied();
        let extents: Vec<StampRange> = of_subagents.chain(others).collect();
        states.find(|state| {
            !extents
                .iter()
                .any(|it| it.first < *state && *state < it.last)
        })
    }
}
