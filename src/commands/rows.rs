//! A snapshot as a row of `wt log`: what changed since the one before, and what led to it.

use anyhow::Result;
use bstr::BString;

use super::places;
use crate::history::{Search, Timeline};
use crate::snapshot::compare::{self, Changed, Place};
use crate::snapshot::{Contents, Output};
use crate::state::{Project, Stamp};
use crate::text::{show, some_of};
use crate::vault::{About, TurnLabel};

/// From one state to a later one.
pub struct Change {
    pub before: Contents,
    pub after: Contents,
    pub files: Vec<Changed>,
    /// The roots of the output that came, went or changed.
    pub output: Vec<BString>,
}

impl Change {
    pub fn between(project: &Project, before: Contents, after: Contents) -> Result<Self> {
        let mut files = compare::files(project, &before, &after)?;
        files.retain(|file| file.place != Place::InnerGit);
        let store = project.store();
        let differs = |output: &&Output| {
            let old = Output::find(&before.outputs, &output.root);
            let new = Output::find(&after.outputs, &output.root);
            // Small data is among the files, unless a copy of it is missing.
            let is_compared = |piece: &Output| {
                piece.is_small_data() && !piece.is_left_out() && piece.is_in(&store)
            };
            !old.zip(new).is_some_and(|(old, new)| old.is_as(new))
                && !old.into_iter().chain(new).all(is_compared)
        };
        let mut output: Vec<BString> = before
            .outputs
            .iter()
            .chain(&after.outputs)
            .filter(differs)
            .map(|it| it.root.clone())
            .collect();
        output.sort();
        output.dedup();
        Ok(Self {
            before,
            after,
            files,
            output,
        })
    }

    /// Keeps the files at `places` in which the text of `search` came or went. Returns whether any is left.
    pub fn narrow(
        &mut self,
        project: &Project,
        places: &[BString],
        search: Option<&mut Search>,
    ) -> Result<bool> {
        let is_near = |root: &BString| {
            places::include(places, root)
                || places
                    .iter()
                    .any(|place| places::include(std::slice::from_ref(root), place))
        };
        self.files
            .retain(|file| places::include(places, &file.path));
        self.output.retain(is_near);
        if let Some(search) = search {
            self.output.clear();
            for file in std::mem::take(&mut self.files) {
                if search.matches(project, &file)? {
                    self.files.push(file);
                }
            }
        }
        Ok(!self.files.is_empty() || !self.output.is_empty())
    }

    pub fn in_words(&self) -> String {
        let (old, new) = (&self.before.head, &self.after.head);
        let names = self.files.iter().map(|file| &file.path).chain(&self.output);
        let head = match (&new.branch, new.commit) {
            (Some(branch), _) if old.branch != new.branch => format!("on {}", show(branch)),
            (_, Some(commit)) if old != new => format!("at commit {}", commit.short()),
            _ => String::new(),
        };
        match (some_of(names.map(show)), head) {
            (names, head) if !names.is_empty() && !head.is_empty() => format!("{names}; {head}"),
            (names, head) if !names.is_empty() || !head.is_empty() => names + &head,
            _ if compare::index_differs(&self.before, &self.after) => "what is staged".into(),
            _ => "none".into(),
        }
    }
}

/// All that the labels say of one snapshot. It is not yet safe for a terminal.
pub fn label_at(timeline: &Timeline, stamp: Stamp) -> Option<String> {
    let own = timeline.labels.iter().filter(|label| label.covers(stamp));
    let mut labels: Vec<&About> = own.map(|label| &label.about).collect();
    // What led here comes first, and what followed last.
    labels.sort_by_key(|about| {
        (
            !matches!(about, About::Name(_)),
            matches!(about, About::BeforeGit(_)),
        )
    });
    let mut words: Vec<String> = labels.into_iter().map(label_in_words).collect();
    for label in timeline
        .labels
        .iter()
        .filter(|label| label.after == stamp && !label.covers(stamp))
    {
        if words.is_empty()
            && let About::Turn(TurnLabel { agent, .. }) = &label.about
        {
            words.push(format!("before {agent}'s turn"));
        }
    }
    words.dedup();
    if words.is_empty() {
        None
    } else {
        Some(words.join("; "))
    }
}

pub fn label_in_words(about: &About) -> String {
    match about {
        About::Name(text) | About::Git(text) => text.clone(),
        About::Turn(TurnLabel { agent, prompt, .. }) if prompt.is_empty() => agent.clone(),
        About::Turn(TurnLabel { agent, prompt, .. }) => format!("{agent}: {prompt}"),
        About::Deletion { command, .. } => format!("before {command}"),
        About::BeforeGit(command) => format!("before {command}"),
        About::Undo { .. } => "wt undo".into(),
        About::Redo { .. } => "wt redo".into(),
        About::Resume { .. } => "resumed".into(),
    }
}
