//! A row for each snapshot, with what changed since the one before.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use bstr::ByteSlice;
use console::style;
use serde_json::{Value, json};

use super::past::{Past, Pasts};
use super::row::{self, Row};
use crate::error::OrLog;
use crate::git::Oid;
use crate::history::{self, Patch, PatchSide, Search};
use crate::name::RepoPath;
use crate::snapshot::Snapshot;
use crate::state::{Owner, Project};
use crate::text::{show, some_of};
use crate::ui::arguments::paths;
use crate::ui::browser::Filter;
use crate::ui::patch_line::PatchLine;
use crate::ui::table::Cell;
use crate::ui::terminal;
use crate::ui::words::changes::SnapshotChange;
use crate::ui::words::labels;

/// At least so many snapshots are ruled out at a time, on every core. Each batch is twice the last.
const FIRST_BATCH: usize = 256;

type WithOwner<'r> = (&'r Owner, &'r Snapshot);

pub struct SnapshotRow<'r, 'p> {
    past: &'r Past<'p>,
    snapshot: &'r Snapshot,
    /// None if the store is damaged.
    change: Option<SnapshotChange>,
}

/// The newest that pass the filter. None if too little has been read to tell.
pub fn rows<'r, 'p>(
    pasts: &'r Pasts<'p>,
    entries: &[WithOwner<'r>],
    filter: &Filter,
    wanted: usize,
) -> Result<Option<Vec<SnapshotRow<'r, 'p>>>> {
    let places = &filter.places;
    let mut search = filter.text.clone().map(Search::new);
    let is_narrowed = !places.is_empty() || search.is_some();
    let is_recent = |(_, it): &&WithOwner| filter.since.is_none_or(|since| it.stamp >= since.start);
    let recent: Vec<&WithOwner> = entries.iter().filter(is_recent).collect();

    let mut rows = Vec::new();
    let mut rest = &recent[..];
    let mut size = FIRST_BATCH.max(wanted);
    while !rest.is_empty() {
        let batch;
        (batch, rest) = rest.split_at(size.min(rest.len()));
        size = size.saturating_mul(2);
        let mut without = HashSet::new();
        if is_narrowed && rows.len() < wanted {
            without = ruled_out(pasts, batch, places, search.as_ref());
        }
        for (owner, snapshot) in batch.iter().filter(|(_, it)| !without.contains(&it.id)) {
            if rows.len() == wanted {
                return Ok(Some(rows));
            }
            if !pasts.of(owner).timeline.explains(snapshot.stamp) {
                return Ok(None);
            }
            let mut row = SnapshotRow::of(pasts.of(owner), snapshot);
            let is_wanted = match &mut row.change {
                _ if !is_narrowed => true,
                Some(change) => change.narrow(row.past.project, places, search.as_mut())?,
                None => false,
            };
            if is_wanted {
                rows.push(row);
            }
        }
    }
    Ok(Some(rows))
}

fn ruled_out(
    pasts: &Pasts,
    batch: &[&WithOwner],
    places: &[RepoPath],
    search: Option<&Search>,
) -> HashSet<Oid> {
    let pairs = batch.iter().filter_map(|(owner, snapshot)| {
        let before = pasts.of(owner).timeline.point_before(snapshot)?;
        Some([before.snapshot()?, *snapshot])
    });
    history::ruled_out(pasts.project, pairs, places, search)
}

impl<'r, 'p> SnapshotRow<'r, 'p> {
    pub fn of(past: &'r Past<'p>, snapshot: &'r Snapshot) -> Self {
        let project = past.project;
        let change = || {
            let before = past.timeline.before(project, snapshot)?;
            SnapshotChange::between(project, before, snapshot.contents(project)?)
        };
        Self {
            past,
            snapshot,
            change: change().or_log("a row names no files"),
        }
    }

    pub fn row(&self) -> Row<'p> {
        self.row_with(self.past.label_of(self.snapshot))
    }

    pub fn row_with(&self, label: Option<String>) -> Row<'p> {
        Row {
            id: Some(self.snapshot.id),
            owner: self.past.owner,
            time: self.snapshot.time,
            changes: self
                .change
                .as_ref()
                .map_or(row::DAMAGED.into(), SnapshotChange::in_words),
            label: label.map_or_else(
                || Cell::dim(show(&self.snapshot.reason)),
                |it| row::label(&it),
            ),
        }
    }

    pub fn json(&self) -> Value {
        let snapshot = self.snapshot;
        let owner = self.past.owner;
        let changes = self.change.iter();
        let time = UNIX_EPOCH + Duration::from_secs(snapshot.time.0.min(u32::MAX.into()));
        let step = self.past.row_of(snapshot);
        let mut row = json!({
            "id": snapshot.id,
            "tree": owner.name().to_str_lossy(),
            "time": snapshot.time,
            "date": humantime::format_rfc3339_seconds(time).to_string(),
            "reason": snapshot.reason,
            "head": snapshot.head.commit,
            "branch": snapshot.head.branch.as_ref().map(|branch| branch.to_str_lossy()),
            "removed": row::is_removed(owner),
            "files": changes.clone().flat_map(|it| &it.files).map(|file| file.path.to_str_lossy()).collect::<Vec<_>>(),
            "output": changes.flat_map(|it| &it.output).map(|root| root.to_str_lossy()).collect::<Vec<_>>(),
            "label": self.past.label_of(snapshot),
            "machine": owner.elsewhere().map(|pulled| &pulled.machine),
            "step": step.map(|(_, id)| id),
            "author": step.map(|(step, _)| labels::name(&step.author)),
        });
        if let Some(change) = &self.change {
            for (fate, files) in [("came", &change.came), ("went", &change.went)] {
                if !files.is_empty() {
                    row[fate] = files.iter().map(|file| file.to_str_lossy()).collect();
                }
            }
        }
        row
    }

    pub fn print_patch(&self, project: &Project, places: &[RepoPath]) -> Result<()> {
        let label = self.past.label_of(self.snapshot);
        let mut heading = format!(
            "snapshot {}  {}  {}  {}",
            self.snapshot.id.short(),
            row::tree(self.past.owner),
            row::age(self.snapshot.time),
            show(label.as_ref().unwrap_or(&self.snapshot.reason))
        );
        if let Some(fate) = self.change.as_ref().and_then(SnapshotChange::fate_of_text) {
            heading += &format!("\nThe text {fate}.");
        }
        terminal::print_line(style(heading).yellow());
        if let Some(change) = self
            .change
            .as_ref()
            .filter(|change| !change.files.is_empty())
        {
            let files: Vec<RepoPath> = change.files.iter().map(|file| file.path.clone()).collect();
            let stored = paths::stored_in_a_patch(places);
            let patch = Patch::between(
                project,
                [
                    PatchSide::saved(&change.before),
                    PatchSide::saved(&change.after),
                ],
                &files,
                stored,
            )?;
            let text = patch.text()?;
            if std::io::stdout().is_terminal() {
                terminal::print(
                    text.lines()
                        .map(|line| format!("{}\n", PatchLine::of(line).coloured()))
                        .collect::<String>(),
                );
            } else {
                terminal::print(text);
            }
            if !patch.named.is_empty() {
                terminal::print_line(format!(
                    "Outside git: {}",
                    some_of(patch.named.iter().map(show))
                ));
            }
        }
        terminal::print_line("");
        Ok(())
    }
}
