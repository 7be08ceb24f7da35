//! `wt log`: the snapshots that there are, and what changed in each.

use std::collections::{HashMap, hash_map};
use std::ffi::OsString;
use std::io::IsTerminal;
use std::time::{Duration, UNIX_EPOCH};

use std::collections::HashSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};
use console::{Style, style};
use serde_json::{Value, json};

use super::completions::{Offer, offering};
use super::patch_line::PatchLine;
use super::rows::{self, Change};
use super::table::{Cell, Table};
use super::time::{self, Time};
use super::{browse, in_project_at, places, print_json, subject};
use crate::error::{OrLog, failure};
use crate::history::{self, Patch, Search, Side, Stored, Timeline};
use crate::os;
use crate::report::terminal;
use crate::snapshot::Snapshot;
use crate::state::{Access, DeletedBranch, Owner, Project, TreeId};
use crate::text::{ago, show, some_of};
use crate::tree::{self, Target};

/// A day of autosaves would push the newest off the screen.
const SHOWN_ON_A_TERMINAL: usize = 20;

/// List snapshots, newest first, with what changed in each and what led to it
///
/// A row names the files that changed since the snapshot before. Its label is the git command, the
/// agent and its prompt, or your own name for it. Removed trees and dropped stashes are listed too.
/// A terminal gets the newest 20, and a pipe gets all.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wt log\n  wt log -i\n  wt log -p -- src/auth.rs\n  wt log -S 'retry budget'"
)]
pub struct Args {
    /// A name, a branch or a path [default: the current tree; in the main checkout, every tree]
    #[arg(add = offering(&[Offer::Trees, Offer::RemovedTrees]))]
    tree: Option<OsString>,
    /// Show each change as a patch. Files kept outside git are shown only if PATH is given.
    #[arg(short, long, conflicts_with = "json")]
    patch: bool,
    /// Only the snapshots in which this text came or went, in ignored files too
    #[arg(short = 'S', value_name = "TEXT", allow_hyphen_values = true)]
    text: Option<OsString>,
    /// Only those from this time on: 20m, '2 hours', yesterday, 14:30, 2026-03-01
    #[arg(long, value_name = "TIME", value_parser = time::parse, value_hint = clap::ValueHint::Other)]
    since: Option<Time>,
    /// Browse one checkout's steps on the full screen, and go back from there
    #[arg(short, long, conflicts_with_all = ["json", "patch"])]
    interactive: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    /// Only the snapshots that changed these files or folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<OsString>,
}

pub type Entry<'o> = (&'o Owner, Snapshot);

struct Row<'e> {
    owner: &'e Owner,
    snapshot: &'e Snapshot,
    /// None if the store is damaged.
    change: Option<Change>,
    label: Option<String>,
}

/// Makes rows, and reads each owner's history once.
struct Rows<'p> {
    project: &'p Project,
    timelines: HashMap<TreeId, Timeline>,
}

impl Args {
    pub fn run(mut self) -> Result<u8> {
        if self.text.as_ref().is_some_and(|text| text.is_empty()) {
            return Err(failure(
                "-S was given no text",
                "write what to look for: wt log -S 'retry budget'",
            ));
        }
        in_project_at(
            &places::locate(&self.tree, &self.paths)?,
            if self.interactive {
                Access::Reading
            } else {
                Access::Automatic
            },
            |project| {
                tree::reconcile_all(project)?;
                places::take_subject(project, &mut self.tree, &mut self.paths);
                let places = places::resolve(project, &self.paths)?;
                if self.interactive {
                    let filter = browse::Filter {
                        places,
                        text: subject::bytes(&self.text).map(BString::from),
                        since: self.since,
                    };
                    return browse::run(
                        project,
                        &tree::find(project, subject::bytes(&self.tree))?,
                        filter,
                    );
                }
                let owners = self.owners(project)?;
                let mut entries = history::newest_first(project, &owners)?;
                let (mut maker, has_any) = (Rows::knowing(project, &entries)?, !entries.is_empty());
                entries.retain(|(_, snapshot)| {
                    self.since.is_none_or(|since| snapshot.stamp >= since.start)
                });
                let limit = if std::io::stdout().is_terminal() && !self.json {
                    SHOWN_ON_A_TERMINAL
                } else {
                    usize::MAX
                };
                let (rows, has_older) = self.rows(&mut maker, &entries, &places, limit)?;

                if self.json {
                    print_json(&rows.iter().map(Row::json).collect::<Vec<_>>())?;
                } else if self.patch {
                    rows.iter()
                        .try_for_each(|row| row.print_patch(project, &places))?;
                } else if !rows.is_empty() {
                    print_table(&rows);
                }
                match (rows.is_empty() && !self.json, has_any) {
                    (true, false) => terminal::say("No snapshots yet. To take one: wt save"),
                    (true, true) => terminal::say("No snapshot has such a change."),
                    _ if has_older => {
                        terminal::say("There are older ones; `wt log | less` shows all.")
                    }
                    _ => {}
                }
                Ok(0)
            },
        )
    }

