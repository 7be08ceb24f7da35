//! `wt prune`: remove finished trees.

use anyhow::Result;
use bstr::ByteSlice;
use console::Style;
use rayon::prelude::*;
use serde_json::json;

use super::list::what_it_holds;
use super::{in_project, print_json, status_of};
use crate::error::is_refusal;
use crate::history::{self, Worth};
use crate::inspect::Options;
use crate::os::files::Stat;
use crate::os::{self, process};
use crate::session::after_command;
use crate::state::{Access, Owner, Project};
use crate::text::{ago, count, show, some_of, word};
use crate::tree::status::{self, Commits, Parked, Stage, TreeStatus};
use crate::tree::{self, RemoveOptions};
use crate::ui::Progress;
use crate::ui::arguments::age;
use crate::ui::table::{Cell, Table};
use crate::ui::terminal::{print_line, say};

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

/// Why a tree goes, or why it stays.
type Verdict = Result<String, String>;

impl Args {
    pub fn run(self) -> Result<u8> {
        in_project(
            if self.dry_run {
                Access::Reading
            } else {
                Access::Trusting
            },
            |project| {
                // First, so that a tree that goes now can always be brought back.
                let expired = self.expire(project)?;
                let progress = Progress::start("Reading the trees");
                let mut trees = status::survey(project, &process::workers(), &Options::default())?;
                trees.retain(|status| !status.tree.is_main);
                let mut verdicts: Vec<Verdict> = trees
                    .par_iter()
                    .map(|status| self.verdict(project, status))
                    .collect();
                drop(progress);
                let mut exit = 0;
                for (status, verdict) in trees
                    .iter()
                    .zip(&mut verdicts)
                    .filter(|(_, verdict)| verdict.is_ok() && !self.dry_run)
                {
                    let options = RemoveOptions {
                        only_if_finished: true,
                        ..Default::default()
                    };
                    if let Err(error) = after_command::remove(project, &status.tree, options) {
                        *verdict = Err(show(format!("{error:#}")));
                        exit = if is_refusal(&error) {
                            exit
                        } else {
                            status_of(Err(error))
                        };
                    }
                }
                let judged: Vec<_> = trees.iter().zip(verdicts).collect();
                if self.json {
                    self.print_json(&judged, &expired)?
                } else {
                    self.print(&judged, &expired)
                }
                Ok(exit)
            },
        )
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

    fn verdict(&self, project: &Project, status: &TreeStatus) -> Verdict {
        let work = status
            .work
            .as_ref()
            .map_err(|problem| format!("unreadable: {problem}"))?;
        let has_changes = work.changed_files() > 0 || work.operation.is_some();
        match (work.parked, what_it_holds(work)) {
            _ if status.tree.lock_reason().is_some() => return Err("locked".into()),
            _ if status.tree.is_absent() => {
                return Err("its folder is gone; use wt restore or wt rm".into());
            }
            (Some(Parked::Commit), _) => return Err("work in a wip: commit".into()),
            (Some(Parked::Stash), _) => return Err("work in the stash".into()),
            (None, Some(what)) if has_changes => return Err(format!("uncommitted work: {what}")),
            (None, _) => {}
        }
        let Commits { ahead, stage, .. } = status
            .commits(&project.repo)
            .map_err(|error| show(format!("{error:#}")))?;
        let reason = match stage {
            Stage::Default => Err("on the default branch".into()),
            Stage::Open => Err(format!("{} not merged", count(ahead, "commit"))),
            Stage::Merged => Ok("merged".into()),
            Stage::Untouched if was_used(project, status) => {
                Err("nothing to merge, but its snapshots or reflog hold work".into())
            }
            Stage::Untouched => match age_of(status) {
                age if age >= self.older_than => Ok(format!("unused, made {}", ago(age))),
                age => Err(format!("unused, but made only {}", ago(age))),
            },
        }?;
        if status.processes.is_empty() {
            return Ok(reason);
        }
        Err(format!(
            "{reason}, but in use by {}",
            some_of(status.processes.iter().map(ToString::to_string))
        ))
    }

    fn print(&self, judged: &[(&TreeStatus, Verdict)], expired: &[Owner]) {
        let [goes, stays, expires] = if self.dry_run {
            ["would go", "stays", "would expire"]
        } else {
            ["removed", "kept", "expired"]
        };
        let row =
            |action: Cell, name: &[u8], reason: &str| [action, show(name).into(), reason.into()];
        let going = judged
            .iter()
            .filter_map(|(status, verdict)| Some((&status.name, verdict.as_ref().ok()?)));
        let staying = judged
            .iter()
            .filter_map(|(status, verdict)| Some((&status.name, verdict.as_ref().err()?)));
        let rows = (going
            .clone()
            .map(|(name, why)| row(Cell::styled(goes, Style::new().cyan()), name, why)))
        .chain(staying.map(|(name, why)| row(Cell::dim(stays), name, why)))
        .chain(expired.iter().map(|owner| {
            row(
                Cell::styled(expires, Style::new().red()),
                owner.name(),
                what_expires(owner),
            )
        }));
        // A reason may wrap, but is never cut short.
        Table::new(rows)
            .lines(usize::MAX)
            .into_iter()
            .for_each(print_line);
        match going.map(|(name, _)| name).next() {
            Some(name) if !self.dry_run => {
                say(format!("To bring one back: wt restore {}", word(name)))
            }
            None if expired.is_empty() => say("Nothing to prune."),
            _ => {}
        }
    }

    fn print_json(&self, judged: &[(&TreeStatus, Verdict)], expired: &[Owner]) -> Result<()> {
        let row = |(status, verdict): &(&TreeStatus, Verdict)| {
            let (Ok(reason) | Err(reason)) = verdict;
            let name = status.name.to_str_lossy();
            let path = status.tree.path.to_string_lossy();
            json!({"name": name, "path": path, "action": if verdict.is_ok() { "remove" } else { "keep" }, "reason": reason})
        };
        let expired: Vec<_> = expired
            .iter()
            .map(|owner| owner.name().to_str_lossy())
            .collect();
        print_json(
            &json!({"dry_run": self.dry_run, "trees": judged.iter().map(row).collect::<Vec<_>>(), "expired": expired}),
        )
    }
}

/// True in doubt.
fn was_used(project: &Project, status: &TreeStatus) -> bool {
    let worth = project.record_of(&status.tree).and_then(|record| {
        record.map_or(Ok(Worth::Nothing), |record| {
            history::worth(project, &record)
        })
    });
    !worth.is_ok_and(|worth| worth < Worth::Source)
}

fn what_expires(owner: &Owner) -> &'static str {
    if owner.record().is_none() {
        "the commits of the deleted branch"
    } else {
        "all that was saved of the tree"
    }
}

/// Git writes this file once, as it makes the tree, and wt writes it again when the tree comes back.
fn age_of(status: &TreeStatus) -> u64 {
    let made = Stat::of(&status.tree.git_dir.join("commondir"))
        .ok()
        .flatten();
    made.map_or(0, |stat| {
        os::now().saturating_sub(stat.modified.0.max(0).unsigned_abs())
    })
}
