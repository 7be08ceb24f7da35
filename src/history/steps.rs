//! Which state an undo or a redo leads to.
//!
//! An undo adds to the history like anything else. Its label says which earlier state it brought back, and the
//! next undo goes on from there.

use anyhow::Result;

use super::timeline::{Point, Timeline};
use crate::state::{Move, Stamp};
use crate::vault::{About, Label};

/// What a user thinks of as one change.
pub struct Step<'t> {
    pub start: &'t Point,
    /// The turn or the git command that it was.
    pub label: Option<&'t Label>,
}

pub struct Redo<'t> {
    /// The state that the undo found.
    pub target: &'t Point,
    /// The state that it left, if that is still kept.
    pub result: Option<&'t Point>,
    pub moves: &'t [Move],
}

impl Timeline {
    /// The last step that led to the point at `place`, and whose start `differs` from the present.
    pub fn step_to(
        &self,
        mut place: usize,
        differs: impl Fn(&Point) -> Result<bool>,
    ) -> Result<Option<Step<'_>>> {
        // Each round goes further back.
        while let Some(stamp) = self.points.get(place).map(Point::stamp) {
            let earlier = |moment| self.place_of(moment).filter(|found| *found > place);
            if let Some(moment) = self.state_brought_back_at(stamp) {
                let Some(same) = earlier(moment) else {
                    return Ok(None);
                };
                place = same;
                continue;
            }
            let label = self.step_around(stamp);
            // Where the start of a turn is no longer kept, the oldest state is the nearest to it.
            place = label.map_or(place + 1, |label| {
                earlier(label.after).unwrap_or((self.points.len() - 1).max(place + 1))
            });
            match self.points.get(place) {
                Some(start) if differs(start)? => return Ok(Some(Step { start, label })),
                _ => {}
            }
        }
        Ok(None)
    }

    fn state_brought_back_at(&self, stamp: Stamp) -> Option<Stamp> {
        self.labels
            .iter()
            .rev()
            .filter(|label| label.upto == stamp)
            .find_map(|label| match label.about {
                About::Undo { to, .. } | About::Redo { to, .. } | About::Resume { to }
                    if to < stamp =>
                {
                    Some(to)
                }
                _ => None,
            })
    }

    /// A git command in a turn is part of that turn. Of two turns at once, the later counts.
    pub fn step_around(&self, stamp: Stamp) -> Option<&Label> {
        let is_a_step = |label: &&Label| matches!(label.about, About::Turn { .. } | About::Git(_));
        let steps = self
            .labels
            .iter()
            .filter(is_a_step)
            .filter(|label| label.covers(stamp));
        steps.max_by_key(|label| (matches!(label.about, About::Turn { .. }), label.after))
    }

    /// For the last undo that has not been taken back.
    pub fn redo(&self) -> Option<Redo<'_>> {
        let mut undos = Vec::new();
        for label in &self.labels {
            match &label.about {
                About::Undo { moves, .. } => undos.push((label, moves)),
                About::Redo { .. } => drop(undos.pop()),
                _ => {}
            }
        }
        let (undo, moves) = undos.pop()?;
        let exactly = |stamp| self.points.iter().find(|point| point.stamp() == stamp);
        Some(Redo {
            target: exactly(undo.after)?,
            result: exactly(undo.upto),
            moves,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::Noted;

    fn label(after: u64, upto: u64, about: About) -> Label {
        Label {
            after: Stamp(after),
            upto: Stamp(upto),
            about,
        }
    }

    fn turn(after: u64, upto: u64) -> Label {
        label(
            after,
            upto,
            About::Turn {
                agent: "Claude".into(),
                prompt: String::new(),
                id: Default::default(),
                reports_calls: false,
                elsewhere: Vec::new(),
            },
        )
    }

    fn undo(from: u64, to: u64) -> Label {
        label(
            from,
            from + 1,
            About::Undo {
                to: Stamp(to),
                moves: Vec::new(),
            },
        )
    }

    fn redo(from: u64, to: u64) -> Label {
        label(
            from,
            from + 1,
            About::Redo {
                to: Stamp(to),
                moves: Vec::new(),
            },
        )
    }

    /// Each letter is one state, the oldest first. Their stamps count from zero.
    fn timeline(states: &str, labels: Vec<Label>) -> Timeline {
        let point = |n| {
            Point::Noted(Noted {
                commit: None,
                branch: None,
                stamp: Stamp(n),
            })
        };
        Timeline {
            points: (0..states.len() as u64).rev().map(point).collect(),
            labels,
        }
    }

    #[test]
    fn an_undo_goes_to_the_start_of_the_last_step() {
        let table = [
            ("a", vec![], None),
            ("abc", vec![], Some(1)),
            ("abbb", vec![], Some(0)),
            ("abcd", vec![turn(1, 3)], Some(1)),
            ("abcd", vec![turn(0, 2)], Some(2)),
            ("abcd", vec![turn(0, u64::MAX)], Some(0)),
            (
                "abcd",
                vec![turn(0, 3), label(2, 3, About::Git(String::new()))],
                Some(0),
            ),
            ("abcb", vec![turn(1, 3)], Some(0)),
            ("abcb", vec![], Some(2)),
            ("abcb", vec![undo(2, 1)], Some(0)),
            ("abcbb", vec![undo(2, 1)], Some(0)),
            ("abcbd", vec![undo(2, 1)], Some(3)),
            ("abcba", vec![undo(2, 1), undo(3, 0)], None),
            ("abcbc", vec![undo(2, 1), redo(3, 2)], Some(1)),
        ];
        for (states, labels, expected) in table {
            let differs = |point: &Point| {
                Ok(states.chars().nth(point.stamp().0 as usize) != states.chars().last())
            };
            let timeline = timeline(states, labels);
            let start = timeline
                .step_to(0, differs)
                .unwrap()
                .map(|step| step.start.stamp().0);
            assert_eq!(start, expected, "{states} with {:?}", timeline.labels);
        }
    }

    #[test]
    fn redos_take_back_undos_last_first() {
        let table = [
            (vec![], None),
            (vec![undo(2, 1)], Some(2)),
            (vec![undo(2, 1), undo(3, 0)], Some(3)),
            (vec![undo(2, 1), undo(3, 0), redo(4, 3)], Some(2)),
            (vec![undo(2, 1), redo(3, 2)], None),
        ];
        for (labels, expected) in table {
            assert_eq!(
                timeline("abcdef", labels)
                    .redo()
                    .map(|redo| redo.target.stamp().0),
                expected
            );
        }
    }
}
