//! `wt log`: the snapshots that there are.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use bstr::ByteSlice;
use console::Style;
use serde_json::{Value, json};

use super::completions::{Offer, offering};
use super::table::{Cell, Table};
use super::{in_project, print_json, subject};
use crate::git::Repo;
use crate::git::graph::LineCounts;
use crate::os;
use crate::report::terminal;
use crate::snapshot::Snapshot;
use crate::state::{Access, Owner, Project};
use crate::text::{ago, count, show};
use crate::{history, tree};

/// A day of autosaves would push the newest off the screen.
const SHOWN_ON_A_TERMINAL: usize = 20;

/// List snapshots, newest first, of removed trees too
///
/// A terminal gets the newest 20, and a pipe gets all. "Stored" files are those kept outside git:
/// ignored ones, large ones and nested repositories.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wt log\n  wt log login | less")]
pub struct Args {
    /// A name, a branch or a path [default: the current tree; in the main checkout, every tree]
    #[arg(add = offering(&[Offer::Trees, Offer::RemovedTrees]))]
    tree: Option<OsString>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        in_project(Access::Automatic, |project| {
            tree::reconcile_all(project)?;
            let owners = self.owners(project)?;
            let entries = history::newest_first(project, &owners)?;
            if self.json {
                print_json(&entries.iter().map(json).collect::<Vec<_>>())?;
            } else if entries.is_empty() {
                terminal::say("No snapshots yet. To take one: wt save");
            } else {
                print(project, &entries)?;
            }
            Ok(0)
        })
    }

    /// With the earlier trees of the same name, whose snapshots are found no other way.
    fn owners(&self, project: &Project) -> Result<Vec<Owner>> {
        let target = match tree::find(project, subject::bytes(&self.tree)) {
            Ok(tree::Target::Live(tree)) if tree.is_main && self.tree.is_none() => return project.owners(),
            Err(_) if self.tree.is_none() => return project.owners(),
            target => target?,
        };
        let name = subject::bytes(&self.tree).map_or_else(|| target.name(project), Into::into);
        let mut owners: Vec<Owner> = target.owner(project)?.into_iter().collect();
        for other in [tree::namesakes(project, &name)?, tree::namesakes(project, &target.name(project))?].concat() {
            if owners.iter().all(|owner| owner.id() != other.id()) {
                owners.push(other);
            }
        }
        Ok(owners)
    }
}

pub type Entry<'o> = (&'o Owner, Snapshot);

fn is_removed(owner: &Owner) -> bool {
    owner.record().is_none_or(|record| record.removal().is_some())
}

fn json((owner, snapshot): &Entry) -> Value {
    let time = UNIX_EPOCH + Duration::from_secs(snapshot.time.min(u32::MAX.into()));
    json!({
        "id": snapshot.id,
        "tree": owner.name().to_str_lossy(),
        "time": snapshot.time,
        "date": humantime::format_rfc3339_seconds(time).to_string(),
        "reason": snapshot.reason,
        "head": snapshot.head.commit,
        "branch": snapshot.head.branch.as_ref().map(|branch| branch.to_str_lossy()),
        "removed": is_removed(owner),
    })
}

pub fn print(project: &Project, entries: &[Entry]) -> Result<()> {
    let limit = if std::io::stdout().is_terminal() { SHOWN_ON_A_TERMINAL } else { usize::MAX };
    let (shown, older) = entries.split_at(limit.min(entries.len()));
    let (sizes, now) = (sizes(&project.repo, shown)?, os::now());
    let row = |((owner, snapshot), size): (&Entry, LineCounts)| {
        let stored = snapshot.manifest(project).and_then(|manifest| {
            let output: u64 = snapshot.outputs(project)?.iter().map(|output| output.files).sum();
            Ok(manifest.stored_files().count() + output as usize)
        });
        [
            Cell::styled(snapshot.id.short(), Style::new().yellow()),
            format!("{}{}", show(owner.name()), if is_removed(owner) { " (removed)" } else { "" }).into(),
            ago(now.saturating_sub(snapshot.time)).into(),
            in_words(size, stored.ok()).into(),
            Cell::dim(&snapshot.reason),
        ]
    };
    Table::new(shown.iter().zip(sizes).map(row)).headed(["ID", "TREE", "WHEN", "CHANGES", "REASON"]).print();
    if !older.is_empty() {
        terminal::say(format!("And {} older; `wt log | less` shows all.", older.len()));
    }
    Ok(())
}

fn in_words(size: LineCounts, stored: Option<usize>) -> String {
    let mut parts = Vec::new();
    if size.files > 0 {
        parts.push(format!("{} +{} -{}", count(size.files, "file"), size.added, size.deleted));
    }
    match stored {
        None => parts.push("store damaged".into()),
        Some(0) => {}
        Some(stored) => parts.push(format!("{stored} stored")),
    }
    if parts.is_empty() { "none".into() } else { parts.join(", ") }
}

/// Like a stash entry, a snapshot has its new files in a third parent.
fn sizes(repo: &Repo, entries: &[Entry]) -> Result<Vec<LineCounts>> {
    let mut pairs = Vec::new();
    for (_, snapshot) in entries {
        pairs.push((snapshot.id, snapshot.parent(0)));
        pairs.extend(snapshot.parent(2).map(|untracked| (untracked, None)));
    }
    let counts = repo.git.line_counts(&pairs)?;
    let size = |(_, snapshot): &Entry| {
        let [a, b] = [Some(snapshot.id), snapshot.parent(2)].map(|id| counts.get(&id?).copied());
        let (a, b) = (a.unwrap_or_default(), b.unwrap_or_default());
        LineCounts { files: a.files + b.files, added: a.added + b.added, deleted: a.deleted + b.deleted }
    };
    Ok(entries.iter().map(size).collect())
}
