//! `wt log`: the steps or the snapshots that there are, and what changed in each.

mod browse;
mod by_snapshot;
mod by_step;
mod past;
mod row;

use std::ffi::OsString;
use std::io::IsTerminal;

use anyhow::Result;
use bstr::BString;

use super::{in_project_at, print_json};
use crate::error::failure;
use crate::history;
use crate::name::RepoPath;
use crate::snapshot::Snapshot;
use crate::state::{Access, DeletedBranch, Owner, Project};
use crate::tree::{self, Target};
use crate::ui::arguments::time::{self, TypedTime};
use crate::ui::arguments::{Offer, offering, paths, subject};
use crate::ui::browser::Filter;
use crate::ui::terminal::say;
use by_snapshot::SnapshotRow;
use past::Pasts;
use row::Row;

/// A day of autosaves would push the newest off the screen.
const SHOWN_ON_A_TERMINAL: usize = 20;

/// A guess at how far back to read. If that falls short, all is read.
const SNAPSHOTS_FOR_A_ROW: usize = 16;

/// List the steps, newest first, with who made each and what it changed
///
/// A step is an agent's turn, a git command, or your own changes. Its id is for `wt show` and
/// `wt undo --only`. Named snapshots, removed trees, deleted branches and dropped stashes are listed
/// too. A terminal gets the newest 20, and a pipe gets all.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wt log\n  wt log -i\n  wt log --snapshots -n 50\n  wt log -p -- src/auth.rs\n  wt log -S 'retry budget'"
)]
pub struct Args {
    /// A name, a branch or a path [default: the current tree; in the main checkout, every tree]
    #[arg(add = offering(&[Offer::Trees, Offer::RemovedTrees]))]
    tree: Option<OsString>,
    /// Only the newest N rows
    #[arg(short = 'n', value_name = "N", conflicts_with = "interactive")]
    limit: Option<usize>,
    /// A row for each snapshot, as with a PATH, -p, -S or --json
    #[arg(long, conflicts_with = "interactive")]
    snapshots: bool,
    /// Show each change as a patch. Files kept outside git are shown only if PATH is given.
    #[arg(short, long, conflicts_with = "json")]
    patch: bool,
    /// Only the snapshots in which this text came or went, in ignored files too
    #[arg(short = 'S', value_name = "TEXT", allow_hyphen_values = true)]
    text: Option<OsString>,
    /// Only those from this time on: 20m, '2 hours', yesterday, 14:30, 2026-03-01
    #[arg(long, value_name = "TIME", value_parser = time::parse, value_hint = clap::ValueHint::Other)]
    since: Option<TypedTime>,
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

impl Args {
    pub fn run(mut self) -> Result<u8> {
        if self.text.as_ref().is_some_and(|text| text.is_empty()) {
            return Err(failure(
                "-S was given no text",
                "write what to look for: wt log -S 'retry budget'",
            ));
        }
        let access = if self.interactive {
            Access::Reading
        } else {
            Access::Automatic
        };
        in_project_at(
            &paths::locate(&self.tree, &self.paths)?,
            access,
            |project| {
                tree::reconcile_all(project)?;
                paths::take_subject(project, &mut self.tree, &mut self.paths);
                let filter = Filter {
                    places: paths::resolve(project, &self.paths)?,
                    text: subject::bytes(&self.text).map(BString::from),
                    since: self.since,
                };
                if self.interactive {
                    let target = tree::find(project, subject::bytes(&self.tree))?;
                    return browse::run(project, &target, filter);
                }
                self.list(project, &filter)?;
                Ok(0)
            },
        )
    }

    fn list(&self, project: &Project, filter: &Filter) -> Result<()> {
        let owners = self.owners(project)?;
        let room = match self.limit {
            Some(limit) => limit,
            None if self.json => usize::MAX,
            None => room(),
        };
        // One more tells whether there are older ones.
        let wanted = room.saturating_add(usize::from(self.limit.is_none()));

        let is_narrowed = !filter.places.is_empty() || filter.text.is_some();
        let mut depth = match is_narrowed {
            true => usize::MAX,
            false => wanted.saturating_add(1).saturating_mul(SNAPSHOTS_FOR_A_ROW),
        };
        let (found, has_snapshots) = loop {
            let pasts = Pasts::recent(project, &owners, depth)?;
            let has_snapshots = !pasts.by_owner.is_empty();
            if self.snapshots || self.patch || self.json || is_narrowed {
                let entries = pasts.newest_first(&owners);
                if let Some(rows) = by_snapshot::rows(&pasts, &entries, filter, wanted)? {
                    self.print_snapshots(project, &rows[..rows.len().min(room)], &filter.places)?;
                    break (rows.len(), has_snapshots);
                }
            } else if let Some(rows) = by_step::rows(&pasts, filter.since, wanted) {
                row::print_table(&rows[..rows.len().min(room)]);
                break (rows.len(), has_snapshots);
            }
            depth = usize::MAX;
        };

        match found {
            _ if self.json || room == 0 => {}
            0 if !has_snapshots => say("No snapshots yet. To take one: wt save"),
            0 if is_narrowed => say("No snapshot has such a change."),
            0 => say("Nothing is from that time."),
            _ if found > room => say("There are older ones; -n N shows more, and a pipe gets all."),
            _ => {}
        }
        Ok(())
    }

    fn print_snapshots(
        &self,
        project: &Project,
        rows: &[SnapshotRow],
        places: &[RepoPath],
    ) -> Result<()> {
        if self.json {
            return print_json(&rows.iter().map(SnapshotRow::json).collect::<Vec<_>>());
        }
        if self.patch {
            return rows
                .iter()
                .try_for_each(|row| row.print_patch(project, places));
        }
        row::print_table(&rows.iter().map(SnapshotRow::row).collect::<Vec<_>>());
        Ok(())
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

fn room() -> usize {
    if std::io::stdout().is_terminal() {
        SHOWN_ON_A_TERMINAL
    } else {
        usize::MAX
    }
}

/// Some snapshots of one owner.
pub fn print(project: &Project, owner: &Owner, snapshots: &[Snapshot]) -> Result<()> {
    let past = past::Past::of(project, owner, history::Timeline::of(project, owner)?);
    let shown = snapshots.iter().take(room());
    let rows: Vec<Row> = shown.map(|it| SnapshotRow::of(&past, it).row()).collect();
    row::print_table(&rows);
    if snapshots.len() > rows.len() {
        let more = snapshots.len() - rows.len();
        say(format!(
            "And {more} older; `wt log --snapshots | less` shows all."
        ));
    }
    Ok(())
}
