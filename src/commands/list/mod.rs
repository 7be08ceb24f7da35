//! `wt list`: one row a worktree.

mod deleted;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;
use console::{Style, style};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::{in_project, print_json};
use crate::git::worktree::Link;
use crate::inspect::Options;
use crate::os;
use crate::os::process::{self, Process};
use crate::state::{Access, Project, Stamp, user};
use crate::text::{short_age, show, show_path};
use crate::tree;
use crate::tree::status::{self, Commits, Parked, Stage, TreeStatus, Work};
use crate::ui::table::{Cell, Table};
use crate::ui::words::{what_is_unsaved, what_it_holds};
use crate::ui::{Progress, terminal, words};
use crate::{history, session};

/// Show each worktree: its work, its commits, and who is in it
///
/// Recent work comes first, with its last commit's subject or an agent's last prompt. Work is
/// "unsaved" until a snapshot holds all of it. Commits are counted against the default
/// branch, and are "merged" after a merge, a rebase or a squash.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wt list\n  wt list --all --json")]
pub struct Args {
    /// Every repository that wt has seen, deleted ones too, from anywhere
    #[arg(long)]
    all: bool,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub struct TreeRow {
    pub status: TreeStatus,
    commits: Option<Commits>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        if self.all {
            return self.list_all();
        }
        in_project(Access::Automatic, |project| {
            let rows = rows(project, &process::workers())?;
            if self.json {
                print_json(&rows.iter().map(|row| row.json(project)).collect::<Vec<_>>())?;
            } else {
                print(project, &rows);
            }
            Ok(0)
        })
    }

    fn list_all(&self) -> Result<u8> {
        let mut repositories = user::repositories()?;
        let here = Project::here(Access::Automatic).map(|project| project.repo.common.clone());
        repositories.extend(here.ok().filter(|here| !repositories.contains(here)));
        let processes = process::workers();
        let mut values = Vec::new();
        let mut status = 0;
        for (index, common) in repositories.iter().enumerate() {
            let mut list = || {
                let project = Project::at(common, Access::Automatic)?;
                crate::session::upgrade(&project);
                // Such as a test suite's.
                if !project.is_in_use && crate::vault::log::owners(&project.repo)?.is_empty() {
                    return Ok(0);
                }
                let rows = rows(&project, &processes)?;
                if self.json {
                    values.extend(rows.iter().map(|row| row.json(&project)));
                } else {
                    let gap = if index == 0 { "" } else { "\n" };
                    terminal::print_line(format!(
                        "{gap}{}",
                        style(show_path(project.repo.anchor())).bold()
                    ));
                    print(&project, &rows);
                }
                session::wake_keeper(&project.repo.common);
                Ok(0)
            };
            status = status.max(super::status_of(list()));
        }
        let mut gone = history::deleted_repositories()?;
        let mut seen = HashSet::new();
        gone.retain(|vault| seen.insert(vault.repository.anchor()));
        for (index, vault) in gone.iter().enumerate() {
            if self.json {
                values.push(deleted::json(vault));
                continue;
            }
            if index + repositories.len() > 0 {
                terminal::print_line("");
            }
            deleted::print(vault);
        }
        if self.json {
            print_json(&values)?;
        } else if repositories.is_empty() && gone.is_empty() {
            terminal::say("wt has seen no repository yet. In one, run: wt new");
        }
        Ok(status)
    }
}

pub fn rows(project: &Project, processes: &[Process]) -> Result<Vec<TreeRow>> {
    let _progress = Progress::start("Reading the trees");
    tree::reconcile_all(project)?;
    let statuses = status::survey(project, processes, &Options::quick())?.into_par_iter();
    Ok(statuses
        .map(|status| TreeRow {
            commits: status.commits(&project.repo).ok(),
            status,
        })
        .collect())
}

fn print(project: &Project, rows: &[TreeRow]) {
    let headings = [
        "TREE",
        "AGE",
        "WORK",
        "COMMITS",
        "IN USE BY",
        "LAST",
        "BRANCH",
        "PATH",
    ];
    let mut recent_first: Vec<&TreeRow> = rows.iter().collect();
    recent_first.sort_by_key(|row| Reverse(row.active_at()));
    Table::new(recent_first.iter().map(|row| row.cells(project)))
        .headed(headings)
        .print();
    for TreeRow { status, .. } in rows {
        if let Err(problem) = &status.work {
            terminal::warn(format!("{}: {problem}", show(&status.name)));
        }
        if let (Some(branch), Some(_)) = (&status.branch, status.buried_wip) {
            terminal::say(words::buried(branch));
        }
    }
}

impl TreeRow {
    pub fn active_at(&self) -> Option<Stamp> {
        self.status
            .work
            .as_ref()
            .ok()
            .map(|work| work.activity.stamp)
    }

    pub fn age(&self) -> Cell {
        let seconds = self.active_at().map(|stamp| stamp.time().age());
        Cell::dim(seconds.map(short_age).unwrap_or_default())
    }

    /// The last prompt, or else the last commit's subject.
    pub fn last(&self) -> Cell {
        const LONGEST: usize = 60;
        let Ok(Work { activity, .. }) = &self.status.work else {
            return Cell::default();
        };
        let text = match (&activity.prompt, &activity.subject) {
            (Some(prompt), _) => format!("\"{}\"", show(prompt)),
            (None, subject) => subject.as_ref().map(show).unwrap_or_default(),
        };
        console::truncate_str(&text, LONGEST, "…")
            .into_owned()
            .into()
    }

