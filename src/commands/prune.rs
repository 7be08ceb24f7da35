//! `wt prune`: remove finished trees.

use anyhow::Result;
use bstr::ByteSlice;
use console::Style;
use rayon::prelude::*;
use serde_json::json;

use super::{access_for, in_project, print_json, status_of};
use crate::error::is_refusal;
use crate::inspect::Options;
use crate::os::process;
use crate::session::after_command;
use crate::state::{Owner, Project};
use crate::text::{ago, count, show, some_of, word};
use crate::tree::prune::{self, Decision, Facts, KeepReason, TakeReason};
use crate::tree::status::{self, Parked, TreeStatus};
use crate::tree::{self, RemoveOptions};
use crate::ui::Progress;
use crate::ui::arguments::age;
use crate::ui::table::{Cell, Table};
use crate::ui::terminal::{print_line, say};
use crate::ui::words::what_it_holds;

/// Remove finished trees: merged ones, and old ones that were never used
///
/// A merge, a rebase and a squash all count, as far as the last fetch shows them. A tree with
/// anything uncommitted stays at any age, and so does one that is locked or in use. Ignored files
/// are saved, and `wt restore` brings a pruned tree back.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  git fetch && wt prune --dry-run\n  wt prune --older-than 2h --expire 30d"
)]
pub struct Args {
    /// Only say what would go or stay, and why
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// How old an unused tree must be: 90m, 2d, '1 week'
    #[arg(long, value_name = "AGE", default_value = "1d", value_parser = age::parse)]
    older_than: u64,
    /// Also drop, for good, what was saved of trees removed longer ago than this
    #[arg(long, value_name = "AGE", value_parser = age::parse)]
    expire: Option<u64>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

/// A tree, and what becomes of it.
struct PruneRow {
    status: TreeStatus,
    goes: bool,
    reason: String,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        in_project(access_for(self.dry_run), |project| {
            // First, so that a tree that goes now can always be brought back.
            let expired = self.expire(project)?;
            let mut rows = self.rows(project)?;
            let mut exit = 0;
            for row in rows.iter_mut().filter(|row| row.goes && !self.dry_run) {
                let options = RemoveOptions {
                    only_if_finished: true,
                    ..Default::default()
                };
                if let Err(error) = after_command::remove(project, &row.status.tree, options) {
                    row.goes = false;
                    row.reason = show(format!("{error:#}"));
                    if !is_refusal(&error) {
                        exit = status_of(Err(error));
                    }
                }
            }
            if self.json {
                self.print_json(&rows, &expired)?;
            } else {
                self.print(&rows, &expired);
            }
            Ok(exit)
        })
    }

    fn rows(&self, project: &Project) -> Result<Vec<PruneRow>> {
        let _progress = Progress::start("Reading the trees");
        let mut trees = status::survey(project, &process::workers(), &Options::default())?;
        trees.retain(|status| !status.tree.is_main);
        let row = |status: TreeStatus| {
            let decision = prune::decide(Facts::of(project, &status), self.older_than);
            let goes = matches!(decision, Decision::Take(_));
            let reason = match decision {
                Decision::Take(reason) => why_it_goes(reason),
                Decision::Keep(reason) => why_it_stays(reason, &status),
            };
            PruneRow {
                status,
                goes,
                reason,
            }
        };
        Ok(trees.into_par_iter().map(row).collect())
    }

    fn expire(&self, project: &Project) -> Result<Vec<Owner>> {
        if self.dry_run {
            return self
                .expire
                .map_or(Ok(Vec::new()), |age| tree::expiring(project, age));
        }
        tree::reconcile_all(project)?;
        self.expire
            .map_or(Ok(Vec::new()), |age| tree::expire(project, age))
    }

    fn print(&self, rows: &[PruneRow], expired: &[Owner]) {
        let [goes, stays, expires] = if self.dry_run {
            ["would go", "stays", "would expire"]
        } else {
            ["removed", "kept", "expired"]
        };
        let line =
            |action: Cell, name: &[u8], reason: &str| [action, show(name).into(), reason.into()];
        let mut lines = Vec::new();
        for row in rows.iter().filter(|row| row.goes) {
            let action = Cell::styled(goes, Style::new().cyan());
            lines.push(line(action, &row.status.name, &row.reason));
        }
        for row in rows.iter().filter(|row| !row.goes) {
            lines.push(line(Cell::dim(stays), &row.status.name, &row.reason));
        }
        for owner in expired {
            let action = Cell::styled(expires, Style::new().red());
            lines.push(line(action, owner.name(), what_expires(owner)));
        }
        // A reason may wrap, but is never cut short.
        Table::new(lines)
            .lines(usize::MAX)
            .into_iter()
            .for_each(print_line);
        match rows.iter().find(|row| row.goes).map(|row| &row.status.name) {
            Some(name) if !self.dry_run => {
                say(format!("To bring one back: wt restore {}", word(name)))
            }
            None if expired.is_empty() => say("Nothing to prune."),
            _ => {}
        }
    }

    fn print_json(&self, rows: &[PruneRow], expired: &[Owner]) -> Result<()> {
        let tree = |row: &PruneRow| {
            json!({
                "name": row.status.name.to_str_lossy(),
                "path": row.status.tree.path.to_string_lossy(),
                "action": if row.goes { "remove" } else { "keep" },
                "reason": row.reason,
            })
        };
        let trees: Vec<_> = rows.iter().map(tree).collect();
        let expired: Vec<_> = expired
            .iter()
            .map(|owner| owner.name().to_str_lossy())
            .collect();
        print_json(&json!({"dry_run": self.dry_run, "trees": trees, "expired": expired}))
    }
}

fn why_it_goes(reason: TakeReason) -> String {
    match reason {
        TakeReason::Merged => "merged".into(),
        TakeReason::Unused { age } => format!("unused, made {}", ago(age)),
    }
}

fn why_it_stays(reason: KeepReason, status: &TreeStatus) -> String {
    match reason {
        KeepReason::Unreadable(problem) => format!("unreadable: {problem}"),
        KeepReason::Locked => "locked".into(),
        KeepReason::FolderGone => "its folder is gone; use wt restore or wt rm".into(),
        KeepReason::Parked(Parked::Commit) => "work in a wip: commit".into(),
        KeepReason::Parked(Parked::Stash) => "work in the stash".into(),
        KeepReason::Uncommitted => {
            let what = status.work.as_ref().ok().and_then(what_it_holds);
            format!("uncommitted work: {}", what.unwrap_or_default())
        }
        KeepReason::CommitsUnknown(problem) => show(problem),
        KeepReason::OnDefaultBranch => "on the default branch".into(),
        KeepReason::NotMerged { commits } => format!("{} not merged", count(commits, "commit")),
        KeepReason::WasUsed => "nothing to merge, but its snapshots or reflog hold work".into(),
        KeepReason::TooNew { age } => format!("unused, but made only {}", ago(age)),
        KeepReason::InUse(otherwise) => {
            let users = some_of(status.processes.iter().map(ToString::to_string));
            format!("{}, but in use by {users}", why_it_goes(otherwise))
        }
    }
}

fn what_expires(owner: &Owner) -> &'static str {
    if owner.record().is_none() {
        "the commits of the deleted branch"
    } else {
        "all that was saved of the tree"
    }
}