    /// Also tells whether there are more than `limit`.
    fn rows<'e>(
        &self,
        maker: &mut Rows,
        entries: &'e [Entry],
        places: &[BString],
        limit: usize,
    ) -> Result<(Vec<Row<'e>>, bool)> {
        let (project, mut rows) = (maker.project, Vec::new());
        let text = subject::bytes(&self.text);
        let (mut search, is_filtered) =
            (text.map(Search::new), !places.is_empty() || text.is_some());
        let mut ruled_out = HashSet::new();
        if is_filtered {
            let is_wanted = |path: &BString| places::include(places, path);
            let found = history::ruled_out(
                project,
                maker.timelines.values(),
                is_wanted,
                search.as_mut(),
            );
            ruled_out = found
                .or_log("every snapshot is looked at")
                .unwrap_or_default();
        }
        for entry in entries
            .iter()
            .filter(|(_, snapshot)| !ruled_out.contains(&snapshot.id))
        {
            let mut row = maker.row(entry)?;
            let is_wanted = match &mut row.change {
                _ if !is_filtered => true,
                Some(change) => change.narrow(project, places, search.as_mut())?,
                None => false,
            };
            if is_wanted && rows.len() == limit {
                return Ok((rows, true));
            }
            if is_wanted {
                rows.push(row);
            }
        }
        Ok((rows, false))
    }

    /// With the earlier trees of the same name, whose snapshots are found no other way.
    fn owners(&self, project: &Project) -> Result<Vec<Owner>> {
        let target = match tree::find(project, subject::bytes(&self.tree)) {
            Ok(Target::Live(tree)) if tree.is_main && self.tree.is_none() => {
                return project.owners();
            }
            Err(_) if self.tree.is_none() => return project.owners(),
            target => target?,
        };
        let name = subject::bytes(&self.tree).map_or_else(|| target.name(project), Into::into);
        let mut owners: Vec<Owner> = target.owner(project)?.into_iter().collect();
        let id = if let Target::Live(tree) = &target {
            project.id_of(tree)?
        } else {
            owners.first().map(Owner::id)
        };
        let mut stashes = project.owners()?;
        stashes.retain(
            |owner| matches!(owner, Owner::Branch(DeletedBranch { stash_of: home @ Some(_), .. }) if *home == id),
        );
        for other in [
            tree::namesakes(project, &name)?,
            tree::namesakes(project, &target.name(project))?,
            stashes,
        ]
        .concat()
        {
            if owners.iter().all(|owner| owner.id() != other.id()) {
                owners.push(other);
            }
        }
        Ok(owners)
    }
}

pub fn print(project: &Project, entries: &[Entry]) -> Result<()> {
    let limit = if std::io::stdout().is_terminal() {
        SHOWN_ON_A_TERMINAL
    } else {
        usize::MAX
    };
    let mut maker = Rows::of(project);
    print_table(
        &entries
            .iter()
            .take(limit)
            .map(|entry| maker.row(entry))
            .collect::<Result<Vec<_>>>()?,
    );
    if entries.len() > limit {
        terminal::say(format!(
            "And {} older; `wt log | less` shows all.",
            entries.len() - limit
        ));
    }
    Ok(())
}

fn print_table(rows: &[Row]) {
    // A terminal has better use for the room than one name twenty times.
    let is_one_tree = rows.iter().all(|row| {
        row.owner.id() == rows[0].owner.id() && !row.is_removed() && row.owner.elsewhere().is_none()
    });
    let hides_tree = is_one_tree && std::io::stdout().is_terminal();
    let cells = |row: &Row| {
        [
            Cell::styled(row.snapshot.id.short(), Style::new().yellow()),
            if hides_tree {
                Cell::default()
            } else {
                row.tree().into()
            },
            row.age().into(),
            row.change
                .as_ref()
                .map_or("store damaged".into(), Change::in_words)
                .into(),
            row.label.as_ref().map_or_else(
                || Cell::dim(&row.snapshot.reason),
                |label| Cell::styled(show(label), Style::new().cyan()),
            ),
        ]
    };
    Table::new(rows.iter().map(cells))
        .headed(["ID", "TREE", "WHEN", "CHANGES", "LABEL"])
        .print();
}

