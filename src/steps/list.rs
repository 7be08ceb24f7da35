//! Makes the list of steps from a checkout's labels and tool calls.

use std::collections::HashMap;

use super::step::{Author, Span, Step, ToolCall};
use crate::state::{Stamp, StepKey, TurnId};
use crate::vault::calls::{CallSide, ToolHook};
use crate::vault::notes::Deleted;
use crate::vault::{About, Label};

/// All that decides who owns a change. Each list is oldest first.
#[derive(Default)]
pub struct Log<'a> {
    /// The stamps of the states.
    pub states: Vec<Stamp>,
    /// A turn that is still open reaches to [`Stamp::NEVER`].
    pub labels: &'a [Label],
    pub hooks: &'a [ToolHook],
    pub deleted: &'a [Deleted],
    /// Where the states and hooks begin, if those are only the end of a history.
    pub cut: Option<Stamp>,
}

impl Log<'_> {
    /// What leads to the state at this place.
    pub fn interval(&self, place: usize) -> Span {
        let before = place.checked_sub(1).map(|before| self.states[before]);
        Span {
            after: before.unwrap_or_default(),
            upto: self.states[place],
        }
    }

    fn is_after_the_cut(&self, stamp: Stamp) -> bool {
        self.cut.is_none_or(|cut| cut < stamp)
    }

    /// Those that can be part of a step after the cut.
    fn recent_labels(&self) -> impl Iterator<Item = &Label> {
        let labels = self.labels.iter();
        labels.filter(|label| self.cut.is_none_or(|cut| cut <= label.upto))
    }

    fn has_state(&self, stamp: Stamp) -> bool {
        stamp == Stamp::default()
            || stamp == Stamp::NEVER
            || self.states.binary_search(&stamp).is_ok()
    }
}

/// Oldest first. Many have no change: each interval between two states gets a step of the user's.
pub fn steps(log: &Log) -> Vec<Step> {
    let mut steps = turns(log);
    for label in log.recent_labels() {
        steps.extend(step_of_label(label, &steps));
    }
    for step in &mut steps {
        let spans: Vec<Span> = match step.author {
            Author::Turn { .. } => step.calls.iter().map(|call| call.states).collect(),
            _ => vec![step.span],
        };
        let is_kept = |it: &Span| {
            it.after == it.upto || [it.after, it.upto].iter().all(|end| log.has_state(*end))
        };
        step.is_whole = spans.iter().all(is_kept);
    }
    let yours = (0..log.states.len()).map(|place| {
        let span = log.interval(place);
        Step::new(StepKey::Yours(span.upto), Author::You, span)
    });
    let mut all: Vec<Step> = yours.chain(steps).collect();
    all.retain(|step| log.is_after_the_cut(step.span.upto));
    // What is left to the user ends before the others that end in the same state.
    all.sort_by_key(|step| (step.span.upto, step.author != Author::You, step.ended));
    all
}

fn step_of_label(label: &Label, turns: &[Step]) -> Option<Step> {
    let span = Span {
        after: label.after,
        upto: label.upto,
    };
    let key = StepKey::of_command(label);
    let author = match &label.about {
        About::Git(command) => Author::Command(command.clone()),
        About::Undo { ignored, .. } | About::Redo { ignored, .. } => {
            let is_a_redo = matches!(label.about, About::Redo { .. });
            let author = if is_a_redo {
                Author::Redo
            } else {
                Author::Undo
            };
            return Some(Step {
                ignored: ignored.clone(),
                ..Step::new(key, author, span)
            });
        }
        About::Deletion { command, deleted } => {
            let time = deleted.first()?.time;
            let has_it = |turn: &Step| label.upto <= turn.span.upto && ran_a_command_at(turn, time);
            if turns.iter().any(has_it) {
                return None;
            }
            return Some(Step {
                ended: time,
                deleted: deleted.clone(),
                ..Step::new(key, Author::Command(command.clone()), span)
            });
        }
        _ => return None,
    };
    Some(Step::new(key, author, span))
}

impl StepKey {
    /// For the label of a command or an undo.
    pub fn of_command(label: &Label) -> Self {
        match &label.about {
            About::Deletion { deleted, .. } => {
                Self::Command(deleted.first().map_or(label.upto, |first| first.time))
            }
            About::Undo { .. } | About::Redo { .. } if label.after == label.upto => Self::Idle,
            _ => Self::Command(label.upto),
        }
    }
}

fn ran_a_command_at(turn: &Step, time: Stamp) -> bool {
    let mut commands = turn.calls.iter().filter(|call| call.files.is_none());
    commands.any(|call| call.time.has(time))
}

