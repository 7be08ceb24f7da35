//! When a checkout was last worked in, and on what.

use anyhow::Result;
use bstr::BString;

use crate::git::Oid;
use crate::inspect::{Class, Inspection, database};
use crate::snapshot::Snapshot;
use crate::state::{FileKind, Project, Record, Stamp};
use crate::vault::About;
use crate::vault::labels;

#[derive(Clone, Default)]
pub struct Activity {
    pub stamp: Stamp,
    /// Of its last commit of its own.
    pub subject: Option<BString>,
    /// An agent's last prompt, if that is newer.
    pub prompt: Option<String>,
}

impl Activity {
    /// `own` is its last commit, unless it only started there, and `saved` its newest snapshot, if it holds work.
    pub fn of(
        project: &Project,
        record: &Record,
        found: &Inspection,
        own: Option<Oid>,
        saved: Option<&Snapshot>,
    ) -> Result<Self> {
        let commit = own.map(|id| project.repo.commit(id)).transpose()?;
        let committed = Stamp::from(commit.as_ref().map_or(record.created, |commit| commit.time));
        let work = found.items.iter().filter(|item| {
            matches!(item.class, Class::Work(_))
                && item.kind != FileKind::Output
                && !database::is_named_like_one(database::main_of(&item.path))
        });
        let written = work
            .filter_map(|item| item.stat)
            .map(|stat| Stamp::of_file(stat.modified));
        // A deletion, or work that is parked, has no file to tell its time.
        let changed = written
            .max()
            .or(saved.map(|snapshot| snapshot.stamp))
            .unwrap_or_default();

        let labels = if record.name.is_empty() {
            Vec::new()
        } else {
            labels::all(project, record.id)?
        };
        let ended = labels.into_iter().filter_map(|label| match label.about {
            About::Turn(turn) => Some((label.upto, turn.prompt)),
            _ => None,
        });
        let running = record
            .turns
            .iter()
            .map(|turn| (Stamp(turn.last_heard.0 * 1000 + 999), turn.prompt.clone()));
        let turn = ended
            .chain(running)
            .filter(|(end, prompt)| *end >= committed && !prompt.is_empty())
            .max();
        Ok(Self {
            stamp: committed
                .max(changed)
                .max(turn.as_ref().map(|(end, _)| *end).unwrap_or_default()),
            subject: commit.map(|commit| commit.subject().into()),
            prompt: turn.map(|(_, prompt)| prompt),
        })
    }
}
