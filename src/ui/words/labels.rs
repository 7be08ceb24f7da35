//! The words for what led to a snapshot or a step. They are not yet safe for a terminal.

use std::collections::HashMap;

use crate::history::Timeline;
use crate::snapshot::Snapshot;
use crate::state::Stamp;
use crate::steps::{Author, Step};
use crate::vault::About;

/// The labels of one checkout, by the stamps of the snapshots that they are about.
#[derive(Default)]
pub struct Labels {
    /// Without the turns: the steps tell which snapshots are theirs.
    own: HashMap<Stamp, Vec<About>>,
    /// The agent whose turn began in a state.
    turn_starts: HashMap<Stamp, String>,
    /// Between each two of these, wt took the work out of the checkout and put it back.
    parked: Vec<(Stamp, Stamp)>,
}

impl Labels {
    pub fn of(timeline: &Timeline) -> Self {
        let mut labels = Self::default();
        let points = &timeline.points;
        for label in &timeline.labels {
            if let About::Turn(turn) = &label.about {
                labels
                    .turn_starts
                    .entry(label.after)
                    .or_insert_with(|| turn.agent.clone());
                continue;
            }
            if let About::Resume { to } = label.about {
                labels.parked.push((to, label.upto));
            }
            let about = match &label.about {
                // It changed files too, as `git stash pop` does, and the snapshot has the result.
                About::Deletion { command, .. } if label.after < label.upto => {
                    About::Git(command.clone())
                }
                about => about.clone(),
            };
            let newest = points.partition_point(|point| point.stamp() > label.upto);
            let stamps = points[newest..].iter().map(|point| point.stamp());
            for stamp in stamps.take_while(|stamp| label.covers(*stamp)) {
                labels.own.entry(stamp).or_default().push(about.clone());
            }
        }
        labels
    }

    fn at(&self, snapshot: &Snapshot) -> impl Iterator<Item = &About> {
        self.own.get(&snapshot.stamp).into_iter().flatten()
    }

    pub fn has_turns(&self) -> bool {
        !self.turn_starts.is_empty()
    }

    pub fn has_a_name_for(&self, snapshot: &Snapshot) -> bool {
        self.at(snapshot).any(is_a_name)
    }

    /// Whether it is only wt's parking or resuming.
    pub fn is_parking(&self, step: &Step) -> bool {
        let holds_it =
            |(after, upto): &(Stamp, Stamp)| *after <= step.span.after && step.span.upto <= *upto;
        step.author == Author::You && step.is_undone && self.parked.iter().any(holds_it)
    }

    /// Its names come first, then what led to it, and last what followed. `step` is the one that it stands for.
    pub fn of_snapshot(&self, snapshot: &Snapshot, step: Option<&Step>) -> Option<String> {
        let mut words = self.words(snapshot, is_a_name);
        words.extend(self.words(snapshot, |it| !is_a_name(it) && !followed(it)));
        words.extend(
            step.filter(|step| step.is_a_turn())
                .map(|turn| title(&turn.author)),
        );
        words.extend(self.words(snapshot, followed));
        words.dedup();
        if words.is_empty() {
            let agent = self.turn_starts.get(&snapshot.stamp)?;
            return Some(format!("before {agent}'s turn"));
        }
        Some(words.join("; "))
    }

    /// `snapshot` is the one that stands for it.
    pub fn of_step(&self, step: &Step, snapshot: Option<&Snapshot>) -> String {
        let mut label = title(&step.author);
        if step.is_undone {
            label.insert_str(0, "(undone) ");
        }
        let mut words = Vec::new();
        if let Some(snapshot) = snapshot {
            words.extend(self.words(snapshot, is_a_name));
            words.extend(self.words(snapshot, followed));
        }
        words.dedup();
        if words.is_empty() {
            return label;
        }
        let separator = if step.author == Author::You {
            ": "
        } else {
            "; "
        };
        label + separator + &words.join("; ")
    }

    fn words(&self, snapshot: &Snapshot, fits: impl Fn(&About) -> bool) -> Vec<String> {
        self.at(snapshot)
            .filter(|about| fits(about))
            .filter_map(in_words)
            .collect()
    }
}

fn is_a_name(about: &About) -> bool {
    matches!(about, About::Name(_))
}

fn followed(about: &About) -> bool {
    matches!(about, About::BeforeGit(_))
}

fn in_words(about: &About) -> Option<String> {
    Some(match about {
        About::Name(text) | About::Git(text) => text.clone(),
        About::BeforeGit(command) | About::Deletion { command, .. } => format!("before {command}"),
        About::Undo { .. } => title(&Author::Undo),
        About::Redo { .. } => title(&Author::Redo),
        About::Resume { .. } => "resumed".into(),
        About::Turn(_) => return None,
    })
}

/// "Claude: Tidy up"
pub fn title(author: &Author) -> String {
    match author {
        Author::Turn { agent, prompt, .. } if !prompt.is_empty() => format!("{agent}: {prompt}"),
        Author::Command(command) => command.clone(),
        Author::Undo => "wt undo".into(),
        Author::Redo => "wt redo".into(),
        Author::Turn { .. } | Author::You => name(author).into(),
    }
}

/// "Claude"
pub fn name(author: &Author) -> &str {
    match author {
        Author::Turn { agent, .. } => agent,
        Author::Command(command) if !command.starts_with("wt ") => "git",
        Author::You => "you",
        Author::Command(_) | Author::Undo | Author::Redo => "wt",
    }
}