impl<'p> Rows<'p> {
    fn of(project: &'p Project) -> Self {
        Self {
            project,
            timelines: HashMap::new(),
        }
    }

    /// `entries` has each owner's whole history.
    fn knowing(project: &'p Project, entries: &[Entry]) -> Result<Self> {
        let mut histories: HashMap<TreeId, (&Owner, Vec<Snapshot>)> = HashMap::new();
        for (owner, snapshot) in entries {
            histories
                .entry(owner.id())
                .or_insert_with(|| (owner, Vec::new()))
                .1
                .push(snapshot.clone());
        }
        let mut rows = Self::of(project);
        for (id, (owner, history)) in histories {
            rows.timelines
                .insert(id, Timeline::with(project, owner, history)?);
        }
        Ok(rows)
    }

    fn timeline(&mut self, owner: &Owner) -> Result<&Timeline> {
        Ok(match self.timelines.entry(owner.id()) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(new) => new.insert(Timeline::of(self.project, owner)?),
        })
    }

    fn row<'e>(&mut self, (owner, snapshot): &'e Entry) -> Result<Row<'e>> {
        let project = self.project;
        let timeline = self.timeline(owner)?;
        let change = || {
            Change::between(
                project,
                timeline.before(project, snapshot)?,
                snapshot.contents(project)?,
            )
        };
        Ok(Row {
            owner,
            snapshot,
            change: change().or_log("a row names no files"),
            label: rows::label_at(timeline, snapshot.stamp),
        })
    }
}

impl Row<'_> {
    fn is_removed(&self) -> bool {
        self.owner
            .record()
            .is_none_or(|record| record.removal().is_some())
    }

    fn tree(&self) -> String {
        if let Some(pulled) = self.owner.elsewhere() {
            return format!("{} (from {})", show(self.owner.name()), pulled.machine);
        }
        let state = match self.is_removed() {
            true if self.owner.is_a_dropped_stash() => " (dropped)",
            true => " (removed)",
            false => "",
        };
        format!("{}{state}", show(self.owner.name()))
    }

    fn age(&self) -> String {
        ago(os::now().saturating_sub(self.snapshot.time))
    }

    fn json(&self) -> Value {
        let (snapshot, changes) = (self.snapshot, self.change.iter());
        let time = UNIX_EPOCH + Duration::from_secs(snapshot.time.min(u32::MAX.into()));
        json!({
            "id": snapshot.id,
            "tree": self.owner.name().to_str_lossy(),
            "time": snapshot.time,
            "date": humantime::format_rfc3339_seconds(time).to_string(),
            "reason": snapshot.reason,
            "head": snapshot.head.commit,
            "branch": snapshot.head.branch.as_ref().map(|branch| branch.to_str_lossy()),
            "removed": self.is_removed(),
            "files": changes.clone().flat_map(|it| &it.files).map(|file| file.path.to_str_lossy()).collect::<Vec<_>>(),
            "output": changes.flat_map(|it| &it.output).map(|root| root.to_str_lossy()).collect::<Vec<_>>(),
            "label": self.label,
            "machine": self.owner.elsewhere().map(|pulled| &pulled.machine),
        })
    }

    fn print_patch(&self, project: &Project, places: &[BString]) -> Result<()> {
        let label = show(self.label.as_ref().unwrap_or(&self.snapshot.reason));
        let heading = format!(
            "snapshot {}  {}  {}  {label}",
            self.snapshot.id.short(),
            self.tree(),
            self.age()
        );
        terminal::print_line(style(heading).yellow());
        if let Some(change) = self
            .change
            .as_ref()
            .filter(|change| !change.files.is_empty())
        {
            let files: Vec<BString> = change.files.iter().map(|file| file.path.clone()).collect();
            let stored = if places.is_empty() {
                Stored::Named
            } else {
                Stored::Shown
            };
            let patch = Patch::between(
                project,
                [Side::saved(&change.before), Side::saved(&change.after)],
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