    fn cells(&self, project: &Project) -> [Cell; 8] {
        let TreeStatus {
            tree,
            name,
            branch,
            is_current,
            ..
        } = &self.status;
        // The branch and the path are shown where the name does not tell them.
        let branch = branch.as_ref().map_or("detached".into(), |branch| {
            if branch.0 == *name {
                String::new()
            } else {
                show(branch)
            }
        });
        let is_in_place =
            tree.is_main || tree.path == os::path::under(&project.settings.root, name);
        [
            Cell::styled(
                show(name),
                if *is_current {
                    Style::new().bold()
                } else {
                    Style::new()
                },
            ),
            self.age(),
            self.work(),
            self.commits(),
            self.users().into(),
            self.last(),
            Cell::dim(branch),
            Cell::dim(if is_in_place {
                String::new()
            } else {
                near(project.repo.anchor(), &tree.path)
            }),
        ]
    }

    pub fn work(&self) -> Cell {
        let tree = &self.status.tree;
        let red = Style::new().red();
        let work = match &self.status.work {
            _ if tree.link == Link::Absent => return Cell::styled("folder gone", red),
            _ if tree.link == Link::Foreign => return Cell::styled("not linked", red),
            Ok(work) => work,
            Err(_) => return Cell::styled("unreadable", red),
        };
        if let Some(what) = what_is_unsaved(work) {
            return Cell::styled(format!("unsaved: {what}"), Style::new().yellow());
        }
        match (work.parked, what_it_holds(work)) {
            (Some(Parked::Commit), _) => Cell::styled("saved in wip: commit", Style::new().green()),
            (Some(Parked::Stash), _) => Cell::styled("saved in stash", Style::new().green()),
            (None, Some(what)) => Cell::styled(format!("saved: {what}"), Style::new().green()),
            (None, None) if work.is_unsaved() => {
                Cell::styled("unsaved commits", Style::new().yellow())
            }
            (None, None) => Cell::dim("clean"),
        }
    }

    pub fn commits(&self) -> Cell {
        match self.commits {
            _ if self.status.buried_wip.is_some() => {
                Cell::styled("buried wip: commit", Style::new().red())
            }
            None => Cell::styled("unknown", Style::new().red()),
            Some(Commits {
                stage: Stage::Merged,
                ..
            }) => Cell::styled("merged", Style::new().cyan()),
            Some(Commits {
                ahead: 0,
                behind: 0,
                ..
            }) => Cell::default(),
            Some(Commits {
                ahead: 0, behind, ..
            }) => Cell::dim(format!("{behind} behind")),
            Some(Commits {
                ahead, behind: 0, ..
            }) => format!("{ahead} ahead").into(),
            Some(Commits { ahead, behind, .. }) => format!("{ahead} ahead, {behind} behind").into(),
        }
    }

    fn users(&self) -> String {
        let TreeStatus {
            tree,
            is_current,
            processes,
            ..
        } = &self.status;
        let mut names: Vec<String> = processes
            .iter()
            .map(|process| show(&process.name))
            .collect();
        names.sort();
        names.dedup();
        if names.len() > 3 {
            let more = names.drain(2..).count();
            names.push(format!("{more} more"));
        }
        let you = is_current.then(|| "you".into());
        let lock = tree.lock_reason().map(|_| "a lock".into());
        you.into_iter()
            .chain(names)
            .chain(lock)
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn json(&self, project: &Project) -> Value {
        let TreeStatus {
            tree,
            name,
            branch,
            is_current,
            processes,
            work,
            buried_wip,
        } = &self.status;
        let problem = work.as_ref().err();
        let work = work.as_ref().ok();
        let parked = work.and_then(|work| work.parked).map(|parked| {
            if parked == Parked::Commit {
                "commit"
            } else {
                "stash"
            }
        });
        json!({
            "name": name.to_str_lossy(),
            "path": tree.path.to_string_lossy(),
            "repository": project.repo.anchor().to_string_lossy(),
            "branch": branch.as_ref().map(|branch| branch.to_str_lossy()),
            "main": tree.is_main,
            "current": is_current,
            "missing": tree.is_absent(),
            "locked": tree.lock_reason().is_some(),
            "clean": work.is_some_and(|work| work.findings.is_empty()),
            "unsaved": work.is_none_or(Work::is_unsaved),
            "left_out": work.map(|work| work.left_out.iter().map(|piece| piece.root.to_str_lossy()).collect::<Vec<_>>()),
            "changed": work.map(Work::changed_files),
            "ignored": work.map(Work::ignored_files),
            "operation": work.and_then(|work| work.operation),
            "parked": parked,
            "buried_wip": buried_wip,
            "last_save": work.and_then(|work| work.last_save),
            "last_active": self.active_at().map(|stamp| stamp.time().0),
            "subject": work.and_then(|work| work.activity.subject.as_ref()).map(|subject| subject.to_str_lossy()),
            "ahead": self.commits.map(|commits| commits.ahead),
            "behind": self.commits.map(|commits| commits.behind),
            "merged": self.commits.is_some_and(|commits| commits.stage == Stage::Merged),
            "processes": processes.iter().map(|process| json!({"pid": process.pid, "name": process.name})).collect::<Vec<_>>(),
            "error": problem,
        })
    }
}

/// Relative to `anchor`, unless that would climb far.
fn near(anchor: &Path, path: &Path) -> String {
    let relative = os::path::relative(anchor, path);
    show_path(if relative.starts_with("../..") {
        path
    } else {
        &relative
    })
}