/// A turn that went on after its end has a label for each part.
fn turns(log: &Log) -> Vec<Step> {
    let hooks = hooks_by_turn(log.hooks);
    let mut turns: Vec<Step> = Vec::new();
    let mut places: HashMap<StepKey, usize> = HashMap::new();
    let mut ends: HashMap<StepKey, Vec<CallBoundary>> = HashMap::new();
    for label in log.recent_labels() {
        let About::Turn(turn) = &label.about else {
            continue;
        };
        let key = match turn.id {
            TurnId(0) => StepKey::Turn(TurnId(label.after.0)),
            id => StepKey::Turn(id),
        };
        let mut end = CallBoundary {
            state: label.upto,
            time: turn.ended.max(label.upto),
        };
        if turn.reports_calls && label.upto == Stamp::NEVER {
            // As after Esc: unless another hook comes, it ended at its last one.
            let last = hooks.get(&turn.id).and_then(|hooks| hooks.last());
            end = last.map_or(CallBoundary::default(), |hook| CallBoundary::of(hook));
        }
        let span = Span {
            after: label.after,
            upto: end.state.max(label.after),
        };
        let author = Author::Turn {
            agent: turn.agent.clone(),
            prompt: turn.prompt.clone(),
            id: turn.id,
            elsewhere: turn.elsewhere.clone(),
        };
        let place = *places.entry(key).or_insert(turns.len());
        if place == turns.len() {
            turns.push(Step {
                began: turn.began.unwrap_or_default(),
                ..Step::new(key, author.clone(), span)
            });
        }
        let step = &mut turns[place];
        step.author = author;
        step.span = step.span.with(span);
        step.ended = end.time;
        step.running.push(span);
        ends.entry(key).or_default().push(end);
        if !turn.reports_calls {
            let start = CallBoundary {
                state: label.after,
                time: turn.began.unwrap_or(end.time),
            };
            step.calls.push(start.call_until(end, None));
        }
    }
    for step in &mut turns {
        if let StepKey::Turn(id) = step.key
            && let Some((hooks, ends)) = hooks.get(&id).zip(ends.get(&step.key))
        {
            step.calls.extend(calls(hooks, ends));
        }
        for call in &step.calls {
            step.span = step.span.with(call.states);
            step.ended = step.ended.max(call.time.upto);
        }
        let deleted = log.deleted.iter();
        let deleted = deleted.filter(|it| ran_a_command_at(step, it.time));
        step.deleted = deleted.cloned().collect();
    }
    turns
}

/// A subagent stays with the turn that sent it off, also after the next prompt.
fn hooks_by_turn(hooks: &[ToolHook]) -> HashMap<TurnId, Vec<&ToolHook>> {
    let mut senders = HashMap::new();
    let mut by_turn: HashMap<TurnId, Vec<&ToolHook>> = HashMap::new();
    for hook in hooks {
        let turn = match &hook.subagent {
            Some(subagent) => *senders
                .entry((&hook.session, subagent))
                .or_insert(hook.turn),
            None => hook.turn,
        };
        by_turn.entry(turn).or_default().push(hook);
    }
    by_turn
}

#[derive(Clone, Copy, Default)]
struct CallBoundary {
    state: Stamp,
    time: Stamp,
}

impl CallBoundary {
    fn of(hook: &ToolHook) -> Self {
        Self {
            state: hook.stamp,
            time: hook.time,
        }
    }

    fn call_until(self, end: Self, hook: Option<&ToolHook>) -> ToolCall {
        ToolCall {
            states: Span {
                after: self.state,
                upto: end.state,
            },
            time: Span {
                after: self.time,
                upto: end.time,
            },
            files: hook.and_then(|hook| hook.files.clone()),
        }
    }
}

/// Pairs the hooks of one turn. A call that reports no end lasts until its agent's next tool, or the turn's end.
fn calls(hooks: &[&ToolHook], ends_of_turn: &[CallBoundary]) -> Vec<ToolCall> {
    let mut calls = Vec::new();
    let mut open: Vec<usize> = Vec::new();
    for (place, hook) in hooks.iter().enumerate() {
        if hook.side == CallSide::Before {
            open.push(place);
            continue;
        }
        let is_its_start = |start: &usize| {
            let start = hooks[*start];
            start.call == hook.call && start.subagent == hook.subagent && start.files == hook.files
        };
        if let Some(found) = open.iter().rposition(is_its_start) {
            let start = hooks[open.remove(found)];
            calls.push(CallBoundary::of(start).call_until(CallBoundary::of(hook), Some(start)));
        }
    }
    for place in open {
        let start = hooks[place];
        let is_the_next =
            |it: &&&ToolHook| it.side == CallSide::Before && it.subagent == start.subagent;
        let next_tool = hooks[place + 1..].iter().find(is_the_next);
        let end_of_turn = ends_of_turn.iter().find(|end| end.time >= start.time);
        let ends = next_tool
            .map(|hook| CallBoundary::of(hook))
            .into_iter()
            .chain(end_of_turn.copied());
        if let Some(end) = ends.min_by_key(|end| end.time) {
            calls.push(CallBoundary::of(start).call_until(end, Some(start)));
        }
    }
    calls
}
